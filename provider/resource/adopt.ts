import { omitBy } from "es-toolkit";
import pRetry from "p-retry";
import { hasStatus } from "../kubernetes/cluster";
import { unlessAborted } from "../kubernetes/http";
import { type DataObject, type KubeObject, reference, referenceTo } from "../kubernetes/objects";
import { type OperatorHoldings, type OperatorVersion, readOperatorHoldings } from "../rollout/adopt-operator";
import { adoptionLedger, handoverObjects, inputsFor } from "../rollout/adopt-plan";
import { TOOL_ANNOTATION } from "../rollout/adopt-template";
import { findSources } from "../rollout/desired";
import { canonical } from "../rollout/fingerprint";
import {
  decodeLedger,
  type DeploymentId,
  encodeLedger,
  entryOf,
  formatId,
  isLedger,
  isOursAs,
  type Ledger,
  type StoredLedger,
} from "../rollout/ledger";
import type { UpGoal } from "../rollout/model";
import { blankOutputs } from "../rollout/outputs";
import { plural } from "../rollout/planner/situation";
import { LABELS, ledgerName } from "../spec/names";
import { hasUnknown, type Properties, valueAt, withoutNulls } from "../spec/values";
import type { Call } from "./context";
import { idOf, type Intent, upGoal } from "./goal";
import type { State } from "./state";

/** Once the custom resource is gone, its newest ReplicaSet is all that tells of it. */
function specFrom({ replicaSet: { spec }, template, matchLabels, cluster }: OperatorVersion): Properties {
  const { replicas, minReadySeconds, selector } = spec;
  return {
    replicas,
    minReadySeconds,
    selector: { ...selector, matchLabels },
    template,
    restate: { register: { cluster } },
  };
}

/** What `pulumi import` records for a deployment that the operator manages. It has no versions of ours yet. */
export async function readOperatorManaged(
  { provider, reporter, signal }: Call,
  id: DeploymentId,
): Promise<Omit<State, "identity"> | undefined> {
  const { resource, versions } = await readOperatorHoldings(provider.session.cluster, id, signal);
  if (valueAt(resource, ["spec", "deploymentMode"]) === "knative") {
    throw new Error(`${formatId(id)} is in Knative mode, which is not supported. Keep using Restate's operator for it`);
  }
  const newest = versions.at(-1);
  const spec = resource?.spec ?? (newest && specFrom(newest));
  if (!spec) return undefined;
  reporter.info(
    `Restate's operator made ${plural(versions.length, "version")} of ${formatId(id)}. The next pulumi up adopts what it made`,
  );
  const { labels = {}, annotations = {} } = resource?.metadata ?? {};
  const metadata = canonical({
    ...id,
    labels: omitBy(labels, (_, key) => key === LABELS.managedBy),
    annotations: omitBy(annotations, (_, key) => TOOL_ANNOTATION.test(key)),
  });
  return { inputs: { value: withoutNulls({ metadata, spec }), secrets: [] }, outputs: blankOutputs(0) };
}

function describeAdoption({ versions, latest }: Ledger, { desired }: UpGoal): string {
  const names = versions.map(({ name, phase }) => `${name} (${phase})`).join(", ");
  const meant = versions.find(({ fingerprint }) => fingerprint === desired.fingerprint);
  const outcome =
    meant && meant.name === latest
      ? `The program means ${meant.name}, so no pod restarts and nothing is registered`
      : `The program differs from the latest version, so ${meant?.name ?? "a new version"} then rolls out`;
  return `${names || "no version"}. ${outcome}`;
}

/**
 * While the custom resource lives, the operator would answer the loss of its ReplicaSet by making another. One that is
 * being deleted makes no more, though its finalizer may keep it for a while.
 */
function requireReleased({ namespace, name }: DeploymentId, { resource }: OperatorHoldings, forecast: string): void {
  if (!resource || resource.metadata.deletionTimestamp) return;
  throw new Error(
    [
      `The operator's custom resource ${namespace}/${name} must be released first. This command does so, and stops no pod:`,
      `  kubectl delete restatedeployments.restate.dev ${name} --namespace ${namespace} --cascade=orphan --wait=false`,
      "Do not delete it in any other way, nor let Pulumi: its pods and registrations would go with it.",
      `After that, pulumi up will adopt ${forecast}`,
    ].join("\n"),
  );
}

/** The ledger that a run which was cut short has written, else the one to write. */
async function findLedger(
  { provider: { session }, signal }: Call,
  id: DeploymentId,
  goal: UpGoal,
  holdings: OperatorHoldings,
): Promise<{ ledger: Ledger; stored?: StoredLedger }> {
  const object = await session.cluster.get<DataObject>(reference("ConfigMap", id.namespace, ledgerName(id.name)), {
    signal,
  });
  const stored = object && isLedger(object) ? decodeLedger(object) : undefined;
  if (stored) return { ledger: stored.ledger, stored };
  const { catalog, outage } = await unlessAborted(
    session.admin(goal.desired.target).catalog(performance.now()),
    signal,
  );
  if (outage) throw new Error(`Adopting needs to know what is registered. ${outage.message}`);
  return { ledger: adoptionLedger(goal, holdings, catalog) };
}

/** Fails where `adopt` would, so that the run ends before Pulumi deletes a custom resource that left the program. */
export async function previewAdoption(call: Call, intent: Intent): Promise<void> {
  const id = idOf(intent.inputs);
  const holdings = await readOperatorHoldings(call.provider.session.cluster, id, call.signal);
  const goal = hasUnknown(intent.inputs.value) ? undefined : await upGoal(call, intent, undefined);
  const forecast = goal
    ? describeAdoption((await findLedger(call, id, goal, holdings)).ledger, goal)
    : "the operator's versions. Some inputs are not known yet, and a new version rolls out if they differ";
  requireReleased(id, holdings, forecast);
  call.reporter.info(`will adopt ${forecast}`);
}

/** What a run that was cut short has made already is kept. */
async function write(
  { provider: { session }, signal }: Call,
  id: DeploymentId,
  object: KubeObject,
): Promise<KubeObject> {
  const { cluster } = session;
  const existing = object.metadata.uid ? undefined : await cluster.get(referenceTo(object), { signal });
  if (existing && !isOursAs(existing, object)) {
    throw new Error(
      `${object.kind} ${object.metadata.name} exists, and is not ours. Remove it, and run pulumi up again`,
    );
  }
  const written = existing ?? (await cluster[object.metadata.uid ? "replace" : "create"](object, { signal }));
  session.store(written, id.namespace).put(written);
  return written;
}

async function adoptRemaining(call: Call, id: DeploymentId, goal: UpGoal): Promise<void> {
  const holdings = await readOperatorHoldings(call.provider.session.cluster, id, call.signal);
  const { ledger, stored } = await findLedger(call, id, goal, holdings);
  requireReleased(id, holdings, describeAdoption(ledger, goal));
  if (holdings.versions.length === 0) return;
  call.reporter.info(`adopting ${describeAdoption(ledger, goal)}`);
  const { uid: ownerUid, ledger: written } = stored ?? decodeLedger(await write(call, id, encodeLedger(id, ledger)));
  const { desired } = goal;
  for (const version of holdings.versions) {
    const entry = entryOf(written, version.name);
    // A sweep may have pruned it since a run that was cut short. It is out of Restate by then.
    if (!entry) {
      call.reporter.warn(`${version.name} is left as it is, because the ledger does not list it`);
      continue;
    }
    const sources = await findSources(call.provider.session.cluster, inputsFor(desired, version), call.signal);
    const companions = holdings.companions.filter(({ metadata }) => metadata.name === version.name);
    for (const object of handoverObjects({ desired, version, entry, companions, sources, ownerUid }))
      await write(call, id, object);
  }
}

/** Makes the operator's versions ours, as they run. Cut short at any write, it goes on from there when called again. */
export function adopt(call: Call, id: DeploymentId, goal: UpGoal): Promise<void> {
  // The garbage collector and the ReplicaSet controller write to the same objects.
  return pRetry(() => adoptRemaining(call, id, goal), {
    minTimeout: 50,
    maxTimeout: 1_000,
    signal: call.signal,
    shouldRetry: ({ error }) => hasStatus(error, 404, 409),
  });
}
