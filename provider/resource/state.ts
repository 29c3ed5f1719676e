import { pick } from "es-toolkit";
import type { ClusterIdentity } from "../kubernetes/cluster-identity";
import { type DeploymentId, FORMAT_VERSION, NewerFormat } from "../rollout/ledger";
import { DNS_LABEL } from "../spec/fields";
import type { Outputs } from "../spec/outputs";
import { redact, secretTexts, tidySecrets } from "../spec/secrets";
import { childrenOf, mapChildren, type Marked, type Path, withoutNulls } from "../spec/values";

const INPUT_KEYS = ["apiVersion", "kind", "metadata", "spec"];
/** Others need these whole, so one that holds a secret is marked. In any other output the secret is blanked. */
const USABLE_KEYS = ["url"];
const MESSAGE_KEYS = ["message"];

/** What state knows that the cluster cannot tell. */
export interface Identity {
  formatVersion: number;
  /** The URN that the ledger named when we last wrote it. */
  urn: string;
  /** Absent for an operator's deployment that has been imported, and not yet adopted. */
  ownerUid?: string;
  incarnation?: string;
  cluster: ClusterIdentity;
  clusterDomain: string;
  /** Refresh is not told of `ignoreChanges`. */
  setsReplicas: boolean;
}

export interface State {
  inputs: Marked;
  outputs: Outputs;
  identity: Identity;
}

export function parseId(id: string): DeploymentId {
  const [namespace = "", name = "", ...rest] = id.split("/");
  if (rest.length > 0 || !DNS_LABEL.test(namespace) || !DNS_LABEL.test(name)) {
    throw new Error(`The id of a RestateDeployment is NAMESPACE/NAME, such as shop/greeter, and not "${id}"`);
  }
  return { namespace, name };
}

/** The inputs are echoed as outputs, secret where they are. */
export function encodeState({
  inputs,
  outputs,
  identity,
}: Omit<State, "outputs" | "identity"> & { outputs: object; identity?: Identity | string }): Marked {
  const texts = secretTexts(inputs);
  const blank = (value: unknown, key: string | number): unknown =>
    typeof value === "string" && MESSAGE_KEYS.includes(String(key)) ? redact(value, texts) : mapChildren(value, blank);
  const tainted = (value: unknown, path: Path): Path[] =>
    typeof value === "string"
      ? USABLE_KEYS.includes(String(path.at(-1))) && redact(value, texts) !== value
        ? [path]
        : []
      : childrenOf(value).flatMap(([key, child]) => tainted(child, [...path, key]));
  return {
    value: { ...inputs.value, ...withoutNulls({ ...(mapChildren(outputs, blank) as object), __identity: identity }) },
    secrets: tidySecrets([...inputs.secrets, ...tainted(outputs, [])]),
  };
}

export function inputsIn({ value, secrets }: Marked): Marked {
  return {
    value: pick(value, INPUT_KEYS),
    secrets: tidySecrets(secrets.filter(([key]) => INPUT_KEYS.includes(String(key)))),
  };
}

export function decodeState(state: Marked): State {
  const {
    __identity: identity,
    latest,
    candidate,
    status,
    versions,
  } = state.value as Outputs & { __identity?: Identity };
  if (!identity)
    throw new Error("This resource's state lacks __identity. Remove it with pulumi state delete, and import it again");
  if (identity.formatVersion > FORMAT_VERSION) throw new NewerFormat("This resource's state", identity.formatVersion);
  return { inputs: inputsIn(state), outputs: { latest, candidate, status, versions }, identity };
}
