// Puts the plugin into Pulumi's plugin cache, where destroy and refresh find it too: they do not run the program.
// It needs no Pulumi CLI, which a pipeline may well install after its packages.
import { chmodSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { userInfo } from "node:os";
import path from "node:path";
import { version } from "../../package.json";
import { copyPlugin } from "./layout";

function install(): string {
  // As Pulumi does, an empty PULUMI_HOME counts as unset, and the account's home folder counts rather than HOME.
  const plugins = path.join(process.env.PULUMI_HOME || path.join(userInfo().homedir, ".pulumi"), "plugins");
  const target = path.join(plugins, `resource-restate-v${version}`);
  mkdirSync(plugins, { recursive: true });
  // Renamed into place, so that Pulumi never starts half a plugin.
  const staged = mkdtempSync(path.join(plugins, ".restate-"));
  try {
    copyPlugin(__dirname, staged);
    chmodSync(staged, 0o755);
    // A failed download leaves the .partial file, and Pulumi then ignores the folder.
    for (const stale of [target, `${target}.partial`]) rmSync(stale, { recursive: true, force: true });
    renameSync(staged, target);
  } finally {
    rmSync(staged, { recursive: true, force: true });
  }
  return target;
}

const asHook = process.env.npm_lifecycle_event === "postinstall";
const inOwnCheckout = process.env.npm_config_local_prefix === path.dirname(__dirname);

try {
  if (!(asHook && inOwnCheckout)) console.log(`Installed the restate plugin in ${install()}`);
} catch (error) {
  console.error(`Cannot install the restate plugin: ${String(error)}`);
  console.error(`Set PULUMI_HOME to a folder that you can write, then run: node ${__filename}`);
  // The rest of the package works without the plugin, so a read-only home must not fail `npm install`.
  process.exitCode = asHook ? 0 : 1;
}
