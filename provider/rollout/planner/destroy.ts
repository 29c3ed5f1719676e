import { isRunning, type Ledger } from "../ledger";
import type { DestroyGoal, Step, Verdict } from "../model";
import { deleteStep } from "./converge";
import { versionSteps } from "./objects";
import { outageWait, type Progress } from "./promotion";
import { deregisterStep, fallbackOf, releaseSteps, retired } from "./retire";
import { isUnregistered, registrationOf, restateOf, type Situation } from "./situation";
import { judge } from "./verdict";

export interface Destruction extends Progress {
  ledger: Ledger;
  verdicts: Map<string, Verdict>;
}

/** Destroy takes the provider's settings from state, so the setting alone would not help. */
export const SKIP_UNREACHABLE =
  "set PULUMI_RESTATE_DELETE_UNREACHABLE=true, or set the provider's deleteUnreachable and run pulumi up first";

function verdictsOf(situation: Situation): Map<string, Verdict> {
  const { ledger } = situation;
  const remaining = ledger.versions
    .filter(isRunning)
    .filter((entry) => !(isUnregistered(situation, entry) && (ledger.destroying ?? !entry.deploymentId)));
  return new Map(remaining.map((entry) => [entry.name, judge(situation, entry)]));
}

/** Written before the records go, as without them nobody can ask Restate again. */
function emptied(ledger: Ledger): Ledger {
  const versions = ledger.versions.map(retired);
  return { ...ledger, destroying: true, wanted: undefined, latest: undefined, previous: undefined, versions };
}

/** Objects first, then what they needed, and the ledger last. */
function removalSteps(situation: Situation): Step[] {
  const { objects, stored } = situation.observation;
  if (objects.length > 0) return objects.map(deleteStep);
  const releases = releaseSteps(situation, []);
  return releases.length > 0 || !stored ? releases : [deleteStep(stored.object)];
}

function waitOrFail(situation: Situation, goal: DestroyGoal, verdicts: Map<string, Verdict>): Progress {
  const { ledger, observation } = situation;
  const held = ledger.versions.flatMap((entry) => {
    const hold = verdicts.get(entry.name)?.hold;
    return hold ? [{ entry, ...hold }] : [];
  });
  const busy = held.filter(({ reason }) => reason === "UnfinishedInvocations");
  const silent = held.find(({ reason }) => reason === "RestateUnavailable");
  if (silent) {
    const outage = restateOf(situation, silent.entry).outage ?? { kind: "silent", message: silent.message };
    const message = `${outage.message}. To destroy without it, ${SKIP_UNREACHABLE}`;
    const { patienceSeconds = Infinity } = outageWait(outage);
    return {
      wait: {
        message,
        progress: "restate",
        patienceSeconds: Math.min(patienceSeconds, 120, Math.max(5, ledger.policy.drain.timeoutSeconds)),
      },
    };
  }
  const message = (busy.length > 0 ? busy : held).map(({ entry, message: why }) => `${entry.name}: ${why}`).join("\n");
  const { timeoutSeconds } = ledger.policy.drain;
  if (busy.length > 0 && observation.now >= goal.startedAt + timeoutSeconds * 1000) {
    const wayOut = "Run destroy again later, or set PULUMI_RESTATE_FORCE_DELETE=true to abandon the work";
    return {
      failure: `work is unfinished after spec.restate.drain.timeoutSeconds (${timeoutSeconds} s).\n${message}.\n${wayOut}`,
    };
  }
  return { wait: { message, progress: `work at ${observation.now}` } };
}

/** Nothing is removed until every version is free, so that a destroy which times out leaves all intact. */
export function planDestruction(situation: Situation, goal: DestroyGoal): Destruction {
  const verdicts = verdictsOf(situation);
  const { ledger } = situation;
  if ([...verdicts.values()].some(({ hold }) => hold)) {
    // A destroy that resumes has to confirm again, and that is no reason to take the mark back.
    const isResuming = [...verdicts.values()].every(({ hold }) => !hold || hold.reason === "Confirming");
    const isUnderWay =
      ledger.destroying &&
      (isResuming || ledger.versions.some((entry) => isRunning(entry) && !verdicts.has(entry.name)));
    const revivals = ledger.versions
      .filter(({ name }) => verdicts.get(name)?.unfinished)
      .flatMap((entry) => versionSteps(situation, entry));
    return {
      ledger: { ...ledger, destroying: isUnderWay ? true : undefined },
      verdicts,
      steps: revivals,
      ...waitOrFail(situation, goal, verdicts),
    };
  }
  const registered = ledger.versions.filter((entry) => registrationOf(situation, entry));
  if (registered.length === 0) return { ledger: emptied(ledger), verdicts, steps: removalSteps(situation) };
  const oldest = registered.filter((entry) => !fallbackOf(situation, entry));
  const steps = oldest.flatMap((entry) => deregisterStep(situation, entry));
  return { ledger: { ...ledger, destroying: true }, verdicts, steps };
}
