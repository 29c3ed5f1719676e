// Each thing that can be large, at a usual size and at ten times that or more.
import { range } from "es-toolkit";
import { holdWork, inBatches } from "../harness/work.ts";
import { world, type TemplateOptions, type World } from "../harness/index.ts";
import { fleet, ourProgram } from "../harness/fleet.ts";
import { newBuild, padding } from "./contenders.ts";
import { addLatency } from "./distance.ts";
import { noChange, quiet } from "./idle.ts";
import { compare, type Contenders, timed } from "./measure.ts";
import { peakMemory } from "./memory.ts";
import { command } from "./commands.ts";
import { Timeline } from "./timeline.ts";

interface Case {
  own?: boolean;
  options?: (w: World) => TemplateOptions;
  prepare?: (w: World, up: (spec?: object, options?: TemplateOptions) => Promise<unknown>) => Promise<unknown>;
}

const retained = (count: number): Case => ({
  prepare: async (_, up) => {
    for (let index = 1; index < count; index++) await up({}, { ...quiet, startDelaySeconds: 0 });
    await up({ restate: { drainDelaySeconds: 0 } });
  },
});

const services = (count: number): Case => ({
  own: true,
  options: (w) => ({ services: Object.fromEntries(range(count).map((index) => [w.named(`S${index}`), {}])) }),
});

const template = (kilobytes: number): Case => ({ options: () => padding(kilobytes) });

/** One invocation holds an old version, so that every run has to scan them all. */
const invocations = (count: number): Case => ({
  own: true,
  prepare: async (w) => {
    await holdWork(w);
    await inBatches(range(count), () => w.restate.send(`${w.service}/version`, {}, { delay: "24h" }), 100);
  },
});

const foreign = (count: number): Case => ({
  prepare: (w) =>
    inBatches(range(count), (index) =>
      w.kube.create({
        apiVersion: "v1",
        kind: index % 2 ? "ConfigMap" : "Secret",
        metadata: { name: `other-${index}` },
        data: { key: "AAAA".repeat(250) },
      }),
    ),
});

const CASES: Record<string, Case> = {
  small: {},
  "5 retained versions": retained(5),
  "50 retained versions": retained(50),
  "10 services": services(10),
  "100 services": services(100),
  "a 20 KB template": template(20),
  "a 200 KB template": template(200),
  "10,000 open invocations": invocations(10_000),
  "100,000 open invocations": invocations(100_000),
  "200 foreign objects": foreign(200),
  "2,000 foreign objects": foreign(2000),
  "50 ms to the API server": { prepare: (w) => addLatency(w) },
};

export async function sizes(runs: number) {
  const [rollouts, idle, memory]: [Contenders, Contenders, Contenders] = [{}, {}, {}];
  const commands: Record<string, Contenders> = { status: {}, sweep: {} };
  await Promise.all(
    Object.entries(CASES).map(async ([name, { own, options, prepare }]) => {
      const w = await world(own ? { restate: {} } : {});
      const fixed = options?.(w);
      const up = (spec = {}, more = {}) =>
        w.stack.up(
          ourProgram(
            fleet(
              w,
              1,
              { ...newBuild(), ...fixed, ...more },
              { revisionHistoryLimit: 100, restate: { drainDelaySeconds: 3600 }, ...spec },
            ),
          ),
        );
      await up();
      await prepare?.(w, up);
      const timeline = await Timeline.of(w);
      rollouts[name] = () => timeline.overheadOf(up);
      idle[name] = noChange(w.stack);
      memory[name] = () => peakMemory(w.stack);
      const scope = ["-n", w.namespace, "--kubeconfig", w.stack.env.KUBECONFIG!];
      for (const [verb, row] of Object.entries(commands)) row[name] = () => timed(() => command(verb, ...scope));
    }),
  );
  await compare("One rollout with Pulumi, less the pod's start", rollouts, { runs, baseline: "small" });
  await compare("up with nothing to do, while old versions wait out their delay", idle, { runs, baseline: "small" });
  await compare("The plugin's peak memory in that up", memory, { runs: 1, baseline: "small", unit: "MB" });
  for (const [verb, row] of Object.entries(commands)) await compare(verb, row, { runs, baseline: "small" });
}
