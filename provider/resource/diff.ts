import { hasStatus } from "../kubernetes/cluster";
import { ClusterUnreachable } from "../kubernetes/kubeconfig";
import type { DeploymentId } from "../rollout/ledger";
import { Observer } from "../rollout/observer";
import { DRIFTED } from "../rollout/outputs";
import { isDraining } from "../rollout/run";
import { type Marked, UNKNOWN, valueAt } from "../spec/values";
import type { Change } from "./changes";
import { type Call, discreetly } from "./context";
import { changesOf, type Intent, setsReplicas, upGoal } from "./goal";
import { findHoldings, ownerGuard } from "./ownership";
import { decodeState, parseId, type State } from "./state";

export interface DiffRequest {
  id: string;
  state: Marked;
  inputs: Marked;
  ignoreChanges: string[];
}

export interface DiffResponse {
  changes: Change[];
  /** The fields of `metadata` whose change makes this another resource. */
  replaces: string[];
  /** Whether there is something to do though the inputs are the same. */
  isDue: boolean;
}

/** Reasons for an update that state alone gives, so that preview and apply agree on them. */
function isOutdated({ provider, urn }: Call, intent: Intent & { state: State }): boolean {
  const { identity, outputs } = intent.state;
  return (
    identity.ownerUid === undefined ||
    identity.urn !== urn ||
    identity.clusterDomain !== provider.settings.clusterDomain ||
    identity.setsReplicas !== setsReplicas(intent) ||
    outputs.status.conditions.some(({ reason }) => reason === DRIFTED)
  );
}

async function hasWorkDue(call: Call, id: DeploymentId, intent: Intent & { state: State }): Promise<boolean> {
  const { provider, urn, reporter, signal } = call;
  try {
    const holdings = await findHoldings(call, id, intent.state.identity);
    if (!provider.settings.retireOnUp) return false;
    const observer = new Observer(
      provider.session,
      id,
      await upGoal(call, intent, holdings),
      ownerGuard(id, urn, intent.state.identity),
    );
    const { observation, plan } = await observer.look(signal);
    for (const { outage, work } of observation.restate.values()) {
      const cause = outage ?? work?.outage;
      if (cause) reporter.warn(`Not checked: routing, and whether a retirement is due. ${cause.message}`);
    }
    return plan.steps.length > 0 || plan.pending !== undefined || isDraining(plan, ["Confirming"]);
  } catch (error) {
    if (!(error instanceof ClusterUnreachable) && !hasStatus(error, 403)) throw error;
    reporter.warn(`Not checked: drift, and whether a retirement is due. ${error.message}`);
    return false;
  }
}

export function diff(call: Call, request: DiffRequest): Promise<DiffResponse> {
  return discreetly(call, [request.inputs, request.state], async (discreet) => {
    const id = parseId(request.id);
    const state = decodeState(request.state);
    const intent = { ...request, state };
    const changes = changesOf(intent);
    // Never for an unknown: the engine may delete first what answers "replace".
    const replaces = (["name", "namespace"] as const).filter(
      (field) => ![id[field], UNKNOWN].includes(valueAt(request.inputs.value, ["metadata", field]) as string),
    );
    if (replaces.length > 0)
      call.provider.predecessors.set(
        call.urn,
        state.outputs.versions.flatMap(({ deploymentId }) => deploymentId ?? []),
      );
    return {
      changes,
      replaces,
      isDue: changes.length === 0 && (isOutdated(discreet, intent) || (await hasWorkDue(discreet, id, intent))),
    };
  });
}
