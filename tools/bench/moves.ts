// Work that sleeps: moving it, and waiting for it.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { range } from "es-toolkit";
import { until, world, type World } from "../harness/index.ts";
import { holdWork, inBatches } from "../harness/work.ts";
import { peakOf, startCommand } from "./commands.ts";
import { countingProxy } from "./counting.ts";
import { timed } from "./measure.ts";

export const scripted = (w: World, version: string, order: string[]) => ({
  version,
  services: { [w.service]: { handlers: ["version"], scripts: { order } } },
});

/** The 99th percentile of 20 live calls a second, for as long as `work` takes. */
async function liveLatency(w: World, work: () => Promise<unknown>) {
  const calls: Promise<number>[] = [];
  const timer = setInterval(() => calls.push(timed(() => w.restate.call(`${w.service}/version`))), 50);
  await work().finally(() => clearInterval(timer));
  const times = (await Promise.all(calls)).sort((a, b) => a - b);
  return Math.round(times[Math.floor(times.length * 0.99)]!);
}

/** Evenly over a minute: the gentlest way to wake that many in the time that a move has. */
async function overAMinute<T>(items: T[], act: (item: T) => Promise<unknown>) {
  const [began, acts] = [performance.now(), [] as Promise<unknown>[]];
  for (const [index, item] of items.entries()) {
    await sleep(Math.max(0, began + (index * 60_000) / items.length - performance.now()));
    acts.push(act(item));
  }
  await Promise.all(acts);
}

/** The version that they move to has Restate's default timeouts, so each stays awake there for a minute. */
export async function movingSleepers() {
  const rows: Record<string, object> = {};
  for (const count of [1_000, 10_000]) {
    const w = await world({ restate: {} });
    const program = (version: string, ...options: string[]) =>
      w.program(scripted(w, version, [...options, "begin", "sleep:86400"]));
    const countOf = async (condition: string) =>
      (await w.restate.query(`select count(*) as n from sys_invocation_status where ${condition}`))[0].n;
    const asleep = () => until(async () => (await countOf("status = 'suspended'")) === count);
    const measure = async (name: string, work: () => Promise<unknown>) => {
      await asleep();
      const began = performance.now();
      let memory;
      const p99 = await liveLatency(w, async () => (memory = await work()));
      rows[`${count}: ${name}`] = {
        seconds: Number(((performance.now() - began) / 1000).toFixed(1)),
        "live calls' p99, ms": p99,
        MB: memory,
      };
    };
    await w.stack.up(program("v1"));
    const ids: string[] = [];
    await inBatches(range(count), async () => ids.push(await w.restate.send(`${w.service}/order`)));
    await asleep();
    await w.stack.up(program("v2", "@default"));
    const { id: v2 } = (await w.restate.routing(w.service))!;
    const resume = (id: string) => w.restate.admin("PATCH", `/invocations/${id}/resume?deployment=${v2}`);

    await measure("nothing", () => sleep(30_000));
    await measure("move", () => peakOf(startCommand(w, "move", "greeter")));
    const left = await countOf(`pinned_deployment_id <> '${v2}' and status <> 'completed'`);
    if (left > 0) throw new Error(`${left} were not moved`);
    if (count > 1_000) {
      await measure("bare resume calls", () => inBatches(ids, resume, 4));
      await measure("the same, over a minute", () => overAMinute(ids, resume));
    }
    await w.close();
  }
  console.log("\nMoving sleepers");
  console.table(rows);
}

export async function sweepQueries() {
  const [WARM_UP, SECONDS] = [170, 240];
  const w = await world();
  const proxy = await countingProxy(w);
  const program = (version: string) =>
    w.program({ version }, { restate: { register: { url: proxy.url }, drainDelaySeconds: 0 } });
  await w.stack.up(program("v1"));
  const finish = await holdWork(w);
  await w.stack.up(program("v2"));
  const sweep = startCommand(w, "sweep", "--while-draining");
  const from = performance.now() + WARM_UP * 1000;
  await sleep((WARM_UP + SECONDS) * 1000);
  const requests = proxy.between(from, performance.now());
  const perDay = (isQuery: boolean) => (requests.filter((it) => it.isQuery === isQuery).length * 86_400) / SECONDS;
  await finish();
  const retired = await timed(() => once(sweep, "exit"));
  console.log(`\nA waiting sweep, over ${SECONDS} s after the first ${WARM_UP}`);
  console.table({
    "queries a day": perDay(true),
    "other calls a day": perDay(false),
    "seconds from the work's end to retired": Math.round(retired / 1000),
  });
}
