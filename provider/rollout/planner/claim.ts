import { clamp, union, unionBy } from "es-toolkit";
import { keyOf } from "../../restate/target";
import { ANNOTATIONS } from "../../spec/names";
import { InvalidInputs, problem } from "../../spec/problems";
import { redact, secretTexts } from "../../spec/secrets";
import { urlOf } from "../desired";
import { versionName } from "../fingerprint";
import { entryOf, isRunning, type Ledger, type VersionEntry, withEntry } from "../ledger";
import type { UpGoal } from "../model";
import { policyOf } from "./recover";
import { isPredecessor, liveSizeOf, restateOf, type Situation, timestamp } from "./situation";

/** Keeps the ledger well inside the 1 MiB of a ConfigMap. */
export const MAX_VERSIONS = 200;

/** Whether an autoscaler, or whoever `ignoreChanges` leaves it to, decides the latest version's size. */
export function isSizedByOthers({ desired: { inputs }, setsReplicas }: UpGoal): boolean {
  return inputs.spec.replicas > 0 && (!setsReplicas || inputs.spec.latestAutoscaling !== undefined);
}

function withPolicy({ ledger }: Situation, goal: UpGoal): Ledger {
  const { inputs } = goal.desired;
  const { autoscaling, latestAutoscaling, disruptionBudget, retains } = inputs.spec;
  const kinds: Ledger["extraKinds"] = [];
  if (autoscaling ?? latestAutoscaling) kinds.push("HorizontalPodAutoscaler");
  if (disruptionBudget) kinds.push("PodDisruptionBudget");
  return {
    ...ledger,
    owner: goal.urn,
    incarnation: goal.incarnation ?? ledger.incarnation,
    generation: goal.generation,
    destroying: undefined,
    policy: policyOf(inputs),
    predecessors: union(ledger.predecessors ?? [], goal.predecessors ?? []),
    extraKinds: union(ledger.extraKinds ?? [], kinds),
    retained: unionBy(ledger.retained ?? [], retains, ({ uid }) => uid),
  };
}

/** Revision 0 is looked up once. Otherwise each `up` would step back again. */
function rollbackTarget({ ledger, observation }: Situation, revision: number): VersionEntry {
  const retained = ledger.versions.filter(
    ({ name, wasRegistered }) => wasRegistered && (observation.secretsHidden || observation.records.has(name)),
  );
  const name =
    ledger.rollback?.revision === revision ? ledger.rollback.name : revision === 0 ? ledger.previous : undefined;
  const entry = retained.find((candidate) => (name ? candidate.name === name : candidate.revision === revision));
  if (entry) return entry;
  const choices = retained.map((other) => `${other.revision} (${other.name})`).join(", ");
  const cause =
    revision === 0
      ? "is 0, but no version from before the latest is retained"
      : `is ${revision}, which is not retained`;
  throw new InvalidInputs([
    problem(
      ["spec", "rollbackTo", "revision"],
      `${cause}. ${choices ? `Use one of: ${choices}` : "Remove rollbackTo"}`,
    ),
  ]);
}

function withNewVersion(situation: Situation, { desired }: UpGoal): Ledger {
  const { ledger, memory, observation } = situation;
  const { metadata, spec } = desired.inputs;
  if (ledger.versions.length >= MAX_VERSIONS) {
    const reason = `and the versions that still have work come to the limit of ${MAX_VERSIONS}. Lower it, or let old work end, and run up with the template unchanged`;
    throw new InvalidInputs([problem(["spec", "revisionHistoryLimit"], reason)]);
  }
  const target = keyOf(desired.target);
  const isTaken = (name: string): boolean => {
    const registration = restateOf(situation, { target }).catalog?.byUrl.get(urlOf(desired, name));
    return (
      memory.taken.includes(name) ||
      !!entryOf(ledger, name) ||
      (!!registration && !isPredecessor(situation, registration))
    );
  };
  let { collisionCount } = ledger;
  while (isTaken(versionName(metadata.name, desired.fingerprint, collisionCount))) collisionCount++;

  const name = versionName(metadata.name, desired.fingerprint, collisionCount);
  const secrets = secretTexts(desired.marked);
  const changeCause = metadata.annotations?.[ANNOTATIONS.changeCause];
  const entry: VersionEntry = {
    name,
    fingerprint: desired.fingerprint,
    revision: ledger.lastRevision + 1,
    url: urlOf(desired, name),
    target,
    images: (spec.template.spec?.containers ?? []).map(({ image = "" }) => redact(image, secrets)),
    createdAt: timestamp(observation.now),
    changeCause: changeCause && redact(changeCause, secrets),
    phase: "candidate",
    turn: 0,
    replicas: spec.replicas,
    services: [],
  };
  return { ...ledger, collisionCount, lastRevision: entry.revision, versions: [...ledger.versions, entry] };
}

/** Returns the ledger with an entry for the version that the inputs mean, and that entry. */
function withWantedEntry(situation: Situation, goal: UpGoal): [Ledger, VersionEntry] {
  const { rollbackTo } = goal.desired.inputs.spec;
  if (rollbackTo) {
    const entry = rollbackTarget(situation, rollbackTo.revision);
    return [{ ...situation.ledger, rollback: { revision: rollbackTo.revision, name: entry.name } }, entry];
  }
  const ledger = { ...situation.ledger, rollback: undefined };
  const known = ledger.versions.find(({ fingerprint }) => fingerprint === goal.desired.fingerprint);
  if (known && (known.deploymentId || !situation.memory.taken.includes(known.name))) return [ledger, known];
  // An entry whose name turned out to be taken gives up its fingerprint, and is pruned with what it had made.
  const freed = known ? withEntry(ledger, known.name, { fingerprint: "", wasRegistered: undefined }) : ledger;
  return withWantedEntry({ ...situation, ledger: withNewVersion({ ...situation, ledger: freed }, goal) }, goal);
}

/** A version whose size is left to others starts at the size that the latest has now. */
function withSize(situation: Situation, goal: UpGoal, entry: VersionEntry): Ledger {
  const { ledger } = situation;
  const { replicas, latestAutoscaling } = goal.desired.inputs.spec;
  if (!isSizedByOthers(goal))
    return entry.replicas === replicas ? ledger : withEntry(ledger, entry.name, { replicas, settled: undefined });
  if (entry.name === ledger.wanted && !entry.failed && entry.replicas > 0) return ledger;
  const latest = entryOf(ledger, ledger.latest);
  const present = (latest && liveSizeOf(situation, latest)) ?? 0;
  const size = clamp(
    present || replicas,
    Math.max(1, latestAutoscaling?.minReplicas ?? 1),
    latestAutoscaling?.maxReplicas ?? Infinity,
  );
  return withEntry(latest && present ? withEntry(ledger, latest.name, { replicas: present }) : ledger, entry.name, {
    replicas: size,
  });
}

/** Records what `up` wants. From this write on, no sweep retires that version. */
export function claim(situation: Situation): Ledger {
  const { goal, memory } = situation;
  if (goal.kind !== "up" || memory.failure) return situation.ledger;
  const [entered, entry] = withWantedEntry({ ...situation, ledger: withPolicy(situation, goal) }, goal);
  const { retains, rollbackTo } = goal.desired.inputs.spec;
  const sized = withSize({ ...situation, ledger: entered }, goal, entry);
  const ledger = rollbackTo ? sized : withEntry(sized, entry.name, { retains: retains.map(({ uid }) => uid) });
  if (ledger.wanted === entry.name && !entry.failed) return ledger;

  const turn = ledger.turn + 1;
  const phase =
    entry.name === ledger.latest ? "latest" : isRunning(entry) && entry.deploymentId ? "draining" : "candidate";
  const afresh = {
    failed: undefined,
    settled: undefined,
    inspected: undefined,
    stopped: undefined,
    drainedAt: undefined,
  };
  return withEntry({ ...ledger, turn, wanted: entry.name }, entry.name, { ...afresh, turn, phase });
}
