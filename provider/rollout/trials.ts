import { controllerOf, isReady, type KubeObject, type Pod } from "../kubernetes/objects.ts";
import { TRIAL_KINDS } from "../ledger/ledger.ts";
import { converge, deleteStep } from "../workload/converge.ts";
import { containersOf, diagnose } from "../workload/diagnosis.ts";
import type { TrialPlace } from "../workload/trial.ts";
import { objectOf } from "./observation.ts";
import type { Step } from "./plan.ts";
import type { Up } from "./snapshot.ts";
import { ownLabels } from "./version-objects.ts";

/** Each run has trials of its own, so that none meets what a killed one left half done. */
export function placeOf({ id, goal, spec }: Up, subject: unknown, seconds: number): TrialPlace {
  return { ...id, salt: [goal.run.id, subject], seconds: seconds + spec.progressDeadlineSeconds };
}

/** Makes these objects, and removes every other of a trial. */
export function trialSteps(up: Up, needed: { version: string; object: KubeObject }[]): Step[] {
  const isNeeded = ({ kind, metadata }: KubeObject): boolean =>
    needed.some(({ object }) => object.kind === kind && object.metadata.name === metadata.name);
  const marks = { labels: { ...up.ledger.policy.labels, ...ownLabels(up) }, annotations: {} };
  return [
    ...needed
      .filter(({ object }) => !objectOf(up, object.kind, object.metadata.name))
      .flatMap(({ version, object }) =>
        converge({ manifest: object, ...marks }, undefined).map((it) => ({ ...it, version })),
      ),
    ...up.objects.filter((it) => TRIAL_KINDS.includes(it.kind) && !isNeeded(it)).map(deleteStep),
  ];
}

export type TrialState =
  { state: "ready"; pod: Pod } | { state: "succeeded" } | { state: "starting" | "failed"; message: string };

export function stateOfTrial({ trialPods = [] }: Up, job: string): TrialState {
  const pod = trialPods.find((it) => controllerOf(it) === job);
  if (!pod) return { state: "starting", message: `the Job ${job} has no pod yet` };
  if (pod.status?.phase === "Succeeded") return { state: "succeeded" };
  // A container's end shows a second before the pod's.
  const ends = containersOf(pod).filter(({ name }) => pod.spec.containers.some((it) => it.name === name));
  const failed = ends.find(({ state }) => state?.terminated?.exitCode);
  if (failed ?? pod.status?.phase === "Failed") {
    const cause = failed ? `exited with code ${failed.state?.terminated?.exitCode ?? 0}` : "has failed";
    return { state: "failed", message: `pod ${pod.metadata.name} ${cause}` };
  }
  if (isReady(pod) && pod.status?.podIP) return { state: "ready", pod };
  const trouble = diagnose(undefined, [pod], { maxRestarts: Infinity, earlier: {}, isComplete: false });
  if (!trouble || ends.some(({ state }) => state?.terminated))
    return { state: "starting", message: `pod ${pod.metadata.name} is starting` };
  return { state: trouble.isFinal ? "failed" : "starting", message: trouble.message };
}
