import { isRunning, type Ledger, type VersionEntry } from "../ledger";
import type { Step, Verdict } from "../model";
import { recreationOf } from "./recreate";
import {
  isProtected,
  objectsOf,
  registrationOf,
  routedTo,
  runningBeside,
  type Situation,
  timestamp,
} from "./situation";
import { drainedNow, judge } from "./verdict";

/**
 * Deleting the latest deployment of a service sends its calls to an older one. So with v1{A,B}, v2{A,B} and v3{A},
 * v2 goes only after v1, or else B would fall back to older code that is itself about to lose its pods.
 */
export function fallbackOf(situation: Situation, entry: VersionEntry): VersionEntry | undefined {
  const routed = routedTo(situation, entry);
  const id = registrationOf(situation, entry)?.id;
  return runningBeside(situation, entry).find((other) => {
    const registration = other.target === entry.target ? registrationOf(situation, other) : undefined;
    return registration && registration.id !== id && registration.services.some((service) => routed.includes(service));
  });
}

/** For each version on its way out. A wanted one is among them while an earlier writer's delete is unfinished. */
export function verdictsOf(situation: Situation): Map<string, Verdict> {
  const isOutgoing = (entry: VersionEntry): boolean =>
    isRunning(entry) &&
    entry.deploymentId !== undefined &&
    (!isProtected(situation, entry) || entry.retiring !== undefined);
  return new Map(
    situation.ledger.versions.filter(isOutgoing).map((entry) => {
      const verdict = judge(situation, entry);
      const fallback = !verdict.hold || verdict.hold.reason === "Confirming" ? fallbackOf(situation, entry) : undefined;
      if (!fallback || isProtected(situation, entry)) return [entry.name, verdict];
      const message = `goes after ${fallback.name}, to which its services would otherwise fall back`;
      return [entry.name, { ...verdict, hold: { reason: "LatestForService", message } }];
    }),
  );
}

export function retired(entry: VersionEntry): VersionEntry {
  const forgotten = { deploymentId: undefined, retiring: undefined, drainedAt: undefined, stopped: undefined };
  return { ...entry, ...forgotten, phase: "retired" };
}

function aged(situation: Situation, entry: VersionEntry, { hold, unfinished }: Verdict): VersionEntry {
  const isWanted = isProtected(situation, entry);
  if (hold?.reason === "RestateUnavailable" || hold?.reason === "ReconcileDisabled") return entry;
  // Work that returns restarts the delay. It also brings back stopped pods, unless a Recreate under way sees to that.
  if (hold?.reason === "UnfinishedInvocations" || (hold?.reason === "LatestForService" && unfinished !== undefined)) {
    return { ...entry, phase: "draining", drainedAt: undefined, stopped: recreationOf(situation) && entry.stopped };
  }
  if (hold?.reason === "LatestForService") return entry;
  const drained: VersionEntry = isWanted
    ? entry
    : { ...entry, phase: "drained", drainedAt: entry.drainedAt ?? timestamp(drainedNow(situation.observation.now)) };
  if (hold) return drained;
  if (!entry.retiring || registrationOf(situation, entry)) return { ...drained, retiring: entry.deploymentId };
  return isWanted ? { ...retired(entry), phase: "candidate" } : retired(entry);
}

/** draining → drained → marked as retiring → (deregistered) → retired. */
export function age(situation: Situation, verdicts: Map<string, Verdict>): Ledger {
  const versions = situation.ledger.versions.map((entry) => {
    const verdict = verdicts.get(entry.name);
    return verdict ? aged(situation, entry, verdict) : entry;
  });
  return { ...situation.ledger, versions };
}

export function deregisterStep(situation: Situation, entry: VersionEntry): Step[] {
  const deploymentId = registrationOf(situation, entry)?.id;
  const { name: version, target } = entry;
  return deploymentId ? [{ kind: "deregister", target, deploymentId, version, summary: `deregister ${version}` }] : [];
}

export function deregisterSteps(situation: Situation, verdicts: Map<string, Verdict>): Step[] {
  return situation.ledger.versions.flatMap((entry) => {
    const verdict = verdicts.get(entry.name);
    return entry.retiring && verdict && !verdict.hold ? deregisterStep(situation, entry) : [];
  });
}

/** Retired versions past the history limit, and those that never served. */
export function prunable({ ledger }: Situation): VersionEntry[] {
  const retired = ledger.versions.filter(({ name, phase }) => phase === "retired" && name !== ledger.wanted);
  const history = retired.filter(({ wasRegistered }) => wasRegistered).sort((a, b) => b.turn - a.turn);
  return [
    ...retired.filter(({ wasRegistered }) => !wasRegistered),
    ...history.slice(ledger.policy.revisionHistoryLimit),
  ];
}

/** An entry outlives its objects, so that a crash leaves no orphan. */
export function forgetPruned(situation: Situation): Ledger {
  const { ledger, memory } = situation;
  const gone = prunable(situation).filter(({ name }) => objectsOf(situation, name).length === 0);
  return {
    ...ledger,
    versions: ledger.versions.filter((entry) => !gone.includes(entry)),
    retained: ledger.retained?.filter(({ uid }) => !memory.released.includes(uid)),
  };
}

/** Deletes the objects of `spec.retains` that none of `users` needs. */
export function releaseSteps({ ledger, memory, goal }: Situation, users: VersionEntry[]): Step[] {
  const listed = goal.kind === "up" ? goal.desired.inputs.spec.retains.map(({ uid }) => uid) : [];
  const spared = new Set([
    ...listed,
    ...users.flatMap(({ retains = [] }) => retains),
    ...memory.released,
    ...memory.unreleasable,
  ]);
  // Under rollbackTo the program may list objects that no version does, and only `up` knows which.
  if (goal.kind === "sweep" && ledger.rollback) return [];
  return (ledger.retained ?? [])
    .filter(({ uid }) => !spared.has(uid))
    .map((object) => ({
      kind: "release",
      object,
      summary: `delete ${object.kind} ${object.name}, which no running version needs`,
    }));
}
