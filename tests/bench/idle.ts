// Runs with nothing to do, and what the plugin costs to have.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import * as path from "node:path";
import { root, world, type Stack } from "../e2e/support";
import { fleet, floorWorld, hasOperator, operatorProgram, ourProgram } from "./contenders";
import { compare, timed } from "./measure";

/** A probe every second in a hundred pods would keep the machine busy. */
export const quiet = { container: { readinessProbe: undefined } };

export function noChange(stack: Stack, operation: "up" | "preview" = "up", env = {}) {
  return () => timed(async () => assert.deepEqual((await stack[operation](undefined, { env })).changes, {}));
}

/** The plugin's peak resident memory in MB, read from /proc until it ends. */
export async function peakMemory(stack: Stack) {
  const operation = await stack.startUp();
  let peak = 0;
  const children = (pid) =>
    fs
      .globSync(`/proc/${pid}/task/*/children`)
      .flatMap((file) => fs.readFileSync(file, "utf8").split(" ").filter(Boolean));
  const sampler = setInterval(() => {
    try {
      for (const pid of children(process.pid).flatMap(children)) {
        if (!fs.readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("pulumi-resource-restate")) continue;
        peak = Math.max(peak, Number(/VmHWM:\s+(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024);
      }
    } catch {
      // A process ended while it was being read.
    }
  }, 20);
  assert.equal((await operation.done).code, 0, operation.output);
  clearInterval(sampler);
  return peak;
}

export async function nothingToDo(runs: number) {
  const deployed = async (count: number, program: (deployments) => any = ourProgram, newWorld = world) => {
    const w = await newWorld();
    await w.stack.up(program(fleet(w, count, quiet)));
    return w.stack;
  };
  const { stack: empty, restate } = await world();
  const LOOKS = `${await restate.kube.path("Pod", "restate-0")}/portforward?ports=9070`;
  await empty.up({});
  const floor = {
    1: await deployed(1, ourProgram, floorWorld),
    20: await deployed(20, ourProgram, floorWorld),
    100: await deployed(100, ourProgram, floorWorld),
  };
  const ours = { 1: await deployed(1), 20: await deployed(20), 100: await deployed(100) };
  const operator = (await hasOperator()) && {
    1: await deployed(1, operatorProgram),
    20: await deployed(20, operatorProgram),
  };
  for (const operation of ["up", "preview"] as const) {
    await compare(
      `${operation} with nothing to do`,
      {
        "an empty stack": noChange(empty, operation),
        "a plugin that does nothing, 1": noChange(floor[1], operation),
        "a plugin that does nothing, 20": noChange(floor[20], operation),
        "a plugin that does nothing, 100": noChange(floor[100], operation),
        "the same, asking the cluster and Restate once, 1": noChange(floor[1], operation, { LOOKS }),
        "the same, asking the cluster and Restate once, 20": noChange(floor[20], operation, { LOOKS }),
        "operator, 1": operator && noChange(operator[1], operation),
        "operator, 20": operator && noChange(operator[20], operation),
        "1 deployment": noChange(ours[1], operation),
        "20 deployments": noChange(ours[20], operation),
        "100 deployments": noChange(ours[100], operation),
      },
      { runs, baseline: "1 deployment" },
    );
  }
  await compare(
    "The plugin's peak memory",
    { "1 deployment": () => peakMemory(ours[1]), "100 deployments": () => peakMemory(ours[100]) },
    { runs: 3, unit: "MB" },
  );
}

export async function pluginStart(runs: number) {
  const toFirstLine =
    (...args: string[]) =>
    async () => {
      const began = performance.now();
      const child = spawn(process.execPath, args, { env: { TMPDIR: process.env.TMPDIR } });
      await once(child.stdout, "data");
      const time = performance.now() - began;
      child.kill("SIGKILL");
      await once(child, "close");
      return time;
    };
  await compare(
    "Plugin start, to its port",
    {
      "an empty Node script": toFirstLine(path.join(__dirname, "programs/print.js")),
      "the plugin": toFirstLine(path.join(root, "dist/bin/pulumi-resource-restate"), "127.0.0.1:1"),
    },
    { runs: runs * 4 },
  );
}
