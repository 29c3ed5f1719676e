import type { Agent, RequestOptions } from "node:https";
import { attempt } from "es-toolkit";
import pRetry from "p-retry";
import * as z from "zod";
import { quote } from "../inputs/quotes.ts";
import { ClusterUnreachable } from "./errors.ts";
import { bodyOf, messageOf, send } from "./http.ts";
import { type ClusterEntry, clusterEntry } from "./kubeconfig-file.ts";
import { readNamedFile } from "./kubeconfig.ts";
import type { Config, TokenStore } from "./token-store.ts";

// The `oidc` auth-provider, from before exec plugins. It is the only one that kubectl still has.
// OIDC libraries judge the new token, and so lose some that kubectl takes. That is left to the API server.

/** As in kubectl, a token is renewed this long before it expires. */
const EARLY_MS = 10_000;
const TIMEOUT_MS = 30_000;
/** For another process that has renewed it at the same moment to write the file. */
const RACE = { retries: 3, minTimeout: 150 };
const LOG_IN = "Log in so that kubectl works, and run again";

/** The TLS and proxy options for a server that is not the cluster's, with an agent of their own. */
export type Reach = (server: ClusterEntry) => Promise<RequestOptions>;

const failure = (cause: string): Error =>
  new ClusterUnreachable(`The login failed: the kubeconfig's OIDC token has expired, and ${cause}. ${LOG_IN}`);

function validTokenIn({ "id-token": token = "" }: Config): string | undefined {
  const claims = Buffer.from(token.split(".")[1] ?? "", "base64url").toString();
  const expiry = attempt(() => (JSON.parse(claims) as { exp?: number }).exp)[1] ?? Infinity;
  return token && expiry * 1000 > Date.now() + EARLY_MS ? token : undefined;
}

const text = z.string().catch("");
const answerShape = z.object({ token_endpoint: text, id_token: text, refresh_token: text, error: text });

async function renew(config: Config, reach: Reach, signal: AbortSignal): Promise<Config> {
  const { "idp-certificate-authority": file, "idp-certificate-authority-data": data } = config;
  const { "idp-issuer-url": issuer = "", "client-id": id = "", "client-secret": secret = "" } = config;
  const { "refresh-token": refreshToken = "" } = config;
  const ca = data || (file && readNamedFile("idp-certificate-authority", file).toString("base64"));
  const ask = async (url: string, form?: object, headers = {}): Promise<z.output<typeof answerShape>> => {
    const options = { ...(await reach(clusterEntry({ server: url, "certificate-authority-data": ca }))), headers };
    const body = form && new URLSearchParams({ grant_type: "refresh_token", refresh_token: refreshToken, ...form });
    const call = { method: body ? "POST" : "GET", url: new URL(url), body, options, timeoutMs: TIMEOUT_MS, signal };
    const reply = await send(call).finally(() => (options.agent as Agent).destroy());
    const answer = answerShape.parse(bodyOf(reply));
    // The rest of a refusal may quote the token.
    if (reply.status >= 300)
      throw new Error(`the issuer answered ${answer.error ? quote(answer.error) : reply.status}`);
    return answer;
  };
  const { token_endpoint: endpoint } = await ask(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`);
  if (!endpoint) throw new Error("the issuer names no token_endpoint");
  // Like kubectl, it tries both places in which an issuer may want the client's name and secret.
  const authorization = `Basic ${btoa([id, secret].map(encodeURIComponent).join(":"))}`;
  const tokens = await ask(endpoint, {}, { authorization }).catch(() =>
    ask(endpoint, { client_id: id, ...(secret && { client_secret: secret }) }),
  );
  return { "id-token": tokens.id_token, "refresh-token": tokens.refresh_token || refreshToken };
}

/** A renewal may use up the refresh token, so the new ones are written where kubectl looks for them. */
export async function openIdToken(store: TokenStore, reach: Reach, signal: AbortSignal): Promise<string> {
  const config = store.read();
  const current = validTokenIn(config);
  if (current) return current;
  if (!config["refresh-token"]) throw failure("there is no refresh-token");
  await store.requireWritable();
  const tokens = await renew(config, reach, signal).catch((error: unknown) =>
    pRetry(
      () =>
        validTokenIn(store.read()) ? undefined : Promise.reject(failure(`its renewal failed: ${messageOf(error)}`)),
      { ...RACE, signal },
    ),
  );
  if (tokens) await store.write(tokens);
  const { "id-token": token } = store.read();
  if (!token) throw failure("the issuer gave no new one");
  return token;
}
