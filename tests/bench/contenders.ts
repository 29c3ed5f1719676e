// The same rollout by this package, by Restate's operator through pulumi-kubernetes, and by bare API calls.
import { once, range } from "es-toolkit";
import { until, world, type TemplateOptions, type World } from "../e2e/support";
import type { Timeline } from "./timeline";

let builds = 0;
/** Template options for a version that has not been seen before. Its pods take about 2 s to be ready. */
export const newBuild = (): TemplateOptions => ({ version: `v${++builds}`, startDelaySeconds: 1.2 });

/** By name, the inputs of `count` deployments with a service each. */
export function fleet(w: World, count: number, options: TemplateOptions, spec: object = {}): Record<string, any> {
  return Object.fromEntries(
    range(count).map((index) => {
      const name = `app${index}`;
      const services = { [index === 0 ? w.service : w.named(name)]: {} };
      const inputs = w.inputs(
        { services, labels: { app: name }, ...options },
        { selector: { matchLabels: { app: name } }, ...spec },
        { name },
      );
      return [name, inputs];
    }),
  );
}

export function ourProgram(deployments: Record<string, any>) {
  const resource = (properties) => ({ type: "restate:index:RestateDeployment", properties });
  return {
    resources: Object.fromEntries(Object.entries(deployments).map(([name, inputs]) => [name, resource(inputs)])),
  };
}

export function customResource({ metadata, spec }) {
  const annotations = { "pulumi.com/waitFor": "condition=Ready" };
  return { apiVersion: "restate.dev/v1beta1", kind: "RestateDeployment", metadata: { ...metadata, annotations }, spec };
}

/** Pulumi YAML has no other way to a custom resource than a ConfigGroup. */
export function operatorProgram(deployments: Record<string, any>) {
  const properties = { objs: Object.values(deployments).map(customResource) };
  return { resources: { deployments: { type: "kubernetes:yaml/v2:ConfigGroup", properties } } };
}

export function applyCustomResource(w: World, inputs) {
  return w.kube.apply(customResource(inputs));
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
    await w.close();
  }
});

/** The fewest calls that make a version serve, with the route laid early so that they do not race kube-proxy. */
export async function bareRollout(w: World, timeline: Timeline, { metadata, spec }) {
  const { cluster } = timeline;
  const name = `${metadata.name}-${++builds}`;
  const labels = { version: name };
  const began = performance.now();
  const object = (apiVersion: string, kind: string, spec: object) => ({
    apiVersion,
    kind,
    metadata: { name, namespace: w.namespace },
    spec,
  });
  await Promise.all([
    cluster.create(
      object("apps/v1", "ReplicaSet", {
        selector: { matchLabels: labels },
        template: { ...spec.template, metadata: { labels } },
      }),
    ),
    cluster.create(
      object("v1", "Service", { selector: labels, ports: [{ port: 9080 }], publishNotReadyAddresses: true }),
    ),
  ]);
  await timeline.podReady(began, name);
  await w.kube.patch("Service", name, { spec: { publishNotReadyAddresses: false } });
  await w.restate.register(`http://${name}.${w.namespace}.svc.cluster.local:9080/`);
  return name;
}

export async function untilPods(w: World, count: number) {
  await until(async () => (await w.kube.list("Pod")).length === count);
}
