import { setFlagsFromString } from "node:v8";

const CHECK_MS = 100;

/**
 * In a fleet's rollout or a long move, most of the heap would be garbage that V8 is in no hurry to collect.
 * A changed flag voids the compile caches, so call this once the code is loaded. It is put back before ours is written.
 */
export function keepHeapSmall({ largeMegabytes = 110 } = {}): void {
  setFlagsFromString("--semi-space-growth-factor=1");
  process.prependListener("exit", () => setFlagsFromString("--semi-space-growth-factor=2"));
  const timer = setInterval(() => {
    if (process.memoryUsage.rss() < largeMegabytes * 2 ** 20) return;
    // This one adds a quarter to the processor time, so a smaller run is spared it.
    setFlagsFromString("--optimize-for-size");
    clearInterval(timer);
  }, CHECK_MS).unref();
}
