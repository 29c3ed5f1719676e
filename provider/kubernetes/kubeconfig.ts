import { existsSync, readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { attempt, compact, uniq } from "es-toolkit";
import { ClusterUnreachable } from "./errors.ts";
import { messageOf } from "./http.ts";
import {
  type ClusterEntry,
  clusterEntry,
  type KubeconfigFile,
  parseKubeconfig,
  type UserEntry,
  userEntry,
} from "./kubeconfig-file.ts";

export { ClusterUnreachable };

export interface ClusterSettings {
  /** A path, or the contents. */
  kubeconfig?: string;
  context?: string;
}

/** A context, with the entries that it names. */
export interface Kubeconfig {
  cluster: ClusterEntry;
  user: UserEntry;
  /** The user's name, and the file that has it. */
  userOrigin?: { name?: string; path?: string };
  namespace: string;
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** A user id with no passwd entry and no HOME has none. */
const home = (): string => attempt(homedir)[1] ?? "";

function unreadable(origin: string, cause: string): ClusterUnreachable {
  return new ClusterUnreachable(`The kubeconfig cannot be read: ${cause}. Check ${origin}`);
}

function parse(origin: string, read: () => string, folder: string): KubeconfigFile {
  try {
    return parseKubeconfig(read(), folder);
  } catch (error) {
    // Node's message repeats the path, and a setting that is taken for one may be mangled contents.
    throw unreadable(origin, (error as NodeJS.ErrnoException).code ?? messageOf(error).replaceAll("\n", "; "));
  }
}

type Source = KubeconfigFile & { path?: string };

export function parseFile(path: string, origin = path): Source {
  return { ...parse(origin, () => legacyHookDecode(readFileSync(path)), dirname(path)), path: resolve(path) };
}

function readFiles(setting = ""): Source[] {
  if (/\n|^\s*\{/.test(setting)) return [parse("the kubeconfig setting", () => setting, ".")];
  if (setting) return [parseFile(setting.replace(/^~(?=\/)/, home), "the file that the kubeconfig setting names")];
  const { KUBECONFIG } = process.env;
  const paths = KUBECONFIG ? uniq(compact(KUBECONFIG.split(delimiter))) : [join(home(), ".kube", "config")];
  return paths.filter((path) => existsSync(path)).map((path) => parseFile(path));
}

function inCluster(): Kubeconfig | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  const tokenFile = join(SERVICE_ACCOUNT, "token");
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    cluster: clusterEntry({ server, "certificate-authority": join(SERVICE_ACCOUNT, "ca.crt") }),
    user: userEntry({ tokenFile }),
    namespace: attempt(() => readFileSync(join(SERVICE_ACCOUNT, "namespace"), "utf8").trim())[1] ?? "default",
  };
}

/** As in kubectl, an address with no scheme means plain HTTP. */
function serverUrl(server: string, name: string): string {
  const url = (server.includes("://") ? server : `http://${server}`).replace(/\/*([?#].*)?$/, "");
  if (/^https?:$/.test(URL.parse(url)?.protocol ?? "")) return url;
  throw unreadable("that it is like https://HOST:6443", `the server of cluster "${name}" is not an HTTP URL`);
}

/** Of several files, the first to have a name, or a `current-context`, wins. */
export function loadKubeconfig(settings: ClusterSettings): Kubeconfig {
  const files = readFiles(settings.kubeconfig);
  const contexts = files.flatMap((file) => file.contexts);
  const [wanted = ""] = compact([settings.context, ...files.map((file) => file["current-context"])]);
  if (!settings.kubeconfig && !wanted) {
    const own = inCluster();
    if (own) return own;
  }
  if (files.length === 0)
    throw new ClusterUnreachable("No kubeconfig was found. Set the kubeconfig setting, or KUBECONFIG");
  const context = contexts.find(({ name }) => name === wanted)?.context;
  if (!context) {
    const names = uniq(contexts.map(({ name }) => name)).join(", ") || "(it has none)";
    const lack = wanted ? `context "${wanted}"` : "current-context";
    throw new ClusterUnreachable(`The kubeconfig has no ${lack}. Set the context setting to one of: ${names}`);
  }
  const cluster = files.flatMap((file) => file.clusters).find(({ name }) => name === context.cluster)?.cluster;
  if (!cluster?.server) {
    throw new ClusterUnreachable(
      `The kubeconfig has no server for cluster "${context.cluster}", which context "${wanted}" names. Add it, or set the context setting to another`,
    );
  }
  const users = files.flatMap(({ users, path }) => users.map((user) => ({ ...user, path })));
  const { user = userEntry({}), ...userOrigin } = users.find(({ name }) => name === context.user) ?? {};
  return {
    cluster: { ...cluster, server: serverUrl(cluster.server, context.cluster) },
    user,
    userOrigin,
    namespace: context.namespace || "default",
  };
}

/** A file that a field of the kubeconfig names. It is read anew each time, since credentials are rotated in place. */
export function readNamedFile(field: string, path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new ClusterUnreachable(
      `The kubeconfig's ${field} cannot be read (${(error as NodeJS.ErrnoException).code ?? ""}). Check the path`,
    );
  }
}

/** A certificate or a key, from `FIELD-data` or from the file at `FIELD`. */
export function pemOf<Field extends string>(
  entry: Record<NoInfer<Field | `${Field}-data`>, string>,
  field: Field,
): Buffer | undefined {
  const [data, path] = [entry[`${field}-data`], entry[field]];
  if (data) return Buffer.from(data, "base64");
  return path ? readNamedFile(field, path) : undefined;
}
