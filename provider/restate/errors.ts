import { hasStatus } from "../kubernetes/cluster.ts";
import { ClusterSilent, ClusterUnreachable } from "../kubernetes/errors.ts";
import { bodyOf, messageOf, type Reply, ReplyTooLarge } from "../kubernetes/http.ts";
import { NamespaceGone, NoReadyPod, NoSuchService, NotInFrontOfPods } from "../kubernetes/port-forward.ts";
import { quote, withoutQuotes } from "../inputs/quotes.ts";
import { REDACTED } from "../inputs/secrets.ts";
import { describeAddress, type Target } from "./target.ts";

/** Restate answered, and said no. */
export class RestateError extends Error {
  readonly status: number;
  readonly code?: string;

  constructor(reply: Reply) {
    const body = bodyOf(reply);
    const code = typeof body.restate_code === "string" ? body.restate_code : /META\d{4}/.exec(body.message)?.[0];
    super(`${reply.status}${code ? ` ${code}` : ""}: ${quote(body.message)}`);
    this.status = reply.status;
    this.code = code;
  }
}

export class RestateTooOld extends Error {}

/** Why a Restate cannot be asked. */
export interface Outage {
  /**
   * `gone`: its namespace is gone or terminating, which alone says that it will not be back.
   * `absent`: its Service does not exist. `starting`: it has no ready pod. `silent`: no usable answer.
   * `denied`: our role or token may not ask. `unsupported`: it will never do.
   */
  kind: "gone" | "absent" | "starting" | "silent" | "denied" | "unsupported";
  message: string;
}

const THROUGH_CLUSTER = "The way to it is through the cluster's API server";

function kindOf(error: unknown): [Outage["kind"], string] {
  const check = "Check spec.restate.register";
  if (error instanceof NamespaceGone) return ["gone", check];
  if (error instanceof NoSuchService) return ["absent", check];
  if (error instanceof NoReadyPod) return ["starting", "Check its pods"];
  if (error instanceof NotInFrontOfPods)
    return [
      "unsupported",
      "Set spec.restate.register.service to the Service of Restate's own pods, or use register.url",
    ];
  if (error instanceof RestateTooOld) return ["unsupported", "Upgrade it"];
  if (error instanceof ReplyTooLarge) return ["unsupported", "Remove deployments that it no longer needs"];
  if (error instanceof RestateError && [401, 403].includes(error.status))
    return ["denied", "Check spec.restate.admin.token"];
  // A port-forward wraps what the cluster said.
  const cause = (error as Error).cause ?? error;
  if (hasStatus(cause, 403))
    return ["denied", "Reaching it takes services, endpointslices and pods/portforward in its namespace"];
  if (hasStatus(cause, 401)) return ["denied", THROUGH_CLUSTER];
  if (cause instanceof ClusterUnreachable)
    return [cause instanceof ClusterSilent ? "silent" : "denied", THROUGH_CLUSTER];
  if (/ENOTFOUND|EAI_AGAIN/.test(messageOf(error))) {
    return ["silent", "A url must resolve from here. For a Restate in the cluster, use spec.restate.register.service"];
  }
  if (/certificate/i.test(messageOf(error))) return ["silent", "Check spec.restate.admin.caCertificate"];
  return ["silent", `${check}, and that it is healthy`];
}

export function toOutage({ address, isSecret }: Target, error: unknown): Outage {
  const [kind, wayOut] = kindOf(error);
  const state = kind === "unsupported" ? "cannot be used" : "is out of reach";
  // Any cause may repeat a part of the address.
  const cause = isSecret ? withoutQuotes(quote(messageOf(error))) : messageOf(error);
  return {
    kind,
    message: `Restate at ${isSecret ? REDACTED : describeAddress(address)} ${state}: ${cause}. ${wayOut}`,
  };
}
