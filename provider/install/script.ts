// dist/install-plugin.js: the package's install script, which users can also run themselves.
import path from "node:path";
import { explainFailure, installPlugin } from "./cache";

const asHook = process.env.npm_lifecycle_event === "postinstall";
const inOwnCheckout = process.env.npm_config_local_prefix === path.dirname(__dirname);

try {
  if (!(asHook && inOwnCheckout)) console.log(`The restate plugin is in ${installPlugin(__dirname)}`);
} catch (error) {
  explainFailure(__dirname, error);
  // The rest of the package works without the plugin, so a read-only home must not fail `npm install`.
  process.exitCode = asHook ? 0 : 1;
}
