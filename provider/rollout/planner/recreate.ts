import type { Scan, WorkGroup } from "../../restate/scan";
import type { Ledger, VersionEntry } from "../ledger";
import type { Wait } from "../model";
import {
  hasPods,
  isUnregistered,
  knows,
  liveSizeOf,
  podsOf,
  type Rollout,
  rolloutOf,
  runningBeside,
  type Situation,
  workOf,
} from "./situation";
import { describeWork, isConfirmed, workNeeding } from "./work";

export function recreationOf(situation: Situation): Rollout | undefined {
  const rollout = rolloutOf(situation);
  const { strategy, replicas = 0 } = rollout?.goal.desired.inputs.spec ?? {};
  return strategy?.type === "Recreate" && replicas > 0 && rollout?.wanted.phase === "candidate" ? rollout : undefined;
}

function workIn(situation: Situation, entry: VersionEntry, scan: Scan | undefined): WorkGroup[] {
  const { deploymentId } = entry;
  if (!scan || !deploymentId) return [];
  return workNeeding(scan, { deploymentId, takesAlong: () => false, hasPods: hasPods(situation, entry) });
}

const lastWorkOf = (situation: Situation, entry: VersionEntry): WorkGroup[] =>
  workIn(situation, entry, workOf(situation, entry).scans.at(-1));

function isIdle(situation: Situation, entry: VersionEntry): boolean {
  const isClean = (scan: Scan): boolean => knows(situation, scan, entry) && workIn(situation, entry, scan).length === 0;
  return !entry.deploymentId || isConfirmed(workOf(situation, entry).scans, isClean);
}

/** Stops the old versions once they are idle, and brings them back if work slipped in or the rollout ended. */
export function stopForRecreate(situation: Situation): Ledger {
  const { ledger, goal } = situation;
  const rollout = recreationOf(situation);
  const withStopped = (entries: VersionEntry[], stopped: true | undefined): Ledger => ({
    ...ledger,
    versions: ledger.versions.map((entry) => (entries.includes(entry) ? { ...entry, stopped } : entry)),
  });
  if (!rollout) {
    // A sweep cannot tell a Recreate under way from one that died, so it leaves the latest version stopped.
    const revived = ledger.versions.filter(
      (entry) =>
        goal.kind === "destroy" || (goal.kind === "up" && (entry.name === ledger.latest || hasPods(situation, entry))),
    );
    return withStopped(revived, undefined);
  }
  const others = runningBeside(situation, rollout.wanted);
  if (others.some((entry) => lastWorkOf(situation, entry).length > 0)) return withStopped(others, undefined);
  if (others.every((entry) => isIdle(situation, entry))) return withStopped(others, true);
  // A run that died may have left its mark, and no pod stops on answers that old.
  return withStopped(
    others.filter((entry) => hasPods(situation, entry)),
    undefined,
  );
}

/** What keeps the candidate of a `Recreate` from starting, or from being promoted. */
export function recreateWait(situation: Situation): Wait | undefined {
  const wanted = recreationOf(situation)?.wanted;
  for (const entry of wanted ? runningBeside(situation, wanted) : []) {
    const work = lastWorkOf(situation, entry);
    const waitFor = (message: string): Wait => ({
      message: `Recreate waits for ${entry.name}: ${message}`,
      progress: "recreate",
      isForWork: true,
    });
    if (work.length > 0) return waitFor(describeWork(work, entry.deploymentId ?? ""));
    if (!entry.stopped || !isIdle(situation, entry)) return waitFor("confirming that it has no work");
    if (liveSizeOf(situation, entry) > 0 || podsOf(situation, entry.name).length > 0)
      return waitFor("its pods are stopping");
  }
  return undefined;
}

/** Once it has started, only the return of an old version stops the candidate again. */
export function mayStart(situation: Situation, wanted: VersionEntry): boolean {
  if (!recreationOf(situation)) return true;
  // A run may have died just after registering it, which only Restate can rule out.
  const mayGoOn =
    !isUnregistered(situation, wanted) || runningBeside(situation, wanted).every(({ stopped }) => stopped);
  return (liveSizeOf(situation, wanted) > 0 && mayGoOn) || !recreateWait(situation);
}
