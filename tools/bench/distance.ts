// An API server that is far away, which shows how many round trips a run makes in a row.
import { once } from "node:events";
import * as fs from "node:fs";
import * as net from "node:net";
import * as path from "node:path";
import { fleet, ourProgram } from "../harness/fleet.ts";
import { readKubeconfig, world, type World } from "../harness/index.ts";
import { newBuild } from "./contenders.ts";
import { floorEnv, floorUp, floorWorld } from "./floors.ts";
import { noChange } from "./idle.ts";
import { compare, type Contenders } from "./measure.ts";
import { Timeline } from "./timeline.ts";

const LATENCY_MS = 50;

/** For the world's stack alone. TCP's own handshake is not delayed, but TLS's is. */
export async function addLatency(w: World) {
  const kubeconfig = readKubeconfig();
  const { cluster } = kubeconfig.clusters[0];
  const { hostname, port } = new URL(cluster.server);
  const relay = (from: net.Socket, to: net.Socket) =>
    from
      .setNoDelay()
      .on("data", (data) => setTimeout(() => to.write(data), LATENCY_MS / 2))
      .on("error", () => {})
      .on("close", () => setTimeout(() => to.destroy(), LATENCY_MS));
  const proxy = net.createServer((client) => {
    const server = net.connect(Number(port), hostname);
    relay(client, server);
    relay(server, client);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  w.defer(() => proxy.close());
  cluster.server = `https://127.0.0.1:${(proxy.address() as net.AddressInfo).port}`;
  fs.writeFileSync((w.stack.env.KUBECONFIG = path.join(w.dir, "slow.json")), JSON.stringify(kubeconfig));
}

export async function distance(runs: number) {
  const contenders: Contenders = {};
  for (const place of ["near", "far"]) {
    const [floor, rollingFloor, idle, rolling] = [await floorWorld(), await floorWorld(), await world(), await world()];
    for (const w of [floor, rollingFloor, idle, rolling]) {
      if (place === "far") await addLatency(w);
      await w.stack.up(ourProgram(fleet(w, 1, newBuild())));
    }
    const [timeline, floorTimeline] = [await Timeline.of(rolling), await Timeline.of(rollingFloor)];
    contenders[`idle, the floor: ${place}`] = noChange(floor.stack, "up", await floorEnv(idle));
    contenders[`idle: ${place}`] = noChange(idle.stack);
    contenders[`a rollout, the floor: ${place}`] = () =>
      floorTimeline.overheadOf(() => floorUp(rollingFloor, fleet(rollingFloor, 1, newBuild())));
    contenders[`a rollout: ${place}`] = () =>
      timeline.overheadOf(() => rolling.stack.up(ourProgram(fleet(rolling, 1, newBuild()))));
  }
  const medians = await compare(`up, less the pod's start; far is ${LATENCY_MS} ms to the API server`, contenders, {
    runs,
  });
  for (const name of ["idle, the floor", "idle", "a rollout, the floor", "a rollout"]) {
    const trips = (medians[`${name}: far`]! - medians[`${name}: near`]!) / LATENCY_MS;
    console.log(`${name}: ${trips.toFixed(1)} round trips`);
  }
}
