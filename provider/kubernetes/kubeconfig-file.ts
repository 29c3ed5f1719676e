import { basename, resolve } from "node:path";
import { isPlainObject } from "es-toolkit";
import * as z from "zod";
import { parseWith } from "../inputs/problems.ts";
import { withoutNulls } from "../inputs/values.ts";
import { firstDocument } from "./first-document.ts";

// The Kubernetes client's own reader drops fields that kubectl uses, and merges files by other rules.

/** As in Go, empty text is the same as none. */
const text = z.string().default("");
const flag = z.boolean().default(false);
const listOf = <T extends z.ZodType>(item: T): z.ZodDefault<z.ZodArray<T>> => z.array(item).default([]);

const cluster = z.object({
  server: text,
  "tls-server-name": text,
  "insecure-skip-tls-verify": flag,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "proxy-url": text,
  "disable-compression": flag,
  extensions: listOf(z.object({ name: text, extension: z.unknown().optional() })),
});

const exec = z.object({
  apiVersion: text,
  command: text,
  args: listOf(text),
  env: listOf(z.object({ name: text, value: text })),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: text,
});

const user = z.object({
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  as: text,
  "as-uid": text,
  "as-groups": listOf(text),
  "as-user-extra": z.record(z.string(), listOf(text)).default({}),
  "auth-provider": z.object({ name: text, config: z.record(z.string(), z.string()).default({}) }).optional(),
  exec: exec.optional(),
});

const context = z.object({ cluster: text, user: text, namespace: text });

const file = z.object({
  "current-context": text,
  clusters: listOf(z.object({ name: text, cluster: cluster.prefault({}) })),
  users: listOf(z.object({ name: text, user: user.prefault({}) })),
  contexts: listOf(z.object({ name: text, context: context.prefault({}) })),
});

export type ClusterEntry = z.output<typeof cluster>;
export type UserEntry = z.output<typeof user>;
export type AuthProvider = NonNullable<UserEntry["auth-provider"]>;
export type ExecEntry = z.output<typeof exec>;
export type KubeconfigFile = z.output<typeof file>;

export const clusterEntry = (fields: z.input<typeof cluster>): ClusterEntry => cluster.parse(fields);
export const userEntry = (fields: z.input<typeof user>): UserEntry => user.parse(fields);

/** One kubeconfig, with the paths in it taken from `folder`. */
export function parseKubeconfig(contents: string, folder: string): KubeconfigFile {
  const document = firstDocument(contents) ?? {};
  if (!isPlainObject(document)) throw new Error("it is not a map of clusters, users and contexts");
  const parsed = parseWith(file, withoutNulls(document));
  const absolute = (path: string): string => path && resolve(folder, path);
  for (const { cluster } of parsed.clusters)
    cluster["certificate-authority"] = absolute(cluster["certificate-authority"]);
  for (const { user } of parsed.users) {
    for (const field of ["client-certificate", "client-key", "tokenFile"] as const) user[field] = absolute(user[field]);
    // A bare name is looked up on PATH.
    if (user.exec && basename(user.exec.command) !== user.exec.command) user.exec.command = absolute(user.exec.command);
  }
  return parsed;
}
