import { isEqual, mapValues, omit } from "es-toolkit";
import type { DataObject, KubeObject, Service } from "../kubernetes/objects";
import type { Catalog, Registration } from "../restate/catalog";
import { keyOf } from "../restate/target";
import type { Inputs } from "../spec/inputs";
import { ANNOTATIONS, LABELS, MANAGER } from "../spec/names";
import { InvalidInputs, problem } from "../spec/problems";
import { redact, secretTexts } from "../spec/secrets";
import type { Properties } from "../spec/values";
import { OPERATOR_ANNOTATIONS, type OperatorHoldings, type OperatorVersion } from "./adopt-operator";
import { withTextQuantities } from "./adopt-template";
import { type Desired, urlOf } from "./desired";
import { canonical, digest, fingerprintOf } from "./fingerprint";
import { identityOf, type Ledger, type VersionEntry } from "./ledger";
import { renderManifests } from "./manifests";
import type { UpGoal } from "./model";
import { emptyLedger } from "./planner/recover";
import { timestamp } from "./planner/situation";
import { encodeRecord, type VersionRecord } from "./record";

// What the operator's versions become. Nothing here reads or writes.

/** The inputs that would have made this version: the program's, but for what the version is known to differ in. */
export function inputsFor({ inputs: { metadata, spec } }: Desired, version: OperatorVersion): Inputs {
  const [own, wanted] = [version.template, spec.template].map((template) => canonical(withTextQuantities(template)));
  const template = isEqual(own, wanted) ? spec.template : version.template;
  return { metadata, spec: { ...spec, template, config: undefined, rollbackTo: undefined, retains: [] } };
}

/** Equal to the program's exactly if the program would run the same pods behind the same kind of URL. */
function fingerprintFor(desired: Desired, version: OperatorVersion, url: string): string {
  const { metadata, spec } = inputsFor(desired, version);
  const { cluster } = spec.restate.register;
  // The operator's label cannot be told from the same label written by hand.
  const isAllowed = cluster && version.replicaSet.spec.template?.metadata?.labels?.[`allow.restate.dev/${cluster}`];
  const restate = { ...spec.restate, register: { cluster: isAllowed ? cluster : version.cluster } };
  const pattern = (text: string): string => text.replaceAll(version.name, "version");
  return fingerprintOf({
    inputs: { metadata, spec: { ...spec, restate } },
    target: keyOf(desired.target),
    urlPattern: pattern(url),
    variables: mapValues(version.variables, pattern),
  });
}

/** The operator may have registered a version and not yet noted its id. */
function registrationFor(
  desired: Desired,
  { name, deploymentId = "" }: OperatorVersion,
  catalog: Catalog,
): Registration | undefined {
  return catalog.byId.get(deploymentId) ?? catalog.byUrl.get(urlOf(desired, name));
}

function stageOf(
  { inputs }: Desired,
  { replicaSet, deploymentId }: OperatorVersion,
  isRegistered: boolean,
): Pick<VersionEntry, "phase"> & Partial<VersionEntry> {
  const hasPods = replicaSet.spec.replicas !== 0;
  if (!isRegistered)
    return { phase: hasPods ? "candidate" : "retired", wasRegistered: deploymentId !== undefined || undefined };
  const registered = { wasRegistered: true, settled: true };
  // The operator leaves its history registered, with no pods. Such a version is not started again unless it has work.
  if (!hasPods) return { ...registered, phase: "drained", stopped: true };
  const removeAt = Date.parse(replicaSet.metadata.annotations?.[OPERATOR_ANNOTATIONS.removeAt] ?? "");
  if (Number.isNaN(removeAt)) return { ...registered, phase: "draining" };
  return {
    ...registered,
    phase: "drained",
    drainedAt: timestamp(removeAt - inputs.spec.restate.drainDelaySeconds * 1000),
  };
}

function entryFor(desired: Desired, version: OperatorVersion, catalog: Catalog, revision: number): VersionEntry {
  const { name, replicaSet, template } = version;
  const registration = registrationFor(desired, version, catalog);
  const url = registration?.url ?? urlOf(desired, name);
  const secrets = secretTexts(desired.marked);
  const changeCause = replicaSet.metadata.annotations?.[ANNOTATIONS.changeCause];
  return {
    name,
    fingerprint: fingerprintFor(desired, version, url),
    revision,
    url,
    target: keyOf(desired.target),
    images: (template.spec?.containers ?? []).map(({ image = "" }) => redact(image, secrets)),
    createdAt: replicaSet.metadata.creationTimestamp ?? "",
    changeCause: changeCause && redact(changeCause, secrets),
    turn: revision,
    replicas: Math.max(1, replicaSet.spec.replicas ?? 1),
    deploymentId: registration?.id,
    services: registration?.services ?? [],
    ...stageOf(desired, version, registration !== undefined),
  };
}

/** Asked of the wrong Restate, every version would seem to be unregistered, and lose its pods. */
function requireRegistered(versions: OperatorVersion[], entries: VersionEntry[]): void {
  const ids = versions.flatMap(({ deploymentId, replicaSet }) =>
    replicaSet.spec.replicas === 0 ? [] : (deploymentId ?? []),
  );
  if (ids.length === 0 || entries.some(({ deploymentId }) => deploymentId)) return;
  const reason = `names a Restate that knows none of the operator's deployments (${ids.join(", ")}). Adopt them with the target that the custom resource had, and change it afterwards`;
  throw new InvalidInputs([problem(["spec", "restate", "register"], reason)]);
}

/** The first ledger of a deployment whose versions the operator made. */
export function adoptionLedger(
  { desired, urn, generation }: UpGoal,
  { versions, companions }: OperatorHoldings,
  catalog: Catalog,
): Ledger {
  const entries = versions.map((version, index) => entryFor(desired, version, catalog, index + 1));
  requireRegistered(versions, entries);
  const serving = entries.filter(({ services, deploymentId }) =>
    services.some((service) => catalog.services.get(service)?.deploymentId === deploymentId),
  );
  const latest = serving.findLast(({ fingerprint }) => fingerprint === desired.fingerprint) ?? serving.at(-1);
  const turn = entries.length + 1;
  const settle = (entry: VersionEntry): VersionEntry => {
    if (entry === latest) return { ...entry, phase: "latest", turn, drainedAt: undefined, stopped: undefined };
    // The operator's hash tells apart some versions that ours does not. One fingerprint must mean one version.
    const twins = entries.filter(({ fingerprint }) => fingerprint === entry.fingerprint);
    const keeper = latest && twins.includes(latest) ? latest : twins.at(-1);
    return entry === keeper ? entry : { ...entry, fingerprint: digest([entry.fingerprint, entry.name]).slice(0, 32) };
  };
  return {
    ...emptyLedger(urn, desired.inputs),
    generation,
    turn,
    lastRevision: entries.length,
    wanted: latest?.name,
    latest: latest?.name,
    previous: entries.findLast((entry) => entry !== latest && entry.wasRegistered)?.name,
    extraKinds: companions.some(({ kind }) => kind === "HorizontalPodAutoscaler") ? ["HorizontalPodAutoscaler"] : [],
    versions: entries.map(settle),
  };
}

export interface Handover {
  desired: Desired;
  version: OperatorVersion;
  entry: VersionEntry;
  /** The version's Service and autoscaler, unless they have been taken already. */
  companions: KubeObject[];
  /** Auto-named objects that its template refers to. */
  sources: DataObject[];
  ownerUid: string;
}

function recordFor({ desired, version, entry, companions, sources }: Handover): VersionRecord {
  const inputs = inputsFor(desired, version);
  const restate = { ...inputs.spec.restate, register: { cluster: version.cluster } };
  const { replicaSet, service, configs } = renderManifests({
    inputs: { ...inputs, spec: { ...inputs.spec, restate } },
    version: version.name,
    variables: version.variables,
    sources,
  });
  // A ReplicaSet's selector cannot change, and the pods that run now have none of our labels.
  const { selector } = version.replicaSet.spec;
  const live = companions.find(({ kind }) => kind === "Service") as Service | undefined;
  const isProgram = entry.fingerprint === desired.fingerprint;
  return {
    identity: identityOf(entry),
    inputs: isProgram ? desired.marked : { value: inputs as unknown as Properties, secrets: desired.marked.secrets },
    target: desired.target,
    manifests: {
      replicaSet: { ...replicaSet, spec: { ...replicaSet.spec, selector } },
      service: {
        ...service,
        spec: { ...service.spec, selector: selector.matchLabels, ports: live?.spec.ports ?? service.spec.ports },
      },
      configs,
    },
  };
}

/**
 * The objects to write for one version, in order. Those with a UID exist already. The ReplicaSet is last, because its
 * label is what tells a later run that the version is done.
 */
export function handoverObjects(handover: Handover): KubeObject[] {
  const { desired, version, entry, companions, ownerUid } = handover;
  const { name, namespace } = desired.inputs.metadata;
  const record = recordFor(handover);
  // A ReplicaSet restarts no pod for a new template. Its next pod gets our labels, and the version's own configuration.
  const { template } = record.manifests.replicaSet.spec;
  const replicaSet = { ...version.replicaSet, spec: { ...version.replicaSet.spec, template } };
  const labels = {
    [LABELS.managedBy]: MANAGER,
    [LABELS.ownedBy]: name,
    [LABELS.owner]: ownerUid,
    [LABELS.version]: entry.name,
  };
  const objects: KubeObject[] = [
    encodeRecord(namespace, record),
    ...record.manifests.configs,
    ...companions,
    replicaSet,
  ];
  return objects.map(({ metadata, ...object }) => ({
    ...object,
    metadata: {
      ...omit(metadata, ["ownerReferences"]),
      labels: { ...metadata.labels, ...labels },
      annotations: {
        ...omit(metadata.annotations ?? {}, Object.values(OPERATOR_ANNOTATIONS)),
        [ANNOTATIONS.turn]: String(entry.turn),
      },
    },
  }));
}
