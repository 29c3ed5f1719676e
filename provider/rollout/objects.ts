import { pick } from "es-toolkit";
import type { Spec } from "../inputs/inputs.ts";
import { ANNOTATIONS, LABELS, latestServiceName, REGISTRATION } from "../inputs/names.ts";
import type { KubeObject } from "../kubernetes/objects.ts";
import { latestOf, type Version, versionOf } from "../ledger/ledger.ts";
import { inputsOf } from "../ledger/record.ts";
import { converge, deleteStep, type Write } from "../workload/converge.ts";
import { renderLatestService } from "../workload/manifests.ts";
import { prunable } from "./drain/retire.ts";
import { availableOf, hasEndpoint, objectOf, objectsOf } from "./observation.ts";
import type { Step } from "./plan.ts";
import { isOff, revivedSize, type Size, sizeAfterFailure, sizeInRollout } from "./sizes.ts";
import { type Snapshot, type Up, wantedOf } from "./snapshot.ts";
import { strategyOf } from "./strategies/index.ts";
import { withTemplateRepair } from "./template-drift.ts";
import { type Asked, companionWrites, marksOf, recordWrites, workloadWrites } from "./version-objects.ts";

// The writes that give a deployment its objects, for each kind of run.

/** Objects of no known version, as a writer that stalled may leave. One that Restate may still call stays. */
function strays({ ledger, objects, restate }: Snapshot): KubeObject[] {
  const views = [...restate.values()];
  const mayBeCalled = (object: KubeObject, version: string): boolean =>
    (object.metadata.annotations?.[ANNOTATIONS.deploymentId] !== undefined && views.length === 0) ||
    views.some(
      ({ catalog }) =>
        !catalog || [...catalog.byId.values()].some(({ metadata }) => metadata[REGISTRATION.version] === version),
    );
  return objects.filter((object) => {
    const version = object.metadata.labels?.[LABELS.version];
    return version !== undefined && !versionOf(ledger, version) && !mayBeCalled(object, version);
  });
}

const stepsOf = ({ name }: Version, writes: Write[]): Step[] => writes.map((write) => ({ ...write, version: name }));

function forEachVersion(snapshot: Snapshot, keep: (version: Version) => Step[]): Step[] {
  const pruned = prunable(snapshot);
  const prune = (version: Version): Step[] => stepsOf(version, objectsOf(snapshot, version.name).map(deleteStep));
  return [
    ...snapshot.ledger.versions.flatMap((version) => (pruned.includes(version) ? prune(version) : keep(version))),
    ...strays(snapshot).map(deleteStep),
  ];
}

/** Only `up` knows which autoscaler and budget a version should have, but anybody removes them. */
export function reviveSteps(snapshot: Snapshot, version: Version): Step[] {
  const companions = isOff(snapshot, version) ? companionWrites(snapshot, version, {}) : [];
  return stepsOf(version, [...workloadWrites(snapshot, version, revivedSize(snapshot, version)), ...companions]);
}

function upSteps(up: Up, version: Version, { replicas, autoscaling }: Size, asked?: Asked): Step[] {
  return stepsOf(version, [
    ...recordWrites(up, version),
    ...withTemplateRepair(up, version, workloadWrites(up, version, replicas, asked)),
    ...companionWrites(up, version, { autoscaling, disruptionBudget: up.spec.disruptionBudget }),
  ]);
}

export function sweepObjectSteps(snapshot: Snapshot): Step[] {
  return forEachVersion(snapshot, (version) => reviveSteps(snapshot, version));
}

export function abortObjectSteps(up: Up): Step[] {
  return forEachVersion(up, (version) => upSteps(up, version, sizeAfterFailure(up, version)));
}

export function rolloutObjectSteps(up: Up): Step[] {
  const wanted = wantedOf(up);
  // While a candidate's pods start, its route is laid already. A registration that races kube-proxy takes seconds.
  const isStarting = wanted.phase === "candidate" && up.ledger.progress !== "paused" && !up.memory.discovery;
  // That ends in the same plan as the first call to the pods, so that the call does not wait for its round trip.
  const { toPromote } = strategyOf(up.spec).pace(up);
  const isWaiting = toPromote > 0 && (availableOf(up, wanted) < toPromote || !hasEndpoint(up, wanted));
  const publishNotReadyAddresses = isStarting && isWaiting;
  const asked = { minReadySeconds: up.spec.minReadySeconds, publishNotReadyAddresses };
  return forEachVersion(up, (it) => upSteps(up, it, sizeInRollout(up, it), it === wanted ? asked : undefined));
}

/** With no program to ask, a Service that exists follows the latest version, and none is made. */
export function latestServiceSteps(snapshot: Snapshot, spec?: Spec): Step[] {
  const live = objectOf(snapshot, "Service", latestServiceName(snapshot.id.name));
  if (!(spec ? spec.latestService?.enabled : live)) return live ? [deleteStep(live)] : [];
  const record = snapshot.records.get(latestOf(snapshot.ledger)?.name ?? "");
  if (!record) return [];
  const manifest = renderLatestService(record.manifests, inputsOf(record));
  return converge({ manifest, ...marksOf(snapshot, record), spec: pick(manifest.spec, ["selector", "ports"]) }, live);
}
