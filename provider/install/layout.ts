import { cpSync, writeFileSync } from "node:fs";
import path from "node:path";

export const LAUNCHERS = ["pulumi-resource-restate", "pulumi-resource-restate.cmd"];

/** Tells two builds of one version apart, as from two commits of a git dependency. */
export const BUILD_ID = "lib/build-id";

/** Lays out the plugin as Pulumi's plugin cache and the release archives hold it. */
export function copyPlugin(dist: string, target: string): void {
  for (const entry of [...LAUNCHERS, "bin", "lib"]) {
    cpSync(path.join(dist, entry), path.join(target, entry), { recursive: true });
  }
  // Otherwise a package.json further up, as in a home folder, would decide how Node reads the bundle.
  writeFileSync(path.join(target, "package.json"), '{ "type": "commonjs" }\n');
}
