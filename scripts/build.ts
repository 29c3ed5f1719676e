// Builds dist/: the plugin and the command line, the dynamic provider, and the Node.js SDK.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import ts from "typescript";
import { version } from "../package.json";
import { BUILD_ID, LAUNCHERS } from "../provider/install/layout";
import { bundle } from "./bundle";
import { inRoot } from "./paths";

function filesIn(folder: string, pattern: RegExp): string[] {
  const names = readdirSync(inRoot(folder), { recursive: true, encoding: "utf8" });
  return names.filter((name) => pattern.test(name)).map((name) => inRoot(folder, name));
}

function digestOf(files: string[]): string {
  return createHash("sha256")
    .update(files.map((file) => readFileSync(file, "utf8")).join("\0"))
    .digest("hex");
}

async function buildInstaller(): Promise<void> {
  for (const name of LAUNCHERS) copyFileSync(inRoot("provider/install/launcher", name), inRoot("dist", name));
  await build({
    entryPoints: {
      "install-plugin": inRoot("provider/install/script.ts"),
      "on-import": inRoot("provider/install/on-import.ts"),
    },
    outdir: inRoot("dist"),
    bundle: true,
    platform: "node",
    target: "node18",
  });
  writeFileSync(
    inRoot("dist/index.js"),
    'require("./on-import.js");\nmodule.exports = require("./sdk/nodejs/index.js");\n',
  );
  writeFileSync(inRoot("dist", BUILD_ID), digestOf(filesIn("dist/lib", /\.js(on)?$/)));
}

/** Skipped when its sources are unchanged, since it takes longer than all the rest. */
function compileSdk(): void {
  const sources = filesIn("sdk/nodejs", /\.ts$/);
  const digest = digestOf([__filename, ...sources]);
  // The SDK reads its version from this file. It is written last, so it also stands for a finished compile.
  const manifest = inRoot("dist/sdk/nodejs/package.json");
  const wanted = JSON.stringify({ version, digest });
  if (existsSync(manifest) && readFileSync(manifest, "utf8") === wanted) return;

  rmSync(inRoot("dist/sdk"), { recursive: true, force: true });
  const options = "--declaration --stripInternal --strict --noCheck --target es2022 --module commonjs --types node";
  const tsc = [require.resolve("typescript/bin/tsc"), ...options.split(" "), "--outDir", "dist/sdk/nodejs"];
  execFileSync(process.execPath, [...tsc, ...sources], { cwd: inRoot(), stdio: "inherit" });
  writeFileSync(manifest, wanted);
}

/** dist/ mirrors the source tree here, so that the declaration's import of the SDK's types still resolves. */
function declareDynamic(): void {
  const fileName = inRoot("provider/dynamic/index.ts");
  const { outputText, diagnostics = [] } = ts.transpileDeclaration(readFileSync(fileName, "utf8"), { fileName });
  if (diagnostics.length > 0) throw new Error(ts.formatDiagnostics(diagnostics, ts.createCompilerHost({})));
  mkdirSync(inRoot("dist/provider/dynamic"), { recursive: true });
  writeFileSync(inRoot("dist/provider/dynamic/index.d.ts"), outputText);
}

async function main(): Promise<void> {
  await bundle(inRoot("dist"));
  await buildInstaller();
  compileSdk();
  declareDynamic();
}

void main();
