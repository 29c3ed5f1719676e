import type { Catalog } from "../../../provider/restate/catalog";
import type { Scan } from "../../../provider/restate/scan";
import { isLedger, isRunning, type StoredLedger } from "../../../provider/rollout/ledger";
import type { Goal, Observation, RestateView } from "../../../provider/rollout/model";
import { decodeRecord, isRecord } from "../../../provider/rollout/record";
import { LABELS } from "../../../provider/spec/names";
import { ID, TARGET_KEYS } from "./programs";
import { decoded, type World } from "./world";

export const SCAN_INTERVAL_MS = 500;
const CATALOG_AGE_MS = 1_000;
const SCAN_MEMORY_MS = 10_000;
const COMPANIONS = ["HorizontalPodAutoscaler", "PodDisruptionBudget"];
const outage = { kind: "silent", message: "Restate does not answer" } as const;

/** What one process sees of the world, as an `Observer` would put it together. */
export class View {
  /** The targets whose work the planner has asked about. */
  scanned = new Set<string>();
  /** The world's counts as of the last truthful answer about work, and as of the oldest thing in the last look. */
  arrivalsSeen = 0;
  driftsSeen = 0;
  /** Each kind has its own watch, so one can be behind the others. */
  private lag?: { kind: string; objects: any[]; drifts: number };
  /** A catalog serves for a second, unless we change Restate or another writer changes the ledger. */
  private catalogs = new Map<string, { catalog: Catalog; at: number; drifts: number }>();
  private ledgerVersion?: string;
  private histories: { scans: Scan[]; lie?: number; isStale?: boolean }[] = [{ scans: [] }, { scans: [] }];

  constructor(
    private readonly world: World,
    private readonly goal: Goal,
  ) {}

  fallBehind(kind: string) {
    this.lag ??= { kind, objects: this.world.cluster.list(kind), drifts: this.world.drifts };
  }

  /** Returns whether it was behind. */
  catchUp(kind = this.lag?.kind): boolean {
    if (!this.lag || kind !== this.lag.kind) return false;
    this.lag = undefined;
    return true;
  }

  noteOwnLedger({ metadata }) {
    this.ledgerVersion = metadata.resourceVersion;
  }

  noteRestateChange() {
    this.catalogs.clear();
    for (const history of this.histories) history.isStale = true;
  }

  observe(): Observation {
    const { world, goal, lag } = this;
    const live = [...world.cluster.objects.values()];
    const all = lag ? [...live.filter(({ kind }) => kind !== lag.kind), ...lag.objects] : live;
    this.driftsSeen = lag?.drifts ?? world.drifts;
    const found = all.find(isLedger);
    const stored = found && decoded(found);
    if (found?.metadata.resourceVersion !== this.ledgerVersion) this.catalogs.clear();
    this.ledgerVersion = found?.metadata.resourceVersion;
    const uid = stored?.uid ?? (goal.kind === "sweep" ? undefined : goal.ownerUid);
    const isListed = (kind) => !COMPANIONS.includes(kind) || stored?.ledger.extraKinds?.includes(kind);
    const objects = all.filter(({ kind, metadata }) => uid && metadata.labels[LABELS.owner] === uid && isListed(kind));
    const records = new Map(
      objects
        .filter(isRecord)
        .map(decodeRecord)
        .map((record) => [record.identity.name, record]),
    );
    const restate = new Map(this.targets(stored, records).map((key) => [key, this.ask(key, stored)]));
    const [pods, endpoints] =
      goal.kind === "up" ? [world.cluster.podObjects(), world.cluster.endpointSlices()] : [[], []];
    return { id: ID, now: world.now, stored, objects, records, secretsHidden: false, pods, endpoints, restate };
  }

  /** A server can be asked only if the goal or a record says where it is. */
  private targets(stored: StoredLedger | undefined, records: Observation["records"]): string[] {
    const { goal, world } = this;
    const own = goal.kind === "sweep" ? undefined : TARGET_KEYS[world.program.server ?? 0];
    const entries = stored?.ledger.versions ?? [];
    const rollsBack = goal.kind === "up" && goal.desired.inputs.spec.rollbackTo;
    const identities = [...records.values()].map(({ identity }) => identity);
    const isNeeded = (key) =>
      (key === own && goal.kind === "up") ||
      entries.some((entry) => entry.target === key && (isRunning(entry) || entry.failed || rollsBack)) ||
      identities.some(({ name, target }) => target === key && !entries.some((entry) => entry.name === name));
    return TARGET_KEYS.filter(
      (key) => (key === own || identities.some(({ target }) => target === key)) && isNeeded(key),
    );
  }

  private ask(key: string, stored: StoredLedger | undefined): RestateView {
    const { world } = this;
    const index = TARGET_KEYS.indexOf(key);
    const [server, history] = [world.servers[index]!, this.histories[index]!];
    if (server.isDown || (world.answers === "errors" && this.scanned.has(key))) history.scans = [];
    if (server.isDown) return { outage };
    if (world.now - (this.catalogs.get(key)?.at ?? 0) >= CATALOG_AGE_MS)
      this.catalogs.set(key, { catalog: server.catalog(), at: world.now, drifts: world.drifts });
    const { catalog, drifts } = this.catalogs.get(key)!;
    this.driftsSeen = Math.min(this.driftsSeen, drifts);
    if (!this.scanned.has(key)) return { catalog };
    if (world.answers === "errors") return { catalog, work: { scans: [], outage } };

    const isAboutToDelete = stored?.ledger.destroying ?? stored?.ledger.versions.some(({ retiring }) => retiring);
    const age = world.now - (history.scans.at(-1)?.at ?? 0);
    if (isAboutToDelete || history.isStale || age >= SCAN_INTERVAL_MS) {
      history.isStale = false;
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
