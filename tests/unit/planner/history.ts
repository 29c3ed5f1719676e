import { isRunning } from "../../../provider/rollout/ledger";
import type { Step } from "../../../provider/rollout/model";
import { LABELS } from "../../../provider/spec/names";
import { DRIFTS } from "./drift";
import { desiredOf, IMAGES, type Program, TARGETS, URN } from "./programs";
import { harmsIn, promise } from "./promises";
import type { Invocation } from "./restate";
import type { World } from "./world";
import { type Planner, Writer } from "./writer";

/** Where a writer stalls: after so many writes, or just before a kind of step. If it is never resumed, it has crashed. */
export type Stall = number | "never" | "register" | "deregister" | "scaleToZero" | "delete" | "create" | "saveLedger";
type Who = "pulumi" | "sweep";

export type Event =
  | { up: Program; stall?: Stall }
  | { destroy: { force: boolean }; stall?: Stall }
  | { sweep: Stall }
  | { resume: Who; stall?: Stall }
  | { lag: Who; kind: string }
  | { call: string; handler?: string; state: Invocation["state"] }
  | { seconds: number }
  | { answers: World["answers"] | "lie" | "down" }
  | { drift: keyof typeof DRIFTS; index: number }
  | "advanceWork"
  | "endWork"
  | "loseReply"
  | "timeOut";

export type Ending = "up" | "upAsItIs" | "destroy";

function stallsAt(writer: Writer, stall: Stall = "never"): (step: Step) => boolean {
  const { writes } = writer;
  if (typeof stall === "number") return () => writer.writes >= writes + stall;
  if (stall === "scaleToZero") return (step) => step.kind === "replace" && step.object.spec?.["replicas"] === 0;
  return ({ kind }) => kind === stall;
}

/** Plays events in a world. Pulumi's lock lets one `up` or destroy run at a time, and sweeps run beside it. */
export class History {
  private pulumi?: Writer;
  private sweeps: Writer[] = [];

  constructor(
    readonly world: World,
    private readonly planner: Planner,
  ) {}

  play(event: Event) {
    const { world } = this;
    world.log?.push(JSON.stringify(event));
    if (event === "advanceWork" || event === "endWork") world[event]();
    else if (event === "loseReply") world.losesNextReply = true;
    else if (event === "timeOut") this.timeOut();
    else if ("up" in event) this.run(this.up(event.up), event.stall);
    else if ("destroy" in event) this.run(this.destroy(event.destroy.force), event.stall);
    else if ("sweep" in event) this.run(this.sweep(), event.sweep);
    else if ("resume" in event) this.run(this.writer(event.resume), event.stall);
    else if ("lag" in event) this.writer(event.lag)?.view.fallBehind(event.kind);
    else if ("call" in event) world.call(event.call, event.handler ?? "run", event.state);
    else if ("seconds" in event) world.tick(event.seconds * 1000);
    else if ("answers" in event) this.setAnswers(event.answers);
    else {
      world.drifts++;
      world.isRerouted ||= ["deregister", "moveRouting", "takeService"].includes(event.drift);
      DRIFTS[event.drift](world, event.index);
    }
  }

  /** Whatever has happened, a quiet world converges, and then nothing more is written. */
  end(ending: Ending) {
    const { world } = this;
    world.log?.push(`quiet, and then ${ending}`);
    for (const sweep of this.sweeps) sweep.run();
    this.setAnswers("good");
    world.losesNextReply = false;
    world.tick(1000);
    if (ending === "destroy") this.endWithDestroy();
    else if (ending === "up") this.endWithUp();
    else this.endWithUpAsItIs();
  }

  /** The last program again, paused or at zero as it may be. It has to succeed unless the world gives it a reason. */
  private endWithUpAsItIs() {
    const { program, servers, ledger } = this.world;
    const server = servers[program.server ?? 0]!;
    const hasWork = servers.some(({ invocations }) => invocations.length > 0);
    const mayWait =
      program.strategy === "recreate" ||
      program.image === "dropsHandler" ||
      ledger?.versions.some(({ retiring }) => retiring);
    const mayFail =
      program.image === "crashes" ||
      program.rollbackTo !== undefined ||
      (hasWork && mayWait) ||
      server.retypedBy(IMAGES[program.image]).length > 0 ||
      [...server.catalog().services.values()].some(({ name, isPublic }) => !isPublic || !server.routeOf(name)!.version);
    const writer = this.up(program);
    if (mayFail) writer.run();
    else this.requireSuccess(writer);
    if (writer.outcome === "succeeded") this.requireIdle(this.up(program));
  }

  private endWithUp() {
    const { world } = this;
    const { image, replicas, strategy, server, extras } = world.program;
    // A rollback to a version that is marked as retiring rightly waits for work that slipped in.
    if (world.ledger?.versions.some(({ retiring }) => retiring)) world.endWork();
    const hasWork = world.servers.some(({ invocations }) => invocations.length > 0);
    const program: Program = {
      image: image === "crashes" ? "one" : image,
      replicas: replicas || 1,
      strategy: strategy === "recreate" && hasWork ? "surge" : strategy,
      server,
      extras,
      breaking: ["A", "B"],
      takeOver: ["B"],
    };
    // Only a code's own word or the program's makes a private service public.
    for (const restate of world.servers) if (!extras) restate.setPublic("A", true);
    this.requireSuccess(this.up(program));
    const harm = harmsIn(world).find(({ invocation }) => !invocation);
    promise(!harm, "Any step may die", () => `up leaves harm behind. ${harm?.text}`);

    world.endWork();
    const registered = () => world.servers.flatMap(({ deployments }) => deployments.filter(({ version }) => version));
    // A version's delay starts when a sweep finds it drained, and one may have to wait for another.
    for (let round = 0; round < 4 && world.ledger.versions.filter(isRunning).length > 1; round++) {
      world.tick((world.settings.drainDelaySeconds + 2) * 1000);
      this.requireSuccess(this.sweep());
    }
    promise(registered().length === 1, "Any step may die", () => `${registered().length} versions stay registered`);
    this.requireTidy(registered()[0]!.version!);
    this.requireIdle(this.up(program));
  }

  private requireTidy(latest: string) {
    const { cluster, ledger, settings, state } = this.world;
    const names = ledger.versions.map(({ name }) => name);
    for (const { kind, metadata, spec } of cluster.objects.values()) {
      const { [LABELS.version]: version, [LABELS.owner]: owner } = metadata.labels;
      if (!version || owner !== state?.ownerUid) continue;
      promise(names.includes(version), "Any step may die", () => `${kind} ${metadata.name} is an orphan`);
      const isIdle = kind === "ReplicaSet" ? spec.replicas === 0 : !/Autoscaler|Budget/.test(kind);
      promise(version === latest || isIdle, "Any step may die", () => `${kind} ${metadata.name} still runs`);
    }
    promise(names.length <= 1 + settings.revisionHistoryLimit, "Any step may die", () => `${names.join()} are kept`);
  }

  private endWithDestroy() {
    const { world } = this;
    const ownerUid = world.state?.ownerUid;
    world.endWork();
    this.requireSuccess(this.destroy(false));
    const left = [
      ...world.servers.flatMap(({ deployments }) => deployments.flatMap(({ version }) => version ?? [])),
      ...[...world.cluster.objects].flatMap(([key, { metadata }]) =>
        ownerUid && metadata.labels[LABELS.owner] === ownerUid ? key : [],
      ),
    ];
    promise(
      left.length === 0 && !world.ledger,
      "Any step may die",
      () => `destroy leaves ${left.join() || "the ledger"}`,
    );
  }

  private requireSuccess(writer: Writer) {
    writer.run();
    promise(writer.outcome === "succeeded", "Any step may die", () => `${writer.goal.kind} fails in a quiet world`);
  }

  private requireIdle(writer: Writer) {
    writer.run();
    promise(writer.writes === 0, "Looking never writes", () => `${writer.goal.kind} with nothing to do writes`);
  }

  private run(writer: Writer | undefined, stall?: Stall) {
    writer?.run(stallsAt(writer, stall));
  }

  private writer(who: Who) {
    return who === "pulumi" ? this.pulumi : this.sweeps.find(({ outcome }) => !outcome);
  }

  private up(program: Program) {
    const { world, planner } = this;
    const { breaking = [], strategy, replicas, server = 0 } = (world.program = program);
    for (const word of [...breaking, strategy ?? "", `replicas ${replicas}`, `server ${server}`]) world.words.add(word);
    const desired = desiredOf(program, world.settings);
    const goal = { kind: "up", desired, urn: URN, generation: 1, setsReplicas: true, ...world.state } as const;
    return (this.pulumi = new Writer(world, planner, goal, program));
  }

  private destroy(force: boolean) {
    const { world, planner } = this;
    world.words.add("destroy");
    const target = TARGETS[world.program.server ?? 0];
    const { inputs } = desiredOf(world.program, world.settings);
    const goal = { urn: URN, inputs, target, startedAt: world.now, force, skipUnreachable: false, ...world.state };
    return (this.pulumi = new Writer(world, planner, { kind: "destroy", ...goal }));
  }

  private sweep() {
    const writer = new Writer(this.world, this.planner, { kind: "sweep" });
    this.sweeps.push(writer);
    return writer;
  }

  private timeOut() {
    if (this.pulumi && !this.pulumi.outcome) this.pulumi.fail("the custom timeout ran out");
  }

  private setAnswers(answers: World["answers"] | "lie" | "down") {
    const { world } = this;
    world.servers[0]!.isDown = answers === "down";
    world.answers = answers === "lie" || answers === "down" ? "good" : answers;
    world.liesUntil = answers === "lie" ? world.now + 50 : 0;
  }
}
