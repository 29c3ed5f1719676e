import { randomUUID } from "node:crypto";
import { noop } from "es-toolkit";
import pRetry from "p-retry";
import { userOf } from "../engine/history.ts";
import { Observer } from "../engine/observer.ts";
import { readPodsAndEndpoints } from "../engine/pods.ts";
import { readOwnedObjects } from "../engine/read.ts";
import { rollOut } from "../engine/roll-out.ts";
import type { Marked } from "../inputs/values.ts";
import { hasStatus } from "../kubernetes/cluster.ts";
import { referenceTo } from "../kubernetes/objects.ts";
import { encodeLedger } from "../ledger/config-map.ts";
import { type DeploymentId, FORMAT_VERSION, formatId } from "../ledger/ledger.ts";
import type { OwnedObjects } from "../ledger/owned-objects.ts";
import { describeServing, describeStop, reportSuccess } from "../report/outcome.ts";
import { outputsOf, secretUrlsOf } from "../report/outputs.ts";
import { isDraining, type UpGoal } from "../rollout/plan.ts";
import { type Call, PartialFailure, withRedaction } from "./context.ts";
import { requireValidChange } from "./dry-run.ts";
import { idOf, type Intent, setsReplicas, upGoal } from "./goal.ts";
import { adoptForgotten, findOwnedObjects, isJoining, mayTakeOver, ownerGuard, requireOurs } from "./ownership.ts";
import { encodeState, type Identity } from "./state.ts";

/** Short enough for Ctrl-C, which this must outlast: without the token, state could never delete what was made. */
const STAMP_TIMEOUT_MS = { cancelled: 800, usual: 120_000 };

/** The last write of a run whose state has no token yet. From here on, a Delete that carries an earlier token removes nothing. */
async function stamp(call: Call, id: DeploymentId, incarnation: string): Promise<void> {
  const { session } = call.provider;
  const signal = session.clock.timeout(STAMP_TIMEOUT_MS[call.signal.aborted ? "cancelled" : "usual"]);
  const write = async (): Promise<void> => {
    const { stored } = await readOwnedObjects(session, id);
    if (!stored) return;
    const { object, ledger } = stored;
    const store = session.store(object, id.namespace);
    try {
      store.put(await session.cluster.replace(encodeLedger(id, { ...ledger, incarnation }, object), { signal }));
    } catch (error) {
      store.put((await session.cluster.get(referenceTo(object), { signal })) ?? object);
      throw error;
    }
  };
  await pRetry(write, { minTimeout: 0, shouldRetry: ({ error }) => hasStatus(error, 409) });
}

/** Create and update alike: both decide from the cluster, never from old inputs. */
export function deploy(call: Call, intent: Intent): Promise<{ id: string; state: Marked }> {
  const { inputs, state } = intent;
  return withRedaction(call, [inputs, ...(state ? [state.inputs] : [])], async (redacted) => {
    const { provider, urn, reporter, signal } = redacted;
    const { session, settings } = provider;
    const id = idOf(inputs);
    const aim = async (): Promise<[OwnedObjects, UpGoal]> => {
      const found = await findOwnedObjects(redacted, id, state?.identity);
      if (found.secretsHidden)
        throw new Error(`Deploying takes the right to list Secrets in ${id.namespace}, where versions have records`);
      // The first plan needs these too, and tells if they fail. Its write may name the user.
      readPodsAndEndpoints(session, id).catch(noop);
      void userOf(session.cluster);
      return [found, await upGoal(redacted, intent, found)];
    };
    const [, [owned, aimed], cluster] = await Promise.all([
      requireValidChange(redacted, intent),
      aim(),
      provider.identifyCluster(signal),
    ]);
    const goal = { ...aimed, cluster };
    requireOurs(redacted, owned, goal, state?.identity);
    const uid = owned.stored?.ledger.uid ?? goal.ownerUid;
    if (uid && mayTakeOver(id)) await adoptForgotten(redacted, id, uid);

    const observer = new Observer(session, id, goal, ownerGuard(id, urn, state?.identity));
    const { plan, failure } = await rollOut(observer, goal.desired.inputs.spec, { reporter, signal });
    const stored = plan?.observation.stored;
    const outputs = plan && outputsOf(plan, state?.outputs.status.conditions, failure?.message);
    const serving = describeServing(plan, owned);
    const cause = failure && [`${describeStop(plan)}: ${failure.message}.`, ...failure.evidence].join("\n");
    // A failed replacement must leave the old token valid: Pulumi keeps the old resource only if nothing is returned.
    const isReplacing = !goal.incarnation && owned.stored?.ledger.incarnation !== undefined;
    const isOurs = stored?.ledger.owner === urn && stored.ledger.generation === goal.generation;
    const hasBegun = isOurs && !plan?.isRefused && !plan?.isAdopting;
    if (!plan || !stored || !outputs || (failure && (isReplacing || !hasBegun)))
      throw new Error([cause, ...serving].join("\n"));

    const { incarnation = randomUUID() } = goal;
    if (!goal.incarnation) await stamp(redacted, id, incarnation);
    // A role that may not read the cluster's UID takes nothing from what is known.
    const known =
      cluster.uid || state?.identity.cluster.authority !== cluster.authority ? cluster : state.identity.cluster;
    const identity: Identity = {
      formatVersion: FORMAT_VERSION,
      urn,
      ownerUid: stored.ledger.uid,
      incarnation,
      cluster: known,
      clusterDomain: settings.clusterDomain,
      setsReplicas: setsReplicas(intent),
    };
    const encoded = encodeState({ inputs, outputs, identity, secretUrls: secretUrlsOf(plan) });
    if (cause) {
      // Pulumi stores a partial failure's message in plain text, so what pods and servers said goes to the log alone.
      reporter.error(cause);
      throw new PartialFailure([`${describeStop(plan)}.`, ...serving].join(" "), formatId(id), encoded);
    }
    const joined = "was running already, and is this resource's now. Any other state that had it has lost it";
    if (isJoining(owned, state?.identity)) reporter.warn(`${formatId(id)} ${joined}`);
    const explainsRetirement = isDraining(plan) && !provider.hasExplainedRetirement;
    provider.hasExplainedRetirement ||= explainsRetirement;
    reportSuccess(reporter, plan, explainsRetirement);
    return { id: formatId(id), state: encoded };
  });
}
