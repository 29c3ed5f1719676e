import { encodeLedger, entryOf, isLedger } from "../../../provider/rollout/ledger";
import { emptyMemory, type Goal, type Observation, type Plan, type Step } from "../../../provider/rollout/model";
import type { plan } from "../../../provider/rollout/planner/plan";
import { LABELS } from "../../../provider/spec/names";
import { InvalidInputs } from "../../../provider/spec/problems";
import { ID, IMAGES, type Program, TARGET_KEYS } from "./programs";
import { checkFailure, checkStep, checkSuccess, promise } from "./promises";
import { SCAN_INTERVAL_MS, View } from "./view";
import type { World } from "./world";

export type Planner = typeof plan;

/** In ticks. Nothing in this world that ends by itself takes longer. */
const PATIENCE = 5;
const MAX_PLANS = 80;

/** One process on its way to a goal: the loop of `run`, cut into single moves so that anything can come between two. */
export class Writer {
  readonly view: View;
  outcome?: "succeeded" | "failed";
  /** The steps of the last plan that have yet to be carried out. */
  pending: Step[] = [];
  writes = 0;
  /** Whether the ledger has had this goal in it. */
  hasBegun = false;
  readonly memory = emptyMemory();
  private observation?: Observation;
  private plans = 0;
  private waits = new Map<string, number>();

  constructor(
    readonly world: World,
    readonly planner: Planner,
    readonly goal: Goal,
    readonly program?: Program,
  ) {
    this.view = new View(world, goal);
  }

  get arrivalsSeen() {
    return this.view.arrivalsSeen;
  }

  /** Whether somebody has changed things by hand since the last look. */
  get isOutdated() {
    return this.view.driftsSeen !== this.world.drifts;
  }

  serverOf(target: string) {
    return this.world.servers[TARGET_KEYS.indexOf(target)]!;
  }

  /** Runs to the end, or until it is about to carry out a step at which it `stalls`. The steps of a plan race. */
  run(stalls: (step: Step) => boolean = () => false) {
    while (!this.outcome) {
      if (this.pending.length === 0) this.look();
      else {
        const index = this.pending.findIndex((step) => !stalls(step));
        if (index < 0) return;
        this.carryOut(this.pending.splice(index, 1)[0]!);
      }
    }
  }

  /** As when a deadline passes. `up` then tidies up, and the others just end. */
  fail(cause: string) {
    this.say(`fails: ${cause}`);
    this.pending = [];
    this.waits.clear();
    if (this.goal.kind === "up" && !this.memory.failure && this.observation?.stored?.ledger.wanted)
      this.memory.failure = cause;
    else this.end("failed");
  }

  private say(text: string) {
    this.world.log?.push(`  ${this.goal.kind} ${text}`);
  }

  private end(outcome: Writer["outcome"]) {
    this.say(`has ${outcome}`);
    this.outcome = outcome;
    const ownerUid = this.observation?.stored?.uid;
    if (this.goal.kind === "up" && ownerUid) this.world.state = { ownerUid };
    if (this.goal.kind === "destroy" && outcome === "succeeded") this.world.state = undefined;
  }

  private informedPlan(): Plan {
    for (;;) {
      const planned = this.planner(this.goal, (this.observation = this.view.observe()), this.memory);
      if (this.view.inquiry.review(planned)) return planned;
    }
  }

  private look() {
    promise(++this.plans < MAX_PLANS, "Any step may die", () => `${this.goal.kind} does not come to an end`);
    this.world.now += 1;
    let planned: Plan;
    try {
      planned = this.informedPlan();
    } catch (error) {
      if (!(error instanceof InvalidInputs)) throw error;
      return this.fail(error.message);
    }
    const { steps, wait, failure, verdicts } = planned;
    if (steps.length > 0 ? steps[0]!.kind !== "saveLedger" : !wait) this.hasBegun ||= !this.memory.failure;
    if (failure) return this.fail(failure);
    if (steps.length > 0) return void (this.pending = [...steps]);
    if (wait) return this.wait(wait.message);
    if (this.memory.failure) {
      checkFailure(this);
      return this.end("failed");
    }
    const isConfirming = [...verdicts.values()].some(({ hold }) => hold?.reason === "Confirming");
    if (isConfirming && this.isPatient("confirming")) return;
    checkSuccess(this);
    this.end("succeeded");
  }

  private isPatient(reason: string): boolean {
    this.say(`waits: ${reason}`);
    this.view.catchUp();
    this.world.tick(SCAN_INTERVAL_MS);
    this.waits.set(reason, (this.waits.get(reason) ?? 0) + 1);
    return this.waits.get(reason)! < PATIENCE;
  }

  private wait(reason: string) {
    if (!this.isPatient(reason)) this.fail(reason);
  }

  private carryOut(step: Step) {
    if (this.world.log)
      this.say(`does: ${step.summary}${step.kind === "saveLedger" ? describeLedger(step.ledger) : ""}`);
    if (step.kind !== "inspect") this.writes++;
    checkStep(this, step, () => ("target" in step ? this.callRestate(step) : this.write(step)));
  }

  private write(step: Step) {
    const { cluster } = this.world;
    const stored = this.observation!.stored;
    const { kind: verb, object }: any =
      step.kind === "saveLedger"
        ? { kind: stored ? "replace" : "create", object: encodeLedger(ID, step.ledger, stored?.object) }
        : step;
    this.view.catchUp(object.kind);
    if (cluster.write(verb, object)) {
      if (step.kind === "saveLedger") this.view.inquiry.noteOwnLedger(cluster.get(object.kind, object.metadata.name));
      return;
    }
    this.say("meets a conflict");
    const owner = cluster.get(object.kind, object.metadata.name)?.metadata.labels[LABELS.owner];
    if (verb !== "create" || isLedger(object) || owner === object.metadata.labels[LABELS.owner]) return;
    const entry = stored && entryOf(stored.ledger, step.version);
    if (!entry || entry.deploymentId || stored.ledger.rollback) this.fail(`${object.metadata.name} is not ours`);
    else this.memory.taken.push(entry.name);
  }

  private callRestate(step: Extract<Step, { target: string }>) {
    const { world } = this;
    const server = this.serverOf(step.target);
    const image = step.version && world.cluster.imageAt(step.version);
    const declared = image ? IMAGES[image] : undefined;
    if (step.kind !== "inspect") this.view.inquiry.noteRestateChange();
    if (server.isDown || ("endpoint" in step && !declared)) return this.wait(`cannot ${step.summary}`);
    switch (step.kind) {
      case "inspect": {
        const services = declared!.map((service) => ({ ...service, isPublic: true, deploymentId: "" }));
        return void (this.memory.discovery = { version: step.version!, services });
      }
      case "register": {
        const { url, metadata, headers, useHttp11: usesHttp11 } = step.endpoint;
        const before = server.deployments;
        if (!server.register({ url, metadata, headers, usesHttp11, version: step.version, declared: declared! }, step))
          return this.fail("META0006");
        if (server.deployments !== before) this.notePromotion(server.deployments.at(-1)!.id, step.version!);
        if (!world.losesNextReply)
          for (const [service, isPublic] of step.visibility) server.setPublic(service, isPublic);
        break;
      }
      case "setHeaders":
        server.setHeaders(step.registration.id, step.headers);
        break;
      case "setPublic":
        server.setPublic(step.service, step.isPublic);
        break;
      case "deregister":
        server.deregister(step.deploymentId);
    }
    if (!world.losesNextReply) return;
    world.losesNextReply = false;
    this.fail(`no reply to "${step.summary}"`);
  }

  private notePromotion(id: string, version: string) {
    const { world } = this;
    if (world.promoted) world.supersededAt = { ...world.supersededAt, [world.promoted.id]: world.now };
    world.promoted = { id, version };
  }
}

function describeLedger({ versions, wanted, destroying }: NonNullable<Plan["ledger"]>): string {
  const entries = versions.map((entry) => {
    const marks = ["retiring", "stopped", "failed", "settled"].filter((mark) => entry[mark]);
    return [entry.name, entry.images[0], entry.phase, entry.deploymentId, ...marks, entry.name === wanted && "wanted"]
      .filter(Boolean)
      .join(" ");
  });
  return `${destroying ? " (destroying)" : ""}: ${entries.join(" | ")}`;
}
