import type * as k8s from "@kubernetes/client-node";

export type PodTemplate = k8s.V1PodTemplateSpec;
export type Container = k8s.V1Container;
export type ContainerStatus = k8s.V1ContainerStatus;

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: k8s.V1OwnerReference[];
  managedFields?: k8s.V1ManagedFieldsEntry[];
}

/** An object as JSON. Bodies are never put through a typed serializer, which would drop newer fields. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  spec?: object;
}

export interface ReplicaSet extends KubeObject {
  spec: k8s.V1ReplicaSetSpec;
  status?: k8s.V1ReplicaSetStatus;
}

export interface Service extends KubeObject {
  spec: k8s.V1ServiceSpec;
}

export interface Pod extends KubeObject {
  spec: k8s.V1PodSpec;
  status?: k8s.V1PodStatus;
}

export interface EndpointSlice extends KubeObject {
  endpoints?: k8s.V1Endpoint[] | null;
  ports?: k8s.DiscoveryV1EndpointPort[] | null;
}

/** A pod that has ended runs nothing and holds no volume, though its object stays, as after an eviction. */
export function hasEnded({ status }: Pod): boolean {
  return status?.phase === "Failed" || status?.phase === "Succeeded";
}

/** The name of its ReplicaSet or its Job. */
export function controllerOf({ metadata: { ownerReferences = [] } }: Pod): string | undefined {
  return (ownerReferences.find(({ controller }) => controller) ?? ownerReferences[0])?.name;
}

/** The pods that a ReplicaSet counts. */
export function isActive(pod: Pod): boolean {
  return !hasEnded(pod) && !pod.metadata.deletionTimestamp;
}

export function isReady({ status }: Pod): boolean {
  return status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

export const SERVICE_NAME_LABEL = "kubernetes.io/service-name";

export function endpointsOf(slices: EndpointSlice[], service: string): k8s.V1Endpoint[] {
  return slices.flatMap(({ metadata, endpoints }) =>
    metadata.labels?.[SERVICE_NAME_LABEL] === service ? (endpoints ?? []) : [],
  );
}

/** Under `publishNotReadyAddresses` every endpoint is `ready`, and only `serving` tells of its pod. Absent means true. */
export function isServingEndpoint({ conditions = {} }: k8s.V1Endpoint): boolean {
  return (conditions.serving ?? conditions.ready ?? true) && !conditions.terminating;
}

/** A ConfigMap or a Secret. */
export interface DataObject extends KubeObject {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
  type?: string;
  immutable?: boolean;
}

/** These have regular plurals. That of any other kind comes from discovery. */
const API_VERSIONS = {
  ConfigMap: "v1",
  Secret: "v1",
  Service: "v1",
  Pod: "v1",
  Event: "v1",
  SelfSubjectReview: "authentication.k8s.io/v1",
  Namespace: "v1",
  ReplicaSet: "apps/v1",
  Job: "batch/v1",
  NetworkPolicy: "networking.k8s.io/v1",
  EndpointSlice: "discovery.k8s.io/v1",
  HorizontalPodAutoscaler: "autoscaling/v2",
  PodDisruptionBudget: "policy/v1",
  RestateCloudEnvironment: "restate.dev/v1beta1",
  RestateDeployment: "restate.dev/v1beta1",
} as const;

export type Kind = keyof typeof API_VERSIONS;

export interface ObjectType {
  apiVersion: string;
  kind: string;
}

/** An object or, with no name, a collection; with no namespace, across the cluster. */
export interface Reference extends ObjectType {
  namespace?: string;
  name?: string;
}

export function typeOf(kind: Kind): ObjectType {
  return { apiVersion: API_VERSIONS[kind], kind };
}

export function reference(kind: Kind, namespace?: string, name?: string): Reference {
  return { ...typeOf(kind), namespace, name };
}

export function referenceTo({ apiVersion, kind, metadata }: KubeObject): Reference {
  return { apiVersion, kind, namespace: metadata.namespace, name: metadata.name };
}

export function isKnownType({ apiVersion, kind }: ObjectType): boolean {
  return API_VERSIONS[kind as Kind] === apiVersion;
}

export function groupPathOf(apiVersion: string): string {
  return `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion.split("/").map(encodeURIComponent).join("/")}`;
}

const regularPlural = (kind: string): string => `${kind.toLowerCase().replace(/y$/, "ie")}s`;

export function pathOf({ apiVersion, kind, namespace, name }: Reference, plural = regularPlural(kind)): string {
  const segments = [...(namespace ? ["namespaces", namespace] : []), plural, ...(name ? [name] : [])];
  return `${groupPathOf(apiVersion)}/${segments.map(encodeURIComponent).join("/")}`;
}
