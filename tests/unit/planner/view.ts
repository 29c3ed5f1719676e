import type { Catalog } from "../../../provider/restate/catalog";
import type { Scan } from "../../../provider/restate/scan";
import { Inquiry, targetsOf } from "../../../provider/rollout/inquiry";
import { decodeLedger, isLedger, type StoredLedger } from "../../../provider/rollout/ledger";
import type { Goal, Observation, RestateView } from "../../../provider/rollout/model";
import { decodeRecord, isRecord } from "../../../provider/rollout/record";
import { LABELS } from "../../../provider/spec/names";
import { ID, TARGET_KEYS } from "./programs";
import type { World } from "./world";

export const SCAN_INTERVAL_MS = 500;
const SCAN_MEMORY_MS = 10_000;
const COMPANIONS = ["HorizontalPodAutoscaler", "PodDisruptionBudget"];
const outage = { kind: "silent", message: "Restate does not answer" } as const;

/** What one process sees of the world, as an `Observer` would put it together. */
export class View {
  readonly inquiry = new Inquiry(() => this.clock());
  /** The world's counts as of the last truthful answer about work, and as of the oldest thing in the last look. */
  arrivalsSeen = 0;
  driftsSeen = 0;
  /** Each kind has its own watch, so one can be behind the others. */
  private lag?: { kind: string; objects: any[]; drifts: number };
  private catalogs = new Map<string, { catalog: Catalog; readAt: number; drifts: number }>();
  private ledger: { version?: string; seenAt: number } = { seenAt: -Infinity };
  private histories: { scans: Scan[]; lie?: number; readAt?: number }[] = [{ scans: [] }, { scans: [] }];
  private readonly startedAt: number;
  private readings = 0;

  constructor(
    private readonly world: World,
    private readonly goal: Goal,
  ) {
    this.startedAt = world.now;
    this.inquiry.isActing = true;
  }

  /** The process's monotonic clock. No two readings are equal, so that it orders what happens within one tick. */
  private clock() {
    return this.world.now - this.startedAt + ++this.readings / 1e6;
  }

  fallBehind(kind: string) {
    this.lag ??= { kind, objects: this.world.cluster.list(kind), drifts: this.world.drifts };
  }

  /** Returns whether it was behind. */
  catchUp(kind = this.lag?.kind): boolean {
    if (!this.lag || kind !== this.lag.kind) return false;
    this.lag = undefined;
    return true;
  }

  observe(): Observation {
    const { world, goal, lag } = this;
    const live = [...world.cluster.objects.values()];
    const all = lag ? [...live.filter(({ kind }) => kind !== lag.kind), ...lag.objects] : live;
    this.driftsSeen = lag?.drifts ?? world.drifts;
    const found = all.find(isLedger);
    const stored = found && decodeLedger(found);
    const version = found?.metadata.resourceVersion;
    if (version !== this.ledger.version) this.ledger = { version, seenAt: found ? this.clock() : -Infinity };
    const uid = stored?.uid ?? (goal.kind === "sweep" ? undefined : goal.ownerUid);
    const isListed = (kind) => !COMPANIONS.includes(kind) || stored?.ledger.extraKinds?.includes(kind);
    const objects = all.filter(({ kind, metadata }) => uid && metadata.labels[LABELS.owner] === uid && isListed(kind));
    const records = new Map(
      objects
        .filter(isRecord)
        .map(decodeRecord)
        .map((record) => [record.identity.name, record]),
    );
    const holdings = { stored, objects, records, secretsHidden: false };
    const restate = new Map([...targetsOf(goal, holdings).keys()].map((key) => [key, this.ask(key, stored)]));
    const [pods, endpoints] =
      goal.kind === "up" ? [world.cluster.podObjects(), world.cluster.endpointSlices()] : [[], []];
    return { ...holdings, id: ID, now: world.now, pods, endpoints, restate };
  }

  private ask(key: string, stored: StoredLedger | undefined): RestateView {
    const { world } = this;
    const index = TARGET_KEYS.indexOf(key);
    const [server, history] = [world.servers[index]!, this.histories[index]!];
    const question = { target: key, stored, ledgerSeenAt: this.ledger.seenAt, scanIntervalMs: SCAN_INTERVAL_MS };
    const notBefore = this.inquiry.notBefore(question);
    if (server.isDown || (world.answers === "errors" && notBefore.work !== undefined))
      Object.assign(history, { scans: [], readAt: undefined });
    if (server.isDown) return { outage };
    if ((this.catalogs.get(key)?.readAt ?? -Infinity) < notBefore.catalog)
      this.catalogs.set(key, { catalog: server.catalog(), readAt: this.clock(), drifts: world.drifts });
    const { catalog, drifts } = this.catalogs.get(key)!;
    this.driftsSeen = Math.min(this.driftsSeen, drifts);
    if (notBefore.work === undefined) return { catalog };
    if (world.answers === "errors") return { catalog, work: { scans: [], outage } };

    if ((history.readAt ?? -Infinity) < notBefore.work) {
      history.readAt = this.clock();
      const scan = server.scan(world.now);
      // A lie is a lone one: between two crashes, a process gets a true answer.
      const isLie = world.now < world.liesUntil && (history.lie ?? world.liesUntil) === world.liesUntil;
      if (world.answers === "behind") scan.deployments.clear();
      else history.lie = isLie ? world.liesUntil : undefined;
      if (isLie || world.answers === "behind") Object.assign(scan, { attempts: [], invocations: [] });
      else this.arrivalsSeen = world.arrivals;
      history.scans = [...history.scans.filter(({ at }) => world.now - at < SCAN_MEMORY_MS), scan];
    }
    return { catalog, work: { scans: history.scans } };
  }
}
