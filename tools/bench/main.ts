// Usage: npm run bench -- [--runs N] [ROW...]
import * as os from "node:os";
import { parseArgs } from "node:util";
import { exitWith } from "../exit.ts";
import { until } from "../harness/index.ts";
import { Kube } from "../harness/kube.ts";
import { openWorlds } from "../harness/world.ts";
import { releaseCustomResources } from "./contenders.ts";
import { distance } from "./distance.ts";
import { nothingToDo, pluginStart } from "./idle.ts";
import { pluginMemory } from "./memory.ts";
import { movingSleepers, sweepQueries } from "./moves.ts";
import { gateCost, rollbackCommand, undoing, watchQueries } from "./releases.ts";
import { badRollout, retirement } from "./reactions.ts";
import { fleetRollout, outsidePulumi, throughPulumi } from "./rollout.ts";
import { scale } from "./scale.ts";
import { sizes } from "./sizes.ts";
import { ways } from "./ways.ts";

/** Each with its usual number of runs. */
const ROWS: Record<string, [(runs: number) => Promise<void>, number]> = {
  start: [pluginStart, 7],
  rollout: [throughPulumi, 7],
  core: [outsidePulumi, 11],
  retirement: [retirement, 5],
  failure: [badRollout, 5],
  gate: [gateCost, 5],
  undo: [undoing, 3],
  rollback: [rollbackCommand, 5],
  watch: [watchQueries, 1],
  move: [movingSleepers, 1],
  backoff: [sweepQueries, 1],
  fleet: [fleetRollout, 5],
  idle: [nothingToDo, 15],
  distance: [distance, 7],
  memory: [pluginMemory, 3],
  scale: [scale, 3],
  sizes: [sizes, 3],
  ways: [ways, 3],
};

/** Pods that are still stopping would weigh on the next row. */
async function closeWorlds() {
  const namespaces = [...openWorlds].map(({ namespace }) => new Kube(namespace));
  // One at a time, as Restate gives up on deregistrations that keep overtaking each other.
  for (const w of [...openWorlds]) await releaseCustomResources(w).then(w.close);
  for (const kube of namespaces) await until(async () => (await kube.list("Pod")).length === 0);
}

async function main() {
  const { values, positionals } = parseArgs({ options: { runs: { type: "string" } }, allowPositionals: true });
  const unknown = positionals.find((name) => !(name in ROWS));
  if (unknown) throw new Error(`There is no row "${unknown}". Choose from: ${Object.keys(ROWS).join(", ")}`);
  console.log(
    `${os.availableParallelism()} cores (${os.cpus()[0]!.model}), load ${os.loadavg()[0]!.toFixed(1)}, Node ${process.version}`,
  );
  for (const name of positionals.length > 0 ? positionals : Object.keys(ROWS)) {
    const [row, runs] = ROWS[name]!;
    await row(Number(values.runs ?? runs)).finally(closeWorlds);
  }
  return 0;
}

exitWith(main());
