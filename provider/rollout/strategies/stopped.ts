import { partition } from "es-toolkit";
import { controllerOf, hasEnded, type ReplicaSet } from "../../kubernetes/objects.ts";
import { latestOf, type Version } from "../../ledger/ledger.ts";
import { hasPods, liveSizeOf } from "../observation.ts";
import type { Snapshot, Up } from "../snapshot.ts";
import { transition, transitionAll } from "../version.ts";

// What `Recreate` leaves behind binds every writer, whatever its own strategy.

/** Another version that has pods or is about to. Terminating pods count, as they still hold their volumes. */
export function otherWithPods({ objects, pods = [] }: Snapshot, { name }: Version): string | undefined {
  const sized = (objects as ReplicaSet[]).filter(
    ({ kind, spec, status }) => kind === "ReplicaSet" && Math.max(spec.replicas ?? 0, status?.replicas ?? 0) > 0,
  );
  const owners = pods.flatMap((pod) => (hasEnded(pod) ? [] : (controllerOf(pod) ?? [])));
  return [...sized.map(({ metadata }) => metadata.name), ...owners].find((other) => other !== name);
}

/**
 * Under `Recreate` a version that has lost its pods gets them back only if it is the latest, and only when no other has
 * any. The wanted one never starts in the same plan: the latest is stopped for as long as that may start.
 */
export function isKeptDown(snapshot: Snapshot, version: Version): boolean {
  const { ledger, arePodsHidden } = snapshot;
  if (!ledger.policy.recreate || liveSizeOf(snapshot, version) > 0) return false;
  const isBlind = arePodsHidden === true && ledger.versions.length > 1;
  return version.phase !== "latest" || isBlind || otherWithPods(snapshot, version) !== undefined;
}

/** With no `Recreate` under way, the latest version runs again, and so does any that has yet to lose its pods. */
export function restartStopped(up: Up): Up {
  const { versions, wanted, progress, policy } = up.ledger;
  const latest = latestOf(up.ledger);
  const isLatestDown = policy.recreate && latest && liveSizeOf(up, latest) === 0;
  const mustStop = (version: Version): boolean | undefined =>
    version.name === wanted
      ? // A candidate that registered itself would drain on its pods, and keep the latest from coming back.
        progress === "failed" && !version.hasServed && isLatestDown
      : version !== latest && isKeptDown(up, version);
  const [stopped, others] = partition(versions, (version) => !!version.deploymentId && !!mustStop(version));
  const restarted = others.filter((version) => version.stopped && (version === latest || hasPods(up, version)));
  return transitionAll(transitionAll(up, stopped, { type: "stopped" }), restarted, { type: "restarted" });
}

/** A sweep cannot tell a `Recreate` under way from one that died, so it leaves the latest stopped unless that failed. */
export function restartAfterFailure(snapshot: Snapshot): Snapshot {
  const latest = latestOf(snapshot.ledger);
  const hasFailed = latest && snapshot.ledger.progress === "failed";
  return hasFailed ? transition(snapshot, latest, { type: "restarted" }) : snapshot;
}
