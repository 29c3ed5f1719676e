import { chunk, meanBy, partition } from "es-toolkit";
import { perObject } from "../inputs/values.ts";
import { hasStatus } from "../kubernetes/cluster.ts";
import { messageOf } from "../kubernetes/http.ts";
import { isReady } from "../kubernetes/objects.ts";
import { unchecked, type Verdict } from "../restate/check.ts";
import { type Invocation, type Invocations, MAX_JOURNAL } from "../restate/invocations.ts";
import { type Entry, hasOpenStep, wakeTimesIn } from "../restate/protocol.ts";
import type { MoveOrder } from "../rollout/drain/orders.ts";
import { leave, type Movable, newPass, type Pass } from "../rollout/drain/pass.ts";
import { PAGE, roomFor, spareBytesOf } from "../rollout/drain/room.ts";
import { activePodsOf, type Observation } from "../rollout/observation.ts";
import type { Observer } from "./observer.ts";
import { Pace } from "./pace.ts";
import { allPods } from "./pods.ts";

/** How many are remembered for another try. The rest wait for the next pass. */
const MAX_BUSY = 2_000;
/** After this many tries at a page, what could not be replayed is left for the next pass. */
const MAX_FAILURES = 4;
const BUSY_PAUSE_MS = 200;
const REST_MS = 1_000;

const pacesOf = perObject(({ clock }: Observer) => ({
  check: new Pace(clock, { gapMs: 0.5 }),
  move: new Pace(clock, { gapMs: 2 }),
  hurry: new Pace(clock, { limit: 16 }),
}));

/** Stuck calls are in a hurry. Other work goes at an even pace, which leaves the pods and Restate to live calls. */
export function paceOf({ observer }: MoveContext, { selection }: MoveOrder, kind: "check" | "move"): Pace {
  return pacesOf(observer)[selection.onlyStuck ? "hurry" : kind];
}

export const BUSY = { verdict: "busy", reason: "they were in the middle of a step" } as const;

export interface MoveContext {
  observer: Observer;
  observation: Observation;
  invocations: Invocations;
  signal: AbortSignal;
}

export function tryLater(pass: Pass, { id, handler, tries }: Pick<Movable, "id" | "handler" | "tries">): void {
  if (pass.busy.length < MAX_BUSY) pass.busy.push({ id, handler, tries: tries + 1 });
  else leave(pass, { id, handler }, BUSY);
}

function unreachable(error: unknown): { verdict: "unreachable"; reason: string } {
  const isDenied = hasStatus(error, 403) || messageOf(error).includes("403");
  const reason = isDenied ? "this role may not port-forward to the pods" : "the pods could not be reached";
  return { verdict: "unreachable", reason };
}

const handlerOf = ({ service, handler }: Invocation): string => `${service}/${handler}`;

/** What needs no journal to tell. */
function verdictAtOnce(order: MoveOrder, invocation: Invocation): Verdict | undefined {
  const type = order.handlers?.[handlerOf(invocation)];
  if (order.handlers && !type) return { verdict: "incompatible", reason: "their handler is gone" };
  if (type && type.toLowerCase() !== invocation.serviceType.replaceAll("_", ""))
    return { verdict: "incompatible", reason: "their service has changed its type" };
  return invocation.deploymentId ? undefined : { verdict: "compatible" };
}

/** Journals that are small enough, in groups that each fit one answer. */
async function* journalsOf(
  invocations: Invocations,
  page: Invocation[],
): AsyncIterable<[Invocation, Entry[] | undefined][]> {
  const sizeOf = ({ bytes = Infinity }: Invocation): number => bytes;
  const [readable, others] = partition(
    page,
    (it) => sizeOf(it) <= MAX_JOURNAL.bytes && it.entries <= MAX_JOURNAL.entries,
  );
  yield others.map((invocation) => [invocation, undefined]);
  const share = (it: Invocation): number => Math.max(sizeOf(it) / MAX_JOURNAL.bytes, it.entries / MAX_JOURNAL.entries);
  const largest = Math.max(1 / PAGE, ...readable.map(share));
  for (const group of chunk(readable, Math.floor(1 / largest))) {
    const journals = await invocations.journals(group.map(({ id }) => id));
    yield group.map((invocation) => [invocation, journals[invocation.id] ?? []]);
  }
}

/** Returns those that may move. Nothing is counted unless the whole page could be checked. */
async function checkPage(
  context: MoveContext,
  order: MoveOrder,
  pass: Pass,
  page: Invocation[],
  tries: Map<string, number>,
): Promise<Movable[]> {
  const { observer, invocations, signal } = context;
  using checker = observer.session.checker(order);
  const unread = invocations.showsJournals
    ? unchecked(`their journals have over ${MAX_JOURNAL.entries} entries or ${MAX_JOURNAL.bytes >> 20} MiB`)
    : unchecked("Restate 1.6 does not show journals");
  type Result = [Invocation, Entry[] | undefined, Verdict | ReturnType<typeof unreachable> | "busy"];
  const replay = async ([invocation, entries]: [Invocation, Entry[]]): Promise<Result> => {
    signal.throwIfAborted();
    try {
      return [invocation, entries, await checker.check(invocation, entries)];
    } catch (error) {
      if (pass.failures < MAX_FAILURES) throw error;
      return [invocation, entries, unreachable(error)];
    }
  };
  const results: [Movable, Result[2]][] = [];
  const note = ([invocation, entries, verdict]: Result): void => {
    const { id, commands, deploymentId, isStuck = false } = invocation;
    const isOpen = !entries || hasOpenStep(entries);
    const goesOn = verdict !== "busy" && verdict.verdict === "compatible" && verdict.goesOn === true;
    const facts = { isPinned: !!deploymentId, isStuck, hasOpenStep: isOpen, mayBeWorking: isOpen || goesOn || isStuck };
    const item = { id, handler: handlerOf(invocation), commands, ...facts, tries: tries.get(id) ?? 0 };
    results.push([
      { ...item, wakesAt: wakeTimesIn(entries ?? []).filter((at) => at > pass.loadBefore.now - 5_000) },
      verdict,
    ]);
  };
  const [decided, open] = partition(page, (invocation) => !!verdictAtOnce(order, invocation));
  for (const invocation of decided) note([invocation, undefined, verdictAtOnce(order, invocation) ?? "busy"]);
  for await (const group of journalsOf(invocations, open)) {
    const journals: [Invocation, Entry[]][] = [];
    for (const [invocation, entries] of group) {
      // A journal that has grown since the list, or that came with rows missing, is not the one that was listed.
      if (entries && entries.length !== invocation.entries) note([invocation, entries, "busy"]);
      else if (!order.checks) note([invocation, entries, { verdict: "compatible" }]);
      else if (!entries) note([invocation, entries, unread]);
      else journals.push([invocation, entries]);
    }
    for (const result of await paceOf(context, order, "check").map(journals, replay)) note(result);
  }

  return results.flatMap(([item, verdict]) => {
    if (verdict === "busy") tryLater(pass, item);
    else if (verdict.verdict === "compatible") return [item];
    else leave(pass, item, verdict);
    return [];
  });
}

/** The pods themselves tell their limits, which admission may have set. */
async function spareBytesAt({ observer, observation }: MoveContext, { to }: MoveOrder): Promise<number> {
  const seen = await allPods(observer.session, observer.id, observation);
  return spareBytesOf(activePodsOf(seen, to.version).filter(isReady));
}

interface Page {
  listed: Invocation[];
  /** How often each was found busy before. */
  tries: Map<string, number>;
  /** Called once the page is checked, so that a failed check gets the same page again. */
  turn(): void;
}

/** What comes after the cursor. The journals' sizes show only now, and may leave room for fewer. */
async function nextPage(context: MoveContext, order: MoveOrder, pass: Pass, roomNow: () => number): Promise<Page> {
  const room = roomNow();
  const found = await context.invocations.list(order.selection, pass.cursor, room);
  if (found.length > 0) pass.journalBytes = meanBy(found, ({ bytes = 0 }) => Math.min(bytes, MAX_JOURNAL.bytes));
  const listed = found.slice(0, roomNow());
  const turn = (): void => {
    pass.cursor = listed.at(-1)?.id ?? pass.cursor;
    if (found.length < room && listed.length === found.length) pass.listedAt = context.observer.session.cluster.now();
  };
  return { listed, tries: new Map(), turn };
}

async function busyPage({ invocations }: MoveContext, order: MoveOrder, pass: Pass, room: number): Promise<Page> {
  const busy = pass.busy.slice(0, room);
  const tries = new Map(busy.map((it) => [it.id, it.tries]));
  const listed = await invocations.list({ ...order.selection, ids: [...tries.keys()] }, "", room);
  return { listed, tries, turn: () => void pass.busy.splice(0, busy.length) };
}

/** Lists the next page of an order's work, or else some that were busy, and checks it. It changes nothing. */
export async function checkWork(context: MoveContext, order: MoveOrder): Promise<void> {
  const { observer, invocations, signal } = context;
  const { memory, session, clock } = observer;
  const known = memory.passes[order.key];
  if (known?.listedAt) await clock.sleep(BUSY_PAUSE_MS, signal);
  const wakes = order.deploymentId !== undefined && !order.selection.onlyStuck;
  const [load, spareBytes] = await Promise.all([
    invocations.load(order.deploymentId),
    wakes ? spareBytesAt(context, order) : 0,
  ]);
  const pass = (memory.passes[order.key] ??= newPass(load));
  const roomNow = (): number => (wakes ? roomFor({ ...pass, load, spareBytes }) : PAGE);
  const room = roomNow();
  if (room === 0) {
    pass.restsUntil = session.cluster.now() + REST_MS;
    return;
  }

  const page = await (pass.listedAt ? busyPage(context, order, pass, room) : nextPage(context, order, pass, roomNow));
  const isLeftPaused = ({ status, isStuck }: Invocation): boolean =>
    status === "paused" && order.deploymentId !== undefined && !(order.takesPaused && isStuck);
  const [paused, others] = partition(page.listed, isLeftPaused);
  const items = await checkPage(context, order, pass, others, page.tries).catch((error: unknown) => {
    pass.failures++;
    throw error;
  });
  pass.pages++;
  for (const it of paused)
    leave(
      pass,
      { id: it.id, handler: handlerOf(it) },
      { verdict: "paused", reason: "they are paused, and wait for a person" },
    );
  page.turn();

  if (order.deploymentId && items.length > 0) pass.batch = { at: session.cluster.now(), restateAt: load.now, items };
  else {
    for (const { handler } of items) pass.moved[handler] = (pass.moved[handler] ?? 0) + 1;
    endIfThrough(context, order, pass);
  }
}

export function endIfThrough({ observer }: MoveContext, { patienceSeconds }: MoveOrder, pass: Pass): void {
  if (!pass.listedAt) return;
  if (pass.busy.length > 0 && observer.session.cluster.now() < pass.listedAt + patienceSeconds * 1000) return;
  for (const item of pass.busy.splice(0)) leave(pass, item, BUSY);
  pass.isDone = true;
}
