import { ApiError } from "../kubernetes/cluster";
import { ClusterUnreachable } from "../kubernetes/kubeconfig";
import { CloudEnvironmentMissing } from "../restate/cloud";
import type { Target } from "../restate/target";
import { resolveDestination } from "../rollout/desired";
import { type DeploymentId, formatId } from "../rollout/ledger";
import type { DestroyGoal } from "../rollout/model";
import { type Guard, Observer } from "../rollout/observer";
import { removeOrphans } from "../rollout/orphans";
import { SKIP_UNREACHABLE } from "../rollout/planner/destroy";
import { run, RunFailed } from "../rollout/run";
import type { Inputs } from "../spec/inputs";
import { REGISTRATION } from "../spec/names";
import { parseInputs } from "../spec/validate";
import type { Marked } from "../spec/values";
import { type Call, discreetly } from "./context";
import { findHoldings, NotOurs, ownerGuard } from "./ownership";
import { decodeState, type Identity, parseId, type State } from "./state";

const FORCE_VARIABLE = "PULUMI_RESTATE_FORCE_DELETE";

function skipsUnreachable({ provider }: Call): boolean {
  return provider.settings.deleteUnreachable || process.env.PULUMI_RESTATE_DELETE_UNREACHABLE === "true";
}

function incarnationGuard(id: DeploymentId, urn: string, identity: Identity): Guard {
  const requireOwner = ownerGuard(id, urn, identity);
  return (holdings) => {
    requireOwner(holdings);
    const { incarnation = identity.incarnation } = holdings.stored?.ledger ?? {};
    if (incarnation !== identity.incarnation)
      throw new NotOurs(`${formatId(id)} now belongs to the resource that replaced this one`);
  };
}

async function currentTarget(
  { provider: { session, settings }, signal }: Call,
  inputs: Inputs,
): Promise<Target | undefined> {
  const lookup = { cluster: () => session.cluster, clusterDomain: settings.clusterDomain, signal };
  try {
    return (await resolveDestination(inputs, lookup)).target;
  } catch (error) {
    if (error instanceof CloudEnvironmentMissing) return undefined;
    throw error;
  }
}

/** The objects went with their namespace, so no work can finish and there is nothing to wait for. */
async function removeRegistrations(
  { provider, reporter, signal }: Call,
  { identity, outputs }: State,
  goal: DestroyGoal,
): Promise<void> {
  const admin = goal.target && provider.session.admin(goal.target);
  const { catalog, outage } = (await admin?.catalog(performance.now())) ?? {};
  if (outage && outage.kind !== "absent" && !goal.skipUnreachable)
    throw new Error(`${outage.message}. To destroy without it, ${SKIP_UNREACHABLE}`);
  if (!admin || !catalog) return;
  const ours = [...catalog.byId.values()].filter(({ id, metadata }) => {
    const owner = metadata[REGISTRATION.owner];
    return owner ? owner === identity.ownerUid : outputs.versions.some(({ deploymentId }) => deploymentId === id);
  });
  const { kept } = await removeOrphans(admin, ours, { signal, force: goal.force });
  for (const { registration, reason } of kept) {
    reporter.warn(
      `${registration.id} stays registered, though its pods are gone: ${reason}. Deploying the same version again lets that work finish`,
    );
  }
}

function causesOf(error: unknown): unknown[] {
  return error instanceof Error && error.cause ? [error, ...causesOf(error.cause)] : [error];
}

async function remove(call: Call, id: DeploymentId, state: State): Promise<void> {
  const { provider, urn, reporter, signal } = call;
  const { session } = provider;
  const { identity } = state;
  const holdings = await findHoldings(call, id, identity);
  const inputs = parseInputs(state.inputs.value);
  const goal: DestroyGoal = {
    kind: "destroy",
    urn,
    ownerUid: identity.ownerUid,
    inputs,
    target: await currentTarget(call, inputs),
    startedAt: session.cluster.now(),
    force: process.env[FORCE_VARIABLE] === "true" || inputs.spec.restate.deletePolicy === "force",
    skipUnreachable: skipsUnreachable(call),
  };
  let hasDeregistered = false;
  const requireOurs = incarnationGuard(id, urn, identity);
  const guard: Guard = (current) => {
    requireOurs(current);
    hasDeregistered ||= current.stored?.ledger.destroying === true;
  };
  guard(holdings);
  try {
    await run(new Observer(session, id, goal, guard), { reporter, signal });
  } catch (error) {
    const isTerminating = causesOf(error).some(
      (cause) => cause instanceof ApiError && cause.causes.some(({ reason }) => reason === "NamespaceTerminating"),
    );
    if (!isTerminating) throw error;
  }
  if (!(hasDeregistered as boolean)) await removeRegistrations(call, state, goal);
}

export function destroy(call: Call, request: { id: string; state: Marked }): Promise<void> {
  return discreetly(call, [request.state], async (discreet) => {
    const { reporter } = discreet;
    const state = decodeState(request.state);
    try {
      if (state.identity.ownerUid === undefined)
        throw new NotOurs("it was imported from the operator, and never adopted");
      await remove(discreet, parseId(request.id), state);
      // The status line stays on the screen after the run.
      reporter.status("no version is left");
    } catch (error) {
      const cause = causesOf(error).at(-1);
      if (cause instanceof NotOurs) {
        reporter.info(`Nothing to remove: ${cause.message.split(". ")[0] ?? ""}`);
      } else if (!(cause instanceof ClusterUnreachable)) {
        throw error instanceof RunFailed ? new Error(`${request.id} was not destroyed: ${error.message}`) : error;
      } else if (skipsUnreachable(discreet)) {
        reporter.warn(`Dropped from state, and not removed: ${cause.message}`);
      } else {
        throw new Error(`${cause.message}. To drop the resource from state without it, ${SKIP_UNREACHABLE}`, {
          cause: error,
        });
      }
    }
  });
}
