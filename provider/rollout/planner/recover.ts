import { sortBy } from "es-toolkit";
import type { KubeObject } from "../../kubernetes/objects";
import { keyOf } from "../../restate/target";
import type { Inputs } from "../../spec/inputs";
import { ANNOTATIONS } from "../../spec/names";
import { versionName } from "../fingerprint";
import { entryOf, type Ledger, type Policy, type VersionEntry, type VersionIdentity } from "../ledger";
import type { Goal, Observation } from "../model";
import { objectsOf, replicaSetOf, type Situation } from "./situation";

export function policyOf({ metadata, spec }: Inputs): Policy {
  const { drainDelaySeconds, deletePolicy, drain, breaking } = spec.restate;
  const { replicas, revisionHistoryLimit } = spec;
  const reconcileDisabled = metadata.annotations?.[ANNOTATIONS.reconcile] === "disabled";
  return { drainDelaySeconds, deletePolicy, drain, breaking, replicas, revisionHistoryLimit, reconcileDisabled };
}

export function emptyLedger(owner: string, inputs: Inputs): Ledger {
  return { owner, generation: 1, collisionCount: 0, lastRevision: 0, turn: 0, policy: policyOf(inputs), versions: [] };
}

/** The stored ledger, else a new one. If the ledger was lost, the new one inherits the UID that its objects carry. */
export function startingLedger(goal: Goal, { stored, objects }: Observation): Ledger | undefined {
  if (stored || goal.kind === "sweep") return stored?.ledger;
  if (goal.kind === "destroy" && objects.length === 0) return undefined;
  const inputs = goal.kind === "up" ? goal.desired.inputs : goal.inputs;
  const heritage: Partial<Ledger> = {
    inheritedUid: goal.ownerUid,
    extraKinds: ["HorizontalPodAutoscaler", "PodDisruptionBudget"],
  };
  return { ...emptyLedger(goal.urn, inputs), ...(objects.length > 0 && heritage) };
}

const turnOf = ({ metadata }: KubeObject): number => Number(metadata.annotations?.[ANNOTATIONS.turn]) || 0;

function recovered(situation: Situation, identity: VersionIdentity): VersionEntry {
  const turn = Math.max(0, ...objectsOf(situation, identity.name).map(turnOf));
  const entry: VersionEntry = { ...identity, phase: "candidate", turn, replicas: 1, services: [] };
  const replicaSet = replicaSetOf(situation, entry);
  const deploymentId = replicaSet?.metadata.annotations?.[ANNOTATIONS.deploymentId];
  const replicas = Math.max(1, replicaSet?.spec.replicas ?? 1);
  return { ...entry, replicas, deploymentId, wasRegistered: true, phase: deploymentId ? "draining" : "candidate" };
}

/**
 * Where a deployment id is registered. Others can leave a version alone until a Restate owns up to it. Destroy would
 * remove it, so it takes the version to be on today's Restate, whose silence then holds it.
 */
function locate({ goal, observation }: Situation, id: string): Pick<VersionIdentity, "target" | "url"> | undefined {
  for (const [target, { catalog }] of observation.restate) {
    const registration = catalog?.byId.get(id);
    if (registration) return { target, url: registration.url };
  }
  return goal.kind === "destroy" && goal.target ? { target: keyOf(goal.target), url: "" } : undefined;
}

/**
 * Registered versions that have lost their record too. They drain like any other, but cannot be started again. The
 * version that the inputs mean is left out, as they give it a whole entry and a new record.
 */
function unrecorded(situation: Situation, lastRevision: number): VersionIdentity[] {
  const { goal, ledger, observation } = situation;
  const isWanted = (name: string): boolean =>
    goal.kind === "up" && name === versionName(observation.id.name, goal.desired.fingerprint, ledger.collisionCount);
  const isUnknown = ({ kind, metadata: { name } }: KubeObject): boolean =>
    kind === "ReplicaSet" && !entryOf(ledger, name) && !observation.records.has(name) && !isWanted(name);
  return sortBy(observation.secretsHidden ? [] : observation.objects.filter(isUnknown), [turnOf])
    .flatMap(({ metadata: { name, annotations, creationTimestamp = "" } }) => {
      const id = annotations?.[ANNOTATIONS.deploymentId];
      const place = id ? locate(situation, id) : undefined;
      // The images may be secret, and only the record could tell.
      return place ? [{ ...place, name, fingerprint: "", images: [], createdAt: creationTimestamp }] : [];
    })
    .map((identity, index) => ({ ...identity, revision: lastRevision + index + 1 }));
}

/**
 * Enters what the ledger does not know. If it has merely not reached us yet, writing this fails and we look again,
 * so nothing is ever removed on the word of a ledger that is older than the objects.
 */
export function recoverVersions(situation: Situation): Ledger {
  const { ledger, observation } = situation;
  const lastRevisionWith = (identities: VersionIdentity[]): number =>
    Math.max(ledger.lastRevision, ...identities.map(({ revision }) => revision));
  const recorded = [...observation.records.values()]
    .map(({ identity }) => identity)
    .filter(({ name }) => !entryOf(ledger, name));
  const found = [...recorded, ...unrecorded(situation, lastRevisionWith(recorded))];
  return {
    ...ledger,
    turn: Math.max(ledger.turn, ...observation.objects.map(turnOf)),
    lastRevision: lastRevisionWith(found),
    versions: [...ledger.versions, ...found.map((identity) => recovered(situation, identity))],
  };
}
