import type { Clock } from "./clock.ts";

/**
 * Starts calls at least `gapMs` apart. With a gap, no more are under way than the fastest round trip so far explains: a
 * far server is kept busy, and one that has slowed down is given less.
 */
export class Pace {
  private fastestMs?: number;
  private readonly clock: Clock;
  private readonly limit: number;
  private readonly gapMs: number;

  constructor(clock: Clock, { limit = 32, gapMs = 0 }) {
    this.clock = clock;
    this.limit = limit;
    this.gapMs = gapMs;
  }

  /** Ends only when all calls have, even if one fails. */
  async map<T, R>(items: T[], call: (item: T) => Promise<R>): Promise<R[]> {
    const { clock, gapMs } = this;
    const results: Promise<R>[] = [];
    const running = new Set<Promise<unknown>>();
    let nextAt = 0;
    for (const item of items) {
      while (running.size >= this.mayRun) await Promise.race(running);
      const earlyMs = nextAt - clock.now();
      if (earlyMs > 0) await clock.sleep(earlyMs);
      const startedAt = clock.now();
      // A timer fires late, which the next gap makes up for.
      nextAt = Math.max(nextAt, startedAt - gapMs) + gapMs;
      const result = call(item);
      const ended = result
        .then(() => (this.fastestMs = Math.min(this.fastestMs ?? Infinity, clock.now() - startedAt)))
        .catch(() => undefined)
        .finally(() => running.delete(ended));
      running.add(ended);
      results.push(result);
    }
    await Promise.all(running);
    return Promise.all(results);
  }

  private get mayRun(): number {
    const { limit, gapMs, fastestMs = 0 } = this;
    return gapMs === 0 ? limit : Math.min(limit, 2 + Math.floor(fastestMs / gapMs));
  }
}
