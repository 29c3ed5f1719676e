import { chunk, difference, keyBy, partition, union } from "es-toolkit";
import type { InvocationState } from "../restate/invocations.ts";
import { LEASE_MS } from "../rollout/drain/moves.ts";
import type { MoveOrder } from "../rollout/drain/orders.ts";
import { leave, type Movable } from "../rollout/drain/pass.ts";
import type { Step } from "../rollout/plan.ts";
import { endIfThrough, type MoveContext, paceOf, tryLater } from "./check-work.ts";
import { Pace } from "./pace.ts";

/** So many are moved on one look at their states, which keeps that look about a tenth of a second old. */
const LOOK = 50;
/** No invocation is touched this close to its next attempt or the end of a sleep, nor moved with no pause before it. */
const MARGIN_MS = { retry: 300, sleep: 1_500, unpaused: 1_500 };
/** A step that has failed at this many looks, always just about to run again, is paused between two attempts. */
const MAX_TRIES = 8;
const POLL_MS = 25;
const PAUSE_TIMEOUT_MS = 2_000;
/** A journal mismatch shows about a tenth of a second after the move. */
const MISMATCH_MS = 250;
const CLOCK_SLACK_MS = 2_000;

const idsOf = (items: { id: string }[]): string[] => items.map(({ id }) => id);

function atOnce<T>({ observer }: MoveContext, items: T[], act: (item: T) => Promise<unknown>): Promise<unknown> {
  return new Pace(observer.clock, { limit: LOOK }).map(items, act);
}

/** From Restate 1.8 on a pause aborts the step that is running, which would then run twice. */
function isAtRest(item: Movable, { status, isInFlight, retriesInMs }: InvocationState, restateNow: number): boolean {
  if (status === "paused") return item.isStuck;
  if (item.wakesAt.some((at) => Math.abs(at - restateNow) < MARGIN_MS.sleep)) return false;
  if (status === "suspended") return true;
  if (isInFlight) return !item.mayBeWorking;
  // With no error behind it, it is about to run.
  if (!item.isStuck) return false;
  return !item.hasOpenStep || item.tries >= MAX_TRIES || (retriesInMs ?? 0) > MARGIN_MS.retry;
}

/** From Restate 1.8 on, a resume moves an invocation that backs off, and ends the back-off. */
function isBackingOff(
  { invocations }: MoveContext,
  { status, retriesInMs = 0 }: InvocationState,
  leftMs: number,
): boolean {
  return !invocations.pausesLate && status === "invoked" && retriesInMs > leftMs;
}

/** A back-off outlasts a pause, and the move would show only at its end. */
async function retryNow(context: MoveContext, order: MoveOrder, moved: Movable[]): Promise<void> {
  const { invocations, signal } = context;
  const stuck = idsOf(moved.filter(({ isStuck }) => isStuck));
  const waiting = (stuck.length > 0 ? await invocations.states(stuck) : []).filter(
    (state) => state.deploymentId === order.deploymentId && isBackingOff(context, state, MARGIN_MS.retry),
  );
  await paceOf(context, order, "move").map(waiting, ({ id }) => invocations.resume(id, undefined, signal));
}

/** Pauses them, and returns how they stand once each pause has landed, or after a while. */
async function pause(context: MoveContext, ids: string[]): Promise<InvocationState[]> {
  const { observer, invocations, signal } = context;
  if (ids.length === 0) return [];
  await atOnce(context, ids, (id) => invocations.pause(id, signal));
  const until = observer.clock.now() + PAUSE_TIMEOUT_MS;
  for (;;) {
    const states = await invocations.states(ids);
    if (states.every(({ status }) => status !== "invoked") || observer.clock.now() > until) return states;
    await observer.clock.sleep(POLL_MS, signal);
  }
}

function noteLatePauses({ observer: { memory } }: MoveContext, target: string, states: InvocationState[]): void {
  const ids = idsOf(states.filter(({ status }) => status === "invoked"));
  if (ids.length === 0) return;
  memory.latePauses = { target, ids: union(memory.latePauses?.ids ?? [], ids) };
  memory.landed = difference(memory.landed, ids);
}

/** Returns the ids of those that did not replay after all, which are back where they were. */
async function moveBack(
  context: MoveContext,
  target: string,
  states: InvocationState[],
  { from, at }: { from: string; at: number },
): Promise<string[]> {
  const { invocations, signal } = context;
  const moved = idsOf(
    states.filter(({ deploymentId, status }) => deploymentId && deploymentId !== from && status !== "completed"),
  );
  const ids = moved.length > 0 ? await invocations.mismatched(moved, at) : [];
  noteLatePauses(context, target, await pause(context, ids));
  await atOnce(context, ids, (id) => invocations.resume(id, from, signal));
  return ids;
}

async function lookAt({ invocations }: MoveContext, items: Movable[]): Promise<InvocationState[]> {
  const statuses = items.some(({ isStuck }) => isStuck) ? undefined : await invocations.statuses(idsOf(items));
  return statuses?.every(({ status }) => status !== "invoked") ? statuses : invocations.states(idsOf(items));
}

/** Moves those that are at rest and still have the journal that was checked. Returns those that it tried. */
async function moveSome(
  context: MoveContext,
  order: MoveOrder,
  items: Movable[],
  isInTime: () => boolean,
  restateNow: () => number,
): Promise<Movable[]> {
  const { invocations, signal } = context;
  const byId = keyBy(items, ({ id }) => id);
  const isAsChecked = ({ id, deploymentId, commands }: InvocationState): boolean =>
    deploymentId === order.selection.deploymentId && commands === byId[id]?.commands;
  const states = isInTime() ? await lookAt(context, items) : [];
  const resting = states.filter((state) => {
    const item = byId[state.id];
    return item && isAsChecked(state) && isAtRest(item, state, restateNow());
  });
  const needsPause = (state: InvocationState): boolean =>
    state.status === "invoked" && !isBackingOff(context, state, MARGIN_MS.unpaused);
  const [running, stopped] = partition(isInTime() ? resting : [], needsPause);
  const move = ({ id }: InvocationState): Promise<boolean> =>
    invocations.resume(id, isInTime() ? order.deploymentId : undefined, signal);
  const [paused] = await Promise.all([
    pause(context, idsOf(running)),
    paceOf(context, order, "move").map(stopped, move),
  ]);
  noteLatePauses(context, order.target, paused);
  await paceOf(context, order, "move").map(
    paused.filter(({ status }) => status === "paused"),
    // What may not move, or what Restate refuses to, goes on where it is.
    async (state) => (isAsChecked(state) && (await move(state))) || invocations.resume(state.id, undefined, signal),
  );
  return resting.flatMap(({ id }) => byId[id] ?? []);
}

/** Moves the page that the ledger names, and sees that each invocation has arrived. */
export async function moveWork(context: MoveContext, order: MoveOrder): Promise<void> {
  const { observer, invocations, signal } = context;
  const { memory, session, clock } = observer;
  const pass = memory.passes[order.key];
  if (!pass?.batch) return;
  const { at, restateAt, items } = pass.batch;
  const from = order.selection.deploymentId;
  const isInTime = (): boolean => session.cluster.now() < at + LEASE_MS.acting;
  const now = await invocations.now();
  const lookedAt = clock.now();
  const [pinned, unpinned] = partition(items, ({ isPinned }) => isPinned);
  // If this is cut short, the entry counts as a dead writer's, and is settled like one.
  const { writer } = memory;
  memory.writer = `${writer} before ${at}`;
  pass.batch = undefined;
  try {
    await paceOf(context, order, "move").map(unpinned, ({ id }) => invocations.resume(id, undefined, signal));
    const tried: Movable[] = [];
    for (const some of chunk(pinned, LOOK))
      tried.push(...(await moveSome(context, order, some, isInTime, () => now + clock.now() - lookedAt)));
    await retryNow(context, order, tried);
    if (tried.length > 0) await clock.sleep(MISMATCH_MS, signal);
    const states = pinned.length > 0 ? await invocations.statuses(idsOf(pinned)) : [];
    const back = await moveBack(context, order.target, states, { from, at: restateAt });
    const byId = keyBy(states, ({ id }) => id);
    for (const item of items) {
      const { deploymentId, status = "completed" } = byId[item.id] ?? {};
      if (back.includes(item.id))
        leave(pass, item, { verdict: "incompatible", reason: "they did not replay there, and were moved back" });
      else if (deploymentId === from && status !== "completed") tryLater(pass, item);
      else if (!item.isPinned || (tried.includes(item) && deploymentId !== from))
        pass.moved[item.handler] = (pass.moved[item.handler] ?? 0) + 1;
    }
    memory.writer = writer;
  } catch (error) {
    for (const item of items) tryLater(pass, item);
    throw error;
  }
  endIfThrough(context, order, pass);
}

/** Finishes what a writer that died has begun, or resumes those whose pause has landed late. */
export async function settleWork(
  context: MoveContext,
  { target, ids, moved }: Extract<Step, { kind: "settleWork" }>,
): Promise<void> {
  const { observer, invocations, signal } = context;
  const { memory, session } = observer;
  const states = await invocations.states(ids);
  const back = moved ? await moveBack(context, target, states, { ...moved, at: moved.at - CLOCK_SLACK_MS }) : [];
  const paused = states.filter(({ id, status }) => status === "paused" && !back.includes(id));
  await atOnce(context, paused, ({ id }) => invocations.resume(id, undefined, signal));
  const running = states.filter(
    ({ isInFlight, status }) => isInFlight && status === "invoked" && invocations.pausesLate,
  );
  if (moved) {
    noteLatePauses(
      context,
      target,
      running.filter(({ deploymentId }) => deploymentId === moved.from),
    );
    memory.settledAt = moved.at;
  } else {
    memory.landed = union(memory.landed, difference(ids, idsOf(running)));
    memory.latePausesAskedAt = session.cluster.now();
  }
}
