import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import type { ServiceSettings } from "../inputs/restate-inputs.ts";
import type { Cluster } from "../kubernetes/cluster.ts";
import { type Call, send } from "../kubernetes/http.ts";
import { PortForwardAgent } from "../kubernetes/port-forward.ts";
import { CallReader } from "./call-reader.ts";
import {
  type Catalog,
  catalogOf,
  type DeploymentJson,
  type Registration,
  type ServiceInfo,
  type ServiceJson,
  toRegistration,
  toServiceInfo,
} from "./catalog.ts";
import { type Outage, RestateError, RestateTooOld, toOutage } from "./errors.ts";
import { Invocations } from "./invocations.ts";
import { type Scan, scan } from "./scan.ts";
import { settingsBody } from "./settings.ts";
import { SharedRead } from "./shared-read.ts";
import type { Query } from "./sql.ts";
import type { Target } from "./target.ts";
import { readWakeTimes, type WakeTimes } from "./wake-times.ts";

const READ_TIMEOUT_MS = 10_000;
const QUERY_TIMEOUT_MS = 15_000;
/** Restate holds a registration for minutes if the endpoint is silent. */
const DISCOVERY_TIMEOUT_MS = 15_000;
/** For how long a request waits its turn at a Restate that limits its rate. */
const RATE_LIMIT_MS = 30_000;
const MIN_SCAN_INTERVAL_MS = 350;
/** Answers from before a longer pause say too little about the present to confirm anything. */
const MAX_SCAN_GAP_MS = 4_000;

export type CatalogAnswer =
  { catalog: Catalog; version?: string; outage?: undefined } | { catalog?: undefined; outage: Outage };

/** The latest unbroken run of whole answers, oldest first. An error or a long pause empties it. */
export interface ScanHistory {
  scans: Scan[];
  outage?: Outage;
}

export interface Endpoint {
  url: string;
  useHttp11: boolean;
  headers: Record<string, string>;
  metadata: Record<string, string>;
}

type CallOptions = Partial<Pick<Call, "body" | "timeoutMs" | "signal">>;

const deploymentPath = (id: string): string => `/v3/deployments/${encodeURIComponent(id)}`;

/** One Restate's admin API, shared by all resources of a run. */
export class Admin {
  /** Slow scans are spaced out, so that they take a fifth of a server's time at most. */
  scanIntervalMs = MIN_SCAN_INTERVAL_MS;
  private readonly query: Query = async <Row>(query: string) =>
    (await this.call<{ rows?: Row[] }>("POST", "/v3/query", { body: { query }, timeoutMs: QUERY_TIMEOUT_MS })).rows;
  readonly calls = new CallReader(this.query, (error) => toOutage(this.target, error));
  readonly invocations = new Invocations(this.query, this.call.bind(this), () => this.version);
  private readonly baseUrl: string;
  private version = "";
  /** From a `Retry-After`. */
  private quietUntil = 0;
  private readonly agent: http.Agent;
  private versionCheck?: Promise<void>;
  private scans: Scan[] = [];
  private readonly catalogRead = new SharedRead(() => this.readCatalog());
  private readonly scanRead = new SharedRead(() => this.readScan());
  private readonly target: Target;

  constructor(cluster: Cluster, target: Target) {
    this.target = target;
    const { address, caCertificate: ca } = target;
    if ("url" in address) {
      this.baseUrl = address.url;
      const options = { keepAlive: true, ca, proxyEnv: process.env };
      this.agent = address.url.startsWith("https:") ? new https.Agent(options) : new http.Agent(options);
    } else {
      const { name, namespace, port } = address.service;
      this.baseUrl = `http://${name}.${namespace}.svc:${port}${address.path}`;
      this.agent = new PortForwardAgent(cluster, address.service);
    }
  }

  /** Opens the connection and checks the server's version, until that has worked once. */
  connect(): Promise<void> {
    return (this.versionCheck ??= this.checkVersion().catch((error: unknown) => {
      this.versionCheck = undefined;
      throw error;
    }));
  }

  catalog(notBefore: number): Promise<CatalogAnswer> {
    return this.catalogRead.since(notBefore);
  }

  /** When the newest catalog was asked for. */
  get catalogReadAt(): number {
    return this.catalogRead.startedAt;
  }

  work(notBefore: number): Promise<ScanHistory> {
    return this.scanRead.since(notBefore);
  }

  wakeTimes(deploymentIds: string[]): Promise<WakeTimes[]> {
    return readWakeTimes(this.query, deploymentIds);
  }

  /** What registering would bring. Without `force`, a known URL would only echo what is stored. */
  async discover(endpoint: Endpoint, signal: AbortSignal): Promise<ServiceInfo[]> {
    const { services } = await this.post(endpoint, { dry_run: true, force: true, breaking: true }, signal);
    return services.map(toServiceInfo);
  }

  async register(
    endpoint: Endpoint,
    flags: { force: boolean; breaking: boolean },
    signal?: AbortSignal,
  ): Promise<void> {
    await this.post(endpoint, flags, signal);
  }

  async setHeaders(
    { id, usesHttp11 }: Registration,
    headers: Record<string, string>,
    signal: AbortSignal,
  ): Promise<void> {
    const body = { additional_headers: headers, use_http_11: usesHttp11 };
    await this.call("PATCH", deploymentPath(id), { body, timeoutMs: DISCOVERY_TIMEOUT_MS, signal });
  }

  async setPublic(service: string, isPublic: boolean, signal?: AbortSignal): Promise<void> {
    await this.call("PATCH", `/v3/services/${encodeURIComponent(service)}`, { body: { public: isPublic }, signal });
  }

  async configure(service: string, settings: ServiceSettings, signal: AbortSignal): Promise<void> {
    await this.call("PATCH", `/v3/services/${encodeURIComponent(service)}`, { body: settingsBody(settings), signal });
  }

  /** The handlers that Kafka subscriptions feed, as in `Order/run`. */
  async subscribed(signal: AbortSignal): Promise<string[]> {
    const { subscriptions } = await this.call<{ subscriptions: { sink: string }[] }>("GET", "/v3/subscriptions", {
      signal,
    });
    return subscriptions.map(({ sink }) => sink.replace(/^\w+:\/\//, ""));
  }

  /** Restate checks nothing here: whatever still needs the deployment is stranded. */
  async deregister(id: string, signal: AbortSignal): Promise<void> {
    try {
      await this.call("DELETE", `${deploymentPath(id)}?force=true`, { signal });
    } catch (error) {
      if (!(error instanceof RestateError && error.status === 404)) throw error;
    }
  }

  close(): void {
    this.agent.destroy();
  }

  private post(endpoint: Endpoint, flags: object, signal?: AbortSignal): Promise<{ services: ServiceJson[] }> {
    const { url, useHttp11, headers, metadata } = endpoint;
    const body = { uri: url, use_http_11: useHttp11, additional_headers: headers, metadata, ...flags };
    return this.call("POST", "/v3/deployments", { body, timeoutMs: DISCOVERY_TIMEOUT_MS, signal });
  }

  private async readCatalog(): Promise<CatalogAnswer> {
    try {
      const checked = this.connect();
      // A server that is too old lacks the lists, which must not hide the cause.
      const [catalog] = await Promise.all([this.readLists().finally(() => checked), checked]);
      return { catalog, version: this.version };
    } catch (error) {
      this.scans = [];
      return { outage: toOutage(this.target, error) };
    }
  }

  private async readLists(): Promise<Catalog> {
    const readRegistrations = async (): Promise<Registration[]> =>
      (await this.call<{ deployments: DeploymentJson[] }>("GET", "/v3/deployments")).deployments.map(toRegistration);
    const [json, registrations] = await Promise.all([
      this.call<{ services: ServiceJson[] }>("GET", "/v3/services"),
      readRegistrations(),
    ]);
    const services = json.services.map(toServiceInfo);
    const catalog = catalogOf(registrations, services);
    // The deployment that a service is routed to has to be among the deployments, as it is in a list that is read later.
    const isWhole = services.every(({ deploymentId }) => catalog.byId.has(deploymentId));
    return isWhole ? catalog : catalogOf(await readRegistrations(), services);
  }

  private async readScan(): Promise<ScanHistory> {
    try {
      const answer = await scan(this.query);
      const maxGapMs = Math.max(MAX_SCAN_GAP_MS, 3 * this.scanIntervalMs);
      const isUnbroken = answer.at - (this.scans.at(-1)?.at ?? 0) < maxGapMs;
      this.scans = [...this.scans.filter(({ at }) => isUnbroken && answer.at - at < 2 * maxGapMs), answer];
      this.scanIntervalMs = Math.max(MIN_SCAN_INTERVAL_MS, 5 * (performance.now() - answer.at));
      return { scans: this.scans };
    } catch (error) {
      this.scans = [];
      return { scans: [], outage: toOutage(this.target, error) };
    }
  }

  private async checkVersion(): Promise<void> {
    const { version } = await this.call<{ version: string }>("GET", "/version");
    const [major = 0, minor = 0] = version.split(".").map(Number);
    if (major < 1 || (major === 1 && minor < 6))
      throw new RestateTooOld(`it is version ${version}, and 1.6 or later is needed`);
    this.version = version;
  }

  private async call<T>(method: string, path: string, call: CallOptions = {}): Promise<T> {
    const { token } = this.target;
    const options = { agent: this.agent, headers: token ? { authorization: `Bearer ${token}` } : {} };
    const request = { method, url: new URL(this.baseUrl + path), options, timeoutMs: READ_TIMEOUT_MS, ...call };
    const giveUpAt = performance.now() + RATE_LIMIT_MS;
    for (;;) {
      if (this.quietUntil > performance.now())
        await sleep(this.quietUntil - performance.now(), undefined, { signal: call.signal });
      // A kept connection may have been closed just as it was picked, which says nothing about Restate.
      const reply = await pRetry(() => send(request), {
        retries: method === "GET" ? 1 : 0,
        minTimeout: 0,
        shouldRetry: ({ error }) => (error as NodeJS.ErrnoException).code === "ECONNRESET",
      });
      if (reply.status < 300) return JSON.parse(reply.text || "{}") as T;
      const waitMs = [429, 503].includes(reply.status) ? Number(reply.headers["retry-after"]) * 1000 : NaN;
      if (waitMs >= 0) this.quietUntil = performance.now() + Math.min(Math.max(100, waitMs), RATE_LIMIT_MS);
      if (!(performance.now() + waitMs < giveUpAt)) throw new RestateError(reply);
    }
  }
}
