import { setMaxListeners } from "node:events";
import { Cluster } from "../kubernetes/cluster";
import type { ClusterSettings } from "../kubernetes/kubeconfig";
import { type ObjectType } from "../kubernetes/objects";
import { Store } from "../kubernetes/store";
import { Admin } from "../restate/admin";
import { keyOf, type Target } from "../restate/target";

/** What all deployments of one run share: credentials, connections, watches, port-forwards and Restate's answers. */
export class Session {
  private readonly clusters = new Map<string, Cluster>();
  private readonly stores = new Map<string, Store>();
  private readonly admins = new Map<string, Admin>();
  private readonly closer = new AbortController();

  constructor(private readonly settings: ClusterSettings) {
    setMaxListeners(0, this.closer.signal);
  }

  /** The kubeconfig is read on first use, since the same run may have yet to write it. */
  get cluster(): Cluster {
    return this.clusterAt(this.settings);
  }

  /** A component also looks at the cluster that its kubernetes provider names. */
  clusterAt({ kubeconfig = "", context = "" }: ClusterSettings): Cluster {
    const key = `${context}\0${kubeconfig}`;
    const cluster = this.clusters.get(key) ?? new Cluster({ kubeconfig, context });
    this.clusters.set(key, cluster);
    return cluster;
  }

  store({ apiVersion, kind }: ObjectType, namespace: string): Store {
    const key = `${kind}/${namespace}`;
    const store = this.stores.get(key) ?? new Store(this.cluster, { apiVersion, kind, namespace }, this.closer.signal);
    this.stores.set(key, store);
    return store;
  }

  admin(target: Target): Admin {
    const key = JSON.stringify([keyOf(target), target.token, target.caCertificate]);
    const admin = this.admins.get(key) ?? new Admin(this.cluster, target);
    this.admins.set(key, admin);
    return admin;
  }

  close(): void {
    this.closer.abort();
    for (const admin of this.admins.values()) admin.close();
    for (const cluster of this.clusters.values()) cluster.close();
  }
}
