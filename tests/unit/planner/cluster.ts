import { type Image } from "./programs";

interface Pods {
  image: Image;
  running: number;
  ready: number;
  terminating: number;
}

const keyOf = ({ kind, metadata }) => `${kind}/${metadata.name}`;

/** One namespace: an API server with compare-and-swap, and controllers that act on each `tick`. Values never mutate. */
export class Cluster {
  objects = new Map<string, any>();
  pods = new Map<string, Pods>();
  private revision = 0;

  fork() {
    return Object.assign(new Cluster(), this, { objects: new Map(this.objects), pods: new Map(this.pods) });
  }

  get(kind: string, name: string) {
    return this.objects.get(`${kind}/${name}`);
  }

  list(kind: string) {
    return [...this.objects.values()].filter((object) => object.kind === kind);
  }

  sizeOf(name: string): number {
    return this.get("ReplicaSet", name)?.spec.replicas ?? 0;
  }

  /** False on a conflict. */
  write(verb: "create" | "replace" | "delete", object): boolean {
    const live = this.objects.get(keyOf(object));
    const isCurrent =
      verb === "create" ? !live : live && live.metadata.resourceVersion === object.metadata.resourceVersion;
    if (!isCurrent) return false;
    if (verb === "delete") return this.objects.delete(keyOf(object));
    const resourceVersion = String(++this.revision);
    const uid = live?.metadata.uid ?? `uid-${resourceVersion}`;
    const generation = (live?.metadata.generation ?? 0) + Number(live?.spec?.replicas !== object.spec?.replicas);
    this.objects.set(keyOf(object), { ...object, metadata: { ...object.metadata, uid, resourceVersion, generation } });
    return true;
  }

  hasConfiguration(replicaSet): boolean {
    const { env = [] } = replicaSet.spec.template.spec.containers[0];
    return env.every(({ valueFrom }) => this.get("ConfigMap", valueFrom.configMapKeyRef.name));
  }

  /** The code that answers at a version's Service. */
  imageAt(name: string): Image | undefined {
    const pods = this.pods.get(name);
    return pods?.ready && this.get("Service", name) ? pods.image : undefined;
  }

  tick() {
    const before = this.pods;
    this.pods = new Map();
    for (const replicaSet of this.objects.values()) {
      if (replicaSet.kind !== "ReplicaSet") continue;
      const { metadata, spec, status } = replicaSet;
      const { image } = spec.template.spec.containers[0];
      const old = before.get(metadata.name);
      const canStart = image !== "crashes" && this.hasConfiguration(replicaSet);
      const ready = canStart ? spec.replicas : Math.min(spec.replicas, old?.ready ?? 0);
      const terminating = Math.max(0, (old?.running ?? 0) - spec.replicas);
      this.pods.set(metadata.name, { image, running: spec.replicas, ready, terminating });
      if (status?.observedGeneration !== metadata.generation || status.availableReplicas !== ready)
        this.write("replace", {
          ...replicaSet,
          status: { observedGeneration: metadata.generation, availableReplicas: ready },
        });
    }
  }

  podObjects() {
    const crashing = {
      containerStatuses: [{ name: "app", restartCount: 9, lastState: { terminated: { exitCode: 1 } } }],
    };
    const objects: any[] = [];
    for (const [name, { image, running, terminating }] of this.pods) {
      const pod = { metadata: { name, ownerReferences: [{ name }] }, status: image === "crashes" ? crashing : {} };
      for (let count = 0; count < running + terminating; count++) objects.push(pod);
    }
    return objects;
  }

  endpointSlices() {
    const slices: any[] = [];
    for (const name of this.pods.keys()) {
      const metadata = { labels: { "kubernetes.io/service-name": name } };
      if (this.imageAt(name)) slices.push({ metadata, endpoints: [{ conditions: { ready: true } }] });
    }
    return slices;
  }
}
