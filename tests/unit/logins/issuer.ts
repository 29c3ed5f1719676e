// An OIDC issuer that renews the tokens of the client "it".
import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";

const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString("base64url");

/** It is for another audience, and lacks what the standard asks. Only an API server may object to that. */
export const idToken = (iss: string, exp = 9_999_999_999) =>
  `${encode({ alg: "ES256" })}.${encode({ iss, aud: "kubernetes", exp })}.e30`;

/** A client's secret begins with the place in which it is wanted. */
function isClient({ headers }: IncomingMessage, form: URLSearchParams) {
  const [name, inHeader] = atob(headers.authorization?.slice("Basic ".length) ?? "").split(":");
  const secret = new URLSearchParams(`it=${inHeader ?? ""}`).get("it");
  if (name) return name === "it" && ["", "header+/ s3cret"].includes(secret!);
  return form.get("client_id") === "it" && [null, "form+/ s3cret"].includes(form.get("client_secret"));
}

export class Issuer {
  newestToken = "";
  private readonly unused = new Set<string | null>();

  /** Unlike "s3cret", which works for ever. */
  singleUseToken() {
    this.unused.add((this.newestToken = randomUUID()));
    return this.newestToken;
  }

  readonly answer = async (request: IncomingMessage, response: ServerResponse) => {
    const reply = (status: number, body: object) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    const issuer = `https://${request.headers.host}`;
    if (request.url === "/.well-known/openid-configuration")
      return reply(200, { issuer, token_endpoint: `${issuer}/token` });
    if (request.url !== "/token") return reply(404, {});
    if (request.headers["content-type"] !== "application/x-www-form-urlencoded") return reply(415, {});
    const form = new URLSearchParams(await text(request));
    if (!isClient(request, form)) return reply(401, { error: "invalid_client" });
    const token = form.get("grant_type") === "refresh_token" ? form.get("refresh_token") : null;
    if (token !== "s3cret" && !this.unused.delete(token))
      return reply(400, { error: "invalid_grant", error_description: `${token} is not known` });
    const next = token === "s3cret" ? undefined : this.singleUseToken();
    reply(200, { token_type: "Bearer", access_token: "unused", id_token: idToken(issuer), refresh_token: next });
  };
}
