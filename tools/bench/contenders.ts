// The same rollout by this package, and by Restate's operator through pulumi-kubernetes.
import { once, range } from "es-toolkit";
import { until, world, type TemplateOptions, type World } from "../harness/index.ts";
import { fleet } from "../harness/fleet.ts";
import { ignoreNotFound } from "../harness/http.ts";

let builds = 0;
/** Template options for a version that has not been seen before. Its pods take about 2 s to be ready. */
export const newBuild = (): TemplateOptions => ({ version: `v${++builds}`, startDelaySeconds: 1.2 });

/** Template options for a template of this size, which does not compress well. */
export const padding = (kilobytes: number): TemplateOptions => ({
  env: Object.fromEntries(
    range(kilobytes).map((index) => [`PAD_${index}`, crypto.getRandomValues(Buffer.alloc(490)).toString("hex")]),
  ),
});

/** `entry` is the module that the program takes its RestateDeployment from. */
export function typescriptUp(w: World, entry: string, deployments: Record<string, any>, env = {}) {
  const config = { entry, deployments: JSON.stringify(deployments) };
  return w.stack.up("tools/bench/programs/fleet.ts", { config, env });
}

export function customResource({ metadata, spec }: any) {
  const annotations = { "pulumi.com/waitFor": "condition=Ready" };
  return { apiVersion: "restate.dev/v1beta1", kind: "RestateDeployment", metadata: { ...metadata, annotations }, spec };
}

/** Pulumi YAML has no other way to a custom resource than a ConfigGroup. */
export function operatorProgram(deployments: Record<string, any>) {
  const properties = { objs: Object.values(deployments).map(customResource) };
  return { resources: { deployments: { type: "kubernetes:yaml/v2:ConfigGroup", properties } } };
}

export function applyCustomResource(w: World, inputs: any) {
  return w.kube.apply(customResource(inputs));
}

/** The operator's finalizer cannot finish in a namespace that is being deleted. */
export async function releaseCustomResources(w: World) {
  for (const { metadata } of await w.kube.list("RestateDeployment").catch(() => [])) {
    await w.kube.delete("RestateDeployment", metadata.name);
    await w.kube.patch("RestateDeployment", metadata.name, { metadata: { finalizers: null } }).catch(ignoreNotFound);
  }
}

/** Whether something in the cluster acts on the operator's custom resource. */
export const hasOperator = once(async () => {
  const w = await world();
  try {
    await applyCustomResource(w, fleet(w, 1, {}, { replicas: 0 }).app0);
    await until(async () => (await w.kube.list("ReplicaSet")).length, { seconds: 5 });
    return true;
  } catch {
    console.log("No operator is running in the cluster, so it is left out.");
    return false;
  } finally {
    await releaseCustomResources(w);
    await w.close();
  }
});

export async function untilPods(w: World, count: number) {
  await until(async () => (await w.kube.list("Pod")).length === count);
}
