import { sortBy, uniq } from "es-toolkit";
import { recordName } from "../inputs/names.ts";
import { perObject, UNKNOWN } from "../inputs/values.ts";
import { type KubeObject, type ReplicaSet, SERVICE_NAME_LABEL, typeOf } from "../kubernetes/objects.ts";
import { encodeLedger, type StoredLedger } from "../ledger/config-map.ts";
import { type Catalog, catalogOf, type ServiceInfo } from "../restate/catalog.ts";
import { keyOf } from "../restate/target.ts";
import { newPass } from "../rollout/drain/pass.ts";
import { emptyMemory, type Observation, realUrlOf, restateOf, type RestateView } from "../rollout/observation.ts";
import type { Plan, Step, UpGoal } from "../rollout/plan.ts";
import { plan } from "../rollout/rollout.ts";
import { admittedDigest } from "../rollout/template-drift.ts";
import { systemClock } from "./clock.ts";
import type { Environment } from "./run.ts";

/** A rolling update of 1,000 pods, one at a time, takes about that many. */
const MAX_PLANS = 4_000;

/** With no answer from a Restate, it is taken to have what the ledger says. */
function assumedCatalog(observation: Observation, target: string): Catalog {
  const versions = (observation.stored?.ledger.versions ?? []).filter((it) => it.target === target && it.deploymentId);
  const registrations = sortBy(versions, [({ phase }) => phase === "latest"]).map((version) => {
    const { deploymentId: id = "", services } = version;
    return { id, url: realUrlOf(observation, version), services, metadata: {}, headers: {}, usesHttp11: false };
  });
  const info = { type: "", isPublic: false, handlers: [] };
  const routes = registrations.flatMap(({ id, services }) =>
    services.map((name) => ({ ...info, name, deploymentId: id })),
  );
  return catalogOf(registrations, routes);
}

function idleView(catalog: Catalog): RestateView {
  const routes = new Map(catalog.services.values().map(({ name, deploymentId }) => [name, deploymentId]));
  const scan = { deployments: new Set(catalog.byId.keys()), routes, attempts: [], invocations: [] };
  const noCalls = { now: Infinity, windows: new Set<string>(), groups: [] };
  const work = { scans: [0, 60_000, 120_000].map((at) => ({ ...scan, at })) };
  return { catalog, work, calls: { answers: [noCalls, noCalls] } };
}

function withGatesPassed(stored: StoredLedger): StoredLedger {
  const versions = stored.ledger.versions.map((version) => ({ ...version, hasPassedGates: true }));
  return { ...stored, ledger: { ...stored.ledger, versions } };
}

const withAllPods = perObject((object: KubeObject): KubeObject => {
  const { kind, metadata, spec } = object as ReplicaSet;
  const status = kind === "ReplicaSet" && { observedGeneration: metadata.generation, availableReplicas: spec.replicas };
  return status ? ({ ...object, status } as KubeObject) : object;
});

/**
 * What was observed, and a future in which all goes well: each write is taken, pods are ready at once, the new code has
 * the services of the old and passes its gates and its watch, and work ends. The loop runs on it to tell where a rollout will end. Nothing is written.
 */
export class Projection implements Environment {
  readonly clock = systemClock;
  private readonly goal: UpGoal;
  private readonly catalogs = new Map<string, Catalog>();
  private observation: Observation;
  private plans = 0;

  constructor(goal: UpGoal, { observation }: Plan) {
    this.goal = goal;
    this.observation = { ...observation, memory: emptyMemory() };
  }

  plan(): Promise<Plan> {
    const { stored, objects } = this.observation;
    const targets = [keyOf(this.goal.desired.target), ...(stored?.ledger.versions ?? []).map(({ target }) => target)];
    const endpoints = objects.map(({ metadata: { name } }) => ({
      ...typeOf("EndpointSlice"),
      metadata: { name, labels: { [SERVICE_NAME_LABEL]: name } },
      endpoints: [{ addresses: [], conditions: { ready: true } }],
    }));
    const restate = new Map(uniq(targets).map((target) => [target, idleView(this.catalogAt(target))]));
    const next = plan(this.goal, {
      ...this.observation,
      stored: stored && withGatesPassed(stored),
      objects: objects.map(withAllPods),
      endpoints,
      restate,
    });
    return Promise.resolve(++this.plans < MAX_PLANS ? next : { ...next, steps: [] });
  }

  apply({ observation: { records } }: Plan, step: Step): Promise<void> {
    const { id, objects, memory } = this.observation;
    if (step.kind === "saveLedger") {
      const stored = { ledger: step.ledger, object: encodeLedger(id, step.ledger) };
      this.observation = { ...this.observation, stored, records };
    } else if (step.kind === "release") memory.released.push(step.object.uid);
    else if ("target" in step) this.call(step);
    else if ("object" in step) {
      const { kind, metadata } = step.object;
      const others = objects.filter((it) => it.kind !== kind || it.metadata.name !== metadata.name);
      if (step.hasOwnTemplate) memory.admitted[metadata.name] = admittedDigest(step.object as ReplicaSet);
      const isDelete = step.kind === "delete";
      // A record that outlived its Secret would bring a pruned version back into the ledger, over and over.
      const kept = [...this.observation.records].filter(([name]) => !isDelete || recordName(name) !== metadata.name);
      const left = { objects: isDelete ? others : [...others, step.object], records: new Map(kept) };
      this.observation = { ...this.observation, ...left };
    }
    return Promise.resolve();
  }

  nextChange(): Promise<false> {
    return Promise.resolve(false);
  }

  private catalogAt(target: string): Catalog {
    const known = this.catalogs.get(target) ?? restateOf(this.observation, { target }).catalog;
    return this.catalogs.getOrInsert(target, known ?? assumedCatalog(this.observation, target));
  }

  private call(step: Extract<Step, { target: string }>): void {
    const { stored, memory } = this.observation;
    const before = this.catalogAt(step.target);
    const [byId, services] = [new Map(before.byId), new Map(before.services)];
    const change = (name: string, to: Partial<ServiceInfo>): unknown =>
      services.set(name, { ...(services.get(name) as ServiceInfo), ...to });
    const served = [...services.values()].filter((it) =>
      stored?.ledger.versions.some(({ deploymentId }) => deploymentId === it.deploymentId),
    );
    switch (step.kind) {
      case "inspect":
        memory.discovery = { version: step.version ?? "", services: served };
        break;
      case "register": {
        const { url, useHttp11: usesHttp11, headers, metadata } = step.endpoint;
        const id = before.byUrl.get(url)?.id ?? `${UNKNOWN}-${this.plans}`;
        byId.set(id, { id, url, usesHttp11, headers, metadata, services: served.map(({ name }) => name) });
        for (const { name } of served) change(name, { deploymentId: id });
        break;
      }
      case "setHeaders":
        byId.set(step.registration.id, { ...step.registration, headers: step.headers });
        break;
      case "setPublic":
        change(step.service, { isPublic: step.isPublic });
        break;
      case "configure":
        memory.configured.push(`${step.service} ${step.deploymentId}`);
        break;
      case "checkWork":
        memory.passes[step.order.key] = {
          ...newPass({ now: this.observation.now, slots: 0, attempts: 0, attemptsThere: 0 }),
          isDone: true,
        };
        break;
      case "settleWork":
        Object.assign(memory, { settledAt: step.moved?.at, landed: step.ids });
        break;
      case "moveWork":
        break;
      case "deregister":
        byId.delete(step.deploymentId);
    }
    this.catalogs.set(step.target, catalogOf([...byId.values()], [...services.values()]));
  }
}
