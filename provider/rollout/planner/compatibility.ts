import { difference } from "es-toolkit";
import type { Catalog, ServiceInfo } from "../../restate/catalog";
import type { Scan, WorkGroup } from "../../restate/scan";
import { REGISTRATION } from "../../spec/names";
import { formatPath } from "../../spec/values";
import { isPredecessor, ownerUidOf, plural, restateOf, type Rollout, type Situation, workOf } from "./situation";
import { countOf, describeStates, isConfirmed } from "./work";

// Restate's own checks differ between versions, and `force` turns them off. These hold on every version.

export interface Compatibility {
  refusals: string[];
  /** Whether Restate has yet to confirm that no call waits for a removed handler. */
  isUnconfirmed: boolean;
  /** Whether Restate has to be told to allow a breaking change. */
  isBreaking: boolean;
}

interface Change {
  now: ServiceInfo;
  next: ServiceInfo;
}

function foreignRefusal(situation: Situation, { goal, wanted }: Rollout, { now }: Change): string[] {
  const holder = restateOf(situation, wanted).catalog?.byId.get(now.deploymentId);
  const isOurs =
    situation.ledger.versions.some(({ deploymentId }) => deploymentId === now.deploymentId) ||
    (!!holder && (holder.metadata[REGISTRATION.owner] === ownerUidOf(situation) || isPredecessor(situation, holder)));
  if (isOurs || goal.desired.inputs.spec.restate.takeOver.includes(now.name)) return [];
  return [
    `the service ${now.name} is served by ${now.deploymentId} (${holder?.url ?? "unknown URL"}), which is not ours. Rename the service, or list it in spec.restate.takeOver`,
  ];
}

function exposureRefusal({ goal }: Rollout, { now, next }: Change): string[] {
  const { services } = goal.desired.inputs.spec.restate;
  if (now.isPublic || !next.isPublic || services[now.name]?.public !== undefined) return [];
  const property = formatPath(["spec", "restate", "services", now.name, "public"]);
  return [
    `the service ${now.name} is private now, and would turn public. Declare it private in the code, or set ${property}`,
  ];
}

export function checkCompatibility(situation: Situation, rollout: Rollout, discovered: ServiceInfo[]): Compatibility {
  const { breaking } = rollout.goal.desired.inputs.spec.restate;
  const changes = discovered.flatMap((next): Change[] => {
    const now = restateOf(situation, rollout.wanted).catalog?.services.get(next.name);
    return now ? [{ now, next }] : [];
  });
  const removedBy = ({ now, next }: Change): string[] => difference(now.handlers, next.handlers);
  const isRetyped = ({ now, next }: Change): boolean => now.type !== next.type;
  const guarded = changes.filter(({ now }) => !breaking.includes(now.name));
  const shrunk = guarded.filter((change) => removedBy(change).length > 0 && !isRetyped(change));

  // Pinned calls finish on the old version. Only those that have not begun would meet the new one.
  const waitingFor = (scan: Scan | undefined, change: Change): WorkGroup[] =>
    (scan?.invocations ?? []).filter(
      ({ deploymentId, service, handler = "" }) =>
        !deploymentId && service === change.now.name && removedBy(change).includes(handler),
    );
  const scans = shrunk.length > 0 ? workOf(situation, rollout.wanted).scans : [];
  const isClean = (scan: Scan): boolean =>
    shrunk.every((change) => scan.deployments.has(change.now.deploymentId) && waitingFor(scan, change).length === 0);

  const refusals = [
    ...changes.flatMap((change) => [
      ...foreignRefusal(situation, rollout, change),
      ...exposureRefusal(rollout, change),
    ]),
    ...guarded
      .filter(isRetyped)
      .map(
        ({ now, next }) =>
          `the service ${now.name} would change from ${now.type} to ${next.type}. Rename it, or list it in spec.restate.breaking`,
      ),
    ...shrunk.flatMap((change) => {
      const waiting = waitingFor(scans.at(-1), change);
      const handlers = [...new Set(waiting.map(({ handler = "" }) => `${change.now.name}/${handler}`))].join(", ");
      const calls = `${plural(countOf(waiting), "call")} (${describeStates(waiting)})`;
      return waiting.length > 0
        ? [
            `it removes ${handlers}, awaited by ${calls}. Keep the handler until they are done, or list ${change.now.name} in spec.restate.breaking`,
          ]
        : [];
    }),
  ];
  return {
    refusals,
    isUnconfirmed: shrunk.length > 0 && !isConfirmed(scans, isClean),
    isBreaking: changes.some((change) => isRetyped(change) || removedBy(change).length > 0),
  };
}

/** The handlers that promotion would add and remove, given the services that the latest version has. */
export function describeInterfaceChange(
  catalog: Catalog | undefined,
  served: string[],
  discovered: ServiceInfo[],
): string {
  const names = (services: ServiceInfo[]): string[] =>
    services.flatMap(({ name, handlers }) => handlers.map((handler) => `${name}/${handler}`));
  const before = names(
    [...new Set([...served, ...discovered.map(({ name }) => name)])].flatMap(
      (name) => catalog?.services.get(name) ?? [],
    ),
  );
  const list = (verb: string, handlers: string[]): string[] =>
    handlers.length > 0 ? [`${verb} ${handlers.join(", ")}`] : [];
  const parts = [
    ...list("adds", difference(names(discovered), before)),
    ...list("removes", difference(before, names(discovered))),
  ];
  return parts.join(", and ") || "adds and removes no service or handler";
}
