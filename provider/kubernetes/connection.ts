import http from "node:http";
import https, { type RequestOptions } from "node:https";
import { isIP } from "node:net";
import { checkServerIdentity, createSecureContext, getCACertificates, type SecureContext } from "node:tls";
import { ClusterUnreachable } from "./errors.ts";
import { messageOf } from "./http.ts";
import { type ClusterEntry, userEntry } from "./kubeconfig-file.ts";
import { type Kubeconfig, pemOf } from "./kubeconfig.ts";
import { type Credentials, impersonationHeaders, logIn } from "./login.ts";
import { type Proxy, proxyFor } from "./proxy-choice.ts";

/** No login follows another sooner, so that a run's many requests do not each start a plugin that fails. */
const MIN_LOGIN_INTERVAL_MS = 2_000;

/** The system's are those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, if these are set. */
const publicAuthorities = (): string[] => [...getCACertificates("default"), ...getCACertificates("system")];

function secureContextOf(ca: (string | Buffer)[], { cert, key }: Partial<Credentials> = {}): SecureContext {
  try {
    // Go trusts any certificate that it is given, and not only a root.
    return createSecureContext({ ca, cert, key, allowPartialTrustChain: true });
  } catch (error) {
    throw new ClusterUnreachable(
      `The login failed: the client certificate and its key cannot be used: ${messageOf(error)}. Check the kubeconfig's user`,
    );
  }
}

function verification(cluster: ClusterEntry): Pick<RequestOptions, "rejectUnauthorized"> {
  return cluster["insecure-skip-tls-verify"] ? { rejectUnauthorized: false } : {};
}

/** SNI cannot carry an IP address, so the certificate is only checked against it. */
function serverName(cluster: ClusterEntry): Pick<https.AgentOptions, "servername" | "checkServerIdentity"> {
  const name = cluster["tls-server-name"];
  if (!isIP(name)) return name ? { servername: name } : {};
  return { servername: "", checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate) };
}

/** An OIDC issuer has the same rules for authorities and proxies as an API server. */
function reach(cluster: ClusterEntry): Promise<RequestOptions> {
  return new Connection({ cluster, user: userEntry({}), namespace: "" }).options();
}

/** The way to one API server: the login, TLS, the proxy, and the sockets that all requests share. */
export class Connection {
  readonly proxy?: Proxy;
  private readonly config: Kubeconfig;
  private readonly closer = new AbortController();
  private agent?: http.Agent;
  /** A watch keeps its socket, so it is not given one of those that the next write counts on. */
  watchAgent?: http.Agent;
  private current?: { options: Promise<RequestOptions>; value?: RequestOptions; expiresAt: number };

  constructor(config: Kubeconfig) {
    this.config = config;
    this.proxy = proxyFor(config.cluster);
  }

  options(): Promise<RequestOptions> {
    if (this.current && Date.now() < this.current.expiresAt) return this.current.options;
    let expiresAt = 0;
    const current: NonNullable<Connection["current"]> = {
      expiresAt: Infinity,
      options: logIn(this.config, reach, this.closer.signal)
        .then(async (credentials) => {
          current.value = await this.optionsWith(credentials);
          ({ expiresAt } = credentials);
          return current.value;
        })
        .finally(() => (current.expiresAt = Math.max(expiresAt, Date.now() + MIN_LOGIN_INTERVAL_MS))),
    };
    this.current = current;
    return current.options;
  }

  /** After a 401. Requests that were refused together share the next login. */
  forget(refused: RequestOptions): void {
    if (this.current?.value === refused) this.current = undefined;
  }

  close(): void {
    this.closer.abort();
    this.agent?.destroy();
    this.watchAgent?.destroy();
  }

  private async optionsWith(credentials: Credentials): Promise<RequestOptions> {
    const { cluster, user } = this.config;
    const { authorization, cert, key } = credentials;
    const headers = { ...impersonationHeaders(user), ...(authorization && { authorization }) };
    const server = new URL(cluster.server);
    const ca = server.protocol === "https:" ? pemOf(cluster, "certificate-authority") : undefined;
    const agent = (this.agent ??= await this.newAgent(server, ca));
    this.watchAgent ??= await this.newAgent(server, ca);
    if (server.protocol === "http:") return { agent, headers };
    return {
      agent,
      headers,
      // The agent pools sockets by these, so a new certificate gets new ones.
      ...{ ca, cert, key },
      // One context for all connections: making one for each takes milliseconds.
      secureContext: secureContextOf(ca ? [ca] : publicAuthorities(), credentials),
      ...verification(cluster),
      ...serverName(cluster),
    } as RequestOptions;
  }

  private async newAgent(server: URL, ca: Buffer | undefined): Promise<http.Agent> {
    const { cluster } = this.config;
    const options = { keepAlive: true };
    const proxy = this.proxy?.url.href;
    if (proxy?.startsWith("socks")) {
      const { SocksProxyAgent } = await import("socks-proxy-agent");
      // Go leaves names to the proxy, which is what the library calls socks5h.
      return new SocksProxyAgent(proxy.replace(/^socks5:/, "socks5h:"), options);
    }
    if (server.protocol === "http:") return new http.Agent({ ...options, proxyEnv: { HTTP_PROXY: proxy } });
    // It keeps no socket whose name was checked by a function that only the request had.
    if (!proxy) return new https.Agent({ ...options, ...serverName(cluster) });
    // kubectl checks an https proxy against the cluster's authority, which Node's own tunnel cannot be told to do.
    const { HttpsProxyAgent } = await import("https-proxy-agent");
    const trust = proxy.startsWith("https:") && {
      secureContext: secureContextOf([...(ca ? [ca] : []), ...publicAuthorities()]),
      ...verification(cluster),
    };
    return new HttpsProxyAgent(proxy, { ...options, ...trust });
  }
}
