import { noop, pick, union } from "es-toolkit";
import type { Retained } from "../inputs/inputs.ts";
import { ANNOTATIONS, LABELS, MANAGER } from "../inputs/names.ts";
import { ApiError, hasStatus } from "../kubernetes/cluster.ts";
import { messageOf } from "../kubernetes/http.ts";
import { referenceTo, type ReplicaSet } from "../kubernetes/objects.ts";
import { encodeLedger, isLedger } from "../ledger/config-map.ts";
import { entriesFor, withEntries } from "../ledger/history.ts";
import { versionOf } from "../ledger/ledger.ts";
import { isOursAs } from "../ledger/owned-objects.ts";
import type { Admin, Endpoint } from "../restate/admin.ts";
import { RestateError } from "../restate/errors.ts";
import { type Observation, restateOf } from "../rollout/observation.ts";
import type { Step } from "../rollout/plan.ts";
import { admittedDigest } from "../rollout/template-drift.ts";
import { overriddenIn } from "../workload/admission.ts";
import { describeObject, type Write } from "../workload/converge.ts";
import { checkWork, type MoveContext } from "./check-work.ts";
import { callInTrial, registerInTrial } from "./gate-calls.ts";
import { authorOf, postEvent, userOf } from "./history.ts";
import { moveWork, settleWork } from "./move-work.ts";
import type { Observer } from "./observer.ts";
import { StepFailed } from "./step-failed.ts";

interface Context {
  observer: Observer;
  observation: Observation;
  signal: AbortSignal;
}

/** A conflict means that our view was behind. Catching up is the remedy, and the next plan starts from there. */
async function write(
  { observer, observation, signal }: Context,
  step: Write & Pick<Step, "version">,
): Promise<boolean> {
  const { kind, object, version } = step;
  const { cluster } = observer.session;
  const store = observer.session.store(object, observer.id.namespace);
  try {
    if (kind === "delete") await cluster.delete(object, { signal }).then(() => store.forget(object));
    else {
      const written = await cluster[kind](object, { signal });
      if (isLedger(written)) observer.freshness.noteOwnLedger(written);
      if (step.hasOwnTemplate) observer.memory.admitted[object.metadata.name] = admittedDigest(written as ReplicaSet);
      store.put(written);
      const { fields, needed } = overriddenIn(object, written);
      observer.memory.overridden = union(observer.memory.overridden, needed ? [] : fields);
      if (needed) {
        const wayOut = `Exempt objects with the label ${LABELS.managedBy}=${MANAGER} from that webhook or policy`;
        throw new StepFailed(
          `admission has changed ${needed} of ${describeObject(object)}, which has to stay as it is written. ${wayOut}`,
          1,
        );
      }
    }
    return true;
  } catch (error) {
    if (!hasStatus(error, 409) && !(kind === "replace" && hasStatus(error, 404))) throw error;
    const live = await cluster.get(referenceTo(object), { signal });
    if (live && (kind === "delete" || isOursAs(live, object))) {
      store.put(live);
      return false;
    }
    store.forget(object);
    if (!live || kind !== "create" || live.metadata.deletionTimestamp) return false;
    const entry = versionOf(observation.stored?.ledger, version);
    if (!entry || entry.deploymentId || observation.stored?.ledger.rollback) {
      const wayOut = "Remove it, or choose another metadata.name";
      throw new StepFailed(`${describeObject(live)} exists, and is not ours. ${wayOut}`, 1);
    }
    observer.memory.taken.push(entry.name);
    return false;
  }
}

async function release({ observer, signal }: Context, retained: Retained): Promise<void> {
  const { session, memory, goal } = observer;
  try {
    const live = await session.cluster.get(retained, { signal });
    if (live?.metadata.uid === retained.uid && live.metadata.annotations?.[ANNOTATIONS.keep] !== "true")
      await session.cluster.delete(live, { signal });
    memory.released.push(retained.uid);
  } catch (error) {
    if (goal.kind === "sweep" && hasStatus(error, 403)) memory.unreleasable.push(retained.uid);
    else if (!hasStatus(error, 409)) throw error;
  }
}

async function change({ observer }: Context, target: string, call: (admin: Admin) => Promise<void>): Promise<void> {
  const admin = observer.adminOf(target);
  try {
    if (admin) await call(admin);
  } finally {
    // Also after an error: the request may have gone through, and only its reply been lost.
    observer.freshness.noteRestateChange();
  }
}

async function inspect(
  { observer, observation, signal }: Context,
  step: Extract<Step, { kind: "inspect" }>,
): Promise<void> {
  const routedIn = observer.routes.remainingMs(step.version ?? "", observer.clock.now());
  if (routedIn > 0) await observer.clock.sleep(routedIn, signal);
  const admin = observer.adminOf(step.target);
  if (!admin) return;
  const services = await admin.discover(step.endpoint, signal);
  const served = restateOf(observation, step).catalog?.services;
  const removesHandler = services.some(({ name, handlers }) =>
    served?.get(name)?.handlers.some((it) => !handlers.includes(it)),
  );
  const subscribed = removesHandler ? await admin.subscribed(signal) : undefined;
  observer.memory.discovery = { version: step.version ?? "", services, subscribed };
}

async function saveLedger(context: Context, step: Extract<Step, { kind: "saveLedger" }>): Promise<void> {
  const { observer, observation } = context;
  const { cluster } = observer.session;
  const { stored } = observation;
  const happened = entriesFor(stored?.ledger, step.ledger, authorOf(observer.goal, observation));
  // Asked for at the first write, so that the answer is there by the promotion.
  const asked = userOf(cluster);
  const user = happened.length > 0 ? await asked : undefined;
  const entries = happened.map((entry) => ({ ...entry, user }));
  const object = encodeLedger(observer.id, withEntries(step.ledger, entries), stored?.object);
  if (await write(context, { ...step, kind: stored ? "replace" : "create", object }))
    observer.events.push(...entries.map((entry) => postEvent(cluster, observation, entry)));
}

async function withInvocations(
  context: Context,
  target: string,
  act: (context: MoveContext) => Promise<void>,
): Promise<void> {
  const invocations = context.observer.adminOf(target)?.invocations;
  if (invocations) await act({ ...context, invocations });
}

function carryOut(context: Context, step: Step): Promise<void> {
  const { observer, signal } = context;
  switch (step.kind) {
    case "saveLedger":
      return saveLedger(context, step);
    case "create":
    case "replace":
    case "delete":
      return write(context, step).then(noop);
    case "release":
      return release(context, step.object);
    case "inspect":
      return inspect(context, step);
    case "registerInTrial":
      return registerInTrial(observer, step, signal);
    case "callInTrial":
      return callInTrial(observer, step, signal);
    case "checkWork":
      return withInvocations(context, step.target, (it) => checkWork(it, step.order));
    case "moveWork":
      return change(context, step.target, () =>
        withInvocations(context, step.target, (it) => moveWork(it, step.order)),
      );
    case "settleWork":
      return withInvocations(context, step.target, (it) => settleWork(it, step));
    case "register":
      return change(context, step.target, async (admin) => {
        // Registering resets visibility, and not even Ctrl-C may leave a private service public.
        const mayStop = step.visibility.every(([, isPublic]) => isPublic);
        await admin.register(step.endpoint, pick(step, ["force", "breaking"]), mayStop ? signal : undefined);
        await Promise.all(step.visibility.map(([service, isPublic]) => admin.setPublic(service, isPublic)));
      });
    case "setHeaders":
      return change(context, step.target, (admin) => admin.setHeaders(step.registration, step.headers, signal));
    case "setPublic":
      return change(context, step.target, (admin) => admin.setPublic(step.service, step.isPublic, signal));
    case "configure":
      return change(context, step.target, async (admin) => {
        await admin.configure(step.service, step.settings, signal);
        observer.memory.configured.push(`${step.service} ${step.deploymentId}`);
      });
    case "deregister":
      return change(context, step.target, async (admin) => {
        await admin.deregister(step.deploymentId, signal);
        observer.memory.deregistered.push(step.deploymentId);
      });
  }
}

function hintFor(error: unknown, { useHttp11 }: Endpoint): string {
  const code = error instanceof RestateError ? error.code : undefined;
  if (code === "META0014") return `. The pods speak another HTTP version: set spec.restate.useHttp11 to ${!useHttp11}`;
  if (code && code !== "META0003") return "";
  return ". Check that the pods serve Restate on the port named restate (else the first port, else 9080) at spec.restate.servicePath, that spec.restate.useHttp11 suits them, and that no NetworkPolicy shuts Restate out";
}

function attemptsFor(error: unknown): number {
  if (error instanceof ApiError) return error.refuser === "quota" ? Infinity : 1;
  if (!(error instanceof RestateError)) return Infinity;
  // A mesh that is still spreading routes can answer in HTTP/1.1 for a moment.
  if (error.code === "META0014") return 4;
  if (error.code && error.code !== "META0003") return 1;
  return error.status >= 500 || [404, 408, 429].includes(error.status) ? Infinity : 1;
}

export async function applyStep(context: Context, step: Step): Promise<void> {
  try {
    await carryOut(context, step);
  } catch (error) {
    context.signal.throwIfAborted();
    if (error instanceof StepFailed || !("target" in step || error instanceof ApiError)) throw error;
    const message = messageOf(error).replace(/[.\s]+$/, "");
    const url = versionOf(context.observation.stored?.ledger, step.version)?.url ?? "the version";
    const cause =
      "endpoint" in step
        ? `Restate could not take ${url}: ${message}${hintFor(error, step.endpoint)}`
        : `${"order" in step ? "" : "could not "}${step.summary}: ${message}`;
    throw new StepFailed(cause, attemptsFor(error), { cause: error });
  }
}
