import { omit } from "es-toolkit";
import type { KubeObject, ReplicaSet, Service } from "../../kubernetes/objects";
import { ANNOTATIONS, LABELS, latestServiceName, MANAGER, recordName, REGISTRATION } from "../../spec/names";
import { entryOf, isRunning, type VersionEntry } from "../ledger";
import { appProtocolOf, renderAutoscaler, renderBudget, renderLatestService } from "../manifests";
import type { Step } from "../model";
import { encodeRecord, type VersionRecord } from "../record";
import { amend, converge, deleteStep, isSameJson, type Wanted } from "./converge";
import { prunable } from "./retire";
import { paceOf } from "./rolling";
import {
  availableOf,
  objectOf,
  objectsOf,
  ownerUidOf,
  plural,
  replicaSetOf,
  rolloutOf,
  type Situation,
} from "./situation";
import { autoscalingOf, isOff, sizeOf } from "./sizes";
import { inputsOf, recordOf } from "./wanted-record";

type Marks = Pick<Wanted, "labels" | "annotations">;

/** They describe the operator's custom resource, or act on the deployment as a whole. */
const NOT_FOR_OBJECTS = [
  "kubectl.kubernetes.io/last-applied-configuration",
  ANNOTATIONS.reconcile,
  ANNOTATIONS.autonamed,
];

/** The user's labels and annotations, and over them those that make an object ours. */
function marksOf(situation: Situation, record: VersionRecord, entry?: VersionEntry): Marks {
  const { metadata } = inputsOf(record);
  const ours = { [LABELS.managedBy]: MANAGER, [LABELS.ownedBy]: metadata.name, [LABELS.owner]: ownerUidOf(situation) };
  return {
    labels: { ...metadata.labels, ...ours, ...(entry && { [LABELS.version]: entry.name }) },
    annotations: {
      ...omit(metadata.annotations ?? {}, NOT_FOR_OBJECTS),
      ...(entry && { [ANNOTATIONS.turn]: String(entry.turn) }),
    },
  };
}

function convergeLive(situation: Situation, wanted: Wanted): Step[] {
  return converge(wanted, objectOf(situation, wanted.manifest.kind, wanted.manifest.metadata.name));
}

function recordSteps(situation: Situation, entry: VersionEntry, record: VersionRecord): Step[] {
  const { id, records } = situation.observation;
  const live = objectOf(situation, "Secret", recordName(entry.name));
  const marks = marksOf(situation, record, entry);
  if (live && isSameJson(records.get(entry.name), record)) return converge({ manifest: live, ...marks }, live);
  const manifest = encodeRecord(id.namespace, record);
  if (!live) return converge({ manifest, ...marks }, undefined);
  const updated = { ...live, data: manifest.data };
  const [step] = converge({ manifest, ...marks }, updated);
  return [step ?? { kind: "replace", object: updated, summary: `update Secret ${live.metadata.name}` }];
}

/** While a candidate's pods start, its route is laid already. A registration that races kube-proxy takes seconds. */
function publishesEarly(situation: Situation, entry: VersionEntry): boolean {
  const rollout = rolloutOf(situation);
  if (entry !== rollout?.wanted || entry.phase !== "candidate" || entry.inspected) return false;
  return !situation.memory.discovery && availableOf(situation, entry) < paceOf(situation, rollout).toPromote;
}

function workloadSteps(situation: Situation, entry: VersionEntry, record: VersionRecord | undefined): Step[] {
  const { secretsHidden } = situation.observation;
  const rollout = rolloutOf(situation);
  const isWanted = entry === rollout?.wanted;
  const isNeeded = isRunning(entry) && (isWanted || entry.phase !== "candidate");
  const replicas = sizeOf(situation, entry);
  const id = { [ANNOTATIONS.deploymentId]: entry.deploymentId };

  const keep = (kind: string, name: string, describe: (record: VersionRecord) => Wanted, amended?: object): Step[] => {
    const live = objectOf(situation, kind, name);
    if (record && (isWanted || (isNeeded && !live))) return converge(describe(record), live);
    return live && amended ? amend(live, id, amended) : [];
  };
  const registered = (known: VersionRecord): Marks => {
    const marks = marksOf(situation, known, entry);
    return entry.deploymentId
      ? { ...marks, annotations: { ...marks.annotations, [ANNOTATIONS.deploymentId]: entry.deploymentId } }
      : marks;
  };

  const configs = (record?.manifests.configs ?? [])
    .filter(({ kind }) => !(secretsHidden && kind === "Secret"))
    .flatMap((manifest) =>
      keep(manifest.kind, manifest.metadata.name, (known) => ({ manifest, ...marksOf(situation, known, entry) })),
    );
  const describeService = (known: VersionRecord): Wanted => {
    const { service } = known.manifests;
    const ports = service.spec.ports?.map((port) => ({ ...port, appProtocol: appProtocolOf(inputsOf(known).spec) }));
    const spec = { selector: service.spec.selector, ports, publishNotReadyAddresses: publishesEarly(situation, entry) };
    return { manifest: service, ...registered(known), spec };
  };
  const describeReplicaSet = (known: VersionRecord): Wanted => {
    const { minReadySeconds } = (isWanted ? rollout.goal.desired.inputs : inputsOf(known)).spec;
    return { manifest: known.manifests.replicaSet, ...registered(known), spec: { replicas, minReadySeconds } };
  };
  const service = keep(
    "Service",
    entry.name,
    describeService,
    entry.phase === "candidate" ? {} : { publishNotReadyAddresses: false },
  );
  // A pod that starts before its configuration exists backs off for many seconds.
  if (configs.some(({ kind }) => kind === "create")) return [...configs, ...service];
  const before = replicaSetOf(situation, entry)?.spec.replicas;
  const replicaSet = keep("ReplicaSet", entry.name, describeReplicaSet, { replicas }).map((step) =>
    before === undefined || before === replicas
      ? step
      : { ...step, summary: `scale ${entry.name} from ${before} to ${plural(replicas, "pod")}` },
  );
  return [...configs, ...service, ...replicaSet];
}

/** The version's autoscaler and disruption budget. Only `up` knows what they should be, but anybody removes them. */
function companionSteps(situation: Situation, entry: VersionEntry, record: VersionRecord | undefined): Step[] {
  const { goal, ledger } = situation;
  const isOn = !isOff(situation, entry);
  const keep = <T>(
    kind: string,
    spec: T | undefined,
    render: (manifests: VersionRecord["manifests"], spec: T) => KubeObject,
  ): Step[] => {
    const live = objectOf(situation, kind, entry.name);
    if (live && (!isOn || (goal.kind === "up" && !spec))) return [deleteStep(live)];
    // A kind that the ledger does not name is never read, so it would be made again and again.
    if (!isOn || !spec || !record || !ledger.extraKinds?.some((named) => named === kind)) return [];
    return converge(
      { manifest: render(record.manifests, spec), ...marksOf(situation, record, entry), ownsSpec: true },
      live,
    );
  };
  const budget = goal.kind === "up" ? goal.desired.inputs.spec.disruptionBudget : undefined;
  return [
    ...keep("HorizontalPodAutoscaler", autoscalingOf(situation, entry), renderAutoscaler),
    ...keep("PodDisruptionBudget", budget, renderBudget),
  ];
}

export function versionSteps(situation: Situation, entry: VersionEntry): Step[] {
  const record = recordOf(situation, entry);
  const writesRecord = record && entry === rolloutOf(situation)?.wanted && !situation.observation.secretsHidden;
  const steps = [
    ...(writesRecord ? recordSteps(situation, entry, record) : []),
    ...workloadSteps(situation, entry, record),
    ...companionSteps(situation, entry, record),
  ];
  return steps.map((step) => ({ ...step, version: entry.name }));
}

function latestServiceSteps(situation: Situation): Step[] {
  const { goal, ledger, observation } = situation;
  if (goal.kind !== "up") return [];
  const live = objectOf(situation, "Service", latestServiceName(observation.id.name)) as Service | undefined;
  if (!goal.desired.inputs.spec.latestService?.enabled) return live ? [deleteStep(live)] : [];
  const latest = entryOf(ledger, ledger.latest);
  const record = latest && recordOf(situation, latest);
  if (!record) return [];
  const manifest = renderLatestService(record.manifests, inputsOf(record));
  return convergeLive(situation, {
    manifest,
    ...marksOf(situation, record),
    spec: { selector: manifest.spec.selector, ports: manifest.spec.ports },
  });
}

/** Objects of no known version, as a writer that stalled may leave. One that Restate may still call stays. */
function strays(situation: Situation): KubeObject[] {
  const { ledger, observation } = situation;
  const views = [...observation.restate.values()];
  const mayBeCalled = (object: KubeObject, version: string): boolean =>
    ((object as ReplicaSet).metadata.annotations?.[ANNOTATIONS.deploymentId] !== undefined && views.length === 0) ||
    views.some(
      ({ catalog }) =>
        !catalog || [...catalog.byId.values()].some(({ metadata }) => metadata[REGISTRATION.version] === version),
    );
  return observation.objects.filter((object) => {
    const version = object.metadata.labels?.[LABELS.version];
    return version !== undefined && !entryOf(ledger, version) && !mayBeCalled(object, version);
  });
}

export function objectSteps(situation: Situation): Step[] {
  const pruned = prunable(situation);
  return [
    ...situation.ledger.versions.flatMap((entry) =>
      pruned.includes(entry)
        ? objectsOf(situation, entry.name).map((object) => ({ ...deleteStep(object), version: entry.name }))
        : versionSteps(situation, entry),
    ),
    ...latestServiceSteps(situation),
    ...strays(situation).map(deleteStep),
  ];
}
