// Usage: [RESTATE_VERSION=1.8.1] [SOAK_SEED=1] npm run soak
// docs/guarantees.md has the method and the results.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { countBy } from "es-toolkit";
import * as fc from "fast-check";
import { gatePort } from "../../tools/harness/service/contract.ts";
import { assertConverged, assertRegisteredMeansRunning, versionsOf } from "../e2e/faults/index.ts";
import { restateVersion, until, world, type Operation, type World } from "../e2e/support/index.ts";
import { Load } from "./load.ts";

const ROLLOUTS = 50;
/** How long a kill may take to land. */
const KILL_WINDOW_MS = 3_000;
/** What the status line says in each. */
const STAGES = {
  "the gates": /trial Restate|gate 1 of 1/,
  "the watch": /watching \S+ for/,
  "a rescue or a move": /rescuing the failing|moving the work/,
};

const steps = fc.record({
  /** How many versions to go back; 0 is a new one. The furthest are pruned by then. */
  back: fc.oneof({ weight: 3, arbitrary: fc.constant(0) }, { weight: 2, arbitrary: fc.constantFrom(1, 1, 2, 3, 8) }),
  victim: fc.constantFrom("provider", "CLI", "pod", "pod", "Restate", "nothing"),
  /** When to kill: as a stage shows, or else at a share of the time that the last undisturbed run took. */
  stage: fc.option(fc.constantFrom(...Object.keys(STAGES)), { freq: 3 }),
  percent: fc.integer({ min: 10, max: 100 }),
  pod: fc.nat(),
  move: fc.boolean(),
});

/** Resolves to whether there was something to kill. */
async function kill(w: World, operation: Operation, { victim, pod }: { victim: string; pod: number }) {
  if (victim === "provider") {
    const wasRunning = (await operation.kill()).code === -1;
    await w.stack.unlock();
    return wasRunning;
  }
  if (victim === "CLI") {
    operation.signal("SIGKILL");
    const wasRunning = (await operation.done).code === -1;
    await w.stack.unlock();
    return wasRunning;
  }
  if (victim === "pod") {
    const pods = await w.kube.readyPods("restate.dev/owned-by=greeter");
    if (pods.length > 0) await w.kube.delete("Pod", pods[pod % pods.length].metadata.name, { gracePeriodSeconds: 0 });
    return pods.length > 0;
  }
  if (victim === "Restate") await w.restate.crash().then(() => w.restate.ready());
  return victim === "Restate";
}

const GOOD = ["begin", "run:charge"];
/** By turns: it fails after a step, inside one, before any, with a pause, and in the call that the gate makes. */
const BAD = [
  ["begin", "throw:bad"],
  ["begin", "throwIn:charge"],
  ["throw:bad"],
  ["@pause", "begin", "throw:bad"],
  undefined,
];

/** Restate runs a step again if it or the pod dies under it. Any other repeat would be a move's fault. */
async function countRepeats(w: World, kills: number[]) {
  const effects = [...(await w.kube.logs("effects")).matchAll(/^\/effect\/(\S+)\/(\d+)$/gm)];
  const repeated = Object.values(Object.groupBy(effects, ([, step]) => step!)).filter((runs) => runs!.length > 1);
  const wasKilled = ([[, , at]]: any) => kills.some((killedAt) => Math.abs(killedAt - Number(at)) < KILL_WINDOW_MS);
  return {
    effects: effects.length,
    runAgainAfterKill: repeated.filter(wasKilled).length,
    runTwice: repeated.filter((runs) => !wasKilled(runs)).length,
  };
}

async function soak(w: World, seed: number) {
  await w.serve("effects", { services: { [w.named("Effects")]: {} } });
  const env = { EFFECTS_URL: `http://${(await w.kube.get("Pod", "effects")).status.podIP}:${gatePort}` };
  const workflow = w.named("Flow");
  const program = (version: string, move: boolean) => {
    const bad = version.startsWith("bad") && Math.floor(Number(version.slice(3)) / 5) % BAD.length;
    const scripts = {
      order: (bad !== false && BAD[bad]) || GOOD,
      // A quicker gate would be over before a status line told of it.
      probe: bad !== false && !BAD[bad] ? ["throw:bad"] : ["slow:0.5"],
    };
    const services = { [w.service]: { handlers: ["version"], scripts }, [workflow]: { type: "workflow" as const } };
    const release = {
      gates: { calls: [{ service: w.service, handler: "probe" }] },
      watch: { seconds: bad === false ? 1 : 60 },
    };
    const restate = { drainDelaySeconds: 0, drain: { move: move ? "compatible" : "never" } };
    return w.program({ version, services, env }, { revisionHistoryLimit: 2, ...release, restate });
  };
  const began = Date.now();
  await w.stack.up(program("v0", false));
  // From an `up`'s start to its end, by the kind of release. A first guess does for a bad one.
  const usualMs = { good: Date.now() - began, bad: Date.now() - began };

  const load = new Load(w, workflow);
  w.defer(() => load.stop());
  // Each version once, the one that serves last.
  const history = ["v0"];
  const mayMove = new Set<string>();
  const happened: string[] = [];
  const kills: number[] = [];
  for (const [index, step] of (await fc.sample(fc.noBias(steps), { seed, numRuns: ROLLOUTS })).entries()) {
    const kind = index % 5 === 2 ? "bad" : "good";
    const isRollback = kind === "good" && step.back > 0 && step.back < history.length;
    const version = isRollback ? history.at(-1 - step.back)! : `${kind === "bad" ? "bad" : "v"}${index + 1}`;
    if (step.move) for (const earlier of history) mayMove.add(earlier);
    const known = versionsOf(w);
    const events = [isRollback ? "rollback" : `${kind} release`];

    const startedAt = Date.now();
    // A bad release's last stage is short, and is the one that matters most.
    const stage = kind === "bad" && index % 10 === 2 ? "a rescue or a move" : step.stage;
    const shown = Promise.withResolvers<string>();
    const onOutput = (text: string) => stage && STAGES[stage].test(text) && shown.resolve(`in ${stage}`);
    const operation = await w.stack.startUp(program(version, step.move), { onOutput });
    const endedAt = operation.done.then(() => Date.now());
    const moment = await (stage
      ? Promise.race([shown.promise, endedAt.then(() => "after the run")])
      : sleep((usualMs[kind] * step.percent) / 100, "at a random moment"));
    const killedAt = Date.now();
    if (await kill(w, operation, step)) events.push(`${step.victim} killed`, `killed ${moment}`);
    if (["pod", "Restate"].includes(step.victim)) kills.push(killedAt);
    let { code, output } = await operation.done;
    await assertRegisteredMeansRunning(w, `step ${index + 1}`);
    const wasCutShort = events.includes("provider killed") || events.includes("CLI killed");
    // A gate fails if its pod is killed under it, and is tried again.
    if (wasCutShort || (kind === "good" && step.victim === "pod" && /spec\.gates/.test(output)))
      ({ code, output } = await (await w.stack.startUp()).done);
    if (step.victim === "nothing" && !isRollback) usualMs[kind] = (await endedAt) - startedAt;

    // A good version whose one pod is killed during its watch fails its calls too.
    const isUndone = /was rejected by the watch|failed spec\.gates\.calls/.test(output);
    assert.ok(kind === "bad" ? isUndone : code === 0 || (isUndone && step.victim === "pod"), output);
    if (isUndone) {
      mayMove.add(version);
      events.push(`${kind} release ${output.includes("was rejected") ? "rejected" : "stopped by its gate"}`);
    } else history.splice(0, Infinity, ...history.filter((it) => it !== version), version);
    await assertRegisteredMeansRunning(w, `step ${index + 1}`);
    assert.equal(await until(() => w.restate.call(`${w.service}/version`)), history.at(-1));
    const { name } = w.stack.resource("greeter").outputs.latest;
    if (isRollback) events.push(`to a ${known.find((was) => was.name === name)?.phase ?? "pruned"} version`);
    happened.push(...events);
    console.log(`${index + 1}/${ROLLOUTS} ${version}: ${events.join(", ")}`);
  }

  await load.stop();
  const tally = { ...(await load.tally(mayMove)), ...(await countRepeats(w, kills)) };
  const seconds = Math.round((Date.now() - began) / 1000);
  console.log({ restateVersion, seed, seconds, ...countBy(happened.sort(), (event) => event), ...tally });
  assert.deepEqual([tally.lost, tally.stuck, tally.onOtherCode, tally.runTwice], [0, 0, 0, 0]);
  for (const stage in STAGES) assert.ok(happened.includes(`killed in ${stage}`), `No kill landed in ${stage}`);
  await w.stack.up(program(history.at(-1)!, false));
  await w.kube.delete("Pod", "effects");
  await assertConverged(w, history.at(-1)!);
  assert.equal((await w.registrations()).length, 1);
  await w.stack.destroy();
  assert.deepEqual([await w.objects(), await w.registrations()], [{}, []]);
}

describe("the soak", () => {
  it(`strands nothing in ${ROLLOUTS} rollouts and rollbacks, one in five bad, while the CLI, the provider, pods and Restate are killed`, async () => {
    const seed = Number(process.env.SOAK_SEED ?? 1);
    assert.ok(Number.isInteger(seed), "SOAK_SEED must be a whole number");
    await soak(await world({ restate: {} }), seed);
  }).timeout("1h");
});
