import { isEqual, mapKeys, mapValues } from "es-toolkit";
import { endpointsOf, isServingEndpoint } from "../../kubernetes/objects";
import type { Endpoint } from "../../restate/admin";
import type { Registration } from "../../restate/catalog";
import type { Outage } from "../../restate/errors";
import { keyOf } from "../../restate/target";
import { REGISTRATION } from "../../spec/names";
import { formatId, type Ledger, withEntry } from "../ledger";
import type { Plan, Step, Wait } from "../model";
import { checkCompatibility } from "./compatibility";
import { diagnose } from "./diagnosis";
import { recreateWait } from "./recreate";
import { isServing } from "./registrations";
import { paceOf } from "./rolling";
import {
  availableOf,
  liveSizeOf,
  ownerUidOf,
  registrationOf,
  replicaSetOf,
  restateOf,
  type Rollout,
  rolloutOf,
  routedTo,
  runningBeside,
  type Situation,
} from "./situation";
import { judge } from "./verdict";
import { inputsOf, recordOf } from "./wanted-record";

export type Progress = Pick<Plan, "wait" | "pending" | "failure"> & { steps?: Step[] };

/** A Restate that the same run makes has its Service within seconds, but its pods may take minutes. */
const PATIENCE_SECONDS: Record<Outage["kind"], number | undefined> = {
  absent: 60,
  silent: 120,
  starting: undefined,
  denied: 0,
  unsupported: 0,
};

export function outageWait({ kind, message }: Outage): Wait {
  return { message, progress: "restate", patienceSeconds: PATIENCE_SECONDS[kind] };
}

const waitFor = (message: string): Progress => ({ wait: { message, progress: message } });

function endpointOf(situation: Situation, { goal, wanted }: Rollout): Endpoint {
  const record = recordOf(situation, wanted);
  const own = (record ? inputsOf(record) : goal.desired.inputs).spec.restate;
  const { additionalHeaders = {} } =
    keyOf(goal.desired.target) === wanted.target ? goal.desired.inputs.spec.restate : own;
  return {
    url: wanted.url,
    useHttp11: own.useHttp11,
    headers: mapValues(
      mapKeys(additionalHeaders, (_, name) => name.toLowerCase()),
      (value) => value.trim(),
    ),
    metadata: {
      [REGISTRATION.owner]: ownerUidOf(situation),
      [REGISTRATION.urn]: goal.urn,
      [REGISTRATION.id]: formatId(situation.observation.id),
      [REGISTRATION.version]: wanted.name,
      [REGISTRATION.useHttp11]: String(own.useHttp11),
    },
  };
}

function whyRegister(situation: Situation, { wanted }: Rollout, endpoint: Endpoint): string | undefined {
  const registration = registrationOf(situation, wanted);
  if (wanted.name !== situation.ledger.latest) return `${wanted.name} is not promoted yet`;
  if (!registration) return `the registration of ${wanted.name} is lost`;
  if (!isServing(situation, wanted)) return `routing has moved away from ${wanted.name}`;
  const usedHttp11 =
    registration.metadata[REGISTRATION.useHttp11] ??
    (wanted.url.startsWith("http:") ? String(registration.usesHttp11) : undefined);
  return usedHttp11 === String(!endpoint.useHttp11) ? "spec.restate.useHttp11 changed" : undefined;
}

function awaitPods(situation: Situation, { goal, wanted }: Rollout, needed: number): Progress | undefined {
  if (availableOf(situation, wanted) >= needed) return undefined;
  const trouble = diagnose(situation, wanted, goal.desired.inputs.spec.maxRestarts);
  if (trouble?.isFinal) return { failure: trouble.message };
  const size = Math.max(needed, liveSizeOf(situation, wanted));
  const progress = `${Math.min(size, replicaSetOf(situation, wanted)?.status?.availableReplicas ?? 0)}/${size} pods available`;
  return { wait: { message: trouble ? `${progress}: ${trouble.message}` : progress, progress } };
}

function declaredVisibility({ goal }: Rollout, services: string[]): [string, boolean][] {
  return services.flatMap((name): [string, boolean][] => {
    const declared = goal.desired.inputs.spec.restate.services[name]?.public;
    return declared === undefined ? [] : [[name, declared]];
  });
}

/** Pods, then endpoints, then Restate's dry run, then our own checks. Returns nothing once all have passed. */
function vet(situation: Situation, rollout: Rollout): Progress | undefined {
  const { wanted } = rollout;
  const { discovery } = situation.memory;
  const recreating = recreateWait(situation);
  if (recreating) return { wait: recreating };
  const isRepair = wanted.name === situation.ledger.latest;
  const pods = awaitPods(situation, rollout, isRepair ? 1 : paceOf(situation, rollout).toPromote);
  if (pods) return pods;
  if (!endpointsOf(situation.observation.endpoints, wanted.name).some(isServingEndpoint))
    return waitFor("waiting for the Service's endpoints");
  if (discovery?.version !== wanted.name) {
    const { target, name: version } = wanted;
    return {
      ...waitFor("registering"),
      steps: [
        {
          kind: "inspect",
          target,
          endpoint: endpointOf(situation, rollout),
          version,
          summary: `check ${version} with Restate`,
        },
      ],
    };
  }
  const { refusals, isUnconfirmed } = checkCompatibility(situation, rollout, discovery.services);
  if (refusals.length > 0) return { failure: refusals.join("; and ") };
  const message = "confirming that no call waits for a removed handler";
  return isUnconfirmed ? { wait: { message, progress: message, isForWork: true } } : undefined;
}

function registerStep(situation: Situation, rollout: Rollout): Step {
  const { name: version, target, url } = rollout.wanted;
  const services = situation.memory.discovery?.services ?? [];
  return {
    kind: "register",
    target,
    endpoint: endpointOf(situation, rollout),
    // A known URL becomes latest only with `force`.
    force: restateOf(situation, rollout.wanted).catalog?.byUrl.has(url) ?? false,
    breaking: checkCompatibility(situation, rollout, services).isBreaking,
    visibility: declaredVisibility(
      rollout,
      services.map(({ name }) => name),
    ),
    version,
    summary: `register ${version}`,
  };
}

/**
 * New headers reach every version that had the same ones as the latest. The latest comes last, so that a crash in
 * between leaves the old headers to be recognised by.
 */
function headerSteps(situation: Situation, rollout: Rollout, registration: Registration): Step[] {
  const { headers } = endpointOf(situation, rollout);
  if (isEqual(registration.headers, headers)) return [];
  const { wanted } = rollout;
  const alike = runningBeside(situation, wanted).filter((entry) => {
    return (
      entry.target === wanted.target &&
      !entry.retiring &&
      !entry.stopped &&
      isEqual(registrationOf(situation, entry)?.headers, registration.headers)
    );
  });
  return (alike.length > 0 ? alike : [wanted]).flatMap((entry): Step[] => {
    const own = registrationOf(situation, entry);
    const { name: version, target } = entry;
    return own
      ? [
          {
            kind: "setHeaders",
            target,
            registration: own,
            headers,
            version,
            summary: `update the headers of ${version}`,
          },
        ]
      : [];
  });
}

function visibilitySteps(situation: Situation, rollout: Rollout): Step[] {
  const { wanted } = rollout;
  const routed = situation.ledger.versions
    .filter(({ target }) => target === wanted.target)
    .flatMap((entry) => routedTo(situation, entry));
  return declaredVisibility(rollout, routed)
    .filter(([service, isPublic]) => restateOf(situation, wanted).catalog?.services.get(service)?.isPublic !== isPublic)
    .map(([service, isPublic]) => ({
      kind: "setPublic",
      target: wanted.target,
      service,
      isPublic,
      summary: `make ${service} ${isPublic ? "public" : "private"}`,
    }));
}

function isPaused({ ledger }: Situation, { goal, wanted }: Rollout): boolean {
  return goal.desired.inputs.spec.paused && wanted.name !== ledger.latest;
}

export function notePausedInspection(situation: Situation): Ledger {
  const rollout = rolloutOf(situation);
  const hasPassed =
    rollout &&
    isPaused(situation, rollout) &&
    situation.memory.discovery &&
    !rollout.wanted.retiring &&
    !vet(situation, rollout);
  return hasPassed ? withEntry(situation.ledger, rollout.wanted.name, { inspected: true }) : situation.ledger;
}

/** Takes the wanted version to where Restate routes to it. `isWritten` says that its objects are all as planned. */
export function promote(situation: Situation, rollout: Rollout, isWritten: boolean): Progress {
  const { wanted, goal } = rollout;
  const { outage } = restateOf(situation, wanted);
  if (outage) return { wait: outageWait(outage) };
  const visibility = visibilitySteps(situation, rollout);
  if (goal.desired.inputs.spec.replicas === 0 || (isPaused(situation, rollout) && wanted.inspected))
    return { steps: visibility };

  const pending = whyRegister(situation, rollout, endpointOf(situation, rollout));
  const registration = registrationOf(situation, wanted);
  if (wanted.retiring) {
    const progress = `finishing the retirement of ${wanted.name}, to register it anew`;
    const { hold } = judge(situation, wanted);
    return { pending, wait: { message: hold ? `${progress}: ${hold.message}` : progress, progress } };
  }
  if (!pending && registration) {
    const pods = awaitPods(situation, rollout, wanted.settled ? 1 : paceOf(situation, rollout).toSettle);
    return { ...pods, steps: [...visibility, ...headerSteps(situation, rollout, registration)] };
  }
  const foreign = registration ? undefined : restateOf(situation, wanted).catalog?.byUrl.get(wanted.url);
  if (
    foreign &&
    foreign.metadata[REGISTRATION.urn] !== goal.urn &&
    !situation.ledger.predecessors?.includes(foreign.id)
  ) {
    return {
      failure: `its URL is registered as ${foreign.id}, which is not ours. Change the template, or remove that deployment`,
    };
  }
  const steps = isWritten && !isPaused(situation, rollout) ? [registerStep(situation, rollout)] : [];
  return { pending, ...(vet(situation, rollout) ?? { ...waitFor("registering"), steps }) };
}
