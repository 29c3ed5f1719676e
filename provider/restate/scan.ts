/** Invocations that are alike. With no `deploymentId` they are pinned nowhere, and will run on the latest version. */
export interface WorkGroup {
  deploymentId?: string;
  service?: string;
  handler?: string;
  status: string;
  count: number;
  examples: string[];
}

/** One whole answer about all unfinished work, together with the registrations and routes of that moment. */
export interface Scan {
  /** When it was asked for, on the monotonic clock. */
  at: number;
  deployments: Set<string>;
  /** The deployment id that each service is routed to. */
  routes: Map<string, string>;
  /** Attempts under way. One that has not journaled yet shows only here. */
  attempts: WorkGroup[];
  invocations: WorkGroup[];
}

export interface Row {
  kind: string;
  deployment?: string;
  service?: string;
  handler?: string;
  status?: string;
  n?: number;
  first_id?: string;
  last_id?: string;
  total: number;
}

const COLUMNS = ["kind", "deployment", "service", "handler", "status", "n", "first_id", "last_id"];
const select = (...values: string[]): string =>
  `SELECT ${COLUMNS.map((column, index) => `${values[index] ?? "NULL"} AS ${column}`).join(", ")}`;

/** An answer always has one row at least, and each row says how many there are, so lost rows show. */
const counted = (...queries: string[]): string =>
  `SELECT *, count(*) OVER () AS total FROM (${[...queries, select("'end'")].join(" UNION ALL ")})`;

// Both queries are constant: no user's text enters them, and one answer serves every deployment.
const TALLY = ["count(*)", "min(id)", "max(id)"];
const ATTEMPTS = counted(
  `${select("'work'", "last_attempt_deployment_id", "NULL", "NULL", "'running'", ...TALLY)}
   FROM sys_invocation_state WHERE in_flight GROUP BY last_attempt_deployment_id`,
);
// Restate stores "invoked" both for an attempt under way and for the pause before the next.
const UNFINISHED = `SELECT id, pinned_deployment_id, target_service_name, target_handler_name,
  CASE WHEN status = 'invoked' AND attempt IS NULL THEN 'backing-off' ELSE status END AS state
  FROM (SELECT id AS attempt FROM sys_invocation_state WHERE in_flight) RIGHT JOIN sys_invocation_status ON attempt = id
  WHERE status <> 'completed'`;
const GROUP = ["pinned_deployment_id", "target_service_name", "target_handler_name", "state"];
const INVOCATIONS = counted(
  `${select("'work'", ...GROUP, ...TALLY)} FROM (${UNFINISHED}) GROUP BY ${GROUP.join(", ")}`,
  `${select("'deployment'", "id")} FROM sys_deployment`,
  `${select("'route'", "deployment_id", "name")} FROM sys_service`,
);

function whole(rows: Row[] | undefined): Row[] {
  if (!rows?.length || rows.some(({ total }) => total !== rows.length))
    throw new Error("its answer about unfinished work lacks rows");
  return rows;
}

function workIn(rows: Row[]): WorkGroup[] {
  return rows
    .filter(({ kind }) => kind === "work")
    .map(({ deployment, service, handler, status = "", n = 1, first_id, last_id }) => ({
      deploymentId: deployment,
      service,
      handler,
      status,
      count: n,
      examples: [...new Set([first_id, last_id])].filter((id) => id !== undefined),
    }));
}

export async function scan(query: (sql: string) => Promise<Row[] | undefined>): Promise<Scan> {
  const at = performance.now();
  // Work moves from the attempts to the pins. Read in this order, it cannot slip between the two.
  const attempts = workIn(whole(await query(ATTEMPTS)));
  const rows = whole(await query(INVOCATIONS));
  const ofKind = (wanted: string): Row[] => rows.filter(({ kind }) => kind === wanted);
  return {
    at,
    deployments: new Set(ofKind("deployment").map(({ deployment = "" }) => deployment)),
    routes: new Map(ofKind("route").map(({ service = "", deployment = "" }) => [service, deployment])),
    attempts,
    invocations: workIn(rows),
  };
}
