import { maxBy } from "es-toolkit";
import type { KubeObject } from "../../kubernetes/objects";
import type { Inputs } from "../../spec/inputs";
import { ANNOTATIONS } from "../../spec/names";
import { parseInputs } from "../../spec/validate";
import { entryOf, type Ledger, type Policy, type VersionEntry } from "../ledger";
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
export function startingLedger(goal: Goal, { stored, objects, records }: Observation): Ledger | undefined {
  if (stored || goal.kind === "sweep") return stored?.ledger;
  const newest = maxBy([...records.values()], ({ identity }) => identity.revision);
  const inputs = goal.kind === "up" ? goal.desired.inputs : newest && parseInputs(newest.inputs.value);
  if (!inputs) return undefined;
  const heritage: Partial<Ledger> = {
    inheritedUid: goal.ownerUid,
    extraKinds: ["HorizontalPodAutoscaler", "PodDisruptionBudget"],
  };
  return { ...emptyLedger(goal.urn, inputs), ...(objects.length > 0 && heritage) };
}

const turnOf = ({ metadata }: KubeObject): number => Number(metadata.annotations?.[ANNOTATIONS.turn]) || 0;

/**
 * Enters what the ledger does not know. If it has merely not reached us yet, writing this fails and we look again,
 * so nothing is ever removed on the word of a ledger that is older than the objects.
 */
export function recoverVersions(situation: Situation): Ledger {
  const { ledger, observation } = situation;
  const found = [...observation.records.values()]
    .filter(({ identity }) => !entryOf(ledger, identity.name))
    .map(({ identity }): VersionEntry => {
      const turn = Math.max(0, ...objectsOf(situation, identity.name).map(turnOf));
      const entry: VersionEntry = { ...identity, phase: "candidate", turn, replicas: 1, services: [] };
      const replicaSet = replicaSetOf(situation, entry);
      const deploymentId = replicaSet?.metadata.annotations?.[ANNOTATIONS.deploymentId];
      const replicas = Math.max(1, replicaSet?.spec.replicas ?? 1);
      return { ...entry, replicas, deploymentId, wasRegistered: true, phase: deploymentId ? "draining" : "candidate" };
    });
  return {
    ...ledger,
    turn: Math.max(ledger.turn, ...observation.objects.map(turnOf)),
    lastRevision: Math.max(ledger.lastRevision, ...found.map(({ revision }) => revision)),
    versions: [...ledger.versions, ...found],
  };
}
