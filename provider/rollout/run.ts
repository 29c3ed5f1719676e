import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../kubernetes/http";
import type { Hold } from "../spec/outputs";
import { apply, StepFailed } from "./apply";
import { gatherEvidence } from "./explain";
import type { Plan, Wait } from "./model";
import { describeHolds, narrateStep, type Reporter } from "./narrate";
import type { Look, Observer } from "./observer";
import { Patience } from "./patience";

const RETRY_PAUSE_MS = 250;
/** How long a failed rollout may take to stop its candidate and bring the old version back. */
const TIDY_MS = { failed: 120_000, timedOut: 20_000, cancelled: 1_000 };
/** How long a sweep or a destroy may go without progress. */
const DEFAULT_DEADLINE_SECONDS = 120;
/** How long to stay for a Restate that gives no usable answer, so that one 429 does not put off a retirement. */
const HICCUP_SECONDS = 5;
/** Holds that end by themselves. The others wait for a person. */
const PASSING_HOLDS: Hold["reason"][] = ["UnfinishedInvocations", "DrainDelay", "RestateUnavailable"];

export interface RunOptions {
  reporter: Reporter;
  /** A `TimeoutError` as its reason fails the rollout. Any other reason just stops it. */
  signal: AbortSignal;
  /** How long to stay, once the goal is reached, to see old versions retired. */
  lingerSeconds?: number;
}

/** The goal was not reached. `look` is the last thing seen, if anything was. */
export class RunFailed extends Error {
  constructor(
    message: string,
    readonly look: Look | undefined,
    readonly evidence: string[],
    options: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function isDraining({ verdicts }: Plan, reasons: Hold["reason"][] = [...PASSING_HOLDS, "Confirming"]): boolean {
  return [...verdicts.values()].some(({ hold }) => hold && reasons.includes(hold.reason));
}

/** Observe, plan, apply, until the plan is empty. */
class Run {
  last?: Look;
  private reachedAt?: number;
  private lastSteps = "";
  private repeats = 0;
  private failures: StepFailed[] = [];
  private readonly deadlineSeconds: number;
  private readonly patience: Patience;

  constructor(
    private readonly observer: Observer,
    private readonly reporter: Reporter,
  ) {
    const { goal } = observer;
    this.deadlineSeconds =
      goal.kind === "up" ? goal.desired.inputs.spec.progressDeadlineSeconds : DEFAULT_DEADLINE_SECONDS;
    this.patience = new Patience(this.deadlineSeconds);
  }

  get hasReachedGoal(): boolean {
    return this.reachedAt !== undefined;
  }

  get waitingFor(): string | undefined {
    return this.failures[0]?.message ?? this.last?.plan.wait?.message;
  }

  async converge(signal: AbortSignal, lingerSeconds: number): Promise<Look> {
    this.failures = [];
    this.patience.reset();
    for (;;) {
      const look = (this.last = await this.observer.look(signal));
      const { plan } = look;
      if (plan.failure) throw new Error(plan.failure);
      if (!plan.wait && !plan.pending && plan.steps.length === 0) this.reachedAt ??= performance.now();
      // Once the goal has been reached, staying on is a favour, and nothing that it waits for is an error.
      const wait = this.reachedAt === undefined || this.observer.memory.failure ? plan.wait : undefined;
      const status = wait?.message ?? describeHolds(plan).join("\n");
      if (status)
        this.reporter.status(this.failures.length > 0 ? `${status}: ${this.failures[0]?.message ?? ""}` : status);

      if (plan.steps.length > 0) {
        await this.carryOut(look, signal);
        this.requirePatience(wait ?? { message: `cannot ${plan.steps[0]?.summary ?? ""}`, progress: this.lastSteps });
        continue;
      }
      this.failures = [];
      if (wait) this.requirePatience(wait);
      else if (this.stays(plan, lingerSeconds)) this.patience.reset();
      else return look;
      await this.observer.nextChange(signal);
    }
  }

  private stays(plan: Plan, lingerSeconds: number): boolean {
    const stayedSeconds = (performance.now() - (this.reachedAt ?? 0)) / 1000;
    if (this.observer.memory.failure) return false;
    if (isDraining(plan, ["Confirming"])) return stayedSeconds < lingerSeconds + DEFAULT_DEADLINE_SECONDS;
    if (isDraining(plan, ["RestateUnavailable"])) return stayedSeconds < lingerSeconds + HICCUP_SECONDS;
    return isDraining(plan) && stayedSeconds < lingerSeconds;
  }

  private requirePatience(wait: Wait): void {
    const limit = this.patience.check(wait);
    if (limit === "patience") throw new Error(wait.message);
    const setting = this.observer.goal.kind === "up" ? " (spec.progressDeadlineSeconds)" : "";
    if (limit === "deadline")
      throw new Error(`no progress in ${this.deadlineSeconds} s${setting}: ${this.waitingFor ?? wait.message}`);
  }

  private async carryOut(look: Look, signal: AbortSignal): Promise<void> {
    const { observer, reporter } = this;
    const { observation, plan } = look;
    const steps = plan.steps.map(({ summary }) => summary).join();
    const results = await Promise.allSettled(
      plan.steps.map(async (step) => {
        await apply({ observer, observation, signal }, step);
        narrateStep(reporter, look, step, observer.memory);
      }),
    );
    if (plan.steps.some(({ kind }) => kind !== "saveLedger")) observer.follow();
    const errors = results.flatMap((result) => (result.status === "rejected" ? [result.reason as Error] : []));
    const unexpected = errors.find((error) => !(error instanceof StepFailed));
    if (unexpected) throw unexpected;
    const [failure] = (errors as StepFailed[]).sort((a, b) => a.attempts - b.attempts);
    this.failures = failure
      ? [failure, ...this.failures.filter(({ attempts }) => attempts === failure.attempts).slice(0, 8)]
      : [];
    if (failure && this.failures.length >= failure.attempts) throw failure;

    // The same steps over and over mean that something undoes them. Retrying at full speed would not help.
    this.repeats = steps === this.lastSteps ? this.repeats + 1 : 0;
    this.lastSteps = steps;
    if (failure ?? this.repeats > 3) await sleep(RETRY_PAUSE_MS, undefined, { signal });
  }
}

/** Stops the candidate and brings the old version back. If this is cut short, the next run does the rest. */
async function tidyUp(run: Run, observer: Observer, failure: string, signal: AbortSignal): Promise<string[]> {
  const { observation } = run.last ?? {};
  const ledger = observation?.stored?.ledger;
  if (observer.goal.kind !== "up" || !observation || !ledger?.wanted) return [];
  const isCancelled = signal.aborted && !isTimeout(signal);
  // After Ctrl-C the candidate runs on, for the next `up` to take over, unless old pods were stopped for it.
  if (isCancelled && !ledger.versions.some(({ stopped }) => stopped)) return [];
  const evidence = isCancelled ? [] : await gatherEvidence(observer.session.cluster, observation, ledger.wanted);
  observer.memory.failure = failure;
  const limit = AbortSignal.timeout(TIDY_MS[isCancelled ? "cancelled" : signal.aborted ? "timedOut" : "failed"]);
  await run.converge(signal.aborted ? limit : AbortSignal.any([limit, signal]), 0).catch(() => undefined);
  return evidence;
}

function isTimeout(signal: AbortSignal): boolean {
  return signal.reason instanceof DOMException && signal.reason.name === "TimeoutError";
}

/** The one way through for `up`, `destroy` and `sweep`. */
export async function run(observer: Observer, { reporter, signal, lingerSeconds = 0 }: RunOptions): Promise<Look> {
  const current = new Run(observer, reporter);
  observer.start();
  try {
    return await current.converge(signal, lingerSeconds);
  } catch (error) {
    const { last } = current;
    // A timeout or Ctrl-C that only cuts short the wait for retirements leaves a finished rollout.
    if (signal.aborted && last && observer.goal.kind === "up" && current.hasReachedGoal) return last;
    const waited = current.waitingFor ? `, waiting for: ${current.waitingFor}` : "";
    const message = signal.aborted
      ? `${isTimeout(signal) ? "the custom timeout ran out" : "cancelled"}${waited}`
      : messageOf(error);
    const evidence = await tidyUp(current, observer, message, signal);
    throw new RunFailed(message, current.last, evidence, { cause: error });
  } finally {
    observer.stop();
  }
}
