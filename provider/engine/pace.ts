import type { Clock } from "./clock.ts";

export interface Pace {
  /** How many may be under way at once. */
  limit: number;
  /** The least time from one start to the next. */
  gapMs: number;
}

/**
 * Acts on each item, and ends only when all have. With a gap, no more are under way than the round trip explains: a far
 * server is kept busy, and one that has slowed down is given less.
 */
export async function paced<T, R>(
  clock: Clock,
  { limit, gapMs }: Pace,
  items: T[],
  act: (item: T) => Promise<R>,
): Promise<R[]> {
  const results: Promise<R>[] = [];
  const running = new Set<Promise<unknown>>();
  let [nextAt, fastestMs] = [0, Infinity];
  const mayRun = (): number => (gapMs === 0 ? limit : fastestMs === Infinity ? 2 : 2 + Math.floor(fastestMs / gapMs));
  for (const item of items) {
    while (running.size >= Math.min(limit, mayRun())) await Promise.race(running);
    const earlyMs = nextAt - clock.now();
    if (earlyMs > 0) await clock.sleep(earlyMs);
    const startedAt = clock.now();
    // A timer fires late, which the next gap makes up for.
    nextAt = Math.max(nextAt, startedAt - gapMs) + gapMs;
    const result = act(item);
    const ended = result
      .then(() => (fastestMs = Math.min(fastestMs, clock.now() - startedAt)))
      .catch(() => undefined)
      .finally(() => running.delete(ended));
    running.add(ended);
    results.push(result);
  }
  await Promise.all(running);
  return Promise.all(results);
}
