import { LABELS } from "../inputs/names.ts";
import { hasStatus } from "../kubernetes/cluster.ts";
import {
  controllerOf,
  type EndpointSlice,
  type Pod,
  reference,
  type ReplicaSet,
  typeOf,
} from "../kubernetes/objects.ts";
import type { DeploymentId } from "../ledger/ledger.ts";
import type { OwnedObjects } from "../ledger/owned-objects.ts";
import { isAdopted, type Observation } from "../rollout/observation.ts";
import type { Session } from "./session.ts";

/** Pods that the operator started lack our labels, and only the selector of their ReplicaSet finds them. */
async function adoptedPods(session: Session, { namespace }: DeploymentId, { objects }: OwnedObjects): Promise<Pod[]> {
  const adopted = (objects as ReplicaSet[]).filter((it) => it.kind === "ReplicaSet" && isAdopted(it));
  const hashes = adopted.flatMap(({ spec }) => spec.selector.matchLabels?.[LABELS.hash] ?? []);
  if (hashes.length === 0) return [];
  const query = { labelSelector: `!${LABELS.ownedBy},${LABELS.hash} in (${hashes.join()})` };
  const { items } = await session.cluster.list<Pod>(reference("Pod", namespace), { query });
  const names = adopted.map(({ metadata }) => metadata.name);
  return items.filter((pod) => names.includes(controllerOf(pod) ?? ""));
}

export function labelledPods(session: Session, { namespace, name }: DeploymentId): Promise<Pod[]> {
  return session.store(typeOf("Pod"), namespace).ownedBy<Pod>(name);
}

export function readPodsAndEndpoints(session: Session, id: DeploymentId): Promise<[Pod[], EndpointSlice[]]> {
  const slices = session.store(typeOf("EndpointSlice"), id.namespace);
  return Promise.all([labelledPods(session, id), slices.ownedBy<EndpointSlice>(id.name)]);
}

/** Every pod of a deployment, which is what `Recreate` has to know. */
export async function allPods(session: Session, id: DeploymentId, owned: OwnedObjects): Promise<Partial<Observation>> {
  try {
    return { pods: (await Promise.all([labelledPods(session, id), adoptedPods(session, id, owned)])).flat() };
  } catch (error) {
    if (hasStatus(error, 403)) return { arePodsHidden: true };
    throw error;
  }
}
