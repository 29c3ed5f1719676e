import type { Scan, WorkGroup } from "../../restate/scan";
import { ANNOTATIONS } from "../../spec/names";
import type { Hold } from "../../spec/outputs";
import { entryOf, type VersionEntry } from "../ledger";
import type { Verdict } from "../model";
import { hasPods, knows, registrationOf, restateOf, routedTo, type Situation, timestamp, workOf } from "./situation";
import { countOf, describeStates, describeWork, isConfirmed, workNeeding } from "./work";

const held = (reason: Hold["reason"], message: string): Verdict => ({ hold: { reason, message } });

/** Whether we leave the version's Restate altogether. Two spellings of one server do not count. */
export function isLeavingServer(situation: Situation, entry: VersionEntry): boolean {
  const latest = entryOf(situation.ledger, situation.ledger.latest);
  if (situation.goal.kind === "destroy") return true;
  return (
    !!latest &&
    latest.target !== entry.target &&
    !restateOf(situation, entry).catalog?.byId.has(latest.deploymentId ?? "")
  );
}

function isForced({ goal, ledger: { policy }, observation }: Situation, entry: VersionEntry): boolean {
  const since = goal.kind === "destroy" ? goal.startedAt : Date.parse(entry.supersededAt ?? "");
  const isLate = observation.now >= since + policy.drain.timeoutSeconds * 1000;
  return (
    (goal.kind === "destroy" && goal.force) ||
    policy.deletePolicy === "force" ||
    (policy.drain.onTimeout === "force" && isLate)
  );
}

function isReconcileDisabled({ goal, ledger, observation }: Situation): boolean {
  const byHand = observation.objects.some(
    ({ kind, metadata }) => kind === "ReplicaSet" && metadata.annotations?.[ANNOTATIONS.reconcile] === "disabled",
  );
  return goal.kind !== "destroy" && (ledger.policy.reconcileDisabled || byHand);
}

/** When the delay ends. A version that is stopped, or is in a rollback's way, has none. */
function removalTime({ goal, ledger, observation }: Situation, entry: VersionEntry): number {
  const { drainDelaySeconds } = ledger.policy;
  if (goal.kind === "destroy" || drainDelaySeconds === 0 || entry.stopped || entry.retiring) return -Infinity;
  return (entry.drainedAt ? Date.parse(entry.drainedAt) : drainedNow(observation.now)) + drainDelaySeconds * 1000;
}

/** The API server's clock is known to the second, and a delay must never come out short. */
export function drainedNow(now: number): number {
  return Math.ceil(now / 1000) * 1000 + 1000;
}

function judgeWork(situation: Situation, entry: VersionEntry, isLeaving: boolean): Verdict {
  const { ledger, observation } = situation;
  const deploymentId = entry.deploymentId ?? "";
  const latest = entryOf(ledger, ledger.latest);
  const makesWay = entry.name === ledger.wanted && !entry.failed;
  const takesAlong = (service: string): boolean =>
    isLeaving || (!latest?.services.includes(service) && ledger.policy.breaking.includes(service)) || makesWay;
  const witness = isLeaving || makesWay ? undefined : latest?.deploymentId;

  const isWhole = (scan: Scan): boolean => knows(situation, scan, entry) && (!witness || scan.deployments.has(witness));
  const workIn = (scan: Scan): WorkGroup[] =>
    workNeeding(scan, { deploymentId, takesAlong, hasPods: hasPods(situation, entry) });
  const routedIn = (scan: Scan): string[] =>
    entry.services.filter((service) => scan.routes.get(service) === deploymentId);
  const isClean = (scan: Scan): boolean =>
    isWhole(scan) && workIn(scan).length === 0 && routedIn(scan).every(takesAlong);

  const { scans, outage } = workOf(situation, entry);
  const last = scans.at(-1);
  const work = last && isWhole(last) ? workIn(last) : undefined;
  if (isLeaving && isForced(situation, entry)) {
    const known = work?.length ? `${countOf(work)} unfinished (${describeStates(work)})` : undefined;
    return { abandons: work ? known : "whatever was unfinished, which Restate did not tell" };
  }

  const unfinished = work && countOf(work);
  const kept = routedTo(situation, entry).filter((service) => !takesAlong(service));
  if (kept.length > 0) {
    const wayOut = kept.some((service) => latest?.services.includes(service))
      ? "Run pulumi up to move routing back to the latest version"
      : `The latest version has dropped ${kept.length === 1 ? "it" : "them"}: to let go, list ${kept.join(", ")} in spec.restate.breaking`;
    return { ...held("LatestForService", `still serves ${kept.join(", ")}. ${wayOut}`), unfinished };
  }
  if (!last || !work) {
    return held(
      "RestateUnavailable",
      outage?.message ??
        "Restate's answer lacks our latest deployment, so it is not believed. If that was deleted, run pulumi up",
    );
  }
  if (work.length > 0) {
    const isRegistered = registrationOf(situation, entry) !== undefined;
    return { ...held("UnfinishedInvocations", describeWork(work, deploymentId, { isRegistered })), unfinished };
  }

  const removal = removalTime(situation, entry);
  const removeAt = timestamp(Math.max(removal, observation.now));
  if (observation.now < removal)
    return { ...held("DrainDelay", `has no work, and is due to be retired at ${removeAt}`), unfinished, removeAt };
  return isConfirmed(scans, isClean)
    ? { unfinished }
    : { ...held("Confirming", "has no work and is due; confirming that with Restate"), unfinished, removeAt };
}

/** What still holds a version that is on its way out. Whatever is in doubt holds it. */
export function judge(situation: Situation, entry: VersionEntry): Verdict {
  const { goal } = situation;
  if (isReconcileDisabled(situation)) {
    return held(
      "ReconcileDisabled",
      `is kept while the annotation ${ANNOTATIONS.reconcile} is "disabled", in metadata or on a ReplicaSet. Remove it to go on`,
    );
  }
  const isLeaving = isLeavingServer(situation, entry);
  const { catalog, outage } = restateOf(situation, entry);
  if (catalog) return judgeWork(situation, entry, isLeaving);
  if (isLeaving && outage?.kind === "absent") return {};
  if (goal.kind === "destroy" && goal.skipUnreachable)
    return { abandons: "its registration and any work, as Restate does not answer" };
  return held(
    "RestateUnavailable",
    outage?.message ?? "its record is gone, so its Restate is not known. Run pulumi up",
  );
}
