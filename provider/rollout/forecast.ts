import { uniq } from "es-toolkit";
import type { Scan } from "../restate/scan";
import type { Spec } from "../spec/inputs";
import { latestServiceName } from "../spec/names";
import { entryOf, isRunning, type Ledger, type VersionEntry } from "./ledger";
import type { Step, Verdict } from "./model";
import type { Look } from "./observer";
import { boundsOf, isRolling } from "./planner/rolling";
import { plural } from "./planner/situation";
import { countOf, describeStates, workNeeding } from "./planner/work";

// A plan holds only the next steps. These sentences tell them, and what they lead to.

function describeVerdict(
  was: VersionEntry | undefined,
  { name }: VersionEntry,
  { hold, removeAt, abandons }: Verdict,
): string {
  if (abandons) return `${name} will be retired by force, abandoning ${abandons}`;
  if (!hold || hold.reason === "Confirming") return `${name} will be retired: it has no work, and is due`;
  if (hold.reason === "DrainDelay" && was?.phase !== "drained")
    return `${name} has drained: its delay will start, and end at about ${removeAt ?? ""}`;
  return `${name} keeps running: ${hold.message.replace(/^(has|is|still|goes) /, "it $1 ")}`;
}

/** What will happen to the versions that are on their way out, and which repairs are due. `skip` is told elsewhere. */
export function describeUpkeep({ observation, plan }: Look, skip?: string): string[] {
  const before = observation.stored?.ledger;
  const versions = plan.ledger?.versions ?? [];
  const isPruning = ({ kind, version }: Step): boolean =>
    kind === "delete" &&
    plan.effects.some(
      (step) =>
        step.version === version &&
        step.kind === "delete" &&
        ["ReplicaSet", "Service", "Secret"].includes(step.object.kind),
    );
  const isTold = (step: Step): boolean =>
    (skip !== undefined && step.version === skip) ||
    step.kind === "deregister" ||
    (step.kind === "replace" && step.object.kind === "Secret");
  return uniq([
    ...versions.flatMap((entry) => {
      const verdict = plan.verdicts.get(entry.name);
      return verdict && isRunning(entry)
        ? [describeVerdict(before && entryOf(before, entry.name), entry, verdict)]
        : [];
    }),
    ...plan.effects
      .filter((step) => !isTold(step))
      .map((step) => (step.version && isPruning(step) ? `${step.version} will be pruned` : `will ${step.summary}`)),
  ]);
}

function describeStart(before: Ledger | undefined, wanted: VersionEntry, spec: Spec, causes: string[]): string {
  const was = before && entryOf(before, wanted.name);
  const pods = plural(wanted.replicas, "pod");
  const start = was && isRunning(was) ? "is running already" : `will start${was ? " again" : ""} with ${pods}`;
  const fields =
    causes.length > 4 ? `${causes.slice(0, 4).join(", ")} and ${causes.length - 4} more` : causes.join(", ");
  const cause = spec.rollbackTo ? ", because of spec.rollbackTo" : fields ? `, because ${fields} changed` : "";
  const role =
    spec.replicas === 0
      ? "stay a candidate while spec.replicas is 0"
      : spec.paused
        ? "stay a candidate with no calls while spec.paused is set"
        : "take new calls";
  return `${wanted.name} (revision ${wanted.revision}) ${start} and will ${role}${cause}`;
}

function describeStrategy(spec: Spec, { replicas }: VersionEntry, latest: VersionEntry): string[] {
  if (spec.strategy?.type === "Recreate")
    return [`Recreate: ${latest.name} will be stopped first, once it has no work, and calls will wait meanwhile`];
  const { surge, unavailable } = boundsOf(spec, replicas);
  return isRolling(spec)
    ? [
        `RollingUpdate: pods will be traded, with at most ${replicas + surge} running and ${Math.max(0, replicas - unavailable)} or more available`,
      ]
    : [];
}

function describeDrain({ name, deploymentId = "" }: VersionEntry, { restate }: Spec, scan: Scan | undefined): string {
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

export interface Forecast {
  spec: Spec;
  /** The changed properties that bear on a version's identity. */
  causes: string[];
  /** The work on the Restate of the version that serves now. */
  scan?: Scan;
}

export function describeRollout(look: Look, { spec, causes, scan }: Forecast): string[] {
  const { observation, plan } = look;
  const wanted = plan.ledger && entryOf(plan.ledger, plan.ledger.wanted);
  const latest = plan.ledger && entryOf(plan.ledger, plan.ledger.latest);
  if (!wanted || wanted === latest)
    return [...(plan.pending ? [`will register it again: ${plan.pending}`] : []), ...describeUpkeep(look)];
  const promotes = spec.replicas > 0 && !spec.paused;
  const companions = [
    spec.config && "its own configuration",
    spec.disruptionBudget && "a PodDisruptionBudget",
    spec.latestAutoscaling && promotes && "a HorizontalPodAutoscaler",
    spec.latestService?.enabled && promotes && `the traffic of Service ${latestServiceName(observation.id.name)}`,
  ].filter((text) => typeof text === "string");
  return [
    describeStart(observation.stored?.ledger, wanted, spec, causes),
    ...(companions.length > 0 ? [`${wanted.name} will have ${companions.join(", ")}`] : []),
    ...(latest && promotes ? [...describeStrategy(spec, wanted, latest), describeDrain(latest, spec, scan)] : []),
    ...describeUpkeep(look, wanted.name),
  ];
}
