import http from "node:http";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { attempt } from "es-toolkit";
import pRetry from "p-retry";
import { quote } from "../inputs/quotes.ts";
import type { GateCall } from "../inputs/release-inputs.ts";
import { bodyOf, type Reply, send } from "../kubernetes/http.ts";
import type { Endpoint } from "./admin.ts";
import { RestateError } from "./errors.ts";
import { agentOver } from "./service-endpoint.ts";
import { ERRORS, IS_STUCK, millis, STATES, unescaped } from "./sql.ts";

export const TRIAL_PORTS = { ingress: 8080, admin: 9070 };

const ADMIN_TIMEOUT_MS = 15_000;
const POLL_MS = 250;
/** A call that has made no progress for this long after an error counts as failed, whatever its retry policy. */
const RETRY_MS = 3_000;

const STUCK = `SELECT target, error_text FROM sys_invocation_status JOIN (${ERRORS}) ON errored = id
  LEFT JOIN (${STATES}) ON attempted = id
  WHERE ${IS_STUCK} AND error_index + 1 >= journal_size AND (status = 'paused' OR last_error_at < ${millis("now()")} - ${RETRY_MS})`;

export type CallResult = { result: unknown; error?: undefined } | { error: string };

/** The throwaway Restate in which a candidate's gates run. */
export class Trial {
  private readonly agents: Record<keyof typeof TRIAL_PORTS, http.Agent>;

  constructor(connect: (port: number) => Promise<Duplex>) {
    const agent = (port: number): http.Agent => agentOver(() => connect(port));
    this.agents = { admin: agent(TRIAL_PORTS.admin), ingress: agent(TRIAL_PORTS.ingress) };
  }

  /** Throws while the server is starting. Private services are made public, as nothing else could call them here. */
  async register({ url, useHttp11, headers }: Endpoint, signal: AbortSignal): Promise<void> {
    const isUp = (): Promise<unknown> => this.admin("POST", "/v3/query", { query: STUCK }, signal);
    await pRetry(isUp, { retries: 40, minTimeout: 50, factor: 1, signal });
    const body = { uri: url, use_http_11: useHttp11, additional_headers: headers, force: true };
    const { services } = await this.admin<{ services: { name: string; public: boolean }[] }>(
      "POST",
      "/v3/deployments",
      body,
      signal,
    );
    for (const { name } of services.filter((service) => !service.public))
      await this.admin("PATCH", `/v3/services/${encodeURIComponent(name)}`, { public: true }, signal);
  }

  async call(call: GateCall, signal: AbortSignal): Promise<CallResult> {
    const ended = new AbortController();
    const either = AbortSignal.any([signal, ended.signal]);
    return Promise.race([this.invoke(call, either), this.untilStuck(either)]).finally(() => ended.abort());
  }

  [Symbol.dispose](): void {
    for (const agent of Object.values(this.agents)) agent.destroy();
  }

  private async invoke({ service, key, handler, input }: GateCall, signal: AbortSignal): Promise<CallResult> {
    const path = [service, key, handler].flatMap((part) => (part === undefined ? [] : encodeURIComponent(part)));
    // The path goes round the URL, which would resolve a key of "..".
    const options = { agent: this.agents.ingress, path: `/${path.join("/")}` };
    const request = {
      method: "POST",
      url: new URL("http://trial"),
      options,
      body: input,
      timeoutMs: 2 ** 31 - 1,
      signal,
    };
    // The ingress hears of a registration a moment after the admin API has answered. No call is made before that.
    const post = async (attemptNumber: number): Promise<Reply> => {
      const reply = await send(request);
      const isEarly = [400, 404, 503].includes(reply.status) && !reply.headers["x-restate-id"] && attemptNumber < 10;
      if (isEarly) throw new RestateError(reply);
      return reply;
    };
    const reply = await pRetry(post, {
      minTimeout: 50,
      factor: 1,
      shouldRetry: ({ error }) => error instanceof RestateError,
    });
    if (reply.status >= 300) return { error: `it was answered with ${reply.status}: ${quote(bodyOf(reply).message)}` };
    const [isText, result] = attempt((): unknown => JSON.parse(reply.text || "null"));
    return { result: isText ? reply.text : result };
  }

  private async untilStuck(signal: AbortSignal): Promise<CallResult> {
    for (;;) {
      await sleep(POLL_MS, undefined, { signal });
      type Rows = { rows?: { target: string; error_text?: string }[] };
      const { rows: [stuck] = [] } = await this.admin<Rows>("POST", "/v3/query", { query: STUCK }, signal);
      if (stuck) return { error: `it keeps failing with ${quote(unescaped(stuck.error_text ?? ""))}` };
    }
  }

  private async admin<T>(method: string, path: string, body: object, signal: AbortSignal): Promise<T> {
    const options = { agent: this.agents.admin };
    const url = new URL(path, "http://trial");
    const reply = await send({ method, url, body, options, timeoutMs: ADMIN_TIMEOUT_MS, signal });
    if (reply.status >= 300) throw new RestateError(reply);
    return JSON.parse(reply.text || "{}") as T;
  }
}
