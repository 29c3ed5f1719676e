import { entryOf, isRunning, type Ledger } from "../ledger";
import type { Goal, Memory, Observation, Plan, Step, Verdict } from "../model";
import { claim } from "./claim";
import { isSameJson } from "./converge";
import { planDestruction } from "./destroy";
import { diagnose } from "./diagnosis";
import { objectSteps } from "./objects";
import { notePausedInspection, outageWait, type Progress, promote } from "./promotion";
import { recoverVersions, startingLedger } from "./recover";
import { stopForRecreate } from "./recreate";
import { abandonCandidates, followRestate } from "./registrations";
import { age, deregisterSteps, forgetPruned, releaseSteps, verdictsOf } from "./retire";
import { availableOf, registrationOf, restateOf, rolloutOf, type Situation } from "./situation";
import { isOff, settle } from "./sizes";

type Change = (situation: Situation) => Ledger;

interface Outcome extends Progress {
  ledger: Ledger;
  verdicts: Map<string, Verdict>;
}

function after(situation: Situation, ...changes: Change[]): Situation {
  return changes.reduce((current, change) => ({ ...current, ledger: change(current) }), situation);
}

/** After a failed `Recreate`, `up` stays until the version that it stopped has a pod again, unless that is broken too. */
function awaitRecovery(situation: Situation): Progress {
  const { goal, ledger } = situation;
  const latest = entryOf(ledger, ledger.latest);
  if (goal.kind !== "up" || !latest || latest.name === ledger.wanted) return {};
  const { strategy, maxRestarts } = goal.desired.inputs.spec;
  const isAway = strategy?.type === "Recreate" && !isOff(situation, latest) && availableOf(situation, latest) === 0;
  if (!isAway || diagnose(situation, latest, maxRestarts)?.isFinal) return {};
  return { wait: { message: `bringing ${latest.name} back`, progress: "recovery" } };
}

function planUpkeep(start: Situation): Outcome {
  const claimed = after(start, claim, abandonCandidates, stopForRecreate, settle, notePausedInspection);
  const verdicts = verdictsOf(claimed);
  const situation = after(claimed, (current) => age(current, verdicts), forgetPruned);
  const { ledger } = situation;
  const rollout = rolloutOf(situation);
  const objects = objectSteps(situation);
  const isWritten = objects.every(({ version }) => version !== ledger.wanted);
  const progress = rollout ? promote(situation, rollout, isWritten) : awaitRecovery(situation);
  const users = ledger.versions.filter((entry) => isRunning(entry) || entry.name === ledger.wanted);
  const steps = [
    ...objects,
    ...(progress.steps ?? []),
    ...deregisterSteps(situation, verdicts),
    ...releaseSteps(situation, users),
  ];
  return { ...progress, ledger, verdicts, steps };
}

/**
 * Nothing is written for another version while its Restate cannot be asked. Nor is the latest stopped beside a
 * candidate: a run that died may have registered that, and `replicas: 0` is no word about a superseded version.
 */
function blockedBy(situation: Situation, ledger: Ledger): Plan["wait"] {
  const before = situation.ledger;
  const wanted = rolloutOf({ ...situation, ledger })?.wanted;
  const mayStopSuperseded =
    ledger.policy.replicas === 0 && before.policy.replicas > 0 && before.wanted !== before.latest;
  const outage =
    wanted && (ledger.turn !== before.turn || mayStopSuperseded) ? restateOf(situation, wanted).outage : undefined;
  return outage && outageWait(outage);
}

/** The next steps towards a goal. Carried out and asked again, it comes to an end with none. */
export function plan(goal: Goal, observation: Observation, memory: Memory): Plan {
  const scans = new Set<string>();
  const start = startingLedger(goal, observation);
  const idle = { steps: [], effects: [], ledger: start, verdicts: new Map<string, Verdict>(), scans };
  if (!start) return idle;
  const situation = after({ goal, observation, memory, ledger: start, scans }, recoverVersions, followRestate);
  // A sweep leaves a destroy alone, unless that stopped short and something is still registered.
  if (goal.kind === "sweep" && start.destroying && !start.versions.some((entry) => registrationOf(situation, entry)))
    return idle;

  const { steps: effects = [], ...outcome } =
    goal.kind === "destroy" ? planDestruction(after(situation, stopForRecreate), goal) : planUpkeep(situation);
  const { ledger } = outcome;
  const blocked = blockedBy(situation, ledger);
  if (blocked) return { ...outcome, steps: [], effects, wait: blocked, scans };
  const isSaved = isSameJson(ledger, observation.stored?.ledger);
  const save: Step = { kind: "saveLedger", ledger, summary: "update the ledger" };
  return {
    ...outcome,
    steps: isSaved ? effects : [save],
    effects,
    failure: isSaved ? outcome.failure : undefined,
    scans,
  };
}
