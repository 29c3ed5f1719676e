import type { Agent, RequestOptions } from "node:https";
import { attempt } from "es-toolkit";
import {
  ClientSecretBasic,
  ClientSecretPost,
  type CustomFetch,
  customFetch,
  discovery,
  None,
  refreshTokenGrant,
} from "openid-client";
import pRetry from "p-retry";
import { quote } from "../inputs/quotes.ts";
import { ClusterUnreachable } from "./errors.ts";
import { messageOf, send } from "./http.ts";
import { type AuthProvider, type ClusterEntry, clusterEntry } from "./kubeconfig-file.ts";
import { readNamedFile } from "./kubeconfig.ts";
import type { TokenStore } from "./token-store.ts";

// The `oidc` auth-provider, from before exec plugins. It is the only one that kubectl still has.

/** As in kubectl, a token is renewed this long before it expires. */
const EARLY_MS = 10_000;
const TIMEOUT_MS = 30_000;
/** For another process that has renewed it at the same moment to write the file. */
const RACE = { retries: 3, minTimeout: 150 };
const LOG_IN = "Log in so that kubectl works, and run again";

type Config = AuthProvider["config"];
/** The TLS and proxy options for a server that is not the cluster's, with an agent of their own. */
export type Reach = (server: ClusterEntry) => Promise<RequestOptions>;

const failure = (cause: string): Error =>
  new ClusterUnreachable(`The login failed: the kubeconfig's OIDC token has expired, and ${cause}. ${LOG_IN}`);

function validTokenIn({ "id-token": token = "" }: Config): string | undefined {
  const claims = Buffer.from(token.split(".")[1] ?? "", "base64url").toString();
  const expiry = attempt(() => (JSON.parse(claims) as { exp?: number }).exp)[1] ?? Infinity;
  return token && expiry * 1000 > Date.now() + EARLY_MS ? token : undefined;
}

function fetchFor(config: Config, reach: Reach, signal: AbortSignal): CustomFetch {
  const { "idp-certificate-authority": file, "idp-certificate-authority-data": data } = config;
  const ca = data || (file && readNamedFile("idp-certificate-authority", file).toString("base64"));
  return async (url, { method, headers, body }) => {
    const options = { ...(await reach(clusterEntry({ server: url, "certificate-authority-data": ca }))), headers };
    const call = { method, url: new URL(url), body, options, timeoutMs: TIMEOUT_MS, signal };
    const reply = await send(call).finally(() => (options.agent as Agent).destroy());
    return new Response(reply.text, { status: reply.status, headers: { "content-type": "application/json" } });
  };
}

async function renew(config: Config, reach: Reach, signal: AbortSignal): Promise<Config> {
  const { "idp-issuer-url": issuer = "", "client-id": id = "", "client-secret": secret } = config;
  const { "refresh-token": refreshToken = "" } = config;
  const document = new URL(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`);
  const options = { [customFetch]: fetchFor(config, reach, signal) };
  const grant = async (way: typeof ClientSecretBasic): ReturnType<typeof refreshTokenGrant> =>
    refreshTokenGrant(await discovery(document, id, undefined, way(secret), options), refreshToken);
  // Like kubectl, it tries both ways in which an issuer may want the secret.
  const tokens = await (secret ? grant(ClientSecretBasic).catch(() => grant(ClientSecretPost)) : grant(None));
  return { "id-token": tokens.id_token ?? "", "refresh-token": tokens.refresh_token ?? refreshToken };
}

/** An issuer's refusal has a code. The rest of its answer may quote the token. */
function causeOf(error: unknown): string {
  const { error: code, cause } = error as { error?: unknown; cause?: unknown };
  if (typeof code === "string") return `the issuer answered ${quote(code)}`;
  return messageOf(cause instanceof Error ? cause : error);
}

/** A renewal may use up the refresh token, so the new ones are written where kubectl looks for them. */
export async function openIdToken(store: TokenStore, reach: Reach, signal: AbortSignal): Promise<string> {
  const config = store.read();
  const current = validTokenIn(config);
  if (current) return current;
  if (!config["refresh-token"]) throw failure("there is no refresh-token");
  // An empty write finds out beforehand whether they can be kept.
  await store.write({});
  const tokens = await renew(config, reach, signal).catch((error: unknown) =>
    pRetry(
      () => (validTokenIn(store.read()) ? undefined : Promise.reject(failure(`its renewal failed: ${causeOf(error)}`))),
      { ...RACE, signal },
    ),
  );
  if (tokens) await store.write(tokens);
  const { "id-token": token } = store.read();
  if (!token) throw failure("the issuer gave no new one");
  return token;
}
