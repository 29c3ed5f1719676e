import type { Unmoved } from "../../inputs/outputs.ts";
import type { Load } from "../../restate/invocations.ts";

/** An invocation whose journal may move, as it was when it was checked. */
export interface Movable {
  id: string;
  handler: string;
  commands: number;
  /** One with no pin only has to be resumed. */
  isPinned: boolean;
  isStuck: boolean;
  /** Whether an attempt that is under way may be running code, and not only waiting. */
  mayBeWorking: boolean;
  hasOpenStep: boolean;
  /** When its sleeps end, by Restate's clock. */
  wakesAt: number[];
  /** How often it was found busy before. */
  tries: number;
}

/** How far one `MoveOrder` has come. It holds one page at a time, so it does not grow with the work. */
export interface Pass {
  /** As the pass found it. Its time tells one pass from another. */
  loadBefore: Load;
  /** Of one journal in the last page, on average. */
  journalBytes: number;
  /** The last id that was listed, and when the list ended. */
  cursor: string;
  listedAt?: number;
  /** Checked, and to be moved next. `at` is by the API server's clock. */
  batch?: { at: number; restateAt: number; items: Movable[] };
  /** To be tried again. */
  busy: Pick<Movable, "id" | "handler" | "tries">[];
  restsUntil?: number;
  /** How many pages have been checked, and how often the pods could not be reached. */
  pages: number;
  failures: number;
  isDone: boolean;
  /** By handler, those that were moved. In a dry run, those that replay. */
  moved: Record<string, number>;
  left: Unmoved[];
}

export function newPass(loadBefore: Load): Pass {
  const counts = { journalBytes: 0, pages: 0, failures: 0 };
  return { ...counts, loadBefore, cursor: "", busy: [], isDone: false, moved: {}, left: [] };
}

/** Whether the cause may have passed by the next try. */
export const isPassing = ({ verdict }: Unmoved): boolean => verdict === "busy" || verdict === "unreachable";

/** Step names may hold data, which would give each invocation a group of its own. */
const MAX_GROUPS = 100;

export function leave(
  { left }: Pass,
  { id, handler }: { id: string; handler: string },
  cause: Pick<Unmoved, "verdict" | "reason">,
): void {
  const find = (reason: string): Unmoved | undefined =>
    left.find((it) => it.handler === handler && it.verdict === cause.verdict && it.reason === reason);
  const reason = left.length < MAX_GROUPS || find(cause.reason) ? cause.reason : "they have other causes of that kind";
  const group = find(reason);
  if (group) group.count++;
  else left.push({ handler, verdict: cause.verdict, reason, count: 1, example: id });
}
