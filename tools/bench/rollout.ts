import { createInterface } from "node:readline";
import type { V1Condition } from "@kubernetes/client-node";
import { check } from "../../provider/resource/check.ts";
import { Provider } from "../../provider/resource/context.ts";
import { deploy } from "../../provider/resource/deploy.ts";
import { decodeState, type State } from "../../provider/resource/state.ts";
import { currentCluster, world, type TemplateOptions, type World } from "../harness/index.ts";
import { fleet, ourProgram } from "../harness/fleet.ts";
import { applyCustomResource, hasOperator, newBuild, operatorProgram, typescriptUp, untilPods } from "./contenders.ts";
import { bareCalls, floorEnv, floorUp, floorWorld, versionFor } from "./floors.ts";
import { compare, timed } from "./measure.ts";
import { Timeline } from "./timeline.ts";

export async function watchedWorld() {
  const w = await world();
  return { w, timeline: await Timeline.of(w) };
}

/** One rollout: wall time, less the pod's start and an empty stack's `up` in the same language. */
export async function throughPulumi(runs: number) {
  const empty = await world();
  const emptyTypescript = empty.newStack();
  const emptyUp = {
    yaml: () => timed(() => empty.stack.up({})),
    typescript: () => timed(() => emptyTypescript.up("tools/bench/programs/empty.ts")),
  };
  const contender = async (
    language: keyof typeof emptyUp,
    up: (w: World, deployments: Record<string, any>) => Promise<unknown>,
  ) => {
    const { w, timeline } = await watchedWorld();
    return () => timeline.sampleOf(() => up(w, fleet(w, 1, newBuild())), emptyUp[language]);
  };
  const [floor, dynamicFloor] = [await floorWorld(), await world()];
  const [floorTimeline, dynamicTimeline] = [await Timeline.of(floor), await Timeline.of(dynamicFloor)];
  const byFloor = () => floorUp(floor, fleet(floor, 1, newBuild()));
  const byDynamicFloor = async (deployments = fleet(dynamicFloor, 1, newBuild())) =>
    typescriptUp(dynamicFloor, "./idle-dynamic.ts", deployments, await floorEnv(dynamicFloor, deployments));
  await compare(
    "One rollout, less the pod's start and an empty up",
    {
      "an empty up, YAML": emptyUp.yaml,
      "an empty up, TypeScript": emptyUp.typescript,
      "a plugin that does nothing": async () =>
        (await timed(() => floor.stack.up(ourProgram(fleet(floor, 1, newBuild()))))) - (await emptyUp.yaml()),
      "the floor": async () => (await floorTimeline.overheadOf(byFloor)) - (await emptyUp.yaml()),
      operator:
        (await hasOperator()) &&
        (await contender("yaml", (w, deployments) => w.stack.up(operatorProgram(deployments)))),
      YAML: await contender("yaml", (w, deployments) => w.stack.up(ourProgram(deployments))),
      TypeScript: await contender("typescript", (w, deployments) => typescriptUp(w, "pulumi-restate", deployments)),
      "a dynamic resource that does nothing": async () =>
        (await timed(() => typescriptUp(dynamicFloor, "./idle-dynamic.ts", fleet(dynamicFloor, 1, newBuild())))) -
        (await emptyUp.typescript()),
      "the dynamic floor": async () =>
        (await dynamicTimeline.overheadOf(byDynamicFloor)) - (await emptyUp.typescript()),
      "TypeScript, dynamic": await contender("typescript", (w, deployments) =>
        typescriptUp(w, "pulumi-restate/dynamic", deployments),
      ),
    },
    { runs },
  );
}

/** Create and update as the plugin calls them, in a process whose connections are as warm as the baselines'. */
export function inProcess(w: World) {
  const provider = new Provider({ kubeconfig: currentCluster().kubeconfig });
  w.defer(() => provider.session[Symbol.dispose]());
  const reporter = { status() {}, info() {}, warn() {}, error() {} };
  const call = { provider, urn: `urn:${w.id}`, reporter, signal: new AbortController().signal };
  let state: State | undefined;
  return async (value: any) => {
    const news = { value, secrets: [] };
    const { inputs } = await check(call, { name: "app0", olds: news, news });
    state = decodeState((await deploy(call, { inputs, state })).state);
  };
}

export async function outsidePulumi(runs: number) {
  const [bare, ours, operator] = [await watchedWorld(), await watchedWorld(), await watchedWorld()];
  const next = (w: World) => fleet(w, 1, newBuild()).app0;
  const up = inProcess(ours.w);
  const calls = bareCalls(bare.w);
  const byBareCalls = (safely: boolean) => () =>
    bare.timeline.overheadOf(() => calls.rollOut(versionFor(next(bare.w)), { safely }));
  const byOperator = async () => {
    const { metadata } = await applyCustomResource(operator.w, next(operator.w));
    const query = {
      watch: "true",
      fieldSelector: `metadata.name=${metadata.name}`,
      resourceVersion: metadata.resourceVersion,
    };
    const events = await operator.timeline.cluster.open(
      { path: await operator.w.kube.path("RestateDeployment"), query },
      120_000,
    );
    for await (const line of createInterface({ input: events })) {
      const { status } = JSON.parse(line).object;
      if (
        status?.observedGeneration === metadata.generation &&
        status.conditions.some(({ type, status }: V1Condition) => type === "Ready" && status === "True")
      )
        break;
    }
    events.destroy();
  };
  await compare(
    "One rollout, outside Pulumi and the pod's start",
    {
      "bare calls": byBareCalls(false),
      "bare calls that keep the promises": byBareCalls(true),
      operator: (await hasOperator()) && (() => operator.timeline.sampleOf(byOperator)),
      "pulumi-restate": () => ours.timeline.sampleOf(() => up(next(ours.w))),
    },
    { runs },
  );
}

export async function fleetRollout(runs: number) {
  const count = 20;
  const parallel = { args: ["--parallel=32"] };
  const [bare, floor, ours, operator] = [await world(), await floorWorld(), await world(), await world()];
  // After each timed rollout the old pods go, so that every one starts from 20.
  const contender =
    (
      w: World,
      rollout: (deployments: Record<string, any>) => Promise<unknown>,
      retire?: (build: TemplateOptions) => Promise<unknown>,
    ) =>
    async () => {
      const old = await w.kube.list("ReplicaSet");
      const build = newBuild();
      const time = await timed(() => rollout(fleet(w, count, build)));
      if (retire) await retire(build);
      else
        for (const { metadata } of old)
          await Promise.all(["ReplicaSet", "Service"].map((kind) => w.kube.delete(kind, metadata.name)));
      await untilPods(w, count);
      return time;
    };
  const calls = bareCalls(bare);
  const byBareCalls = (deployments: Record<string, any>) =>
    Promise.all(Object.values(deployments).map((inputs) => calls.rollOut(versionFor(inputs), { safely: false })));
  const byUs = (deployments: Record<string, any>) => ours.stack.up(ourProgram(deployments), parallel);
  await compare(
    `Rollout of ${count} deployments`,
    {
      "bare calls": contender(bare, byBareCalls),
      "the floor": contender(floor, (deployments) => floorUp(floor, deployments)),
      operator:
        (await hasOperator()) &&
        contender(operator, (deployments) => operator.stack.up(operatorProgram(deployments), parallel)),
      "pulumi-restate": contender(ours, byUs, (build) =>
        byUs(fleet(ours, count, build, { restate: { drainDelaySeconds: 0 } })),
      ),
    },
    { runs },
  );
}
