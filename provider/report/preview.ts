import { compact, uniq } from "es-toolkit";
import type { Spec } from "../inputs/inputs.ts";
import { latestServiceName } from "../inputs/names.ts";
import { plural } from "../inputs/text.ts";
import { UNKNOWN } from "../inputs/values.ts";
import { isRunning, latestOf, type Ledger, type Version, versionOf } from "../ledger/ledger.ts";
import type { Scan } from "../restate/scan.ts";
import { patchDigestOf } from "../rollout/drain/patches.ts";
import { countOf, describeStates, workNeeding } from "../rollout/drain/work.ts";
import { describeCall } from "../rollout/gates/user-gates.ts";
import { objectOf, replicaSetOf } from "../rollout/observation.ts";
import type { DrainStatus, Plan, Step } from "../rollout/plan.ts";
import { strategyOf } from "../rollout/strategies/index.ts";
import { describeRejection } from "../rollout/watch/reject.ts";
import { versionReference } from "./outputs.ts";

// The planner decides, and these sentences tell it: the first plan for what is due now, and the last plan of a
// projection for where the rollout ends.

function describeDue(was: Version | undefined, name: string, { hold, removeAt, abandons }: DrainStatus): string {
  if (abandons) return `${name} will be retired by force, abandoning ${abandons}`;
  if (!hold || hold.reason === "Confirming") return `${name} will be retired: it has no work, and is due`;
  if (hold.reason === "DrainDelay" && was?.phase !== "drained")
    return `${name} has drained: its delay will start, and end at about ${removeAt ?? ""}`;
  return `${name} keeps running: ${hold.message.replace(/^(has|is|still|goes) /, "it $1 ")}`;
}

function describeStep(step: Step): string {
  if (!("order" in step)) return `will ${step.summary}`;
  const { from, to, checks, selection } = step.order;
  if (selection.onlyStuck) return `will move the failing calls of ${from.version} to ${to.version}, where they replay`;
  return `will move the work of ${from.version} to ${to.version}, ${checks ? "where it replays" : "unchecked"}`;
}

function describeWatchLeft(before: Ledger | undefined, ledger: Ledger | undefined): string[] {
  const latest = latestOf(ledger);
  if (latest?.rejected && !latestOf(before)?.rejected)
    return [`${latest.name} will be rejected, and its failing calls rescued: ${latest.rejected.reason}`];
  if (latest?.rejected) return [describeRejection(latest)];
  return latest && ledger?.watch && !ledger.watch.failure ? [`will finish the watch of ${latest.name}`] : [];
}

/** What will happen to the versions that are on their way out, and which repairs are due. `skip` is told elsewhere. */
export function describeUpkeep({ observation, ledger, drains, effects }: Plan, skip?: string): string[] {
  const before = observation.stored?.ledger;
  const isPruning = ({ kind, version }: Step): boolean =>
    kind === "delete" &&
    effects.some(
      (step) =>
        step.version === version && step.kind === "delete" && ["ReplicaSet", "Secret"].includes(step.object.kind),
    );
  const isTold = (step: Step): boolean =>
    (skip !== undefined && step.version === skip) ||
    step.kind === "deregister" ||
    step.isUpkeep === true ||
    (step.kind === "create" && step.object.kind === "Job") ||
    (step.kind === "replace" && step.object.kind === "Secret");
  const callsOff = before?.run?.command === "destroy" && ledger?.run?.command === "up";
  return uniq([
    ...describeWatchLeft(before, ledger),
    ...(callsOff ? [`will call off the destroy that began at ${before.run?.startedAt ?? ""}`] : []),
    ...(ledger?.versions ?? []).filter(isRunning).flatMap(({ name }) => {
      const status = name === skip ? undefined : drains.get(name);
      return status ? [describeDue(versionOf(before, name), name, status)] : [];
    }),
    ...effects
      .filter((step) => !isTold(step))
      .map((step) => (step.version && isPruning(step) ? `${step.version} will be pruned` : describeStep(step))),
  ]);
}

/** Whether the latest version should have a pod that serves, and has none. */
export function isDown({ observation, ledger, isHeld }: Plan): boolean {
  const latest = latestOf(ledger);
  const { spec, status } = replicaSetOf(observation, latest) ?? {};
  return !isHeld && ledger?.wanted === latest?.name && !!spec?.replicas && !status?.availableReplicas;
}

export interface Preview {
  first: Plan;
  last: Plan;
  spec: Spec;
  /** The changed properties that bear on a version's identity. */
  causes: string[];
  /** The work on the Restate of the version that serves now. */
  scan?: Scan;
  /** For a person's command, which is in a hurry and does not ask about work. */
  isAsked?: boolean;
}

function describeStart({ first, last, spec, causes }: Preview, wanted: Version): string {
  const was = versionOf(first.observation.stored?.ledger, wanted.name);
  const start =
    was && isRunning(was)
      ? "is running already"
      : `will start${was ? " again" : ""} with ${plural(wanted.replicas, "pod")}`;
  const fields = causes.slice(0, 4).join(", ") + (causes.length > 4 ? ` and ${causes.length - 4} more` : "");
  const cause = spec.rollbackTo ? ", because of spec.rollbackTo" : fields ? `, because ${fields} changed` : "";
  const role = last.heldBack ? `stay a candidate ${last.heldBack}` : "take new calls";
  return `${wanted.name} (revision ${wanted.revision}) ${start} and will ${role}${cause}`;
}

function describeCompanions({ last: { observation, ledger }, spec }: Preview, { name }: Version): string[] {
  const service = latestServiceName(observation.id.name);
  const companions = compact([
    spec.config && "its own configuration",
    ...["PodDisruptionBudget", "HorizontalPodAutoscaler"].map(
      (kind) => objectOf(observation, kind, name) && `a ${kind}`,
    ),
    latestOf(ledger)?.name === name && objectOf(observation, "Service", service) && `the traffic of Service ${service}`,
  ]);
  return companions.length > 0 ? [`${name} will have ${companions.join(", ")}`] : [];
}

function describeGates({ spec: { gates, strategy } }: Preview, wanted: Version): string | undefined {
  const { calls = [], job } = gates ?? {};
  const named = [
    ...calls.slice(0, 5).map(describeCall),
    calls.length > 5 && plural(calls.length - 5, "more call"),
    job && "the job",
  ];
  const isDue = !wanted.hasServed && !wanted.hasPassedGates && wanted.replicas > 0 && compact(named).length > 0;
  const gap = strategy?.type === "Recreate" ? ", while no version serves" : "";
  return isDue
    ? `${wanted.name} must first pass its gates on a trial Restate${gap}: ${compact(named).join(", ")}`
    : undefined;
}

function describeWatch(
  { spec: { watch } }: Preview,
  wanted: Version,
  outgoing: Version | undefined,
): string | undefined {
  const fate = outgoing ? `routing will go back to ${outgoing.name}` : "up will fail";
  return watch && wanted.awaitsWatch
    ? `${wanted.name} will be watched for ${watch.seconds} s: if over ${watch.maxFailurePercent} points more of its calls fail, ${fate}`
    : undefined;
}

function describeMoves({ spec: { restate, rollbackTo } }: Preview, wanted: Version, { name }: Version): string[] {
  const { move, moveAfterSeconds } = restate.drain;
  const after = moveAfterSeconds > 0 ? ` after ${moveAfterSeconds} s` : "";
  return compact([
    rollbackTo && `The failing calls of ${name} will be moved to ${wanted.name}, where they replay`,
    move !== "never" &&
      `The work of ${name} will be moved to ${wanted.name}${after}, ${move === "compatible" ? "where it replays" : "unchecked"}`,
  ]);
}

function describePatches({ first, spec }: Preview): string[] {
  return spec.restate.drain.patches.flatMap(({ revision, images }) => {
    const version = first.ledger?.versions.find((it) => it.revision === revision && it.deploymentId);
    const isDue = version && version.patch !== patchDigestOf(images);
    return isDue
      ? [
          `${version.name} will get new images for ${Object.keys(images).join(", ")}, once all its journals replay on them`,
        ]
      : [];
  });
}

function describeDrain({ spec: { restate }, scan }: Preview, { name, deploymentId = "" }: Version): string {
  const work = scan && workNeeding(scan, { deploymentId, takesAlong: () => false, hasPods: true });
  const amount = !work
    ? "Restate did not say how much work it has"
    : work.length === 0
      ? "it has no work now"
      : `it has ${plural(countOf(work), "unfinished invocation")} (${describeStates(work)})`;
  const size = restate.drain.replicas === undefined ? "" : ` on ${plural(restate.drain.replicas, "pod")}`;
  const delay = restate.drainDelaySeconds > 0 ? `${restate.drainDelaySeconds} s after` : "as soon as";
  return `${name} will drain${size}: ${amount}, and is due to be retired ${delay} its work ends`;
}

export function describeRollout(preview: Preview): string[] {
  const { first, last, spec } = preview;
  const [wanted, latest] = [versionOf(first.ledger, first.ledger?.wanted), latestOf(first.ledger)];
  if (!wanted || wanted === latest) {
    return compact([
      first.pending && `will register it again: ${first.pending}`,
      wanted && isDown(first) && `${wanted.name} has no available pod: up will wait for one, and fail if none comes`,
      ...describePatches(preview),
      ...describeUpkeep(first),
    ]);
  }
  const outgoing = latestOf(last.ledger)?.name === latest?.name ? undefined : latest;
  return compact([
    describeStart(preview, wanted),
    ...describeCompanions(preview, wanted),
    describeGates(preview, wanted),
    !last.heldBack && describeWatch(preview, wanted, outgoing),
    outgoing && strategyOf(spec).describe?.(spec, wanted, outgoing),
    outgoing && !preview.isAsked && describeDrain(preview, outgoing),
    ...(outgoing ? describeMoves(preview, wanted, outgoing) : []),
    ...describePatches(preview),
    ...describeUpkeep(first, wanted.name),
  ]);
}

/** The outputs `latest` and `candidate`, as far as they are sure. A registration may give a new id. */
export function referencesAfter({ first, last }: Preview): object | undefined {
  const [wanted, latest] = [versionOf(last.ledger, last.ledger?.wanted), latestOf(last.ledger)];
  if (!wanted || (wanted !== latest && !last.heldBack)) return undefined;
  const isSame = latest?.name === latestOf(first.ledger)?.name && !(wanted === latest && first.pending);
  return {
    latest: latest && { ...versionReference(latest), ...(!isSame && { deploymentId: UNKNOWN }) },
    candidate: wanted === latest ? undefined : versionReference(wanted),
  };
}
