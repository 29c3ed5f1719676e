import type { OutgoingHttpHeaders } from "node:http";
import { attempt, pickBy } from "es-toolkit";
import { ClusterUnreachable } from "./errors.ts";
import type { AuthProvider, UserEntry } from "./kubeconfig-file.ts";
import { type Kubeconfig, pemOf, readNamedFile } from "./kubeconfig.ts";
import type { Reach } from "./open-id.ts";

/** Files are rotated in place, so they are read again. */
const FILE_MAX_AGE_MS = 30_000;

export interface Credentials {
  authorization?: string;
  cert?: string | Buffer;
  key?: string | Buffer;
  /** By this machine's clock. */
  expiresAt: number;
}

/** `tokenFile` comes first, and `token` stands in while that cannot be read. */
function tokenOf({ token, tokenFile }: UserEntry): string {
  if (!tokenFile) return token;
  const read = (): string => readNamedFile("tokenFile", tokenFile).toString().trim();
  return token ? (attempt(read)[1] ?? "") || token : read();
}

function staticAuthorization(user: UserEntry): string | undefined {
  const token = tokenOf(user);
  if (token) return `Bearer ${token}`;
  return user.username ? `Basic ${Buffer.from(`${user.username}:${user.password}`).toString("base64")}` : undefined;
}

async function tokenFrom(
  provider: AuthProvider,
  config: Kubeconfig,
  reach: Reach,
  signal: AbortSignal,
): Promise<string> {
  if (provider.name !== "oidc") {
    throw new ClusterUnreachable(
      `The login failed: the kubeconfig's auth-provider "${provider.name}" is not supported. Use an exec plugin, which kubectl needs for it too`,
    );
  }
  const [{ openIdToken }, { tokenStoreOf }] = await Promise.all([import("./open-id.ts"), import("./token-store.ts")]);
  return openIdToken(tokenStoreOf(config, provider), reach, signal);
}

/** The user's credentials, in kubectl's order. Like kubectl, it sends none over plain HTTP. */
export async function logIn(config: Kubeconfig, reach: Reach, signal: AbortSignal): Promise<Credentials> {
  const { cluster, user } = config;
  if (new URL(cluster.server).protocol === "http:") return { expiresAt: Infinity };
  const [cert, key] = [pemOf(user, "client-certificate"), pemOf(user, "client-key")];
  let authorization = staticAuthorization(user);
  if (user.exec && !authorization && !cert)
    return (await import("./exec-plugin.ts")).runExecPlugin(user.exec, cluster, signal);
  if (user["auth-provider"])
    authorization ??= `Bearer ${await tokenFrom(user["auth-provider"], config, reach, signal)}`;
  return { authorization, cert, key, expiresAt: Date.now() + FILE_MAX_AGE_MS };
}

export function impersonationHeaders(user: UserEntry): OutgoingHttpHeaders {
  const extra = Object.entries(user["as-user-extra"]).map(([key, values]): [string, string[]] => [
    `impersonate-extra-${encodeURIComponent(key)}`,
    values,
  ]);
  const headers = {
    "impersonate-user": [user.as],
    "impersonate-uid": [user["as-uid"]],
    "impersonate-group": user["as-groups"],
    ...Object.fromEntries(extra),
  };
  // Node sends each character as one byte, and the API server reads UTF-8.
  return Object.fromEntries(
    Object.entries(pickBy(headers, (values) => values.some(Boolean))).map(([name, values]) => [
      name,
      values.map((value) => Buffer.from(value).toString("latin1")),
    ]),
  );
}
