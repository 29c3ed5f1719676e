// Gates, the watch, and the way back from a bad release.
import { setTimeout as sleep } from "node:timers/promises";
import { median, range } from "es-toolkit";
import { fleet, ourProgram } from "../harness/fleet.ts";
import { until, world, type World } from "../harness/index.ts";
import { newBuild } from "./contenders.ts";
import { countingProxy } from "./counting.ts";
import { compare, timed } from "./measure.ts";
import { inBatches } from "../harness/work.ts";
import { scripted } from "./moves.ts";
import { command } from "./commands.ts";
import { watchedWorld } from "./rollout.ts";

/** Looks every 20 ms, and resolves to when the service's route was first another. */
async function routeChanges(w: World, from: string) {
  while ((await w.restate.admin("GET", `/services/${w.service}`)).deployment_id === from) await sleep(20);
  return performance.now();
}

export async function gateCost(runs: number) {
  const contender = async (withGate: boolean) => {
    const { w, timeline } = await watchedWorld();
    const gates = withGate ? { calls: [{ service: w.service, handler: "version" }] } : undefined;
    return () =>
      timeline.overheadOf(() =>
        w.stack.up(ourProgram(fleet(w, 1, newBuild(), { gates, restate: { drain: { replicas: 1 } } }))),
      );
  };
  await compare(
    "One rollout, less the pod's start",
    { "no gate": await contender(false), "one call gate": await contender(true) },
    { runs },
  );
}

const STUCK = 1000;

export async function undoing(runs: number) {
  const w = await world({ restate: {} });
  const program = (script: string[], watch?: object) => w.program(scripted(w, newBuild().version!, script), { watch });
  await w.stack.up(program(["begin"]));
  const count = async (condition: string) =>
    (await w.restate.query(`select count(*) as n from sys_invocation_status where ${condition}`))[0].n;
  const samples = {
    "the last call, to routing back": [] as number[],
    "from there, to none being left on the bad version": [] as number[],
    "from there, to all having ended": [] as number[],
  };
  for (let run = 0; run < runs; run++) {
    const good = (await w.restate.routing(w.service))!.id;
    const up = await w.stack.startUp(program(["begin", "throw:bad"], { seconds: 600, minInvocations: STUCK }));
    await routeChanges(w, good);
    const bad = (await w.restate.routing(w.service))!.id;
    await inBatches(range(STUCK - 1), () => w.restate.send(`${w.service}/order`));
    await until(async () => (await count(`pinned_deployment_id = '${bad}'`)) === STUCK - 1);
    const crossed = performance.now();
    await w.restate.send(`${w.service}/order`);
    const back = await routeChanges(w, bad);
    while ((await count(`pinned_deployment_id = '${bad}' and status <> 'completed'`)) > 0) await sleep(200);
    samples["from there, to none being left on the bad version"].push(performance.now() - back);
    while ((await count("status <> 'completed'")) > 0) await sleep(200);
    samples["the last call, to routing back"].push(back - crossed);
    samples["from there, to all having ended"].push(performance.now() - back);
    await up.done;
  }
  console.log(`\nA bad release with ${STUCK} stuck calls, and a threshold of as many (${runs} runs)`);
  const row = (times: number[]) => ({
    "median ms": Math.round(median(times)),
    min: Math.round(Math.min(...times)),
    max: Math.round(Math.max(...times)),
  });
  console.table(Object.fromEntries(Object.entries(samples).map(([name, times]) => [name, row(times)])));
}

export async function rollbackCommand(runs: number) {
  const w = await world();
  await w.stack.up(w.program(newBuild()));
  const rollBack = async () => {
    await w.stack.up(w.program(newBuild()));
    const { id } = (await w.restate.routing(w.service))!;
    const began = performance.now();
    const [back] = await Promise.all([routeChanges(w, id), command("rollback", "greeter", "-n", w.namespace)]);
    return back - began;
  };
  const only =
    (...args: string[]) =>
    () =>
      timed(() => command(...args, "-n", w.namespace));
  await compare(
    "Commands, from their start",
    {
      "rollback, to routing back": rollBack,
      status: only("status"),
      history: only("history", "greeter"),
      "move --dry-run": only("move", "greeter", "--dry-run"),
    },
    { runs },
  );
}

export async function watchQueries() {
  const SECONDS = 10;
  const contender = async (count: number) => {
    const w = await world();
    const proxy = await countingProxy(w);
    const deployments = fleet(
      w,
      count,
      { container: { readinessProbe: undefined } },
      { watch: { seconds: 600 }, restate: { register: { url: proxy.url } } },
    );
    await w.stack.startUp(ourProgram(deployments), { args: ["--parallel=32"] });
    await until(async () => (await w.registrations()).length === count);
    await sleep(2000);
    const from = performance.now();
    await sleep(SECONDS * 1000);
    await w.close();
    return proxy.between(from, from + SECONDS * 1000).filter(({ isQuery }) => isQuery).length;
  };
  console.log(`\nQueries in ${SECONDS} s of a watch`);
  console.table({ "1 deployment": await contender(1), "20 deployments": await contender(20) });
}
