// The steps of docs/install.md that need the network, in a copy of the checkout.
import * as fs from "node:fs";
import * as path from "node:path";
import { pick } from "es-toolkit";
import { devDependencies, version } from "../../package.json";
import { exitWith } from "../../scripts/exit";
import { createRepository } from "../e2e/packaging/repository";
import { onPath, run } from "../sandbox/cache";
import { serveRepository } from "./git-server";
import { environment, pulumiIn, scratch } from "./project";

async function prepareExamples() {
  const inCheckout = { cwd: scratch.path("checkout"), env: environment("home") };
  run("npm", ["ci", "--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"], inCheckout);
  run("node", ["dist/install-plugin.js"], inCheckout);
  for (const example of ["python", "go"]) await pulumiIn(`checkout/examples/${example}`, "home")("install");
}

/** A Python project with a Pulumi home of its own, so that its SDK and its plugin both come from the git URL. */
async function addFromGit() {
  const url = await serveRepository(scratch.path("checkout"), scratch.path("trusted"));
  fs.mkdirSync(scratch.path("from-git"));
  for (const file of ["Pulumi.yaml", "__main__.py"]) {
    fs.copyFileSync(scratch.path("checkout/examples/python", file), scratch.path("from-git", file));
  }
  fs.writeFileSync(scratch.path("from-git/requirements.txt"), "pulumi\n");
  const pulumi = pulumiIn("from-git", "home-git", { SSL_CERT_DIR: scratch.path("trusted") });
  await pulumi("install");
  console.log(await pulumi("package", "add", `${url}/provider@v${version}`));
}

async function addFromFolder() {
  const cwd = scratch.path("from-folder");
  fs.cpSync(scratch.path("checkout/examples/typescript"), cwd, { recursive: true });
  const dependencies = pick(devDependencies, ["@pulumi/pulumi", "typescript"]);
  fs.writeFileSync(path.join(cwd, "package.json"), JSON.stringify({ name: "from-folder", dependencies }));
  const pulumi = pulumiIn("from-folder", "home-folder");
  await pulumi("install");
  console.log(await pulumi("package", "add", scratch.path("checkout/provider")));
}

async function main() {
  const cli = onPath("pulumi");
  const isInstalled = (host) => cli && (onPath(host) ?? fs.existsSync(path.join(fs.realpathSync(cli), "..", host)));
  const missing = ["nodejs", "python", "go"].map((name) => `pulumi-language-${name}`).filter((it) => !isInstalled(it));
  if (missing.length > 0)
    throw new Error(`These tests need a full Pulumi install on PATH. Missing: ${missing.join(", ")}`);

  scratch.create();
  createRepository(scratch.path("checkout"));
  await prepareExamples();
  await addFromFolder();
  await addFromGit();
  return 0;
}

exitWith(main());
