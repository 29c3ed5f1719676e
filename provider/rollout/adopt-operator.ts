import { omit, omitBy } from "es-toolkit";
import { type Cluster } from "../kubernetes/cluster";
import { type Kind, type KubeObject, type PodTemplate, reference, type ReplicaSet } from "../kubernetes/objects";
import { ANNOTATIONS, IN_PROCESS_PREFIX, LABELS } from "../spec/names";
import { withoutNulls } from "../spec/values";
import type { DeploymentId } from "./ledger";

// How Restate's operator marks what it makes.

export const OPERATOR_ANNOTATIONS = { template: "restate.dev/pod-template", removeAt: "restate.dev/remove-version-at" };
const OPERATOR = "restate-operator";
const ALLOW_PREFIX = "allow.restate.dev/";

/** One of the operator's ReplicaSets, and what it was made from. */
export interface OperatorVersion {
  name: string;
  replicaSet: ReplicaSet;
  /** As the user wrote it. */
  template: PodTemplate;
  /** The labels that the user's selector asked for. */
  matchLabels: Record<string, string>;
  /** The RestateCluster that its pods let in. */
  cluster?: string;
  /** What the operator added to every container. */
  variables: Record<string, string>;
  deploymentId?: string;
}

export interface OperatorHoldings {
  resource?: KubeObject;
  /** Oldest first. A version that has been adopted is no longer among them. */
  versions: OperatorVersion[];
  /** Services and autoscalers, each named after its version. */
  companions: KubeObject[];
}

function templateOf({ metadata }: ReplicaSet): PodTemplate {
  try {
    return withoutNulls(JSON.parse(metadata.annotations?.[OPERATOR_ANNOTATIONS.template] ?? "") as PodTemplate);
  } catch {
    throw new Error(
      `The ReplicaSet ${metadata.name} has no readable ${OPERATOR_ANNOTATIONS.template} annotation, so its template is not known. Restore that annotation, or delete the ReplicaSet if it has no work`,
    );
  }
}

export function operatorVersion(replicaSet: ReplicaSet): OperatorVersion {
  const { metadata, spec } = replicaSet;
  const template = templateOf(replicaSet);
  const added = omit(spec.template?.metadata?.labels ?? {}, Object.keys(template.metadata?.labels ?? {}));
  const isAllowing = (label: string): boolean => label.startsWith(ALLOW_PREFIX);
  const ownNames = template.spec?.containers[0]?.env?.map(({ name }) => name) ?? [];
  const env = Object.fromEntries(
    (spec.template?.spec?.containers[0]?.env ?? []).map(({ name, value = "" }) => [name, value]),
  );
  return {
    name: metadata.name,
    replicaSet,
    template,
    matchLabels: omit(spec.selector.matchLabels ?? {}, [LABELS.hash]),
    cluster: Object.keys(added).find(isAllowing)?.slice(ALLOW_PREFIX.length),
    variables: omitBy(env, (_, name) => !name.startsWith(IN_PROCESS_PREFIX) || ownNames.includes(name)) as Record<
      string,
      string
    >,
    deploymentId: metadata.annotations?.[ANNOTATIONS.deploymentId],
  };
}

export async function readOperatorHoldings(
  cluster: Cluster,
  { namespace, name }: DeploymentId,
  signal: AbortSignal,
): Promise<OperatorHoldings> {
  const query = { labelSelector: `${LABELS.managedBy}=${OPERATOR},${LABELS.ownedBy}=${name}` };
  const list = async <T extends KubeObject>(kind: Kind): Promise<T[]> =>
    (await cluster.list<T>(reference(kind, namespace), { query, signal })).items.filter(
      ({ metadata }) => !metadata.deletionTimestamp,
    );
  const [resource, replicaSets, ...companions] = await Promise.all([
    cluster.get(reference("RestateDeployment", namespace, name), { signal }),
    list<ReplicaSet>("ReplicaSet"),
    list("Service"),
    list("HorizontalPodAutoscaler"),
  ]);
  const createdAt = ({ metadata }: KubeObject): number => Date.parse(metadata.creationTimestamp ?? "");
  const versions = replicaSets.sort((a, b) => createdAt(a) - createdAt(b)).map(operatorVersion);
  return { resource, versions, companions: companions.flat() };
}
