import { REGISTRATION } from "../inputs/names.ts";
import { latestOf, type Version, versionOf } from "../ledger/ledger.ts";
import { diagnose, type Trouble } from "../workload/diagnosis.ts";
import { outageWait } from "./claim.ts";
import { isBreaking } from "./gates/compatibility.ts";
import { namesOf, refusing } from "./gates/gate.ts";
import { checkGates, refusalsByName } from "./gates/index.ts";
import { notePassedGates } from "./gates/user-gates.ts";
import {
  activePodsOf,
  availableOf,
  hasEndpoint,
  liveSizeOf,
  realUrlOf,
  replicaSetOf,
  restateOf,
} from "./observation.ts";
import { type DrainStatus, type Progress, type Step, waitFor } from "./plan.ts";
import { endpointOf, headerSteps, registerStep, routeBackSteps, takenServices } from "./routing.ts";
import { isOff } from "./sizes.ts";
import { isPaused, isServing, registrationOf, type Up, wantedOf } from "./snapshot.ts";
import { strategyOf } from "./strategies/index.ts";
import { isRecreating } from "./strategies/recreate.ts";
import { otherWithPods } from "./strategies/stopped.ts";
import { transition } from "./version.ts";
import { goBackSteps } from "./watch/reject.ts";

function whyRegister(up: Up): string | undefined {
  const wanted = wantedOf(up);
  const registration = registrationOf(up, wanted);
  if (wanted.phase !== "latest") return `${wanted.name} is not promoted yet`;
  if (!registration) return `the registration of ${wanted.name} is lost`;
  if (!isServing(up, wanted)) return `routing has moved away from ${wanted.name}`;
  const { url, useHttp11 } = endpointOf(up, wanted);
  const usedHttp11 =
    registration.metadata[REGISTRATION.useHttp11] ??
    (url.startsWith("http:") ? String(registration.usesHttp11) : undefined);
  return usedHttp11 === String(!useHttp11) ? "spec.restate.useHttp11 changed" : undefined;
}

function troubleOf(up: Up, version: Version): Trouble | undefined {
  const limits = {
    maxRestarts: up.spec.maxRestarts,
    earlier: up.memory.restartsBefore ?? {},
    isComplete: version.phase === "latest" && up.ledger.progress !== "progressing",
  };
  return diagnose(replicaSetOf(up, version), activePodsOf(up, version.name), limits);
}

/** First what the strategy waits for, and then so many available pods. */
function awaitPods(up: Up, needed: number): Progress | undefined {
  const wanted = wantedOf(up);
  const wait = strategyOf(up.spec).wait?.(up);
  if (wait) return { wait };
  if (availableOf(up, wanted) >= needed) return undefined;
  const trouble = troubleOf(up, wanted);
  if (trouble?.isFinal) return { failure: trouble.message };
  const size = Math.max(needed, liveSizeOf(up, wanted));
  const progress = `${Math.min(size, replicaSetOf(up, wanted)?.status?.availableReplicas ?? 0)}/${size} pods available`;
  return { wait: { message: trouble ? `${progress}: ${trouble.message}` : progress, progress } };
}

/** Pods, then endpoints, then Restate's dry run, then the gates. Returns nothing once all have passed. */
function awaitGates(up: Up): Progress | undefined {
  const wanted = wantedOf(up);
  const { name: version, target, phase } = wanted;
  const { discovery } = up.memory;
  const pods = awaitPods(up, phase === "latest" ? 1 : strategyOf(up.spec).pace(up).toPromote);
  if (pods) return pods;
  if (!hasEndpoint(up, wanted)) return waitFor("waiting for the Service's endpoints");
  if (discovery?.version === version) return checkGates(up, discovery.services);
  const summary = `check ${version} with Restate`;
  const step: Step = { kind: "inspect", target, endpoint: endpointOf(up, wanted), version, summary };
  return { ...waitFor("registering"), steps: [step] };
}

/** Notes that a paused version has passed its gates, or that the latest has had all its pods. */
export function noteProgress(before: Up): Up {
  const up = notePassedGates(before);
  const wanted = wantedOf(up);
  if (isPaused(up) && up.memory.discovery && wanted.phase !== "retiring" && !awaitGates(up))
    return transition(up, wanted, { type: "passedGates" });
  if (wanted.phase !== "latest" || up.ledger.progress === "complete") return up;
  const strategy = strategyOf(up.spec);
  const { size, toComplete } = strategy.pace(up);
  if (liveSizeOf(up, wanted) !== size || availableOf(up, wanted) < toComplete) return up;
  return transition(strategy.finish?.(up) ?? up, wanted, { type: "completed" });
}

/** Why a gate would refuse the wanted version once it runs, if its services are known from before. */
export function foreseeRefusal(up: Up): string | undefined {
  const wanted = wantedOf(up);
  const services = wanted.services.length > 0 ? wanted.services : up.goal.expectedServices;
  const meetsGates = up.spec.replicas > 0 && (isRecreating(up) || whyRegister(up) !== undefined);
  if (!services || !meetsGates || takenServices(up).length > 0) return undefined;
  const { failure } = refusing(refusalsByName(up, services)) ?? {};
  return failure && `${wanted.name} cannot be registered: ${failure}`;
}

/** Takes the wanted version to where Restate routes to it. It is registered only once none of `writes` is its own. */
export function promote(up: Up, drains: Map<string, DrainStatus>, writes: Step[]): Progress {
  const { ledger, spec, goal, memory } = up;
  const wanted = wantedOf(up);
  const { outage, catalog } = restateOf(up, wanted);
  if (outage) return { wait: outageWait(outage) };
  if (spec.replicas === 0) return { heldBack: "while spec.replicas is 0" };
  if (isPaused(up) && ledger.progress === "paused") return { heldBack: "with no calls while spec.paused is set" };

  const pending = whyRegister(up);
  if (!pending) {
    const needed = ledger.progress === "complete" ? 1 : strategyOf(spec).pace(up).toComplete;
    return { ...awaitPods(up, needed), steps: headerSteps(up) };
  }
  if (wanted.phase === "retiring") {
    const progress = `finishing the retirement of ${wanted.name}, to register it anew`;
    const { hold } = drains.get(wanted.name) ?? {};
    return { pending, wait: { message: hold ? `${progress}: ${hold.message}` : progress, progress } };
  }
  const atUrl = catalog?.byUrl.get(realUrlOf(up, wanted));
  const isForeign = atUrl && !registrationOf(up, wanted) && atUrl.metadata[REGISTRATION.urn] !== goal.urn;
  if (isForeign && !ledger.predecessors?.includes(atUrl.id))
    return {
      failure: `its URL is registered as ${atUrl.id}, which is not ours. Change the template, or remove that deployment`,
    };

  if (goBackSteps(up).some(({ version }) => version === wanted.name)) return { pending, ...waitFor("routing back") };
  // Routing goes back first, so that the gates compare the candidate with the latest version, and not with itself.
  if (wanted.phase !== "latest" && routeBackSteps(up).length > 0) return { pending, ...waitFor("routing back") };
  const gates = awaitGates(up);
  if (gates) return { pending, ...gates };
  const { services = [] } = memory.discovery ?? {};
  const mayRegister = !isPaused(up) && writes.every(({ version }) => version !== wanted.name);
  const step = registerStep(up, wanted, namesOf(services), isBreaking(up, services));
  return { pending, ...waitFor("registering"), steps: mayRegister ? [step] : [] };
}

/** After a failure, `up` stays until a version that `Recreate` stopped has a pod again, unless that is broken too. */
export function awaitRecovery(up: Up, drains: Map<string, DrainStatus>): Progress {
  const { ledger } = up;
  const [wanted, latest] = [versionOf(ledger, ledger.wanted), latestOf(ledger)];
  // Until it is retired, pods that registered themselves would do so again at each restart.
  if (wanted && !wanted.hasServed && drains.get(wanted.name)?.hold?.reason === "Confirming")
    return { wait: { message: `deregistering ${wanted.name}`, progress: "deregistering", isForWork: true } };
  if (!latest || latest === wanted || !ledger.policy.recreate || isOff(up, latest)) return {};
  if (availableOf(up, latest) > 0 || troubleOf(up, latest)?.isFinal) return {};
  const other = otherWithPods(up, latest);
  return waitFor(`bringing ${latest.name} back${other ? `, once the pods of ${other} have stopped` : ""}`);
}
