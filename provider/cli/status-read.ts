import { groupBy, sumBy, uniq } from "es-toolkit";
import { allPods } from "../engine/pods.ts";
import type { VersionOutput } from "../inputs/outputs.ts";
import { redact, secretTexts } from "../inputs/secrets.ts";
import { timestamp } from "../inputs/text.ts";
import { messageOf } from "../kubernetes/http.ts";
import { type DeploymentId, formatId, isRunning, type Version, versionOf } from "../ledger/ledger.ts";
import { callsOn, commonestError, type Health, type Problem, problemsOf, servingOf, workOn } from "../report/health.ts";
import { outputsOf } from "../report/outputs.ts";
import { describeOverrides } from "../report/steps.ts";
import type { Admin } from "../restate/admin.ts";
import type { CallGroup } from "../restate/calls.ts";
import { withoutPath } from "../restate/catalog.ts";
import type { Scan } from "../restate/scan.ts";
import type { WakeTimes } from "../restate/wake-times.ts";
import { availableOf, restateOf } from "../rollout/observation.ts";
import { isEdited } from "../rollout/template-drift.ts";
import { describeRejection } from "../rollout/watch/reject.ts";
import { watchWait } from "../rollout/watch/watch.ts";
import { findOrphans } from "./orphans.ts";
import { blankerOf } from "./output.ts";
import { findDeployments, type Scope } from "./scope.ts";
import { previewSweep, type SweepPreview } from "./sweep-preview.ts";

export const RECENT_MINUTES = 5;

/** The unfinished invocations of one handler. */
export interface HandlerWork {
  handler: string;
  count: number;
  /** By status. */
  states: Record<string, number>;
  exampleInvocationId?: string;
  /** When the first and the last of their sleeps end. */
  firstWakeAt?: string;
  lastWakeAt?: string;
}

export interface VersionStatus extends VersionOutput {
  availableReplicas: number;
  /** Those that began in the last minutes. `failing` ones are retrying or paused. Absent if Restate did not say. */
  calls?: { count: number; failed: number; failing: number; commonestError?: string };
  work?: HandlerWork[];
}

export interface DeploymentStatus extends DeploymentId {
  /** The URN of the Pulumi resource. */
  owner: string;
  drainDelaySeconds: number;
  /** The version that `spec.rollbackTo` asks for. */
  rollbackTo?: string;
  serving: Record<string, string | null>;
  problems: Problem[];
  /** How it differs from its program: a rollback, a rejection, a hold, an edit by hand. */
  notes: string[];
  versions: VersionStatus[];
}

export interface OrphanStatus extends DeploymentId {
  version: string;
  deploymentId: string;
  url: string;
  services: string[];
  unfinishedInvocations?: number;
}

/** What `status -o json` prints. */
export interface Status {
  deployments: DeploymentStatus[];
  orphans: OrphanStatus[];
  errors: string[];
}

interface Answers {
  scan?: Scan;
  calls?: CallGroup[];
  wakeTimes: WakeTimes[];
}

const runningOf = ({ plan }: SweepPreview): Version[] =>
  (plan.observation.stored?.ledger.versions ?? []).filter(
    (it) => isRunning(it) && restateOf(plan.observation, it).catalog,
  );

/** Each Restate is asked the same few questions, however many deployments it has. */
async function ask(
  admin: Admin,
  versions: Version[],
  { maxAgeMs, withWakeTimes }: Detail,
  onError: (message: string) => void,
): Promise<Answers> {
  const windows = uniq(versions.flatMap(({ services }) => services)).map((service) => ({
    service,
    from: RECENT_MINUTES * 60_000,
  }));
  const [work, calls] = await Promise.all([
    admin.work(performance.now() - maxAgeMs),
    windows.length > 0 ? admin.calls.get(windows) : undefined,
  ]);
  const outage = work.outage ?? calls?.outage;
  if (outage) onError(outage.message);
  const scan = work.scans.at(-1);
  const old = new Set(versions.flatMap(({ phase, deploymentId }) => (phase === "latest" ? [] : (deploymentId ?? []))));
  const hasOldWork = scan?.invocations.some(({ deploymentId = "" }) => old.has(deploymentId));
  // They are a detail, and their query is the one that a large Restate may not finish.
  const wakeTimes = withWakeTimes && hasOldWork ? await admin.wakeTimes([...old]).catch(() => []) : [];
  return { scan, calls: calls?.answers.at(-1)?.groups, wakeTimes };
}

function versionStatus(health: Health, output: VersionOutput, wakeTimes: WakeTimes[]): VersionStatus {
  const version = versionOf(health.ledger, output.name);
  if (!version?.deploymentId) return { ...output, availableReplicas: version ? availableOf(health, version) : 0 };
  const [calls, groups] = [callsOn(health, version), workOn(health, version)];
  const error = commonestError(calls ?? []);
  const secrets = (): string[] => [...health.records.values()].flatMap(({ inputs }) => secretTexts(inputs));
  const byHandler = Object.entries(groupBy(groups ?? [], ({ service = "", handler = "" }) => `${service}/${handler}`));
  const work = byHandler.map(([handler, alike]): HandlerWork => {
    const wakes = wakeTimes.find(
      (it) => it.deployment === version.deploymentId && `${it.service}/${it.handler}` === handler,
    );
    const states = Object.entries(groupBy(alike, ({ status }) => status)).map(
      ([status, same]) => [status, sumBy(same, ({ count }) => count)] as const,
    );
    return {
      handler,
      count: sumBy(alike, ({ count }) => count),
      states: Object.fromEntries(states),
      exampleInvocationId: alike[0]?.examples[0],
      ...(wakes && { firstWakeAt: timestamp(wakes.first), lastWakeAt: timestamp(wakes.last) }),
    };
  });
  return {
    ...output,
    availableReplicas: availableOf(health, version),
    calls: calls && {
      count: sumBy(calls, ({ count }) => count),
      failed: sumBy(calls, ({ failed }) => failed),
      failing: sumBy(calls, ({ stuck }) => stuck),
      commonestError: error && redact(error, secrets()),
    },
    work: groups && work.sort((a, b) => b.count - a.count || a.handler.localeCompare(b.handler, "en")),
  };
}

async function deploymentStatus(
  { session }: Scope,
  { observer, plan }: SweepPreview,
  answers: Map<Admin, Answers>,
): Promise<DeploymentStatus[]> {
  const { observation } = plan;
  const { id, stored, restate } = observation;
  const outputs = outputsOf(plan);
  if (!stored || !outputs) return [];
  const { ledger } = stored;
  const found = [...restate.keys()].flatMap((key) => {
    const admin = observer.adminOf(key);
    return admin && answers.has(admin) ? [{ key, ...answers.get(admin) }] : [];
  });
  const health: Health = {
    ...observation,
    ...(await allPods(session, id, observation)),
    ledger,
    scans: new Set(),
    scanOf: new Map(found.flatMap(({ key, scan }) => (scan ? [[key, scan]] : []))),
    callsOf: new Map(found.flatMap(({ key, calls }) => (calls ? [[key, calls]] : []))),
  };
  const wakeTimes = found.flatMap((it) => it.wakeTimes ?? []);
  const asked = versionOf(ledger, ledger.asked);
  const notes = [
    ...describeOverrides(plan),
    ...(asked?.rejected ? [`${describeRejection(asked)}. The program still asks for it, so pulumi up fails`] : []),
    ...(watchWait(health)
      ? ["Its latest version is being watched. If no run is at work, the next up or sweep finishes that"]
      : []),
    ...ledger.versions
      .filter((version) => isEdited(observation, version))
      .map(({ name }) => `The pod template of ${name} was edited by hand. pulumi up puts it back`),
  ];
  const blank = blankerOf(observation);
  return [
    {
      ...id,
      owner: ledger.owner,
      drainDelaySeconds: ledger.policy.drainDelaySeconds,
      rollbackTo: ledger.rollback?.name,
      serving: servingOf(health),
      problems: problemsOf(health).map((problem) => ({ ...problem, message: blank(problem.message) })),
      notes,
      versions: outputs.versions.map((output) => versionStatus(health, output, wakeTimes)),
    },
  ];
}

export interface Detail {
  /** How old Restate's answer about work may be. */
  maxAgeMs: number;
  withWakeTimes: boolean;
}

export async function readStatus(scope: Scope, detail: Detail): Promise<Status> {
  const errors: string[] = [];
  const onError = (message: string): unknown => errors.push(message);
  const results = (await findDeployments(scope, onError)).map(async (id) => {
    try {
      const result = await previewSweep(scope, id);
      for (const outage of result.outages) onError(`${formatId(id)}: ${outage}`);
      return [result];
    } catch (error) {
      onError(`${formatId(id)}: ${messageOf(error)}`);
      return [];
    }
  });
  const previews = (await Promise.all(results)).flat();
  const versions = previews.flatMap((preview) =>
    runningOf(preview).map((version) => ({ version, admin: preview.observer.adminOf(version.target) })),
  );
  const asked = [...Map.groupBy(versions, ({ admin }) => admin)].flatMap(([admin, own]) =>
    admin
      ? [
          ask(
            admin,
            own.map(({ version }) => version),
            detail,
            onError,
          ).then((it) => [admin, it] as const),
        ]
      : [],
  );
  const [answers, found] = await Promise.all([Promise.all(asked), findOrphans(scope, previews, onError)]);
  const deployments = await Promise.all(previews.map((preview) => deploymentStatus(scope, preview, new Map(answers))));
  const orphans = found.map(({ namespace, name, version, registration, unfinished }) => ({
    ...{ namespace, name, version, deploymentId: registration.id, url: withoutPath(registration.url) },
    services: registration.services,
    unfinishedInvocations: unfinished,
  }));
  scope.signal.throwIfAborted();
  return { deployments: deployments.flat(), orphans, errors: uniq(errors).sort() };
}

export const needsPerson = ({ deployments, orphans, errors }: Status): boolean =>
  errors.length > 0 ||
  deployments.some(({ problems }) => problems.length > 0) ||
  orphans.some(({ unfinishedInvocations }) => unfinishedInvocations !== 0);
