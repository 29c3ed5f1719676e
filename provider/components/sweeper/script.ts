import { gzipSync } from "node:zlib";

export const SCRIPT = "cli.js";

const LOADER = `// Runs the command line of pulumi-restate, which is compressed in the file beside this one.
const source = require("node:zlib").gunzipSync(require("node:fs").readFileSync(__filename + ".gz"));
require("node:vm").compileFunction(String(source), ["require", "module", "exports"])(require, module, exports);
`;

export interface Script {
  /** Tells one script from another. The compressed bytes cannot, as they depend on the release of Node. */
  source: string;
  files: { data: Record<string, string>; binaryData: Record<string, string> };
}

/** A ConfigMap holds 1 MiB at most, and Pulumi's state holds three copies of it. */
export function packScript(bundle: string): Script {
  const packed = gzipSync(bundle).toString("base64");
  return { source: LOADER + bundle, files: { data: { [SCRIPT]: LOADER }, binaryData: { [`${SCRIPT}.gz`]: packed } } };
}
