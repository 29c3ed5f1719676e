import { sum, sumBy, union, uniqBy } from "es-toolkit";
import type { Unmoved } from "../../inputs/outputs.ts";
import { plural } from "../../inputs/text.ts";
import { versionOf } from "../../ledger/ledger.ts";
import { restateOf } from "../observation.ts";
import type { Progress, Step } from "../plan.ts";
import { type Snapshot, withFacts, withLedger } from "../snapshot.ts";
import type { MoveOrder } from "./orders.ts";
import { isPassing, type Pass } from "./pass.ts";

// Work moves a page at a time: check, write the page's ids into the ledger, move. That entry keeps other writers from
// pausing the same invocations, and tells them what to resume if this one dies.

/** A writer pauses and moves nothing later than `acting` after its entry. Others take over after `held`. */
export const LEASE_MS = { acting: 8_000, held: 12_000 };
/** Before 1.8 a pause waits for the step that is running, however long that takes. */
const LATE_PAUSE_MS = { forgotten: 3_600_000, askedEvery: 10_000 };
const MAX_STORED_GROUPS = 10;

export const countMoved = ({ moved }: Pass): number => sum(Object.values(moved));
export const countLeft = ({ left }: { left: Unmoved[] }): number => sumBy(left, ({ count }) => count);

function noteReport<S extends Snapshot>(snapshot: S, order: MoveOrder, pass: Pass): S {
  const version = versionOf(snapshot.ledger, order.from.version);
  if (!version || !order.report || !order.deploymentId) return snapshot;
  const earlier = version[order.report];
  // What was not listed again is still there.
  const kept = order.selection.changedSince ? (earlier?.left.filter((it) => !isPassing(it)) ?? []) : [];
  const largestFirst = [...pass.left, ...kept].sort((a, b) => b.count - a.count);
  const groups = uniqBy(largestFirst, ({ handler, reason }) => `${handler} ${reason}`);
  const [left, rest] = [groups.slice(0, MAX_STORED_GROUPS), groups.slice(MAX_STORED_GROUPS)];
  const other = rest.find(isPassing) ?? rest[0];
  if (other)
    left.push({
      ...other,
      handler: "other handlers",
      reason: "they have other causes",
      count: countLeft({ left: rest }),
    });
  const { now: at } = pass.loadBefore;
  if (earlier?.at === at) return snapshot;
  const report = { to: order.to.version, at, wasChecked: order.checks, count: countMoved(pass), left };
  return withFacts(snapshot, version, { [order.report]: report });
}

function noteLatePauses<S extends Snapshot>(snapshot: S): S {
  const { ledger, memory, now } = snapshot;
  const { pausing } = ledger;
  const ids = union(pausing?.ids ?? [], memory.latePauses?.ids ?? []).filter((id) => !memory.landed.includes(id));
  const isNew = ids.some((id) => !pausing?.ids.includes(id));
  const next =
    memory.latePauses && isNew ? { target: memory.latePauses.target, at: now, ids } : pausing && { ...pausing, ids };
  return withLedger(snapshot, {
    pausing: next?.ids.length && now < next.at + LATE_PAUSE_MS.forgotten ? next : undefined,
  });
}

function latePauseSteps(snapshot: Snapshot): Step[] {
  const { ledger, memory, now } = snapshot;
  const { pausing } = ledger;
  if (
    !pausing ||
    !restateOf(snapshot, pausing).catalog ||
    now < (memory.latePausesAskedAt ?? 0) + LATE_PAUSE_MS.askedEvery
  )
    return [];
  const summary = `resume ${plural(pausing.ids.length, "invocation")} if a move has left them paused`;
  return [{ kind: "settleWork", target: pausing.target, ids: pausing.ids, summary }];
}

/** What another writer's entry asks of this one. Nothing, once that is settled. */
function awaitOtherWriter(snapshot: Snapshot): Progress | undefined {
  const { ledger, memory, now } = snapshot;
  const { moving } = ledger;
  if (!moving || moving.writer === memory.writer || memory.settledAt === moving.at) return undefined;
  const message = `another run was moving ${plural(moving.ids.length, "invocation")}`;
  if (now < moving.at + LEASE_MS.held) return { wait: { message, progress: "moving", ignoresDeadline: true } };
  const { target, ids, from, at } = moving;
  const summary = "resume what a move that was cut short has left paused";
  const step: Step = { kind: "settleWork", target, ids, moved: { from, at }, summary };
  return restateOf(snapshot, moving).catalog ? { steps: [step] } : {};
}

function describePass({ from, to, deploymentId, report }: MoveOrder, pass: Pass | undefined): string {
  const verb = !deploymentId
    ? "checking the work"
    : report === "rescued"
      ? "rescuing the failing calls"
      : "moving the work";
  const counts = pass ? `: ${countMoved(pass)} ${deploymentId ? "moved" : "replay"}, ${countLeft(pass)} stay` : "";
  return `${verb} of ${from.version} ${deploymentId ? "to" : "against"} ${to.version}${counts}`;
}

function checkOnly({ memory }: Snapshot, orders: MoveOrder[]): Progress {
  const order = orders.find(({ key }) => !memory.passes[key]?.isDone);
  if (!order) return {};
  const pass = memory.passes[order.key];
  const summary = describePass(order, pass);
  const wait = { message: summary, progress: `check ${order.key} ${pass?.pages ?? 0}` };
  return { wait, steps: [{ kind: "checkWork", target: order.target, order, version: order.from.version, summary }] };
}

/** Carries out the orders, one after another. */
export function moveWork<S extends Snapshot>(before: S, orders: MoveOrder[], { isDryRun = false } = {}): [S, Progress] {
  const { memory, now } = before;
  if (isDryRun) return [before, checkOnly(before, orders)];
  const snapshot = orders.reduce((current, order) => {
    const pass = memory.passes[order.key];
    return pass?.isDone ? noteReport(current, order, pass) : current;
  }, noteLatePauses(before));
  const other = awaitOtherWriter(snapshot);
  if (other) return [snapshot, other];

  const released = withLedger(snapshot, { moving: undefined });
  const order = orders.find(({ key }) => !memory.passes[key]?.isDone);
  if (!order) return [released, { steps: latePauseSteps(released) }];
  const pass = memory.passes[order.key];
  const message = describePass(order, pass);
  const wait = { message, progress: `move ${order.key} ${pass?.pages ?? 0}` };
  if (now < (pass?.restsUntil ?? 0)) {
    const resting = { ...wait, message: `${message}; waiting for moved invocations to suspend`, ignoresDeadline: true };
    return [released, { wait: order.stays ? resting : undefined }];
  }
  if (!pass?.batch)
    return [snapshot.ledger.moving?.writer === memory.writer ? snapshot : released, checkOnly(snapshot, orders)];
  const { at, items } = pass.batch;
  const from = order.selection.deploymentId;
  const step: Step = { kind: "moveWork", target: order.target, order, version: order.from.version, summary: message };
  const moving = { writer: memory.writer, at, target: order.target, from, ids: items.map(({ id }) => id) };
  return [withLedger(snapshot, { moving }), { wait, steps: [step] }];
}
