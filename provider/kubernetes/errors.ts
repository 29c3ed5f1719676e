import { quote } from "../inputs/quotes.ts";
import { bodyOf, type Reply } from "./http.ts";

/** The cluster cannot be asked, perhaps for a fault on our side. It says nothing of what is in it. */
export class ClusterUnreachable extends Error {}

/** Nothing answers at the cluster's address. Only this may mean that the cluster is gone. */
export class ClusterSilent extends ClusterUnreachable {}

/** Who said no: the authorizer, a ResourceQuota, the namespace's deletion, or another part of admission. */
export type Refuser = "authorizer" | "quota" | "termination" | "policy";

interface Status {
  kind?: string;
  message: string;
  details?: { causes?: { reason?: string; field?: string; message?: string }[] };
}

/** A Status has no field for who refused. But the API server opens its message, before any text of a policy's author. */
const OPENINGS = {
  webhook: /^admission webhook "/,
  admissionPolicy: /^\S+ (".*?" )?is forbidden: ValidatingAdmissionPolicy '/,
  authorizer: /^(\S+ (".*?" )?is )?forbidden: User "/,
  quota: /^\S+ (".*?" )?is forbidden: (exceeded quota|status unknown for quota)/,
  admission: /^\S+ ".*?" is forbidden: /,
  deadWebhook: /^(Internal error occurred: )?(failed calling webhook "|conversion webhook for )/,
};

function refuserOf(code: number, { message, details }: Status): Refuser | undefined {
  if (details?.causes?.some(({ reason }) => reason === "NamespaceTerminating")) return "termination";
  // These choose their own code.
  if (OPENINGS.webhook.test(message) || OPENINGS.admissionPolicy.test(message)) return "policy";
  if (code !== 403) return undefined;
  if (OPENINGS.quota.test(message)) return "quota";
  return OPENINGS.admission.test(message) && !OPENINGS.authorizer.test(message) ? "policy" : "authorizer";
}

export class ApiError extends Error {
  readonly status: number;
  readonly causes: { reason?: string; field?: string; message?: string }[];
  readonly refuser?: Refuser;
  /** The API server is well, and a webhook that it has to call is not. */
  readonly isWebhookDown: boolean;
  /** A load balancer answered in the API server's place, having found none behind it. */
  readonly isFromGateway: boolean;
  readonly retryAfterMs: number;

  constructor(reply: Reply) {
    const body: Status = bodyOf(reply);
    const refuser = refuserOf(reply.status, body);
    const isWebhookDown = reply.status >= 500 && OPENINGS.deadWebhook.test(body.message);
    super(
      reply.status === 401 && !refuser
        ? "The API server refused the kubeconfig's credentials (401). Renew them"
        : isWebhookDown
          ? `A webhook of the cluster is down: ${quote(body.message)}. Repair it, or remove its configuration`
          : quote(body.message),
    );
    this.status = reply.status;
    this.causes = body.details?.causes ?? [];
    this.refuser = refuser;
    this.isWebhookDown = isWebhookDown;
    this.isFromGateway = [502, 503, 504].includes(reply.status) && body.kind !== "Status";
    this.retryAfterMs = Math.max(0, Number(reply.headers["retry-after"]) || 0) * 1000;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function isRefusedBy(error: unknown, refuser: Refuser): boolean {
  return error instanceof ApiError && error.refuser === refuser;
}

/** For `catch`: an answer of this status stands for no value. */
export function ignoreStatus(status: number): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, status)) throw error;
  };
}
