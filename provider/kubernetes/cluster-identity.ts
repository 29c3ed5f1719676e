import { createHash } from "node:crypto";
import { type Cluster, hasStatus } from "./cluster";
import { reference } from "./objects";

/** What tells one cluster from another. A role that is confined to a namespace cannot learn the `uid`. */
export interface ClusterIdentity {
  uid?: string;
  authority: string;
}

export async function identify(cluster: Cluster, signal: AbortSignal): Promise<ClusterIdentity> {
  const system = await cluster
    .get(reference("Namespace", undefined, "kube-system"), { signal })
    .catch((error: unknown) => {
      if (hasStatus(error, 403)) return undefined;
      throw error;
    });
  const { ca } = await cluster.requestOptions();
  const authority = createHash("sha256")
    .update(`${cluster.server}\n${String(ca ?? "")}`)
    .digest("hex");
  return { uid: system?.metadata.uid, authority: authority.slice(0, 32) };
}

export function isSameCluster(one: ClusterIdentity, other: ClusterIdentity): boolean {
  return one.uid && other.uid ? one.uid === other.uid : one.authority === other.authority;
}
