import type { Autoscaling } from "../../spec/inputs";
import { isRunning, type Ledger, type VersionEntry, withEntry } from "../ledger";
import { isSizedByOthers } from "./claim";
import { mayStart } from "./recreate";
import { floorOf, isRolling, paceOf, tradedSize } from "./rolling";
import { availableOf, liveSizeOf, objectOf, type Rollout, rolloutOf, runningBeside, type Situation } from "./situation";

/** Whether old pods are being traded for new ones right now. */
function tradeOf(situation: Situation): Rollout | undefined {
  const rollout = rolloutOf(situation);
  if (!rollout) return undefined;
  const { wanted, goal } = rollout;
  const { spec } = goal.desired.inputs;
  const isHeld = wanted.replicas === 0 || (spec.paused && wanted.name !== situation.ledger.latest);
  return isRolling(spec) && !wanted.settled && !isHeld ? rollout : undefined;
}

/** The autoscaler that a version should have. There is none while a rollout sets its size. */
export function autoscalingOf(situation: Situation, entry: VersionEntry): Autoscaling | undefined {
  const { goal, ledger } = situation;
  if (goal.kind !== "up" || !isRunning(entry) || entry.stopped || tradeOf(situation)) return undefined;
  const { autoscaling, latestAutoscaling, replicas } = goal.desired.inputs.spec;
  const isWanted = entry.name === ledger.wanted && !entry.failed;
  if (entry.name === ledger.latest) return replicas > 0 && (entry.settled || !isWanted) ? latestAutoscaling : undefined;
  return isWanted || !entry.deploymentId ? undefined : autoscaling;
}

/** Whether the version must have no pods: it is out of Restate, or the user said so. */
export function isOff({ ledger }: Situation, entry: VersionEntry): boolean {
  const followsReplicas = entry.name === ledger.latest || entry.phase === "candidate";
  return !isRunning(entry) || entry.stopped === true || (followsReplicas && ledger.policy.replicas === 0);
}

function plannedSize(situation: Situation, entry: VersionEntry): number {
  const { goal, ledger } = situation;
  const live = liveSizeOf(situation, entry);
  const resting = entry.name === ledger.latest ? entry.replicas : (ledger.policy.drain.replicas ?? entry.replicas);
  const rollout = rolloutOf(situation);
  if (entry.phase === "candidate" && entry !== rollout?.wanted) return live;
  // Only `up` resizes. Anything else just revives.
  if (goal.kind !== "up" || autoscalingOf(situation, entry)) return live || Math.max(1, resting);

  if (entry === rollout?.wanted) {
    if (isSizedByOthers(goal) && entry.settled) return live || 1;
    const size = mayStart(situation, entry) ? paceOf(situation, rollout).size : 0;
    return entry.deploymentId ? Math.max(1, size) : size;
  }
  const trade = tradeOf(situation);
  if (trade) return tradedSize(situation, trade, entry);
  const isLeftAlone =
    !goal.setsReplicas && (entry.name === ledger.latest || ledger.policy.drain.replicas === undefined);
  return (isLeftAlone && !situation.memory.failure ? live : 0) || Math.max(1, resting);
}

/** The size to write. An autoscaler is never fought: it goes first, and the size changes after. */
export function sizeOf(situation: Situation, entry: VersionEntry): number {
  const live = liveSizeOf(situation, entry);
  if (live > 0 && objectOf(situation, "HorizontalPodAutoscaler", entry.name)) return live;
  // Only `up` stops pods on the user's word, which may be taken back while a sweep stalls.
  if (situation.goal.kind !== "up" && isRunning(entry) && isOff(situation, entry)) return live;
  return isOff(situation, entry) ? 0 : plannedSize(situation, entry);
}

/** Notes that the latest version has had its pods, and that the old ones stay as small as a trade made them. */
export function settle(situation: Situation): Ledger {
  const { ledger } = situation;
  const rollout = rolloutOf(situation);
  if (!rollout || rollout.wanted.settled || rollout.wanted.name !== ledger.latest) return ledger;
  const { wanted, goal } = rollout;
  const { size, toSettle } = paceOf(situation, rollout);
  if (liveSizeOf(situation, wanted) !== size || availableOf(situation, wanted) < toSettle) return ledger;
  const traded = isRolling(goal.desired.inputs.spec) ? runningBeside(situation, wanted) : [];
  const shrunk = traded.reduce((rest, { name }) => withEntry(rest, name, { replicas: floorOf(situation) }), ledger);
  return withEntry(shrunk, wanted.name, { settled: true });
}
