import { findSources, resolveDesired } from "../rollout/desired";
import type { Holdings } from "../rollout/holdings";
import type { DeploymentId } from "../rollout/ledger";
import type { UpGoal } from "../rollout/model";
import { type Marked, perObject, valueAt } from "../spec/values";
import { type Change, changesBetween } from "./changes";
import type { Call } from "./context";
import type { State } from "./state";

export interface Intent {
  inputs: Marked;
  /** Absent on create. */
  state?: State;
  ignoreChanges?: string[];
}

export const changesOf = perObject(({ inputs, state }: Intent): Change[] =>
  state ? changesBetween(state.inputs, inputs) : [],
);

export function idOf({ value }: Marked): DeploymentId {
  return {
    namespace: String(valueAt(value, ["metadata", "namespace"])),
    name: String(valueAt(value, ["metadata", "name"])),
  };
}

export function setsReplicas({ ignoreChanges, state }: Intent): boolean {
  return ignoreChanges
    ? !ignoreChanges.some((path) => /^spec(\.replicas|\["replicas"\])$/.test(path))
    : (state?.identity.setsReplicas ?? true);
}

function generationOf(intent: Intent, holdings: Holdings | undefined): number {
  if (!intent.state) return holdings?.stored?.ledger.generation ?? 1;
  return intent.state.outputs.status.observedGeneration + (changesOf(intent).length > 0 ? 1 : 0);
}

/** What `up` aims for. Preview, diff and refresh look with the same goal that create and update act on. */
export async function upGoal(
  { provider, urn, signal }: Call,
  intent: Intent,
  holdings: Holdings | undefined,
): Promise<UpGoal> {
  const { session, settings } = provider;
  const lookup = { cluster: () => session.cluster, clusterDomain: settings.clusterDomain, signal };
  const desired = await resolveDesired(intent.inputs, lookup, [...(holdings?.records.values() ?? [])]);
  const entry = holdings?.stored?.ledger.versions.find(({ fingerprint }) => fingerprint === desired.fingerprint);
  const needsSources =
    holdings && !holdings.secretsHidden && !holdings.records.has(entry?.name ?? "") && !desired.inputs.spec.rollbackTo;
  return {
    kind: "up",
    desired: needsSources
      ? { ...desired, sources: await findSources(session.cluster, desired.inputs, signal) }
      : desired,
    urn,
    generation: generationOf(intent, holdings),
    incarnation: intent.state?.identity.incarnation,
    ownerUid: intent.state?.identity.ownerUid,
    predecessors: provider.predecessors.get(urn),
    setsReplicas: setsReplicas(intent),
  };
}
