import { decodeLedger } from "../../../provider/rollout/ledger";
import { ledgerName } from "../../../provider/spec/names";
import { Cluster } from "./cluster";
import { ID, type Program, type Settings } from "./programs";
import { type Invocation, Restate } from "./restate";

/** The truth: what is there, and what has happened. The planner sees it only through a `Writer`. */
export class World {
  cluster = new Cluster();
  servers = [new Restate("a"), new Restate("b")];
  now = Date.UTC(2026, 0, 1);
  /** Invocations are numbered in the order of their arrival. */
  arrivals = 0;
  /** How often somebody else has changed our objects or registrations. */
  drifts = 0;
  isRerouted = false;
  /** Until then, answers about work come back whole but empty, as just after a crash. */
  liesUntil = 0;
  /** Answers about work are errors, or come from a node that has not heard of the newest deployment. */
  answers: "good" | "errors" | "behind" = "good";
  losesNextReply = false;
  /** What Pulumi's state holds. */
  state?: { ownerUid: string };
  /** The program that `up` last ran. */
  program: Program = { image: "one" };
  /** The deployment that we registered last, and when each earlier one made way. */
  promoted?: { id: string; version: string };
  supersededAt: Record<string, number> = {};
  /** What the user has asked for at some time: services that may break, "recreate", "replicas 0", "server 1", "destroy". */
  words = new Set<string>();
  /** Absent unless a history is being told. */
  log?: string[];

  constructor(readonly settings: Settings) {}

  fork(): World {
    return Object.assign(new World(this.settings), this, {
      cluster: this.cluster.fork(),
      servers: this.servers.map((server) => server.fork()),
      words: new Set(this.words),
    });
  }

  get ledger() {
    const object = this.cluster.get("ConfigMap", ledgerName(ID.name));
    return object && decodeLedger(object).ledger;
  }

  tick(milliseconds: number) {
    this.now += milliseconds;
    this.cluster.tick();
    // An attempt that loses its pod before it journals is tried again, on the latest version.
    for (const server of this.servers) {
      server.invocations = server.invocations.map((invocation) =>
        invocation.state === "attempt" && !this.runs(server.byId(invocation.deploymentId))
          ? { ...invocation, state: "waiting", deploymentId: undefined }
          : invocation,
      );
    }
  }

  /** A call arrives at each server that has the handler, and gets as far as `state` if it can. */
  call(service: string, handler: string, state: Invocation["state"]) {
    for (const server of this.servers) {
      if (!server.catalog().services.get(service)?.handlers.includes(handler)) continue;
      const invocation: Invocation = { id: ++this.arrivals, service, handler, state: "scheduled" };
      server.invocations = [
        ...server.invocations,
        state === "scheduled" ? invocation : this.begun(server, invocation, state),
      ];
    }
  }

  /** Each invocation that can takes its next step: it begins, journals, or ends. */
  advanceWork() {
    for (const server of this.servers) {
      server.invocations = server.invocations.flatMap((invocation): Invocation[] => {
        if (!invocation.deploymentId)
          return [{ ...this.begun(server, invocation, "attempt"), begunAt: ++this.arrivals }];
        if (!this.runs(server.byId(invocation.deploymentId))) return [invocation];
        return invocation.state === "attempt" ? [{ ...invocation, state: "suspended" }] : [];
      });
    }
  }

  endWork() {
    for (const server of this.servers) server.invocations = [];
  }

  private runs(deployment): boolean {
    return !!deployment && (!deployment.version || !!this.cluster.imageAt(deployment.version));
  }

  private begun(server: Restate, invocation: Invocation, state: Invocation["state"]): Invocation {
    const route = server.routeOf(invocation.service);
    return this.runs(route) ? { ...invocation, state, deploymentId: route!.id } : { ...invocation, state: "waiting" };
  }
}
