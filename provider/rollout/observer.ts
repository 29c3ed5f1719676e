import { unlessAborted } from "../kubernetes/http";
import { type EndpointSlice, type Kind, type KubeObject, type Pod, typeOf } from "../kubernetes/objects";
import type { Store } from "../kubernetes/store";
import type { Admin } from "../restate/admin";
import { keyOf, type Target } from "../restate/target";
import { type Holdings, readHoldings, USUAL_KINDS } from "./holdings";
import { type DeploymentId, entryOf, isRunning } from "./ledger";
import { emptyMemory, type Goal, type Observation, type Plan, type RestateView, type Verdict } from "./model";
import { plan } from "./planner/plan";
import { RouteClock } from "./route-clock";
import type { Session } from "./session";

/** How old Restate's answers may be, unless something is known to have changed since. */
const MAX_AGE_MS = { acting: 1_000, looking: 5_000 };
const TIMER_SLACK_MS = 2;
const WATCHED_KINDS: Kind[] = [
  ...USUAL_KINDS,
  "Pod",
  "EndpointSlice",
  "HorizontalPodAutoscaler",
  "PodDisruptionBudget",
];

/** What is there, and what would be done about it. */
export interface Look {
  observation: Observation;
  plan: Plan;
}

/** Throws if the holdings are not the caller's to act on. It runs on every observation. */
export type Guard = (holdings: Holdings) => void;

/** Whether something waits on Restate's next answer. A version that only sits out its delay can be asked about rarely. */
function isEager({ verdicts, wait }: Plan): boolean {
  const isResting = ({ hold }: Verdict): boolean =>
    hold?.reason === "DrainDelay" || hold?.reason === "LatestForService";
  return wait?.isForWork === true || ![...verdicts.values()].every(isResting);
}

/** The Restates of the versions that are on their way out, which the planner will ask about. */
function likelyScans({ stored }: Holdings): Set<string> {
  const outgoing = stored?.ledger.versions.filter(({ phase }) => phase === "draining" || phase === "drained");
  return new Set(outgoing?.map(({ target }) => target));
}

function ledgerSeenAt(session: Session, { namespace }: DeploymentId, { stored }: Holdings): number {
  return stored ? session.store(stored.object, namespace).seenAt(stored.object) : -Infinity;
}

/** Starts the reads that a first look will make, so that they go on while the engine works. */
export async function readAhead(session: Session, id: DeploymentId, target?: Target): Promise<void> {
  const admin = target && session.admin(target);
  // The way to Restate is the longer, so it is begun first.
  admin?.connect().catch(() => undefined);
  const holdings = await readHoldings(session, id);
  const notBefore = performance.now() - MAX_AGE_MS.looking;
  void admin?.catalog(Math.max(notBefore, ledgerSeenAt(session, id, holdings)));
  if (target && likelyScans(holdings).has(keyOf(target))) void admin?.work(notBefore);
}

/** One deployment, seen with one goal in mind. Looking never writes. */
export class Observer {
  readonly memory = emptyMemory();
  readonly routes = new RouteClock();
  private admins = new Map<string, Admin>();
  private scans?: Set<string>;
  private changedRestateAt = -Infinity;
  private ownLedgerVersion?: string;
  private isEager = true;
  private wake?: () => void;
  private hasChanged = false;
  private unsubscribe?: (() => void)[];

  constructor(
    readonly session: Session,
    readonly id: DeploymentId,
    readonly goal: Goal,
    private readonly guard?: Guard,
  ) {}

  async look(signal: AbortSignal): Promise<Look> {
    for (;;) {
      const observation = await unlessAborted(this.observe(), signal);
      const planned = plan(this.goal, observation, this.memory);
      const asked = this.scans ?? new Set();
      const isInformed = [...planned.scans].every((target) => asked.has(target));
      this.scans = isInformed ? planned.scans : new Set([...asked, ...planned.scans]);
      this.isEager = isEager(planned);
      if (isInformed) return { observation, plan: planned };
    }
  }

  adminOf(target: string): Admin | undefined {
    return this.admins.get(target);
  }

  /** Our own compare-and-swap shows that no other writer came in between, so Restate's answers still hold. */
  noteOwnLedger({ metadata }: KubeObject): void {
    this.ownLedgerVersion = metadata.resourceVersion;
  }

  /** From here on, only answers that Restate gives later will do. */
  noteRestateChange(): void {
    this.changedRestateAt = performance.now();
  }

  /** The next look will want to know of the work there, and may as well ask for it beside the catalog. */
  expectScan(target: string): void {
    this.scans?.add(target);
  }

  /** Listens for changes until `stop`, so that `nextChange` can tell when to look again. */
  start(): void {
    this.unsubscribe = this.stores().map((store) =>
      store.subscribe(this.id.name, () => {
        this.hasChanged = true;
        this.wake?.();
      }),
    );
  }

  /** Each watch takes a connection, so they are not opened ahead of the writes that start the pods. */
  follow(): void {
    for (const store of this.stores()) store.follow();
  }

  stop(): void {
    for (const unsubscribe of this.unsubscribe ?? []) unsubscribe();
  }

  /** Restate has no watch, so this also returns when it is time to ask it again. */
  async nextChange(signal: AbortSignal): Promise<void> {
    this.follow();
    if (this.hasChanged) return;
    const pollMs = Math.min(MAX_AGE_MS.acting, ...[...this.admins].map(([key, admin]) => this.pollMsOf(key, admin)));
    let timer: NodeJS.Timeout | undefined;
    const changed = new Promise<void>((resolve) => (timer = setTimeout((this.wake = resolve), pollMs)));
    await unlessAborted(changed, signal).finally(() => clearTimeout(timer));
  }

  /** Asking as soon as the catalog is too old spares the look after a change in the cluster from waiting for it. */
  private pollMsOf(key: string, { catalogReadAt, scanIntervalMs }: Admin): number {
    const freshMs = catalogReadAt + MAX_AGE_MS.acting - performance.now();
    return Math.min(
      freshMs > 0 ? freshMs + TIMER_SLACK_MS : Infinity,
      this.scans?.has(key) ? scanIntervalMs : Infinity,
    );
  }

  private stores(): Store[] {
    return WATCHED_KINDS.map((kind) => this.session.store(typeOf(kind), this.id.namespace));
  }

  private async observe(): Promise<Observation> {
    const { session, id, goal } = this;
    this.hasChanged = false;
    const readsPods = goal.kind === "up" && this.unsubscribe !== undefined;
    const [holdings, pods, endpoints] = await Promise.all([
      readHoldings(session, id, goal.kind === "sweep" ? undefined : goal.ownerUid),
      readsPods ? session.store(typeOf("Pod"), id.namespace).ownedBy<Pod>(id.name) : [],
      readsPods ? session.store(typeOf("EndpointSlice"), id.namespace).ownedBy<EndpointSlice>(id.name) : [],
    ]);
    this.guard?.(holdings);
    this.scans ??= likelyScans(holdings);
    this.routes.note(holdings.stored?.ledger.wanted ?? "", endpoints);
    this.admins = new Map([...this.targetsOf(holdings)].map(([key, target]) => [key, session.admin(target)]));
    const views = await Promise.all(
      [...this.admins].map(async ([key, admin]) => [key, await this.ask(key, admin, holdings)] as const),
    );
    return { ...holdings, id, now: session.cluster.now(), pods, endpoints, restate: new Map(views) };
  }

  /** For each Restate that a running version uses, the newest credentials that we have. */
  private targetsOf({ stored, records }: Holdings): Map<string, Target> {
    const { goal } = this;
    const entries = (stored?.ledger.versions ?? []).toSorted((a, b) => a.turn - b.turn);
    const rollbackTo = goal.kind === "up" ? goal.desired.inputs.spec.rollbackTo : undefined;
    const unknown = [...records.values()].filter(({ identity }) => !stored || !entryOf(stored.ledger, identity.name));
    const own = goal.kind === "up" ? goal.desired.target : goal.kind === "destroy" ? goal.target : undefined;
    const needed = new Set([
      ...entries.filter((entry) => isRunning(entry) || entry.failed || rollbackTo).map(({ target }) => target),
      ...unknown.map(({ identity }) => identity.target),
      ...(own && goal.kind === "up" ? [keyOf(own)] : []),
    ]);
    const known = [...unknown, ...entries.flatMap(({ name }) => records.get(name) ?? [])].map(
      ({ identity, target }) => [identity.target, target] as const,
    );
    return new Map([...known, ...(own ? [[keyOf(own), own] as const] : [])].filter(([key]) => needed.has(key)));
  }

  private async ask(key: string, admin: Admin, holdings: Holdings): Promise<RestateView> {
    const { stored } = holdings;
    const now = performance.now();
    const isActing = this.unsubscribe !== undefined;
    // An answer from before another writer's change of the ledger could undo that writer's work.
    const isOwn = stored?.object.metadata.resourceVersion === this.ownLedgerVersion;
    const changedAt = Math.max(
      this.changedRestateAt,
      isOwn ? -Infinity : ledgerSeenAt(this.session, this.id, holdings),
    );
    const catalog = admin.catalog(Math.max(changedAt, now - MAX_AGE_MS[isActing ? "acting" : "looking"]));
    if (!this.scans?.has(key)) return catalog;
    const isAboutToDelete =
      isActing && (stored?.ledger.destroying ?? stored?.ledger.versions.some(({ retiring }) => retiring));
    const restMs = Math.max(admin.scanIntervalMs, isActing && this.isEager ? 0 : MAX_AGE_MS.looking);
    const work = admin.work(Math.max(this.changedRestateAt, now - (isAboutToDelete ? 0 : restMs)));
    const answer = await catalog;
    return answer.outage ? answer : { ...answer, work: await work };
  }
}
