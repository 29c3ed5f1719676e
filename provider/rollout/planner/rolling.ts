import { clamp, sumBy } from "es-toolkit";
import type { Spec } from "../../spec/inputs";
import type { VersionEntry } from "../ledger";
import { availableOf, liveSizeOf, podsOf, type Rollout, runningBeside, type Situation } from "./situation";

export interface Bounds {
  surge: number;
  unavailable: number;
}

export function isRolling({ strategy }: Spec): boolean {
  return (strategy?.type ?? (strategy?.rollingUpdate && "RollingUpdate")) === "RollingUpdate";
}

/** As on a Deployment: surge rounds up, unavailability rounds down, and if both come to 0 one pod may be unavailable. */
export function boundsOf({ strategy }: Spec, replicas: number): Bounds {
  const { maxSurge = "25%", maxUnavailable = "25%" } = strategy?.rollingUpdate ?? {};
  const pods = (bound: number | string): number =>
    typeof bound === "number" ? bound : (parseInt(bound) * replicas) / 100;
  const surge = Math.ceil(pods(maxSurge));
  const unavailable = Math.floor(pods(maxUnavailable));
  return { surge, unavailable: surge + unavailable === 0 ? 1 : unavailable };
}

/** How far a rollout has come, in pods of the wanted version. */
export interface Pace {
  /** Its size now. */
  size: number;
  /** How many must be available for promotion. */
  toPromote: number;
  /** How many must be available for `up` to end. Old versions that keep their last pods may leave no room for all. */
  toSettle: number;
}

export function floorOf({ ledger }: Situation): number {
  return ledger.policy.drain.replicas ?? 1;
}

/**
 * With 4 replicas, a surge of 1 and none unavailable, (old, new) goes (4,1) (3,2) (2,3) (1,4). Calls go to one version
 * only, so promoting at half way keeps the most capacity behind them.
 */
export function paceOf(situation: Situation, { goal, wanted }: Rollout): Pace {
  const { spec } = goal.desired.inputs;
  const { replicas } = wanted;
  const others = runningBeside(situation, wanted);
  const isLatest = wanted.name === situation.ledger.latest;
  if (!isRolling(spec) || replicas === 0 || wanted.settled)
    return { size: replicas, toPromote: replicas, toSettle: replicas };

  const { surge, unavailable } = boundsOf(spec, replicas);
  const roomBeside = (pods: number): number => Math.min(replicas, replicas + surge - pods);
  const occupied = sumBy(others, (entry) =>
    Math.max(liveSizeOf(situation, entry), podsOf(situation, entry.name).length),
  );
  const size = Math.max(roomBeside(occupied), Math.min(replicas, liveSizeOf(situation, wanted)), 0);
  if (spec.paused && !isLatest) {
    const paused = Math.max(1, roomBeside(others.length > 0 ? replicas : 0));
    return { size: paused, toPromote: paused, toSettle: paused };
  }
  const floors = others.length * floorOf(situation);
  const toSettle = Math.max(1, roomBeside(floors));
  const toPromote =
    others.length === 0 ? replicas : clamp(Math.max(Math.ceil(replicas / 2), surge + unavailable), 1, toSettle);
  // When the old versions have given all they can, one new pod starts even if the bounds leave no room for it.
  const canTrade = others.some(
    (entry) => liveSizeOf(situation, entry) > tradedSize(situation, { goal, wanted }, entry),
  );
  const isStopping = others.some((entry) => podsOf(situation, entry.name).length > liveSizeOf(situation, entry));
  return { size: canTrade || isStopping ? size : Math.max(1, size), toPromote, toSettle };
}

/**
 * The size of an old version while it gives way. Only the one that served last counts towards availability. If the last
 * pods of still older ones fill all the room that the bounds give, it makes room for one new pod at a time.
 */
export function tradedSize(situation: Situation, { goal, wanted }: Rollout, entry: VersionEntry): number {
  const { latest, previous } = situation.ledger;
  const isOutgoing = entry.name === (latest === wanted.name ? previous : latest);
  const { surge, unavailable } = boundsOf(goal.desired.inputs.spec, wanted.replicas);
  const older = (runningBeside(situation, wanted).length - 1) * floorOf(situation);
  const spared = Math.max(unavailable, older + 1 - surge);
  const needed = isOutgoing && !wanted.settled ? wanted.replicas - spared - availableOf(situation, wanted) : 0;
  return Math.max(floorOf(situation), Math.min(liveSizeOf(situation, entry), needed));
}
