// What no provider can beat: the bare API calls, and a plugin for Node that does nothing else.
import * as fs from "node:fs";
import * as path from "node:path";
import { once } from "es-toolkit";
import { build } from "esbuild";
import { bundleOptions } from "../build/bundle.ts";
import { ourProgram } from "../harness/fleet.ts";
import { currentCluster, world, type World } from "../harness/index.ts";
import { inRoot } from "../paths.ts";
import { newBuild } from "./contenders.ts";
import { BareCalls, type Place, type Version } from "./programs/bare-calls.ts";

const inPrograms = (name: string) => path.join(import.meta.dirname, "programs", name);

/** A world whose stack runs `ourProgram` with a plugin that does nothing, which no plugin for Node can beat. */
export async function floorWorld() {
  const w = await world();
  const [plugin] = fs.globSync(`${w.stack.env.PULUMI_HOME}/plugins/*/pulumi-resource-restate`);
  fs.rmSync(plugin!);
  fs.symlinkSync(inPrograms("idle-plugin.cjs"), plugin!);
  return w;
}

const placeOf = ({ namespace, restate }: World): Place => ({ namespace, restateNamespace: restate.kube.namespace });

export const versionFor = ({ metadata, spec }: any): Version => ({
  name: `${metadata.name}-${newBuild().version!}`,
  template: spec.template,
});

/** In this process, whose code and connections stay warm. */
export function bareCalls(w: World) {
  const calls = new BareCalls(currentCluster().kubeconfig, placeOf(w));
  w.defer(() => calls.client.close());
  return calls;
}

/** They are built and loaded as the package's own are, code cache and all. */
const bundles = once(async () => {
  const outdir = inRoot("node_modules/.cache/floors");
  const entryPoints = ["floor-plugin.ts", "bare-calls.ts"].map(inPrograms);
  await build({ ...bundleOptions, entryPoints, outdir });
  const loader = JSON.stringify(inRoot("dist/lib/code-cache.js"));
  const load = `module.exports = (name) => require(${loader}).loadBundle(__dirname + "/" + name + ".js");`;
  fs.writeFileSync(path.join(outdir, "load.cjs"), load);
  return outdir;
});

/** Has a provider that would do nothing make the bare calls in this world, and roll these out. */
export async function floorEnv(w: World, deployments: Record<string, any> = {}) {
  const FLOOR = path.join(w.dir, "floor.json");
  fs.writeFileSync(FLOOR, JSON.stringify({ ...placeOf(w), versions: Object.values(deployments).map(versionFor) }));
  return { FLOOR, BUNDLES: await bundles() };
}

/** An `up` of a `floorWorld`. */
export async function floorUp(w: World, deployments: Record<string, any>) {
  return w.stack.up(ourProgram(deployments), { args: ["--parallel=32"], env: await floorEnv(w, deployments) });
}
