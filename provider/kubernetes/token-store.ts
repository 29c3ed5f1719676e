import { accessSync, constants, readFileSync, rmSync, writeFileSync } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import pRetry from "p-retry";
import { stringify } from "yaml";
import { ClusterUnreachable } from "./errors.ts";
import { firstDocument } from "./first-document.ts";
import type { AuthProvider } from "./kubeconfig-file.ts";
import { type Kubeconfig, parseFile } from "./kubeconfig.ts";

export type Config = AuthProvider["config"];

/** Where an auth-provider's tokens are kept. */
export interface TokenStore {
  read(): Config;
  /** Fails if `write` would. */
  requireWritable(): Promise<void>;
  write(tokens: Config): Promise<void>;
}

const LOCK_WAIT = { retries: 5, minTimeout: 50 };

/** Like kubectl, it writes the whole file anew, in place. */
function rewrite(path: string, name: string, tokens: Config): void {
  type Users = { name: string; user: { "auth-provider": { config: object } } }[];
  const document = firstDocument(legacyHookDecode(readFileSync(path))) as { users: Users };
  Object.assign(document.users.find((it) => it.name === name)?.user["auth-provider"].config ?? {}, tokens);
  writeFileSync(path, stringify(document, { version: "1.1", aliasDuplicateObjects: false, lineWidth: 0 }));
}

/** The lock is kubectl's. */
function underLock(path: string, act: () => void): Promise<void> {
  const lock = `${path}.lock`;
  const attempt = (): void => {
    writeFileSync(lock, "", { flag: "wx" });
    try {
      act();
    } finally {
      rmSync(lock);
    }
  };
  return pRetry(attempt, LOCK_WAIT).catch((error: unknown) => {
    const { code } = error as NodeJS.ErrnoException;
    const wayOut = code === "EEXIST" ? `If no kubectl runs, delete ${lock}` : "Make it and its folder writable";
    throw new ClusterUnreachable(
      `The login failed: a renewed OIDC token cannot be written to ${path} (${code ?? ""}). ${wayOut}`,
    );
  });
}

/** A kubeconfig that was given as text has no file, so its tokens last for this run. */
export function tokenStoreOf({ userOrigin: { path, name } = {} }: Kubeconfig, { config }: AuthProvider): TokenStore {
  if (!path || name === undefined)
    return {
      read: () => config,
      requireWritable: () => Promise.resolve(),
      write: (tokens) => Promise.resolve(void Object.assign(config, tokens)),
    };
  return {
    read: () => parseFile(path).users.find((it) => it.name === name)?.user["auth-provider"]?.config ?? config,
    requireWritable: () => underLock(path, () => accessSync(path, constants.W_OK)),
    write: (tokens) => underLock(path, () => rewrite(path, name, tokens)),
  };
}
