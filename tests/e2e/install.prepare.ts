// Builds a release and installs the npm package from it and from git, as a user would, outside the checkout.
import * as fs from "node:fs";
import * as path from "node:path";
import { buildSync } from "esbuild";
import { devDependencies, version } from "../../package.json";
import { run } from "../sandbox/cache";
import { root } from "../sandbox/tools";
import { mirror } from "./packaging/mirror";
import { createRepository } from "./packaging/repository";
import { Scratch } from "./packaging/scratch";

const scratch = new Scratch("install");
scratch.create();

function installInto(project: string, source: string) {
  const cwd = scratch.path(project);
  fs.mkdirSync(cwd);
  fs.writeFileSync(path.join(cwd, "package.json"), "{}");
  for (const example of ["typescript", "typescript-dynamic"]) {
    const file = path.join(cwd, `${example}.ts`);
    fs.copyFileSync(path.join(root, "examples", example, "index.ts"), file);
    buildSync({ entryPoints: [file], outdir: cwd, format: "cjs" });
  }
  fs.copyFileSync(path.join(__dirname, "packaging/automation.js"), path.join(cwd, "automation.js"));
  const env = { ...process.env, PULUMI_HOME: path.join(cwd, "pulumi-home") };
  const quick = ["--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"];
  run("npm", ["install", ...quick, source, `@pulumi/pulumi@${devDependencies["@pulumi/pulumi"]}`], { cwd, env });
}

const release = [`--out=${scratch.path("release")}`, `--plugin-download-url=${mirror}`];
run("npm", ["run", "--silent", "release", "--", ...release], { cwd: root, stdio: ["ignore", "ignore", 2] });
installInto("from-tarball", scratch.path(`release/pulumi-restate-${version}.tgz`));

createRepository(scratch.path("repository"));
installInto("from-git", `git+file://${scratch.path("repository")}#v${version}`);
