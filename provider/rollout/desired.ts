import type { Cluster } from "../kubernetes/cluster";
import { type DataObject, reference } from "../kubernetes/objects";
import { bareId, cloudAdminUrl, readCloudEnvironment, tunnelPrefix } from "../restate/cloud";
import { addressOf, keyOf, type Target } from "../restate/target";
import type { Inputs } from "../spec/inputs";
import { ANNOTATIONS, IN_PROCESS_PREFIX, RESTATE_PORT } from "../spec/names";
import type { CloudEnvironment } from "../spec/restate-inputs";
import { parseInputs } from "../spec/validate";
import type { Marked } from "../spec/values";
import { deriveSecretDigest, fingerprintOf, secretConfigOf } from "./fingerprint";
import type { VersionRecord } from "./record";
import { referencesIn } from "./references";

/** Where an admin API is, and how that Restate calls pods. */
export interface Destination {
  target: Target;
  clusterDomain: string;
  cloud?: CloudEnvironment;
}

/** Inputs, with all that had to be looked up to know which version they mean. */
export interface Desired extends Destination {
  inputs: Inputs;
  marked: Marked;
  fingerprint: string;
  secretDigest?: string;
  /** Auto-named objects that the template refers to. Looked up only for a version that has no record yet. */
  sources: DataObject[];
}

type Located = Pick<Desired, "inputs" | "clusterDomain" | "cloud">;

export function urlOf({ inputs: { metadata, spec }, clusterDomain, cloud }: Located, version: string): string {
  const host = `${version}.${metadata.namespace}.svc.${clusterDomain}`;
  const path = spec.restate.servicePath.replace(/^\/+/, "");
  if (!cloud) return new URL(`http://${host}:${RESTATE_PORT}/${path}`).href;
  const [tunnel, tunnelHost] =
    spec.restate.tunnelMode === "in-process" ? [version, "in-process"] : [cloud.tunnelName ?? "", host];
  return new URL(`${tunnelPrefix(cloud, tunnel)}/http/${tunnelHost}/${RESTATE_PORT}/${path}`).href;
}

/** What the SDK's in-process tunnel reads. */
export function variablesOf({ inputs, cloud }: Located, version: string): Record<string, string> {
  if (!cloud || inputs.spec.restate.tunnelMode !== "in-process") return {};
  return {
    [`${IN_PROCESS_PREFIX}TUNNEL_NAME`]: version,
    [`${IN_PROCESS_PREFIX}ENVIRONMENT_ID`]: `env_${bareId(cloud)}`,
    [`${IN_PROCESS_PREFIX}CLOUD_REGION`]: cloud.region,
    [`${IN_PROCESS_PREFIX}SIGNING_PUBLIC_KEY`]: cloud.signingPublicKey ?? "",
  };
}

interface Lookup {
  /** Called only if something has to be looked up, as there may be no cluster yet. */
  cluster: () => Cluster;
  clusterDomain: string;
  signal: AbortSignal;
}

export async function resolveDestination(
  { spec: { restate } }: Inputs,
  { cluster, clusterDomain, signal }: Lookup,
): Promise<Destination> {
  const { register, admin: { token, caCertificate } = {} } = restate;
  const found =
    register.cloud && !restate.cloudEnvironment
      ? await readCloudEnvironment(cluster(), { name: register.cloud, token, signal })
      : { environment: restate.cloudEnvironment, token };
  const cloud = found.environment;
  const address = addressOf(register, clusterDomain) ?? { url: cloud ? cloudAdminUrl(cloud) : "" };
  return { target: { address, token: found.token, caCertificate }, clusterDomain, cloud };
}

/** Which version the inputs mean. `records` are those of the deployment's known versions. */
export async function resolveDesired(marked: Marked, lookup: Lookup, records: VersionRecord[] = []): Promise<Desired> {
  const inputs = parseInputs(marked.value);
  const destination = await resolveDestination(inputs, lookup);
  const secretConfig = secretConfigOf(inputs);
  const secretDigest =
    secretConfig &&
    (records.find(
      (record) => record.secretDigest && secretConfigOf(record.inputs.value as unknown as Inputs) === secretConfig,
    )?.secretDigest ??
      (await deriveSecretDigest(inputs, secretConfig)));
  const located = { inputs, ...destination };
  const fingerprint = fingerprintOf({
    inputs,
    target: keyOf(destination.target),
    urlPattern: urlOf(located, "version"),
    variables: variablesOf(located, "version"),
    secretDigest,
  });
  return { ...located, marked, fingerprint, secretDigest, sources: [] };
}

/** Objects with a fixed name stay shared, so that rotating them still reaches old versions. */
export async function findSources(
  cluster: Cluster,
  { metadata, spec }: Inputs,
  signal: AbortSignal,
): Promise<DataObject[]> {
  const objects = await Promise.all(
    referencesIn(spec.template).map(({ kind, name }) =>
      cluster.get<DataObject>(reference(kind, metadata.namespace, name), { signal }),
    ),
  );
  return objects.filter(
    (object): object is DataObject =>
      object?.metadata.annotations?.[ANNOTATIONS.autonamed] === "true" &&
      object.type !== "kubernetes.io/service-account-token",
  );
}
