import { quantityToScalar } from "@kubernetes/client-node/dist/util.js";
import { sumBy } from "es-toolkit";
import type { Pod } from "../../kubernetes/objects.ts";
import type { Load } from "../../restate/invocations.ts";

// A moved invocation stays awake for its inactivity timeout. Meanwhile it holds one of Restate's slots, and memory in a pod.

export const PAGE = 400;
/** With the TypeScript SDK, one that is awake took 35 KB besides its journal. */
const AWAKE_BYTES = 64 * 1024;
const JOURNAL_COPIES = 3;
const SHARE_OF_LIMIT = 1 / 4;
const SPARE_BYTES = { withNoLimit: 1024 ** 3, ofUnseenPods: 500 * AWAKE_BYTES };

/** How much memory the destination's ready pods may give to moved work. Any of a pod's containers may be the one. */
export function spareBytesOf(pods: Pod[]): number {
  const spareIn = ({ spec }: Pod): number => {
    const limits = [spec, ...spec.containers].flatMap(({ resources }) => resources?.limits?.memory ?? []);
    return Math.min(SPARE_BYTES.withNoLimit, ...limits.map((it) => Number(quantityToScalar(it)) * SHARE_OF_LIMIT));
  };
  return pods.length > 0 ? sumBy(pods, spareIn) : SPARE_BYTES.ofUnseenPods;
}

export interface Conditions {
  load: Load;
  /** As the pass found it. */
  loadBefore: Load;
  spareBytes: number;
  /** Of one journal, on average. */
  journalBytes: number;
}

/** How many may be moved now. It is 0 until there is room for enough to be worth a page. */
export function roomFor({ load, loadBefore, spareBytes, journalBytes }: Conditions): number {
  // Where live calls alone are past the most, a few move all the same.
  const roomUnder = (most: number, now: number, before: number): number => {
    const room = Math.max(most, before + Math.min(most, PAGE / 4)) - now;
    return room < Math.min(most, PAGE / 10) ? 0 : room;
  };
  const inPods = Math.max(1, Math.floor(spareBytes / (AWAKE_BYTES + JOURNAL_COPIES * journalBytes)));
  return Math.min(
    PAGE,
    roomUnder(load.slots / 2, load.attempts, loadBefore.attempts),
    roomUnder(inPods, load.attemptsThere, loadBefore.attemptsThere),
  );
}
