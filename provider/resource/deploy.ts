import { randomUUID } from "node:crypto";
import pRetry from "p-retry";
import { hasStatus } from "../kubernetes/cluster";
import { identify } from "../kubernetes/cluster-identity";
import { referenceTo } from "../kubernetes/objects";
import {
  decodeLedger,
  type DeploymentId,
  encodeLedger,
  FORMAT_VERSION,
  formatId,
  type StoredLedger,
} from "../rollout/ledger";
import { describeHolds } from "../rollout/narrate";
import { type Look, Observer } from "../rollout/observer";
import { outputsOf } from "../rollout/outputs";
import { isDraining, run, RunFailed } from "../rollout/run";
import type { Marked } from "../spec/values";
import { adopt } from "./adopt";
import { type Call, discreetly, PartialFailure } from "./context";
import { requireValidChange } from "./dry-run";
import { idOf, type Intent, upGoal } from "./goal";
import { findHoldings, ownerGuard } from "./ownership";
import { encodeState, type Identity } from "./state";

/** Short enough for Ctrl-C, which this must outlast: without the token, state could never delete what was made. */
const STAMP_TIMEOUT_MS = { cancelled: 800, usual: 120_000 };

/** Create's last write. From here on, a Delete that carries an earlier token removes nothing. */
async function stamp(
  { provider: { session }, signal: cancelled }: Call,
  id: DeploymentId,
  stored: StoredLedger,
  incarnation: string,
): Promise<void> {
  const signal = AbortSignal.timeout(STAMP_TIMEOUT_MS[cancelled.aborted ? "cancelled" : "usual"]);
  const write = async (attempt: number): Promise<void> => {
    const { object, ledger } =
      attempt === 1
        ? stored
        : decodeLedger((await session.cluster.get(referenceTo(stored.object), { signal })) ?? stored.object);
    session
      .store(object, id.namespace)
      .put(await session.cluster.replace(encodeLedger(id, { ...ledger, incarnation }, object), { signal }));
  };
  await pRetry(write, { minTimeout: 0, shouldRetry: ({ error }) => hasStatus(error, 409) });
}

function describeFailure({ message, look, evidence }: RunFailed): string {
  const { wanted, latest } = look?.observation.stored?.ledger ?? {};
  const subject = wanted && wanted !== latest ? `The rollout of ${wanted} stopped` : "The rollout stopped";
  const routing = latest ? `${latest} is the latest version, and keeps its pods.` : "No version is registered.";
  return [`${subject}: ${message}.`, ...evidence, routing].join("\n");
}

function tellWhatRemains({ provider, reporter }: Call, { plan }: Look, id: DeploymentId): void {
  const holds = describeHolds(plan);
  // The status line stays on the screen after the run.
  reporter.status(plan.ledger?.latest ? `${plan.ledger.latest} is the latest version` : "no version is registered");
  if (isDraining(plan) && !provider.hasExplainedRetirement) {
    provider.hasExplainedRetirement = true;
    holds.push(
      `Once it is due, an old version is retired by the next pulumi up, by \`pulumi-restate sweep -n ${id.namespace}\`, or by a Sweeper`,
    );
  }
  if (holds.length > 0) reporter[isDraining(plan, ["LatestForService"]) ? "warn" : "info"](holds.join("\n"));
}

/** Create and update alike: both decide from the cluster, never from old inputs. */
export function deploy(call: Call, intent: Intent): Promise<{ id: string; state: Marked }> {
  const { inputs, state } = intent;
  return discreetly(call, [inputs, ...(state ? [state.inputs] : [])], async (discreet) => {
    const { provider, urn, reporter, signal } = discreet;
    const { session, settings } = provider;
    const id = idOf(inputs);
    const [holdings, cluster] = await Promise.all([
      findHoldings(discreet, id, state?.identity),
      state?.identity.cluster ?? identify(session.cluster, signal),
      requireValidChange(discreet, intent),
    ]);
    const guard = ownerGuard(id, urn, state?.identity);
    guard(holdings);
    if (holdings.secretsHidden)
      throw new Error(
        `Deploying takes the right to list Secrets in ${id.namespace}, where each version has its record`,
      );
    const incarnation = state?.identity.incarnation ?? randomUUID();
    const goal = { ...(await upGoal(discreet, intent, holdings)), ...(state && { incarnation }) };
    if (state && state.identity.ownerUid === undefined) await adopt(discreet, id, goal);

    const lingerSeconds = goal.desired.inputs.spec.restate.waitForRetirementSeconds;
    const result = await run(new Observer(session, id, goal, guard), { reporter, signal, lingerSeconds }).catch(
      (error: unknown) => {
        if (error instanceof RunFailed) return error;
        throw error;
      },
    );
    const [look, failure] = result instanceof RunFailed ? [result.look, result] : [result];
    const stored = look?.observation.stored;
    const outputs = look && stored && outputsOf(look, state?.outputs.status.conditions, failure?.message);
    // A failed replacement must leave the old token valid: Pulumi keeps the old resource only if nothing is returned.
    const isReplacing = !state && holdings.stored?.ledger.incarnation !== undefined;
    const hasBegun = stored?.ledger.owner === urn && stored.ledger.generation === goal.generation;
    if (!look || !stored || !outputs || (failure && (isReplacing || !hasBegun)))
      throw new Error(failure && describeFailure(failure));

    if (!state) await stamp(discreet, id, stored, incarnation);
    const identity: Identity = {
      formatVersion: FORMAT_VERSION,
      urn,
      ownerUid: stored.uid,
      incarnation,
      cluster,
      clusterDomain: settings.clusterDomain,
      setsReplicas: goal.setsReplicas,
    };
    const encoded = encodeState({ inputs, outputs, identity });
    if (failure) throw new PartialFailure(describeFailure(failure), formatId(id), encoded);
    tellWhatRemains(discreet, look, id);
    return { id: formatId(id), state: encoded };
  });
}
