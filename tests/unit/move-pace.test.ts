import assert from "node:assert/strict";
import { minBy, range, remove } from "es-toolkit";
import { Pace } from "../../provider/engine/pace.ts";
import { roomFor, spareBytesOf } from "../../provider/rollout/drain/room.ts";

const MiB = 1024 * 1024;

describe("the room for moved work", () => {
  const pod = (...limits: (string | undefined)[]): any => ({
    spec: { containers: limits.map((memory) => ({ resources: { limits: { memory } } })) },
  });

  /** How many move before any of them has suspended. */
  function awakeAtOnce({ pods = [pod(undefined)], slots = 24_000, journalBytes = 0, elsewhere = 0, there = 0 }) {
    const loadWith = (moved: number) => ({
      now: 0,
      slots,
      attempts: elsewhere + there + moved,
      attemptsThere: there + moved,
    });
    const conditions = { loadBefore: loadWith(0), spareBytes: spareBytesOf(pods), journalBytes };
    for (let moved = 0, room; ; moved += room)
      if ((room = roomFor({ ...conditions, load: loadWith(moved) })) === 0) return moved;
  }

  it("is half of Restate's slots, less what runs there", () => {
    assert.equal(awakeAtOnce({}), 12_000);
    assert.equal(awakeAtOnce({ elsewhere: 2_000 }), 10_000);
    assert.equal(awakeAtOnce({ slots: 1_000 }), 500);
  });

  it("is a quarter of each pod's smallest memory limit, with the journals counted", () => {
    assert.equal(awakeAtOnce({ pods: [pod("256Mi")] }), 1_024);
    assert.equal(awakeAtOnce({ pods: [pod("256Mi"), pod("1Gi", undefined, "256Mi")], elsewhere: 5_000 }), 2_048);
    assert.equal(awakeAtOnce({ pods: [pod("1G")], there: 1_000 }), 2_800);
    assert.equal(awakeAtOnce({ pods: [pod("256Mi")], journalBytes: MiB }), 20);
    assert.equal(awakeAtOnce({ pods: [] }), 500);
  });

  it("is never none for good", () => {
    assert.equal(awakeAtOnce({ elsewhere: 20_000 }), 100);
    assert.equal(awakeAtOnce({ pods: [pod("64Mi")], journalBytes: 8 * MiB, there: 30 }), 1);
  });
});

describe("the pace of checks and moves", () => {
  /** Runs 200 calls on a clock that jumps to the next timer. */
  async function run(latencyOf: (index: number) => number, fails?: number) {
    let now = 0;
    const timers: { at: number; resolve: () => void }[] = [];
    const sleep = (ms: number) => new Promise<void>((resolve) => timers.push({ at: now + ms, resolve }));
    const [starts, underWay] = [[] as number[], [] as number[]];
    let running = 0;
    const pace = new Pace({ now: () => now, sleep } as any, { gapMs: 2 });
    const call = async (index: number) => {
      starts.push(now);
      underWay.push(++running);
      await sleep(latencyOf(index));
      running--;
      if (index === fails) throw new Error("refused");
      return index;
    };
    const inTwoBatches = async () => [...(await pace.map(range(50), call)), ...(await pace.map(range(50, 200), call))];
    const outcome = inTwoBatches().catch((error) => `${error.message}, with ${running} running`);
    for (;;) {
      await new Promise(setImmediate);
      const next = minBy(timers, ({ at }) => at);
      if (!next) return { outcome: await outcome, starts, underWay };
      remove(timers, (it) => it === next);
      now = next.at;
      next.resolve();
    }
  }

  it("is even, near the server and far from it", async () => {
    for (const latency of [1, 50]) {
      const { outcome, starts } = await run(() => latency);
      assert.deepEqual(outcome, range(200));
      assert.equal(starts[199]! - starts[99]!, 200);
    }
  });

  it("gives no more at once to a server that has slowed down", async () => {
    const { underWay } = await run((index) => (index < 10 ? 1 : 100));
    assert.equal(Math.max(...underWay), 2);
  });

  it("fails only when all have ended", async () => {
    assert.equal((await run(() => 50, 3)).outcome, "refused, with 0 running");
  });
});
