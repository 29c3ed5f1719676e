// What no provider can beat: the bare API calls, and a plugin for Node that does nothing else.
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import * as path from "node:path";
import { build } from "esbuild";
import { LABELS } from "../../provider/inputs/names.ts";
import { scan } from "../../provider/restate/scan.ts";
import { bundleOptions } from "../build/bundle.ts";
import { ourProgram } from "../harness/fleet.ts";
import { world, type World } from "../harness/index.ts";
import { newBuild } from "./contenders.ts";
import type { Timeline } from "./timeline.ts";

/** A world whose stack runs `ourProgram` with a plugin that does nothing, which no plugin for Node can beat. */
export async function floorWorld() {
  const w = await world();
  const [plugin] = fs.globSync(`${w.stack.env.PULUMI_HOME}/plugins/*/pulumi-resource-restate`);
  fs.rmSync(plugin!);
  fs.symlinkSync(path.join(import.meta.dirname, "programs/idle-plugin.cjs"), plugin!);
  return w;
}

/**
 * Has that plugin load the libraries that a real one needs, and make the least reads that show what there is to do: the
 * ledgers, the objects that may have drifted, and Restate's routing.
 */
export async function floorEnv({ kube, restate, dir }: World) {
  const ours = (kind: string) => kube.path(kind).then((list) => `${list}?labelSelector=${LABELS.ownedBy}`);
  const READS = JSON.stringify({
    lists: await Promise.all(["ConfigMap", "ReplicaSet", "Service"].map(ours)),
    endpoints: await restate.kube.path("EndpointSlice"),
    portForward: `${await restate.kube.path("Pod", "restate-0")}/portforward?ports=9070`,
  });
  const outfile = path.join(dir, "libraries.cjs");
  await build({ ...bundleOptions, entryPoints: [path.join(import.meta.dirname, "programs/libraries.ts")], outfile });
  return { READS, LIBRARIES: outfile };
}

/**
 * The fewest calls that make a version serve, with the route laid early so that they do not race kube-proxy.
 * With `safely`, also those that the promises need, but with no logic around them.
 */
export async function bareRollout(w: World, timeline: Timeline, { metadata, spec }: any, { safely = false } = {}) {
  const { cluster } = timeline;
  const name = `${metadata.name}-${newBuild().version!}`;
  const labels = { version: name };
  const url = `http://${name}.${w.namespace}.svc.cluster.local:9080/`;
  const began = performance.now();
  const create = (apiVersion: string, kind: string, body: object) =>
    cluster.create({ apiVersion, kind, metadata: { name, namespace: w.namespace }, ...body });

  const ledger = safely && (await create("v1", "ConfigMap", {}));
  await Promise.all([
    create("apps/v1", "ReplicaSet", {
      spec: { selector: { matchLabels: labels }, template: { ...spec.template, metadata: { labels } } },
    }),
    create("v1", "Service", { spec: { selector: labels, ports: [{ port: 9080 }], publishNotReadyAddresses: true } }),
    safely && create("v1", "Secret", {}),
  ]);
  await timeline.podReady(began, name);
  await Promise.all([
    w.kube.patch("Service", name, { spec: { publishNotReadyAddresses: false } }),
    safely && w.restate.register(url, { dry_run: true }),
  ]);
  const { id } = await w.restate.register(url);
  if (!ledger) return;
  await Promise.all([w.restate.admin("GET", "/services"), scan((sql) => w.restate.query(sql))]);
  await w.kube.patch("ConfigMap", name, { data: { id } });
  await Promise.all(
    ["ReplicaSet", "Service"].map((kind) => w.kube.patch(kind, name, { metadata: { annotations: { id } } })),
  );
}

/** The bare calls, made when the engine says, as it does for any provider. `up` gets the URL that makes them. */
export async function withWorker(
  w: World,
  timeline: Timeline,
  deployments: Record<string, any>,
  up: (url: string) => Promise<unknown>,
) {
  const waiting = Object.values<any>(deployments);
  const worker = createServer(async (_, response) => {
    await bareRollout(w, timeline, waiting.shift(), { safely: true });
    response.end();
  });
  await once(worker.listen(0, "127.0.0.1"), "listening");
  await up(`http://127.0.0.1:${(worker.address() as AddressInfo).port}`).finally(() => worker.close());
}

/** An `up` of a `floorWorld`. */
export function floorUp(w: World, timeline: Timeline, deployments: Record<string, any>, env: object) {
  return withWorker(w, timeline, deployments, (WORKER) =>
    w.stack.up(ourProgram(deployments), { args: ["--parallel=32"], env: { ...env, WORKER } }),
  );
}
