import { unlessAborted } from "../kubernetes/http";
import { type EndpointSlice, type Kind, type Pod, typeOf } from "../kubernetes/objects";
import type { Store } from "../kubernetes/store";
import type { Admin } from "../restate/admin";
import { keyOf, type Target } from "../restate/target";
import { type Holdings, readHoldings, USUAL_KINDS } from "./holdings";
import { Inquiry, MAX_AGE_MS, targetsOf } from "./inquiry";
import type { DeploymentId } from "./ledger";
import { emptyMemory, type Goal, type Observation, type Plan, type RestateView } from "./model";
import { plan } from "./planner/plan";
import { RouteClock } from "./route-clock";
import type { Session } from "./session";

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

type Asker = Pick<Observer, "session" | "id" | "inquiry">;

async function ask(
  { session, id, inquiry }: Asker,
  { stored }: Holdings,
  target: string,
  admin: Admin,
): Promise<RestateView> {
  const ledgerSeenAt = stored ? session.store(stored.object, id.namespace).seenAt(stored.object) : -Infinity;
  const { scanIntervalMs } = admin;
  const notBefore = inquiry.notBefore({ target, stored, ledgerSeenAt, scanIntervalMs });
  const catalog = admin.catalog(notBefore.catalog);
  if (notBefore.work === undefined) return catalog;
  const work = admin.work(notBefore.work);
  const answer = await catalog;
  return answer.outage ? answer : { ...answer, work: await work };
}

/** Starts the reads that a first look will make, so that they go on while the engine works. */
export async function readAhead(session: Session, id: DeploymentId, target?: Target): Promise<void> {
  const admin = target && session.admin(target);
  // The way to Restate is the longer, so it is begun first.
  admin?.connect().catch(() => undefined);
  const holdings = await readHoldings(session, id);
  if (admin) await ask({ session, id, inquiry: new Inquiry() }, holdings, keyOf(target), admin);
}

/** One deployment, seen with one goal in mind. Looking never writes. */
export class Observer {
  readonly memory = emptyMemory();
  readonly routes = new RouteClock();
  readonly inquiry = new Inquiry();
  private admins = new Map<string, Admin>();
  private wake?: () => void;
  private hasChanged = false;
  private unsubscribe: (() => void)[] = [];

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
      if (this.inquiry.review(planned)) return { observation, plan: planned };
    }
  }

  adminOf(target: string): Admin | undefined {
    return this.admins.get(target);
  }

  /** Listens for changes until `stop`, so that `nextChange` can tell when to look again. */
  start(): void {
    this.inquiry.isActing = true;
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
    for (const unsubscribe of this.unsubscribe) unsubscribe();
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
      this.inquiry.isScanning(key) ? scanIntervalMs : Infinity,
    );
  }

  private stores(): Store[] {
    return WATCHED_KINDS.map((kind) => this.session.store(typeOf(kind), this.id.namespace));
  }

  private async observe(): Promise<Observation> {
    const { session, id, goal, inquiry } = this;
    this.hasChanged = false;
    const readsPods = goal.kind === "up" && inquiry.isActing;
    const [holdings, pods, endpoints] = await Promise.all([
      readHoldings(session, id, goal.kind === "sweep" ? undefined : goal.ownerUid),
      readsPods ? session.store(typeOf("Pod"), id.namespace).ownedBy<Pod>(id.name) : [],
      readsPods ? session.store(typeOf("EndpointSlice"), id.namespace).ownedBy<EndpointSlice>(id.name) : [],
    ]);
    this.guard?.(holdings);
    this.routes.note(holdings.stored?.ledger.wanted ?? "", endpoints);
    this.admins = new Map([...targetsOf(goal, holdings)].map(([key, target]) => [key, session.admin(target)]));
    const views = await Promise.all(
      [...this.admins].map(async ([key, admin]) => [key, await ask(this, holdings, key, admin)] as const),
    );
    return { ...holdings, id, now: session.cluster.now(), pods, endpoints, restate: new Map(views) };
  }
}
