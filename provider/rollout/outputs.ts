import type { Condition, Outputs, VersionOutput, VersionReference } from "../spec/outputs";
import { formatSelector } from "../spec/selector";
import { entryOf, isRunning, type Ledger, type VersionEntry } from "./ledger";
import type { Look } from "./observer";
import { replicaSetOf, timestamp } from "./planner/situation";

export const DRIFTED = "Drifted";

export function versionReference({ name, url, deploymentId }: VersionEntry): VersionReference {
  return { name, url, deploymentId };
}

/** For a resource that is imported, before anything has been looked at. */
export function blankOutputs(observedGeneration: number): Outputs {
  const counts = { replicas: 0, readyReplicas: 0, availableReplicas: 0, unavailableReplicas: 0, collisionCount: 0 };
  return { status: { ...counts, observedGeneration, labelSelector: "", conditions: [] }, versions: [] };
}

function versionOutput(look: Look, { policy }: Ledger, entry: VersionEntry): VersionOutput {
  const { revision, images, services, createdAt, changeCause, drainedAt, deploymentId = "" } = entry;
  const { hold, unfinished } = look.plan.verdicts.get(entry.name) ?? {};
  const isLost = look.observation.restate.get(entry.target)?.catalog?.byId.has(deploymentId) === false;
  const phase = entry.phase === "drained" && unfinished ? "draining" : entry.phase;
  return {
    ...versionReference(entry),
    ...(isLost && { deploymentId: undefined }),
    revision,
    phase,
    replicas: replicaSetOf(look, entry)?.spec.replicas ?? 0,
    images,
    services,
    createdAt,
    changeCause,
    unfinishedInvocations: unfinished,
    removeAt:
      phase === "drained" && drainedAt ? timestamp(Date.parse(drainedAt) + policy.drainDelaySeconds * 1000) : undefined,
    heldBy: hold,
  };
}

/** What `up` would have to put right. Retirements that are due are not drift. */
export function driftOf({ observation, plan }: Look): string[] {
  const running = (plan.ledger?.versions ?? []).filter(isRunning).map(({ name }) => name);
  const repairs = plan.effects.filter(
    ({ kind, version }) =>
      !["deregister", "release"].includes(kind) && (version ? running.includes(version) : kind !== "delete"),
  );
  const lost = observation.stored ? [] : ["the ledger is lost"];
  return [...lost, ...(plan.pending ? [plan.pending] : []), ...repairs.map(({ summary }) => `up will ${summary}`)];
}

type State = [status: Condition["status"], reason: string, message: string];

function statesOf(look: Look, ledger: Ledger, failure: string | undefined): Record<Condition["type"], State> {
  const wanted = entryOf(ledger, ledger.wanted);
  const latest = entryOf(ledger, ledger.latest);
  const { spec, status } = replicaSetOf(look, latest) ?? {};
  const pods = `${status?.availableReplicas ?? 0} of ${spec?.replicas ?? 0} pods of ${latest?.name ?? ""} are available`;
  const Available: State = status?.availableReplicas
    ? ["True", "PodsAvailable", pods]
    : ["False", "NoPodsAvailable", latest ? pods : "no version is registered"];
  const both = (state: State, progressing: Condition["status"]): ReturnType<typeof statesOf> => ({
    Ready: state,
    Progressing: [progressing, state[1], state[2]],
    Available,
  });

  const drift = driftOf(look);
  const outage = look.observation.restate.get(wanted?.target ?? "")?.outage;
  if (failure ?? wanted?.failed) return both(["False", "Failed", failure ?? `${wanted?.name ?? ""} failed`], "False");
  if (drift.length > 0) return both(["False", DRIFTED, drift.join("; ")], "False");
  if (outage) return both(["Unknown", "RestateUnavailable", outage.message], "Unknown");
  if (ledger.policy.replicas === 0) return both(["False", "ScaledToZero", "spec.replicas is 0"], "Unknown");
  if (wanted !== latest) return both(["False", "Paused", `${wanted?.name ?? ""} waits for promotion`], "Unknown");
  return both(
    status?.availableReplicas ? ["True", "Serving", `Restate routes to ${latest?.name ?? ""}`] : Available,
    "True",
  );
}

/** `earlier` conditions keep their time if their status is unchanged. */
export function outputsOf(look: Look, earlier: Condition[] = [], failure?: string): Outputs | undefined {
  const ledger = look.observation.stored?.ledger ?? look.plan.ledger;
  if (!ledger) return undefined;
  const wanted = entryOf(ledger, ledger.wanted);
  const latest = entryOf(ledger, ledger.latest);
  const isWaiting = wanted && wanted !== latest && !wanted.failed;
  const { spec, status } = replicaSetOf(look, isWaiting ? wanted : (latest ?? wanted)) ?? {};
  const conditions = Object.entries(statesOf(look, ledger, failure)).map(
    ([type, [state, reason, message]]): Condition => {
      const unchanged = earlier.find((condition) => condition.type === type && condition.status === state);
      const lastTransitionTime = unchanged?.lastTransitionTime ?? timestamp(look.observation.now);
      return { type: type as Condition["type"], status: state, reason, message, lastTransitionTime };
    },
  );
  return {
    latest: latest && versionReference(latest),
    candidate: isWaiting ? versionReference(wanted) : undefined,
    status: {
      replicas: status?.replicas ?? 0,
      readyReplicas: status?.readyReplicas ?? 0,
      availableReplicas: status?.availableReplicas ?? 0,
      unavailableReplicas: Math.max(0, (spec?.replicas ?? 0) - (status?.availableReplicas ?? 0)),
      observedGeneration: ledger.generation,
      collisionCount: ledger.collisionCount,
      labelSelector: formatSelector(spec?.selector ?? {}),
      deploymentId: latest?.deploymentId,
      conditions,
    },
    versions: ledger.versions
      .toSorted((a, b) => b.revision - a.revision)
      .map((entry) => versionOutput(look, ledger, entry)),
  };
}
