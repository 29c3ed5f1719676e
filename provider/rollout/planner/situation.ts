import type { KubeObject, Pod, ReplicaSet } from "../../kubernetes/objects";
import type { ScanHistory } from "../../restate/admin";
import type { Registration } from "../../restate/catalog";
import type { Scan } from "../../restate/scan";
import { LABELS, REGISTRATION } from "../../spec/names";
import { entryOf, isRunning, type Ledger, type VersionEntry } from "../ledger";
import type { Goal, Memory, Observation, RestateView, UpGoal } from "../model";

/** The planner's whole world. Its parts are functions of this, and read no clock. */
export interface Situation {
  goal: Goal;
  observation: Observation;
  memory: Memory;
  ledger: Ledger;
  /** Collects the targets whose work was asked about. */
  scans: Set<string>;
}

/** An `up` that has not failed, and the version that it wants. */
export interface Rollout {
  goal: UpGoal;
  wanted: VersionEntry;
}

export function rolloutOf({ goal, memory, ledger }: Situation): Rollout | undefined {
  const wanted = entryOf(ledger, ledger.wanted);
  return goal.kind === "up" && !memory.failure && wanted ? { goal, wanted } : undefined;
}

export function ownerUidOf({ observation, ledger }: Situation): string {
  return observation.stored?.uid ?? ledger.inheritedUid ?? "";
}

export function objectsOf({ observation }: Situation, version: string): KubeObject[] {
  return observation.objects.filter(({ metadata }) => metadata.labels?.[LABELS.version] === version);
}

export function objectOf(
  { observation }: Pick<Situation, "observation">,
  kind: string,
  name?: string,
): KubeObject | undefined {
  return observation.objects.find((object) => object.metadata.name === name && object.kind === kind);
}

export function replicaSetOf(seen: Pick<Situation, "observation">, entry?: VersionEntry): ReplicaSet | undefined {
  return objectOf(seen, "ReplicaSet", entry?.name) as ReplicaSet | undefined;
}

export function liveSizeOf(situation: Situation, entry: VersionEntry): number {
  return replicaSetOf(situation, entry)?.spec.replicas ?? 0;
}

/** `stopped` is written first, so the pods may still be there. */
export function hasPods(situation: Situation, entry: VersionEntry): boolean {
  return !entry.stopped || liveSizeOf(situation, entry) > 0;
}

/** The status of a ReplicaSet whose controller has not caught up may count pods that are on their way out. */
export function currentStatusOf(situation: Situation, entry: VersionEntry): ReplicaSet["status"] {
  const { metadata, status } = replicaSetOf(situation, entry) ?? {};
  return (status?.observedGeneration ?? 0) >= (metadata?.generation ?? 0) ? status : undefined;
}

export function availableOf(situation: Situation, entry: VersionEntry): number {
  return currentStatusOf(situation, entry)?.availableReplicas ?? 0;
}

/** Terminating pods included: they still hold their quota and their volumes. */
export function podsOf({ observation }: Pick<Situation, "observation">, version: string): Pod[] {
  return observation.pods.filter(({ metadata }) => metadata.ownerReferences?.some(({ name }) => name === version));
}

export function restateOf({ observation }: Situation, { target }: Pick<VersionEntry, "target">): RestateView {
  return observation.restate.get(target) ?? {};
}

export function workOf(situation: Situation, entry: VersionEntry): ScanHistory {
  situation.scans.add(entry.target);
  return restateOf(situation, entry).work ?? { scans: [] };
}

/** A registration at the URL of our Service calls our pods, even if somebody made it by hand. */
export function registrationOf(situation: Situation, entry: VersionEntry): Registration | undefined {
  const { catalog } = restateOf(situation, entry);
  const atUrl = catalog?.byUrl.get(entry.url);
  const owner = atUrl?.metadata[REGISTRATION.owner];
  return owner === undefined || owner === ownerUidOf(situation)
    ? (atUrl ?? catalog?.byId.get(entry.deploymentId ?? ""))
    : undefined;
}

/** An answer that lacks a registered version says nothing about its work. */
export function knows(situation: Situation, scan: Scan, entry: VersionEntry): boolean {
  const registration = registrationOf(situation, entry);
  return !registration || scan.deployments.has(registration.id);
}

/** Restate says so, or else the version never got its record, which comes before any registration. */
export function isUnregistered(situation: Situation, entry: VersionEntry): boolean {
  const { records, secretsHidden } = situation.observation;
  return restateOf(situation, entry).catalog
    ? !registrationOf(situation, entry)
    : !entry.deploymentId && !records.has(entry.name) && !secretsHidden;
}

/** The version's services for which it is latest. */
export function routedTo(situation: Situation, entry: VersionEntry): string[] {
  const { id, services = [] } = registrationOf(situation, entry) ?? {};
  return services.filter((name) => restateOf(situation, entry).catalog?.services.get(name)?.deploymentId === id);
}

/** Whether the registration was made by an earlier life of the same Pulumi resource. */
export function isPredecessor({ ledger }: Situation, { id, metadata }: Registration): boolean {
  return metadata[REGISTRATION.urn] === ledger.owner || (ledger.predecessors ?? []).includes(id);
}

/** The latest version and the wanted one are never retired. */
export function isProtected({ ledger }: Situation, entry: VersionEntry): boolean {
  return entry.name === ledger.latest || (entry.name === ledger.wanted && !entry.failed);
}

export function runningBeside({ ledger }: Situation, { name }: VersionEntry): VersionEntry[] {
  return ledger.versions.filter((entry) => entry.name !== name && isRunning(entry));
}

export function timestamp(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+Z$/, "Z");
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
