import type { Scan } from "../../../provider/restate/scan";
import type { Observation, Plan, RestateView, Step } from "../../../provider/rollout/model";
import { plan } from "../../../provider/rollout/planner/plan";
import { ANNOTATIONS, LABELS } from "../../../provider/spec/names";
import type { Planner } from "./writer";

// Planners with one safeguard taken away: each wraps the real one, and bends what it is shown or what it returns.

const shown =
  (bend: (observation: Observation) => Partial<Observation>): Planner =>
  (goal, observation, memory) =>
    plan(goal, { ...observation, ...bend(observation) }, memory);

const viewing = (bend: (view: RestateView) => Partial<RestateView>) =>
  shown(({ restate }) => ({ restate: new Map([...restate].map(([key, view]) => [key, { ...view, ...bend(view) }])) }));

const scanning = (bend: (scan: Scan, view: RestateView) => Partial<Scan>) =>
  viewing((view) => ({
    work: view.work && { scans: view.work.scans.map((scan) => ({ ...scan, ...bend(scan, view) })) },
  }));

const doing =
  (bend: (planned: Plan, observation: Observation) => Step[]): Planner =>
  (goal, observation, memory) => {
    const planned = plan(goal, observation, memory);
    return { ...planned, steps: bend(planned, observation) };
  };

const thrice = (scan: Scan) => ({ scans: [-1000, -500, 0].map((offset) => ({ ...scan, at: scan.at + offset })) });
const idsIn = ({ catalog }: RestateView) => new Set(catalog?.byId.keys());
const isDeregister = ({ kind }: Step) => kind === "deregister";

const noConfirmation = viewing(({ work }) => (work?.scans.length ? { work: thrice(work.scans.at(-1)!) } : {}));

const noAttempts = scanning(() => ({ attempts: [] }));

const noWitness = scanning((_, view) => ({ deployments: idsIn(view) }));

const errorsAsIdle = viewing((view) => {
  const idle = { at: 0, deployments: idsIn(view), routes: new Map(), attempts: [], invocations: [] };
  return view.work?.outage ? { work: thrice(idle) } : {};
});

const noScheduledWork = scanning(({ invocations }) => ({
  invocations: invocations.filter(({ status }) => status !== "scheduled"),
}));

const noDelay = shown(({ stored }) => ({
  stored: stored && {
    ...stored,
    ledger: { ...stored.ledger, policy: { ...stored.ledger.policy, drainDelaySeconds: 0 } },
  },
}));

const scalingFirst = doing(({ steps }, { objects }) => {
  const version = steps.find(isDeregister)?.version;
  const live: any = objects.find(({ kind, metadata }) => kind === "ReplicaSet" && metadata.name === version);
  if (!live?.spec.replicas) return steps;
  return [{ kind: "replace", object: { ...live, spec: { ...live.spec, replicas: 0 } }, summary: "scale to 0" }];
});

/** As if a rollback did not see the mark: it promotes the id that a stalled sweep is about to delete. */
const noRetiringMark: Planner = (goal, observation, memory) => {
  const { stored } = observation;
  if (goal.kind !== "up" || !stored) return plan(goal, observation, memory);
  const versions = stored.ledger.versions.map((entry) =>
    entry.fingerprint === goal.desired.fingerprint ? { ...entry, retiring: undefined } : entry,
  );
  return plan(goal, { ...observation, stored: { ...stored, ledger: { ...stored.ledger, versions } } }, memory);
};

/** Every object seems to carry its version's turn already, so none is written for that alone. */
const noTurnStamp = shown(({ objects, stored }) => ({
  objects: objects.map((object) => {
    const entry = stored?.ledger.versions.find(({ name }) => name === object.metadata.labels?.[LABELS.version]);
    const annotations = { ...object.metadata.annotations, [ANNOTATIONS.turn]: String(entry?.turn) };
    return entry ? { ...object, metadata: { ...object.metadata, annotations } } : object;
  }),
}));

const noForce = doing(({ steps }) =>
  steps.map((step) => (step.kind === "register" ? { ...step, force: false } : step)),
);

const noRevival = doing(({ steps, ledger }) =>
  steps.filter(({ kind, version }) => kind !== "create" || version === ledger?.wanted),
);

const noOwnership = viewing(({ catalog }) => ({
  catalog: catalog && {
    ...catalog,
    services: new Map(
      [...catalog.services].filter(([, { deploymentId }]) => catalog.byId.get(deploymentId)?.url !== "http://foreign/"),
    ),
  },
}));

/** Each with the promise that it has to break. */
export const MUTANTS: Record<string, [Planner, RegExp]> = {
  "believes one clean answer": [noConfirmation, /No stranded work|Registered means running/],
  "ignores attempts that have not journaled": [noAttempts, /attempt invocation \d+ is stranded|has no pods/],
  "believes an answer that lacks our deployment": [noWitness, /No stranded work/],
  "reads an error as no work": [errorsAsIdle, /No stranded work/],
  "ignores scheduled calls": [noScheduledWork, /scheduled invocation \d+ is stranded/],
  "sweeps with no drain delay": [noDelay, /The drain delay/],
  "scales down before it deregisters": [scalingFirst, /Registered means running/],
  "promotes an id that is marked as retiring": [noRetiringMark, /No stranded work|Success means serving/],
  "stamps no turn on objects": [noTurnStamp, /Registered means running/],
  "rolls back without force": [noForce, /does not come to an end/],
  "leaves a draining version's lost objects lost": [noRevival, /up leaves harm behind/],
  "takes a service from somebody else's deployment": [noOwnership, /Only what is ours/],
};
