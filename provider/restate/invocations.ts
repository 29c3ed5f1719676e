import { groupBy } from "es-toolkit";
import { RestateError } from "./errors.ts";
import type { Entry, Origin } from "./protocol.ts";
import { ERRORS, IS_STUCK, literal, literals, millis, type Query, STATES } from "./sql.ts";

/** How an invocation stands. */
export interface InvocationState {
  id: string;
  /** As Restate stores it: `invoked` stands for running and for backing off. */
  status: string;
  deploymentId?: string;
  commands: number;
  isInFlight?: boolean;
  /** How long until its next attempt, if it is backing off and Restate tells. */
  retriesInMs?: number;
}

export interface Invocation extends InvocationState, Origin {
  service: string;
  handler: string;
  serviceType: string;
  entries: number;
  /** Of its journal. Restate 1.6 does not tell. */
  bytes?: number;
  /** Whether it is retrying, or paused after an error. */
  isStuck?: boolean;
}

export interface Load {
  /** By Restate's clock. */
  now: number;
  /** How many attempts it can have under way, at least, by its defaults. */
  slots: number;
  attempts: number;
  /** Those on the deployment that was asked about. */
  attemptsThere: number;
}

export interface Selection {
  deploymentId: string;
  onlyStuck: boolean;
  ids?: string[];
  /** Leaves out what has been suspended or paused since before then. */
  changedSince?: number;
  /** Adds the calls of these services that failed in this span and have no pin, as they had journaled nothing. */
  unpinned?: { services: string[]; from: number; until: number };
}

type Call = (method: string, path: string, options: { signal: AbortSignal }) => Promise<unknown>;

/** A longer journal is not replayed. */
export const MAX_JOURNAL = { entries: 10_000, bytes: 8 * 1024 * 1024 };

const as = (columns: Record<string, string>): string =>
  Object.entries(columns)
    .map(([name, value]) => `${value} AS "${name}"`)
    .join(", ");

const STATUS = { id: "id", status: "status", deploymentId: "pinned_deployment_id", commands: "journal_commands_size" };
const STATE = { ...STATUS, isInFlight: "in_flight" };

const WITH_ATTEMPTS = `sys_invocation_status LEFT JOIN (${STATES}) ON attempted = id`;
const JOINED = `${WITH_ATTEMPTS} LEFT JOIN (${ERRORS}) ON errored = id`;

function conditionOf({ deploymentId, onlyStuck, changedSince, unpinned }: Selection): string {
  const isChanged = `(status = 'invoked' OR ${millis("modified_at")} >= ${changedSince ?? 0})`;
  const pinned = `pinned_deployment_id = ${literal(deploymentId)} AND ${isChanged}${onlyStuck ? ` AND ${IS_STUCK}` : ""}`;
  if (!unpinned?.services.length) return pinned;
  const { services, from, until } = unpinned;
  return `(${pinned}) OR (pinned_deployment_id IS NULL AND target_service_name IN (${literals(services)})
    AND in_flight IS NOT TRUE AND last_error_at BETWEEN ${from} AND ${until})`;
}

/** Reads and changes single invocations. Nothing here is shared or remembered. */
export class Invocations {
  private readonly query: Query;
  private readonly call: Call;
  private readonly serverVersion: () => string;

  constructor(query: Query, call: Call, serverVersion: () => string) {
    this.query = query;
    this.call = call;
    this.serverVersion = serverVersion;
  }

  /** Before 1.7, `sys_journal` does not show the entries. */
  get showsJournals(): boolean {
    return !this.serverVersion().startsWith("1.6.");
  }

  /** Before 1.8, a pause waits for the step that is running. */
  get pausesLate(): boolean {
    return /^1\.[67]\./.test(this.serverVersion());
  }

  /** By Restate's clock. */
  async now(): Promise<number> {
    return (await this.row<{ now: number }>(`SELECT ${millis("now()")} AS now`)).now;
  }

  async load(deploymentId = ""): Promise<Load> {
    const attemptsThere = `count(*) FILTER (WHERE last_attempt_deployment_id = ${literal(deploymentId)})`;
    const columns = as({ now: millis("now()"), attempts: "count(*)", attemptsThere });
    const row = await this.row<Load>(`SELECT ${columns} FROM sys_invocation_state WHERE in_flight`);
    // Before 1.8 the limit is for each partition, and the admin API does not tell how many there are.
    return { ...row, slots: this.pausesLate ? 1_000 : 24_000 };
  }

  /** One page of unfinished invocations, in the order of their ids. */
  async list(selection: Selection, after: string, limit: number): Promise<Invocation[]> {
    const columns = {
      ...STATE,
      service: "target_service_name",
      handler: "target_handler_name",
      serviceType: "target_service_ty",
      key: "target_service_key",
      idempotencyKey: "idempotency_key",
      ...(this.showsJournals && { scope: "scope", limitKey: "limit_key" }),
      entries: "journal_size",
      createdAt: millis("created_at"),
      createdBy: "created_using_restate_version",
      protocolVersion: "pinned_service_protocol_version",
      isRestart: "restarted_from IS NOT NULL",
      isStuck: IS_STUCK,
    };
    const chosen = `status IN ('invoked', 'suspended', 'paused') AND id > ${literal(after)} AND (${conditionOf(selection)})`;
    // This scan is of all work, so it reads few columns.
    const scan = `SELECT id FROM ${selection.onlyStuck ? JOINED : "sys_invocation_status"} WHERE ${chosen} ORDER BY id LIMIT ${limit}`;
    const ids = selection.ids ?? (await this.rows<{ id: string }>(scan)).map(({ id }) => id);
    if (ids.length === 0) return [];
    const rows = await this.rows<Invocation>(
      `SELECT ${as(columns)} FROM ${JOINED} WHERE id IN (${literals(ids)}) AND ${chosen} ORDER BY id`,
    );
    const sizes = this.showsJournals ? await this.journalBytes(ids) : undefined;
    const page = rows.map((row) => ({ ...row, bytes: sizes?.get(row.id) }));
    // Some have ended since the scan, and a short page would pass for the last.
    const missing = !selection.ids && ids.length === limit ? limit - page.length : 0;
    return missing > 0 ? [...page, ...(await this.list(selection, ids.at(-1) ?? "", missing))] : page;
  }

  async journals(ids: string[]): Promise<Partial<Record<string, Entry[]>>> {
    const sql = `SELECT id, entry_type AS type, name, raw FROM sys_journal WHERE id IN (${literals(ids)}) ORDER BY id, index`;
    return groupBy(await this.rows<Entry & { id: string }>(sql), ({ id }) => id);
  }

  /** How they stand, but for their attempts, which take a scan of all that are under way. */
  statuses(ids: string[]): Promise<InvocationState[]> {
    return this.rows(`SELECT ${as(STATUS)} FROM sys_invocation_status WHERE id IN (${literals(ids)})`);
  }

  /** From 1.8 on, a longer back-off shows only in the invocation's queue. */
  states(ids: string[]): Promise<InvocationState[]> {
    const queued = this.showsJournals
      ? `SELECT entry_id, run_at FROM sys_vqueues WHERE status = 'backing-off' AND entry_id IN (${literals(ids)})`
      : "SELECT '' AS entry_id, now() AS run_at";
    const retriesInMs = `coalesce(${millis("next_retry_at")}, ${millis("run_at")}) - ${millis("now()")}`;
    return this.rows(`SELECT ${as({ ...STATE, retriesInMs })} FROM ${WITH_ATTEMPTS}
      LEFT JOIN (${queued}) ON entry_id = id WHERE id IN (${literals(ids)})`);
  }

  /** Those whose journal has failed to replay since then. */
  async mismatched(ids: string[], since: number): Promise<string[]> {
    const rows = await this.rows<{ id: string }>(`SELECT DISTINCT id FROM sys_journal_events
      WHERE id IN (${literals(ids)}) AND event_json LIKE '%"error_code":570%' AND ${millis("appended_at")} >= ${since}`);
    return rows.map(({ id }) => id);
  }

  pause(id: string, signal: AbortSignal): Promise<boolean> {
    return this.patch(`${encodeURIComponent(id)}/pause`, signal);
  }

  /** With a deployment, this is the move. */
  resume(id: string, deploymentId: string | undefined, signal: AbortSignal): Promise<boolean> {
    const query = deploymentId ? `?${new URLSearchParams({ deployment: deploymentId }).toString()}` : "";
    return this.patch(`${encodeURIComponent(id)}/resume${query}`, signal);
  }

  private async journalBytes(ids: string[]): Promise<Map<string, number>> {
    const sql = `SELECT id, sum(raw_length) AS bytes FROM sys_journal WHERE id IN (${literals(ids)}) GROUP BY id`;
    return new Map((await this.rows<{ id: string; bytes: number }>(sql)).map(({ id, bytes }) => [id, bytes]));
  }

  /** False if the invocation is not in a state for it, or has ended. */
  private async patch(path: string, signal: AbortSignal): Promise<boolean> {
    try {
      await this.call("PATCH", `/v3/invocations/${path}`, { signal });
      return true;
    } catch (error) {
      if (error instanceof RestateError && [400, 404, 409, 425].includes(error.status)) return false;
      throw error;
    }
  }

  private async row<Row>(sql: string): Promise<Row> {
    const [row] = await this.rows<Row>(sql);
    if (!row) throw new Error("its answer lacks rows");
    return row;
  }

  private async rows<Row>(sql: string): Promise<Row[]> {
    return (await this.query<Row>(sql)) ?? [];
  }
}
