import { randomUUID } from "node:crypto";
import { LABELS } from "../inputs/names.ts";
import { REDACTED } from "../inputs/secrets.ts";
import {
  controllerOf,
  type EndpointSlice,
  endpointsOf,
  hasEnded,
  isActive,
  isReady,
  isServingEndpoint,
  type KubeObject,
  type Pod,
  type ReplicaSet,
} from "../kubernetes/objects.ts";
import type { DeploymentId, Version } from "../ledger/ledger.ts";
import type { OwnedObjects } from "../ledger/owned-objects.ts";
import type { ScanHistory } from "../restate/admin.ts";
import type { CallHistory } from "../restate/call-reader.ts";
import type { Catalog, ServiceInfo } from "../restate/catalog.ts";
import type { Outage } from "../restate/errors.ts";
import { currentStatusOf } from "../workload/diagnosis.ts";
import type { OperatorObjects } from "../workload/operator.ts";
import type { Pass } from "./drain/pass.ts";

export interface RestateView {
  catalog?: Catalog;
  /** The server's. */
  version?: string;
  outage?: Outage;
  /** Present only while the ledger has a watch. */
  calls?: CallHistory;
  /** Present only if a plan has asked for it. */
  work?: ScanHistory;
}

/** What a run has learnt from its own steps. It is lost in a crash, and learnt again. */
export interface Memory {
  /** Names of versions that somebody else's object has. */
  taken: string[];
  discovery?: { version: string; services: ServiceInfo[]; subscribed?: string[] };
  /** Fields that admission has set otherwise than we did. */
  overridden: string[];
  /** Services, each with a deployment id, whose settings have been sent. Restate may lower them, so once is enough. */
  configured: string[];
  /** Once set, the run only undoes its rollout. */
  failure?: string;
  /** UIDs of retained objects that are gone or to be kept, and of those that our role may not delete. */
  released: string[];
  unreleasable: string[];
  deregistered: string[];
  /** By version, the digest of the pod template that our last write of its ReplicaSet came back with. */
  admitted: Record<string, string>;
  /** As the run found them: restarts by pod and container, and the deployment id of each service. */
  restartsBefore?: Record<string, number>;
  routesBefore?: Catalog["services"][];
  /** The trial Restate that knows the candidate, since when, and how many of the gate's calls have passed there. */
  gates?: { pod: string; startedAt: number; passed: number };
  /** Names this run in the ledger's `moving`. */
  writer: string;
  /** By the key of their order. */
  passes: Record<string, Pass>;
  /** The time of a dead writer's `moving` that has been seen to. */
  settledAt?: number;
  /** Invocations on which a pause may yet land, and those of the ledger's on which none will. */
  latePauses?: { target: string; ids: string[] };
  landed: string[];
  latePausesAskedAt?: number;
}

export const emptyMemory = (): Memory => ({
  taken: [],
  released: [],
  unreleasable: [],
  deregistered: [],
  admitted: {},
  writer: randomUUID(),
  passes: {},
  landed: [],
  overridden: [],
  configured: [],
});

/** All that the planner is given. */
export interface Observation extends OwnedObjects {
  id: DeploymentId;
  /** By the API server's clock. */
  now: number;
  /** Read by an `up` that acts, and under `Recreate` or a watch by anybody who acts and may. */
  pods?: Pod[];
  trialPods?: Pod[];
  arePodsHidden?: boolean;
  /** Read only by an `up` that acts. */
  endpoints: EndpointSlice[];
  /** By target key. Each was read after any other writer's last change of the ledger. */
  restate: Map<string, RestateView>;
  /** Read only for an adoption. */
  operator?: OperatorObjects;
  memory: Memory;
}

export function objectsOf({ objects }: Observation, version: string): KubeObject[] {
  return objects.filter(({ metadata }) => metadata.labels?.[LABELS.version] === version);
}

export function objectOf({ objects }: OwnedObjects, kind: string, name?: string): KubeObject | undefined {
  return objects.find((object) => object.metadata.name === name && object.kind === kind);
}

export function replicaSetOf(observation: OwnedObjects, version?: Version): ReplicaSet | undefined {
  return objectOf(observation, "ReplicaSet", version?.name) as ReplicaSet | undefined;
}

export function liveSizeOf(observation: OwnedObjects, version: Version): number {
  return replicaSetOf(observation, version)?.spec.replicas ?? 0;
}

/** The operator made it, so its selector and its pods lack our labels. */
export const isAdopted = ({ spec }: ReplicaSet): boolean => !spec.selector.matchLabels?.[LABELS.ownedBy];

/** `stopped` is written first, so the pods may still be there. */
export function hasPods(observation: Observation, version: Version): boolean {
  return !version.stopped || liveSizeOf(observation, version) > 0;
}

/** The pods that its ReplicaSet counts: neither terminating nor ended. */
export function activePodsOf(observation: Pick<Observation, "pods">, version: string): Pod[] {
  return runningPodsOf(observation, version).filter(isActive);
}

/** Those that are terminating too. */
export function runningPodsOf({ pods = [] }: Pick<Observation, "pods">, version: string): Pod[] {
  return pods.filter((pod) => !hasEnded(pod) && controllerOf(pod) === version);
}

/** A ReplicaSet's status lags behind a pod that has just been deleted, so no more count than are seen to be ready. */
export function availableOf(observation: Observation, version: Version): number {
  const replicaSet = replicaSetOf(observation, version);
  const areSeen = observation.pods && replicaSet && !isAdopted(replicaSet);
  const ready = areSeen ? activePodsOf(observation, version.name).filter(isReady).length : Infinity;
  return Math.min(ready, currentStatusOf(replicaSet)?.availableReplicas ?? 0);
}

export function hasEndpoint({ endpoints }: Observation, { name }: Version): boolean {
  return endpointsOf(endpoints, name).some(isServingEndpoint);
}

export function restateOf({ restate }: Observation, { target }: Pick<Version, "target">): RestateView {
  return restate.get(target) ?? {};
}

/** The URL itself, where the ledger has `[secret]`. It is not known if the record is gone or hidden. */
export function realUrlOf({ records }: Observation, { name, url }: Version): string {
  return url === REDACTED ? (records.get(name)?.identity.url ?? url) : url;
}
