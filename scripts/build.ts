// Builds dist/: the plugin and the command line, the dynamic provider, and the Node.js SDK.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import ts from "typescript";
import { version } from "../package.json";
import { LAUNCHERS } from "../provider/install/layout";
import { bundle } from "./bundle";
import { inRoot } from "./paths";

async function buildInstaller(): Promise<void> {
  for (const name of LAUNCHERS) copyFileSync(inRoot("provider/install/launcher", name), inRoot("dist", name));
  await build({
    entryPoints: [inRoot("provider/install/index.ts")],
    outfile: inRoot("dist/install-plugin.js"),
    bundle: true,
    platform: "node",
    target: "node18",
  });
}

/** Skipped when its sources are unchanged, since it takes longer than all the rest. */
function compileSdk(): void {
  const sources = readdirSync(inRoot("sdk/nodejs"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts"))
    .map((file) => inRoot("sdk/nodejs", file));
  const digest = createHash("sha256")
    .update([__filename, ...sources].map((file) => readFileSync(file, "utf8")).join("\0"))
    .digest("hex");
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
  if (existsSync(inRoot("provider/dynamic/index.ts"))) declareDynamic();
}

void main();
