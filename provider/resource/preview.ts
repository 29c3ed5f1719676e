import { isPlainObject } from "es-toolkit";
import { hasStatus } from "../kubernetes/cluster";
import { ClusterUnreachable } from "../kubernetes/kubeconfig";
import { CloudEnvironmentMissing } from "../restate/cloud";
import { describeRollout } from "../rollout/forecast";
import type { Holdings } from "../rollout/holdings";
import { entryOf } from "../rollout/ledger";
import { emptyMemory, type Observation, type UpGoal } from "../rollout/model";
import { type Look, Observer } from "../rollout/observer";
import { versionReference } from "../rollout/outputs";
import { plan } from "../rollout/planner/plan";
import {
  formatPath,
  hasUnknown,
  mapChildren,
  type Marked,
  type Path,
  type Properties,
  startsWith,
  UNKNOWN,
} from "../spec/values";
import { previewAdoption } from "./adopt";
import { type Call, discreetly } from "./context";
import { requireValidChange } from "./dry-run";
import { changesOf, idOf, type Intent, upGoal } from "./goal";
import { findHoldings, NotOurs, ownerGuard } from "./ownership";
import { encodeState } from "./state";

const paths = (...dotted: string[]): Path[] => dotted.map((path) => path.split("."));
/** A change of these makes a new version. */
const IDENTIFYING = paths(
  "spec.template",
  "spec.selector",
  "spec.config",
  "spec.restate.register",
  "spec.restate.servicePath",
  "spec.restate.tunnelMode",
  "spec.restate.cloudEnvironment",
);
/** These can be unknown, and the rollout still be told. */
const INCIDENTAL = paths(
  "metadata.labels",
  "metadata.annotations",
  "spec.retains",
  "spec.restate.admin",
  "spec.restate.additionalHeaders",
);

const NOT_KNOWN = { latest: UNKNOWN, candidate: UNKNOWN };

function withoutIncidentalUnknowns(value: unknown, path: Path = []): unknown {
  if (INCIDENTAL.some((incidental) => startsWith(path, incidental))) return hasUnknown(value) ? undefined : value;
  return isPlainObject(value) && path.length < 3
    ? mapChildren(value, (child, key) => withoutIncidentalUnknowns(child, [...path, key]))
    : value;
}

const isUncheckable = (error: unknown): error is Error =>
  error instanceof ClusterUnreachable || error instanceof CloudEnvironmentMissing || hasStatus(error, 403);

/** For a cluster that this very run may make: a first rollout, with nothing there. */
function lookAtNothing(goal: UpGoal): Look {
  const { name, namespace } = goal.desired.inputs.metadata;
  const nothing: Holdings = { objects: [], records: new Map(), secretsHidden: false };
  const observation: Observation = {
    ...nothing,
    id: { name, namespace },
    now: Date.now(),
    pods: [],
    endpoints: [],
    restate: new Map(),
  };
  return { observation, plan: plan(goal, observation, emptyMemory()) };
}

function referencesAfter({ plan: { ledger, pending } }: Look, { desired }: UpGoal): object {
  const wanted = ledger && entryOf(ledger, ledger.wanted);
  const latest = ledger && entryOf(ledger, ledger.latest);
  const { paused, replicas } = desired.inputs.spec;
  if (!wanted) return NOT_KNOWN;
  if (wanted === latest && !pending) return { latest: versionReference(latest) };
  if (wanted === latest || (!paused && replicas > 0))
    return { latest: { ...versionReference(wanted), deploymentId: UNKNOWN } };
  return { latest: latest && versionReference(latest), candidate: versionReference(wanted) };
}

async function tell(call: Call, intent: Intent, causes: string[]): Promise<object> {
  const { provider, urn, reporter, signal } = call;
  const id = idOf(intent.inputs);
  const holdings = await findHoldings(call, id, intent.state?.identity).catch((error: unknown) => {
    if (!isUncheckable(error) || intent.state) throw error;
    reporter.info(`Not checked: what is in the cluster, and Restate. ${error.message}`);
  });
  const goal = await upGoal(call, intent, holdings ?? undefined);
  const observer = new Observer(provider.session, id, goal, ownerGuard(id, urn, intent.state?.identity));
  const look = holdings ? await observer.look(signal) : lookAtNothing(goal);
  if (look.plan.failure) throw new Error(look.plan.failure);
  if (holdings?.secretsHidden)
    reporter.info("Not checked: the versions' records and auto-named configuration, as this role may not list Secrets");
  for (const { outage } of look.observation.restate.values()) {
    if (outage?.kind === "unsupported") throw new Error(`spec.restate.register: ${outage.message}`);
    if (outage) reporter.warn(`Not checked: routing and unfinished work. ${outage.message}, unless this run starts it`);
  }
  const { ledger } = look.plan;
  const outgoing = ledger && ledger.wanted !== ledger.latest ? entryOf(ledger, ledger.latest) : undefined;
  const admin =
    outgoing && look.observation.restate.get(outgoing.target)?.catalog ? observer.adminOf(outgoing.target) : undefined;
  const scan = (await admin?.work(performance.now() - 5_000))?.scans.at(-1);
  const sentences = describeRollout(look, { spec: goal.desired.inputs.spec, causes, scan });
  if (sentences.length > 0) reporter.info(sentences.join("\n"));
  return referencesAfter(look, goal);
}

/** Tells the rollout in words, and returns the outputs as far as they are sure. Those that may move are unknown. */
export function preview(call: Call, intent: Intent): Promise<Marked> {
  return discreetly(call, [intent.inputs, ...(intent.state ? [intent.state.inputs] : [])], async (discreet) => {
    const { inputs, state } = intent;
    await requireValidChange(discreet, intent);
    const causes = changesOf(intent)
      .filter(({ path }) => IDENTIFYING.some((field) => startsWith(path, field) || startsWith(field, path)))
      .map(({ path }) => formatPath(path));
    const known = hasUnknown(inputs.value)
      ? { ...intent, inputs: { ...inputs, value: withoutIncidentalUnknowns(inputs.value) as Properties } }
      : intent;
    let references: object = NOT_KNOWN;
    if (state && state.identity.ownerUid === undefined) {
      await previewAdoption(discreet, known);
    } else if (hasUnknown(known.inputs.value)) {
      const fate = state?.outputs.latest
        ? `If they make a new version, it will take new calls and ${state.outputs.latest.name} will drain`
        : "The first version's name will follow from them";
      discreet.reporter.info(
        `Some inputs are not known yet${causes.length > 0 ? `, and ${causes.join(", ")} may change` : ""}. ${fate}`,
      );
    } else {
      references = await tell(discreet, known, causes).catch((error: unknown) => {
        if (!isUncheckable(error))
          throw error instanceof NotOurs ? new Error(`metadata.name: ${error.message}`) : error;
        discreet.reporter.warn(`Not checked: the rollout. ${error.message}`);
        return NOT_KNOWN;
      });
    }
    return encodeState({ inputs, outputs: { ...references, status: UNKNOWN, versions: UNKNOWN }, identity: UNKNOWN });
  });
}
