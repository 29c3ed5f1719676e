import { copyFile, mkdir, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { build, type BuildOptions, type Plugin } from "esbuild";
import { engines } from "../package.json";
import schema from "../provider/schema.json";

const root = resolve(__dirname, "..");

/**
 * The Kubernetes client reads kubeconfigs and opens WebSockets for us, and nothing more. Its generated API classes and
 * their HTTP library would triple the bundle and its start-up time.
 */
const withoutGeneratedClient: Plugin = {
  name: "without-generated-client",
  setup(builder) {
    builder.onResolve({ filter: /^(undici|\.\/gen\/index\.js|\.\/middleware\.js)$/ }, ({ importer, path }) =>
      importer.includes("client-node") ? { path, namespace: "unused" } : undefined,
    );
    builder.onLoad({ filter: /./, namespace: "unused" }, () => ({ contents: "module.exports = {};" }));
  },
};

const common: BuildOptions = {
  absWorkingDir: root,
  bundle: true,
  platform: "node",
  target: "node22",
  format: "cjs",
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: "linked",
  logLevel: "error",
  external: ["bufferutil", "utf-8-validate"],
  plugins: [withoutGeneratedClient],
};

/** In syntax that any Node can parse, so that an old one gets the message. */
function launcher(name: string, entry: string): string {
  const [major = 0, minor = 0] = engines.node.replace(">=", "").split(".").map(Number);
  return `#!/usr/bin/env node
var version = process.versions.node.split(".");
if (version[0] < ${major} || (version[0] == ${major} && version[1] < ${minor})) {
  console.error("${name} needs Node.js ${major}.${minor} or later, and the node on PATH is " + process.versions.node + ". Install a newer one.");
  process.exit(1);
}
require("module").enableCompileCache();
require("../lib/${entry}");
`;
}

/** Writes the executables, the files under lib/ that they load, and the dynamic resource. */
export async function bundle(outDir: string): Promise<void> {
  const out = (...segments: string[]): string => resolve(root, outDir, ...segments);
  await Promise.all(["bin", "lib", "dynamic"].map((folder) => mkdir(out(folder), { recursive: true })));
  const entryPoints = {
    plugin: "provider/plugin/main.ts",
    server: "provider/plugin/server.ts",
    construct: "provider/plugin/construct.ts",
    cli: "provider/cli/main.ts",
    "dynamic-provider": "provider/dynamic/provider.ts",
  };
  await Promise.all([
    build({ ...common, entryPoints, outdir: out("lib") }),
    build({
      ...common,
      entryPoints: ["provider/dynamic/index.ts"],
      outdir: out("dynamic"),
      external: ["@pulumi/pulumi", "./closure.js"],
    }),
    copyFile(join(root, "provider/dynamic/closure.js"), out("dynamic/closure.js")),
    writeFile(out("lib/schema.json"), JSON.stringify(schema)),
    writeFile(out("bin/pulumi-resource-restate"), launcher("pulumi-resource-restate", "plugin.js"), { mode: 0o755 }),
    writeFile(out("bin/pulumi-restate"), launcher("pulumi-restate", "cli.js"), { mode: 0o755 }),
  ]);
}
