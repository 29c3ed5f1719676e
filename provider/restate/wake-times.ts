import { literals, millis, type Query } from "./sql.ts";

/** When the sleeps of one handler's invocations on a superseded deployment end, by Restate's clock. */
export interface WakeTimes {
  deployment: string;
  service: string;
  handler: string;
  first: number;
  last: number;
}

/** For more invocations than this, one scan of every journal is faster than a read of each. */
const MAX_IDS = 1_000;
const SLEEPS = "SELECT id AS sleeper, entry_lite_json AS entry FROM sys_journal WHERE entry_type = 'Command: Sleep'";
const WAKES_AT = `CAST(regexp_match(entry, '"wake_up_time":(\\d+)')[1] AS BIGINT)`;

/** It reads journals, so only `status` asks, and only about old versions that have work. */
export async function readWakeTimes(query: Query, deploymentIds: string[]): Promise<WakeTimes[]> {
  const pinned = `FROM sys_invocation_status WHERE status <> 'completed' AND pinned_deployment_id IN (${literals(deploymentIds)})`;
  const ids = ((await query<{ id: string }>(`SELECT id ${pinned} LIMIT ${MAX_IDS + 1}`)) ?? []).map(({ id }) => id);
  if (ids.length === 0) return [];
  const among = ids.length > MAX_IDS ? "" : `AND id IN (${literals(ids)})`;
  const work = `SELECT id, pinned_deployment_id AS deployment, target_service_name AS service,
    target_handler_name AS handler ${pinned} ${among}`;
  const sql = `SELECT deployment, service, handler, min(wakes_at) AS first, max(wakes_at) AS last
    FROM (SELECT *, ${WAKES_AT} AS wakes_at FROM (${work}) JOIN (${SLEEPS} ${among}) ON sleeper = id)
    WHERE wakes_at > ${millis("now()")} GROUP BY deployment, service, handler`;
  return (await query<WakeTimes>(sql)) ?? [];
}
