import { isEqual, partition } from "es-toolkit";
import { plural } from "../inputs/text.ts";
import { perObject } from "../inputs/values.ts";
import { isReady, type Pod, type PodTemplate, type ReplicaSet } from "../kubernetes/objects.ts";
import { imagesSetByOthers } from "../kubernetes/store.ts";
import { digest } from "../ledger/hash.ts";
import { isRunning, type Version } from "../ledger/ledger.ts";
import { deleteStep, type Write } from "../workload/converge.ts";
import { activePodsOf, isAdopted, liveSizeOf, type Observation, replicaSetOf, runningPodsOf } from "./observation.ts";
import { type Wait, waitFor } from "./plan.ts";
import { patchOf, replacePods, unpatchedPodsOf } from "./replace-pods.ts";
import { type Snapshot, type Up, withLedger } from "./snapshot.ts";

// The API server and admission rewrite a pod template, so it is compared with what our own write came back with.

export const admittedDigest = perObject(({ spec }: ReplicaSet): string => digest(spec.template).slice(0, 16));

function imagesIn({ spec }: PodTemplate | Pod = {}): Record<string, string | undefined> {
  const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
  return Object.fromEntries(containers.map(({ name, image }) => [name, image]));
}

/** Of the template's own containers, as a pod may have gained others. */
function imagesDigest(of: PodTemplate | Pod | undefined, { spec }: ReplicaSet): string {
  const images = imagesIn(of);
  return digest(Object.keys(imagesIn(spec.template)).map((name) => images[name])).slice(0, 16);
}

function hasOtherImages({ records }: Observation, live: ReplicaSet): boolean {
  const own = records.get(live.metadata.name)?.manifests.replicaSet.spec.template;
  return own !== undefined && !isEqual(imagesIn(own), imagesIn(live.spec.template));
}

/** Without a digest, as in format 1 or after a kill, only an image that another client has set counts. */
export function isEdited(observation: Observation, version: Version): boolean {
  const live = replicaSetOf(observation, version);
  const admitted = observation.memory.admitted[version.name] ?? version.admitted;
  if (!live || !isRunning(version)) return false;
  return admitted
    ? admittedDigest(live) !== admitted
    : imagesSetByOthers.has(live) && hasOtherImages(observation, live);
}

function editedPodsOf(up: Up, version: Version, pods = activePodsOf(up, version.name)): Pod[] {
  const live = replicaSetOf(up, version);
  if (!live || !version.editedImages || version.editedImages === imagesDigest(live.spec.template, live)) return [];
  return pods.filter((pod) => imagesDigest(pod, live) === version.editedImages);
}

/** Notes the edited images before the repair, after which only the pods have them. */
export function noteEdits(up: Up): Up {
  const versions = up.ledger.versions.map((version): Version => {
    const live = replicaSetOf(up, version);
    const admitted = version.admitted && (up.memory.admitted[version.name] ?? version.admitted);
    if (live && isEdited(up, version) && hasOtherImages(up, live))
      return { ...version, admitted, editedImages: imagesDigest(live.spec.template, live) };
    // Only its status counts an adopted ReplicaSet's pods, and that lags behind one that is still stopping.
    const pods = (!live || isAdopted(live) ? runningPodsOf : activePodsOf)(up, version.name);
    const areReplaced = up.pods !== undefined && editedPodsOf(up, version, pods).length === 0;
    return { ...version, admitted, editedImages: areReplaced ? undefined : version.editedImages };
  });
  return withLedger(up, { versions });
}

/** A first digest is worth no write of its own, so it joins one that is due. */
export function withFirstDigests(snapshot: Snapshot): Snapshot {
  const versions = snapshot.ledger.versions.map((version) => {
    const live = replicaSetOf(snapshot, version);
    const found = live && isRunning(version) && !isEdited(snapshot, version) ? admittedDigest(live) : undefined;
    return { ...version, admitted: version.admitted ?? snapshot.memory.admitted[version.name] ?? found };
  });
  return withLedger(snapshot, { versions });
}

/** Puts the template back, and then replaces the pods. Those that serve go one at a time, each once all are ready. */
export function withTemplateRepair(up: Up, version: Version, writes: Write[]): Write[] {
  const [[scaling], others] = partition(writes, ({ object }) => object.kind === "ReplicaSet");
  const { template } = up.records.get(version.name)?.manifests.replicaSet.spec ?? {};
  const base = scaling?.object ?? replicaSetOf(up, version);
  const isUnpatched = patchOf(template) !== patchOf((base as ReplicaSet | undefined)?.spec.template);
  if (base && template && (isEdited(up, version) || isUnpatched)) {
    const object = { ...base, spec: { ...base.spec, template } };
    const summary = isUnpatched
      ? `patch the images of ${version.name}`
      : `put back the pod template of ${version.name}, which was edited by hand`;
    return [...others, { kind: "replace", object, hasOwnTemplate: true, summary }];
  }
  if (scaling) return writes;
  const edited = editedPodsOf(up, version);
  if (edited.length === 0)
    return [...writes, ...replacePods(up, version, unpatchedPodsOf(up, version), " with a patched one")];
  const isWhole = activePodsOf(up, version.name).filter(isReady).length >= liveSizeOf(up, version);
  const replaced = (isWhole ? edited.slice(0, 1) : edited.filter((pod) => !isReady(pod))).map((pod) => ({
    ...deleteStep(pod),
    summary: `replace pod ${pod.metadata.name}, which runs an image that was set by hand`,
  }));
  return [...writes, ...replaced];
}

export function editedPodsWait(up: Up): Wait | undefined {
  for (const version of up.ledger.versions) {
    const { length } = unpatchedPodsOf(up, version);
    if (length > 0) return waitFor(`patching ${version.name}: ${plural(length, "pod")} to go`).wait;
  }
  const edited = up.ledger.versions.find(({ editedImages }) => editedImages);
  return edited && waitFor(`replacing the pods of ${edited.name} that run an image which was set by hand`).wait;
}
