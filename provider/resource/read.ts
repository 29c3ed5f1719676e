import { identify } from "../kubernetes/cluster-identity";
import type { Holdings } from "../rollout/holdings";
import { type DeploymentId, FORMAT_VERSION, formatId, type StoredLedger } from "../rollout/ledger";
import { Observer } from "../rollout/observer";
import { blankOutputs, driftOf, outputsOf } from "../rollout/outputs";
import type { Marked } from "../spec/values";
import { readOperatorManaged } from "./adopt";
import { type Call, discreetly } from "./context";
import { upGoal } from "./goal";
import { findHoldings } from "./ownership";
import { decodeState, encodeState, type Identity, parseId, type State } from "./state";

export interface ReadRequest {
  id: string;
  /** Absent on import. */
  state?: Marked;
}

export interface ReadResponse {
  inputs: Marked;
  state: Marked;
}

async function importedIdentity({ provider, urn, signal }: Call, stored?: StoredLedger): Promise<Identity> {
  return {
    formatVersion: FORMAT_VERSION,
    urn: stored?.ledger.owner ?? urn,
    ownerUid: stored?.uid,
    incarnation: stored?.ledger.incarnation,
    cluster: await identify(provider.session.cluster, signal),
    clusterDomain: provider.settings.clusterDomain,
    setsReplicas: true,
  };
}

/** The state that `up` would have left, as far as the ledger and the wanted version's record tell it. */
async function importedState(
  call: Call,
  id: DeploymentId,
  stored: StoredLedger,
  { records }: Holdings,
): Promise<State> {
  const { wanted = "", rollback, generation } = stored.ledger;
  const record = records.get(wanted);
  const inputs = rollback ? record?.rollbackInputs : record?.inputs;
  if (!inputs)
    throw new Error(
      `${formatId(id)} cannot be imported: the Secret with the record of ${wanted} is gone, or this role may not read it`,
    );
  return { inputs, outputs: blankOutputs(generation), identity: await importedIdentity(call, stored) };
}

async function refreshed(call: Call, id: DeploymentId, state: State, holdings: Holdings): Promise<ReadResponse> {
  const { inputs, identity } = state;
  // An alias is Update's to record, and is no drift.
  const goal = { ...(await upGoal(call, { inputs, state }, holdings)), urn: identity.urn };
  const look = await new Observer(call.provider.session, id, goal).look(call.signal);
  for (const { outage } of look.observation.restate.values())
    if (outage) call.reporter.warn(`Not checked: routing and unfinished work. ${outage.message}`);
  const drift = driftOf(look);
  if (drift.length > 0) call.reporter.warn(`Differs from the program: ${drift.join("; ")}`);
  return {
    inputs,
    state: encodeState({
      inputs,
      outputs: outputsOf(look, state.outputs.status.conditions) ?? state.outputs,
      identity,
    }),
  };
}

/** Refresh and import. Nothing is returned only if the right cluster has answered, and has nothing of ours. */
export function read(call: Call, request: ReadRequest): Promise<ReadResponse | undefined> {
  return discreetly(call, request.state ? [request.state] : [], async (discreet) => {
    const id = parseId(request.id);
    const known = request.state && decodeState(request.state);
    const holdings = await findHoldings(discreet, id, known?.identity);
    const { stored, objects } = holdings;
    if (known?.identity.ownerUid !== undefined) {
      const isOurs = stored ? [call.urn, known.identity.urn].includes(stored.ledger.owner) : objects.length > 0;
      return isOurs ? refreshed(discreet, id, known, holdings) : undefined;
    }
    // An adoption that was cut short has a ledger already, and only Update finishes it.
    if (stored && known) return { inputs: known.inputs, state: encodeState(known) };
    if (stored) {
      const state = await importedState(discreet, id, stored, holdings);
      return discreetly(discreet, [state.inputs], (informed) => refreshed(informed, id, state, holdings));
    }
    const found = await readOperatorManaged(discreet, id);
    return (
      found && {
        inputs: found.inputs,
        state: encodeState({ ...found, identity: known?.identity ?? (await importedIdentity(discreet)) }),
      }
    );
  });
}
