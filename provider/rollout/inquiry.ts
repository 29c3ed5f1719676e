import type { KubeObject } from "../kubernetes/objects";
import { keyOf, type Target } from "../restate/target";
import type { Holdings } from "./holdings";
import { entryOf, isRunning, type StoredLedger } from "./ledger";
import type { Goal, Plan, Verdict } from "./model";

// What to ask of Restate, and how old an answer may be. The planner's simulation runs on these same rules.

/** Unless something is known to have changed since. */
export const MAX_AGE_MS = { acting: 1_000, looking: 5_000 };

/** For each Restate that a running version uses, the newest credentials that we have. */
export function targetsOf(goal: Goal, { stored, records }: Holdings): Map<string, Target> {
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

/** Whether something waits on Restate's next answer. A version that only sits out its delay can be asked about rarely. */
function isEager({ verdicts, wait }: Plan): boolean {
  const isResting = ({ hold }: Verdict): boolean =>
    hold?.reason === "DrainDelay" || hold?.reason === "LatestForService";
  return wait?.isForWork === true || ![...verdicts.values()].every(isResting);
}

// A plan names the scans that it needs. These two foresee them, to save a round trip. A wrong guess costs only that.

function scansAtFirst(stored: StoredLedger | undefined): string[] {
  const outgoing = stored?.ledger.versions.filter(({ phase }) => phase === "draining" || phase === "drained");
  return outgoing?.map(({ target }) => target) ?? [];
}

function scansAfter({ steps, ledger }: Plan): string[] {
  return steps.flatMap((step) =>
    step.kind === "register" && (ledger?.latest ?? step.version) !== step.version ? [step.target] : [],
  );
}

export interface Question {
  /** The key of the Restate to ask. */
  target: string;
  stored: StoredLedger | undefined;
  /** When this state of the ledger reached us. */
  ledgerSeenAt: number;
  scanIntervalMs: number;
}

/** The earliest times at which the reads behind an answer may have begun. With no `work`, no scan is needed. */
export interface NotBefore {
  catalog: number;
  work?: number;
}

/** What one deployment needs to hear from Restate in the course of a run. */
export class Inquiry {
  /** Whether plans are carried out, and not only told. */
  isActing = false;
  private scans?: Set<string>;
  private isEager = true;
  private changedRestateAt = -Infinity;
  private ownLedgerVersion?: string;

  constructor(private readonly now: () => number = () => performance.now()) {}

  /** Our own compare-and-swap shows that no other writer came in between, so Restate's answers still hold. */
  noteOwnLedger({ metadata }: KubeObject): void {
    this.ownLedgerVersion = metadata.resourceVersion;
  }

  /** From here on, only answers that Restate gives later will do. */
  noteRestateChange(): void {
    this.changedRestateAt = this.now();
  }

  /** Returns whether the plan had all the scans that it needs. If not, it is void, and the next look has them. */
  review(plan: Plan): boolean {
    const isInformed = [...plan.scans].every((target) => this.isScanning(target));
    this.scans = new Set([...plan.scans, ...(isInformed ? scansAfter(plan) : (this.scans ?? []))]);
    this.isEager = isEager(plan);
    return isInformed;
  }

  isScanning(target: string): boolean {
    return this.scans?.has(target) ?? false;
  }

  notBefore({ target, stored, ledgerSeenAt, scanIntervalMs }: Question): NotBefore {
    const { isActing, changedRestateAt } = this;
    const now = this.now();
    // An answer from before another writer's change of the ledger could undo that writer's work.
    const isOwn = stored?.object.metadata.resourceVersion === this.ownLedgerVersion;
    const changedAt = Math.max(changedRestateAt, isOwn ? -Infinity : ledgerSeenAt);
    const catalog = Math.max(changedAt, now - MAX_AGE_MS[isActing ? "acting" : "looking"]);
    this.scans ??= new Set(scansAtFirst(stored));
    if (!this.scans.has(target)) return { catalog };
    const isAboutToDelete =
      isActing && (stored?.ledger.destroying ?? stored?.ledger.versions.some(({ retiring }) => retiring));
    const restMs = Math.max(scanIntervalMs, isActing && this.isEager ? 0 : MAX_AGE_MS.looking);
    return { catalog, work: Math.max(changedRestateAt, now - (isAboutToDelete ? 0 : restMs)) };
  }
}
