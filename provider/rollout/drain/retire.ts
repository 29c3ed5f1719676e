import { difference, partition } from "es-toolkit";
import type { Retained } from "../../inputs/inputs.ts";
import { LABELS } from "../../inputs/names.ts";
import { timestamp } from "../../inputs/text.ts";
import { controllerOf, hasEnded } from "../../kubernetes/objects.ts";
import { isRunning, type Version } from "../../ledger/ledger.ts";
import { objectsOf } from "../observation.ts";
import type { DrainStatus, Step } from "../plan.ts";
import { registrationOf, type Snapshot, withLedger } from "../snapshot.ts";
import { transition, type VersionEvent } from "../version.ts";
import { drainedNow } from "./drain.ts";

/** draining → drained → retiring → (deregistered) → retired. */
function advance<S extends Snapshot>(snapshot: S, version: Version, { hold, unfinished }: DrainStatus): S {
  const move = (event: VersionEvent, from = snapshot): S => transition(from, version, event);
  switch (hold?.reason) {
    case undefined:
      return move({
        type: version.phase === "retiring" && !registrationOf(snapshot, version) ? "unregistered" : "due",
      });
    case "DrainDelay":
    case "Confirming":
      return move({ type: "drained", at: timestamp(drainedNow(snapshot)) });
    default: {
      if (unfinished === undefined) return snapshot;
      // Whatever needs it restarts the delay. It also brings back stopped pods, but not under Recreate.
      const needed = move({ type: "needed" });
      return snapshot.ledger.policy.recreate ? needed : move({ type: "restarted" }, needed);
    }
  }
}

/** Retired versions past the history limit, and those that never served. */
export function prunable({ ledger, pods = [] }: Snapshot): Version[] {
  const retired = ledger.versions.filter(({ name, phase }) => phase === "retired" && name !== ledger.wanted);
  const [history, unused] = partition(retired, ({ hasServed }) => hasServed === true);
  const past = history.sort((a, b) => b.epoch - a.epoch).slice(ledger.policy.revisionHistoryLimit);
  // A rejection lasts as long as its entry, so the one that the program asks for stays.
  const due = [...unused, ...past].filter(({ name }) => name !== ledger.asked);
  // Recreate has to wait for pods that are stopping, and only its ReplicaSet finds those of an adopted version.
  const unlabelled = pods.filter((pod) => !hasEnded(pod) && !pod.metadata.labels?.[LABELS.ownedBy]);
  return due.filter(({ name }) => !unlabelled.some((pod) => controllerOf(pod) === name));
}

/** Moves each outgoing version as far as its hold allows. An entry outlives its objects, so that a crash leaves no orphan. */
export function retire<S extends Snapshot>(before: S, drains: Map<string, DrainStatus>): S {
  const snapshot = before.ledger.versions.reduce((current, version) => {
    const status = drains.get(version.name);
    return status ? advance(current, version, status) : current;
  }, before);
  const { versions, retained } = snapshot.ledger;
  const gone = prunable(snapshot).filter(({ name }) => objectsOf(snapshot, name).length === 0);
  return withLedger(snapshot, {
    versions: difference(versions, gone),
    retained: retained?.filter(({ uid }) => !snapshot.memory.released.includes(uid)),
  });
}

export function deregisterSteps(snapshot: Snapshot, version: Version): Step[] {
  const deploymentId = registrationOf(snapshot, version)?.id;
  const { name, target } = version;
  return deploymentId
    ? [{ kind: "deregister", target, deploymentId, version: name, summary: `deregister ${name}` }]
    : [];
}

/** Deletes the objects of `spec.retains` that none of `users` needs. */
export function releaseSteps({ ledger, memory }: Snapshot, users: Version[], spared: Retained[]): Step[] {
  const { retained = [] } = ledger;
  const done = new Set([...spared.map(({ uid }) => uid), ...memory.released, ...memory.unreleasable]);
  // A restore gives an object a new UID, while older versions list it under the old one.
  const placeOf = ({ kind, namespace, name }: Retained): string => [kind, namespace, name].join("/");
  const listed = new Set(users.flatMap(({ retains = [] }) => retains));
  const needed = new Set(retained.filter(({ uid }) => listed.has(uid)).map(placeOf));
  return retained
    .filter((object) => !done.has(object.uid) && !needed.has(placeOf(object)))
    .map((object) => ({
      kind: "release",
      object,
      summary: `delete ${object.kind} ${object.name}, which no running version needs`,
    }));
}

/** Deregisters what is marked and still free, and releases what only retired versions retained. */
export function retirementSteps(snapshot: Snapshot, drains: Map<string, DrainStatus>, spared: Retained[]): Step[] {
  const { versions, wanted, asked } = snapshot.ledger;
  const due = versions.filter(({ name, phase }) => phase === "retiring" && drains.has(name) && !drains.get(name)?.hold);
  const users = versions.filter((version) => isRunning(version) || [wanted, asked].includes(version.name));
  return [...due.flatMap((version) => deregisterSteps(snapshot, version)), ...releaseSteps(snapshot, users, spared)];
}
