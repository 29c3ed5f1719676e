import type { CallHistory } from "../../provider/restate/call-reader.ts";
import { type Calls, type CallWindow, keyOfWindow } from "../../provider/restate/calls.ts";
import type { Selection } from "../../provider/restate/invocations.ts";
import type { Send } from "./request.ts";
import { type Invocation, replaysOn, type Restate } from "./restate.ts";
import type { World } from "./world.ts";

const STATUSES = { suspended: "suspended", paused: "paused", scheduled: "scheduled" };

const idOf = ({ id }: Invocation) => `inv_${String(id).padStart(6, "0")}`;
const pinOf = ({ state, deploymentId }: Invocation) => (state === "attempt" ? undefined : deploymentId);
const stateOf = (it: Invocation) => ({
  id: idOf(it),
  status: STATUSES[it.state] ?? "invoked",
  deploymentId: pinOf(it),
  commands: 2,
  isInFlight: it.state === "running" || it.state === "attempt",
  retriesInMs: 1000,
});

/** A running invocation is in the middle of a step. */
const journalOf = ({ state, needs }: Invocation) => [
  { type: "Command: Input", raw: "" },
  { type: state === "running" ? "Command: Run" : "Command: SetState", raw: "", name: needs },
];

/** Stands in for the parts of `Admin` that read calls and move single invocations, as Restate 1.8 does. */
export class InvocationsClient {
  readonly showsJournals = true;
  readonly pausesLate = false;
  readonly intervalMs = 500;
  private answers: Calls[] = [];
  private readonly world: World;
  private readonly send: Send;
  private readonly server: () => Restate;

  constructor(world: World, send: Send, server: () => Restate) {
    this.world = world;
    this.send = send;
    this.server = server;
  }

  async get(windows: CallWindow[]): Promise<CallHistory> {
    try {
      const { invocations } = this.readable();
      const groups = windows.flatMap((window) =>
        invocations
          .filter(
            ({ service, ranAt = -1 }) => service === window.service && ranAt >= window.from && ranAt < window.until!,
          )
          .map((it) => {
            const errored = Number(it.failedAt !== undefined);
            const tallies = { count: 1, errored, erroredLater: 0, failed: 0, stuck: errored };
            return {
              window: keyOfWindow(window),
              handler: `${it.service}/${it.handler}`,
              deploymentId: pinOf(it),
              ...tallies,
            };
          }),
      );
      this.answers = [...this.answers.slice(-1), { now: this.world.now, windows: new Set(), groups }];
      return { answers: this.answers };
    } catch {
      return { answers: (this.answers = []), outage: { kind: "silent", message: "Restate does not answer" } };
    }
  }

  async now() {
    this.readable();
    return this.world.now;
  }

  async load() {
    return { now: await this.now(), slots: 24_000, attempts: 0, attemptsThere: 0 };
  }

  async list({ deploymentId, onlyStuck, unpinned, ids }: Selection, after: string, limit: number) {
    const isChosen = (it: Invocation) =>
      pinOf(it)
        ? pinOf(it) === deploymentId && (!onlyStuck || it.failedAt !== undefined)
        : unpinned?.services.includes(it.service) && it.failedAt! >= unpinned.from && it.failedAt! <= unpinned.until;
    const { services } = this.readable().catalog();
    return this.readable()
      .invocations.filter((it) => isChosen(it) && (ids ? ids.includes(idOf(it)) : idOf(it) > after))
      .slice(0, limit)
      .map((it) => ({
        ...stateOf(it),
        ...{
          service: it.service,
          handler: it.handler,
          serviceType: services.get(it.service)?.type.toLowerCase() ?? "",
        },
        entries: 2,
        bytes: 1,
        isStuck: it.failedAt !== undefined,
      }));
  }

  async journals(ids: string[]) {
    return Object.fromEntries(this.among(ids).map((it) => [idOf(it), journalOf(it)]));
  }

  async statuses(ids: string[]) {
    return this.among(ids).map((it) => ({ ...stateOf(it), isInFlight: undefined, retriesInMs: undefined }));
  }

  async states(ids: string[]) {
    return this.among(ids).map(stateOf);
  }

  async mismatched(ids: string[]) {
    const imageOf = (it: Invocation) => this.world.cluster.imageAt(this.server().byId(it.deploymentId)?.version ?? "");
    return this.among(ids).flatMap((it) => (imageOf(it) && !replaysOn(it.needs, imageOf(it)) ? idOf(it) : []));
  }

  pause(id: string, signal: AbortSignal) {
    return this.change({ kind: "pause" }, id, signal, (it) => ({ ...it, state: "paused", isPausedByUs: true }));
  }

  resume(id: string, deploymentId: string | undefined, signal: AbortSignal) {
    return this.change({ kind: "resume", deploymentId }, id, signal, (it) => {
      const isPossible = it.state !== "running" && (!deploymentId || this.server().byId(deploymentId));
      return isPossible ? this.world.resumed(this.server(), it, deploymentId) : it;
    });
  }

  private change(request: object, id: string, signal: AbortSignal, change: (it: Invocation) => Invocation) {
    const invocation = () => this.among([id], this.server())[0];
    const effect = () => {
      const server = this.server();
      const { deploymentId }: any = request;
      server.invocations = server.invocations.map((it) => (idOf(it) === id ? change(it) : it));
      return !deploymentId || !!server.byId(deploymentId);
    };
    const summary = `${Object.values(request).join(" ")} ${id}`;
    return this.send({ ...request, invocation, server: this.server, summary } as any, effect, signal);
  }

  private among(ids: string[], server = this.readable()) {
    return server.invocations.filter((it) => ids.includes(idOf(it)));
  }

  private readable() {
    if (this.world.answers === "errors") throw new Error("no answer");
    return this.server();
  }
}
