import { pick } from "es-toolkit";
import { type DataObject, typeOf } from "../kubernetes/objects";
import type { Retained } from "../spec/inputs";
import { LABELS, ledgerName, MANAGER } from "../spec/names";
import type { Phase } from "../spec/outputs";
import type { RestateSpec } from "../spec/restate-inputs";
import { perObject } from "../spec/values";

/** Of the ledger, the records and Pulumi state alike. Raise it with a migration when any of them changes shape. */
export const FORMAT_VERSION = 1;

export class NewerFormat extends Error {
  constructor(what: string, format: unknown) {
    super(
      `${what} has format ${String(format)}, and this release of pulumi-restate reads only up to ${FORMAT_VERSION}. Upgrade it`,
    );
  }
}

export interface DeploymentId {
  namespace: string;
  name: string;
}

export const formatId = ({ namespace, name }: DeploymentId): string => `${namespace}/${name}`;

/** What never changes about a version. Its record repeats this, so that a lost ledger can be rebuilt. */
export interface VersionIdentity {
  name: string;
  /** Equal for inputs that mean the same version. The name may differ from it after a collision or an adoption. */
  fingerprint: string;
  revision: number;
  url: string;
  /** The key of the Restate that it registers with. */
  target: string;
  images: string[];
  createdAt: string;
  changeCause?: string;
}

export function identityOf(entry: VersionIdentity): VersionIdentity {
  return pick(entry, ["name", "fingerprint", "revision", "url", "target", "images", "createdAt", "changeCause"]);
}

export interface VersionEntry extends VersionIdentity {
  phase: Phase;
  /** The ledger's turn when `up` last asked for this version. */
  turn: number;
  /** Its size while it was wanted, which it keeps when superseded. */
  replicas: number;
  /** Whether it has once had all its pods at that size. Later dips are not a rollout's concern. */
  settled?: boolean;
  /** Whether Restate's dry run passed while it was paused. */
  inspected?: boolean;
  deploymentId?: string;
  services: string[];
  wasRegistered?: boolean;
  supersededAt?: string;
  drainedAt?: string;
  /** A deployment id that some writer may delete at any moment, and that is therefore never promoted again. */
  retiring?: string;
  /** Its pods were stopped for `Recreate`. */
  stopped?: boolean;
  failed?: boolean;
  /** UIDs from the ledger's `retained`. */
  retains?: string[];
}

/** The inputs that a sweep or a destroy needs, as they have no program to ask. */
export interface Policy extends Pick<RestateSpec, "drainDelaySeconds" | "deletePolicy" | "drain" | "breaking"> {
  replicas: number;
  revisionHistoryLimit: number;
  reconcileDisabled: boolean;
}

export interface Ledger {
  /** The URN of the Pulumi resource. */
  owner: string;
  incarnation?: string;
  /** The UID of a lost ledger, which its objects and registrations still carry. */
  inheritedUid?: string;
  generation: number;
  collisionCount: number;
  lastRevision: number;
  /** Counts the times that `up` asked for a version. Objects carry it, which makes a stalled writer's write fail. */
  turn: number;
  wanted?: string;
  latest?: string;
  /** The version that served before the latest. */
  previous?: string;
  /** What `rollbackTo` came to mean when it was set. */
  rollback?: { revision: number; name: string };
  /** Restate deployments of the resource that this one replaces. */
  predecessors?: string[];
  /** Destroy found no work and is removing everything. */
  destroying?: boolean;
  /** Kinds beyond the usual that have been made, and so have to be looked for. */
  extraKinds?: ("HorizontalPodAutoscaler" | "PodDisruptionBudget")[];
  retained?: Retained[];
  policy: Policy;
  versions: VersionEntry[];
}

export interface StoredLedger {
  object: DataObject;
  /** What marks objects and registrations as ours. */
  uid: string;
  ledger: Ledger;
}

export function isLedger(object: DataObject): boolean {
  return object.metadata.labels?.[LABELS.ledger] === "true";
}

/** Whether what stands under an object's name is that object, as an earlier write of ours left it. */
export function isOursAs(live: DataObject, meant: DataObject): boolean {
  return isLedger(meant)
    ? isLedger(live)
    : live.metadata.labels?.[LABELS.owner] === meant.metadata.labels?.[LABELS.owner];
}

export const decodeLedger = perObject((object: DataObject): StoredLedger => {
  const { formatVersion, "ledger.json": json = "" } = object.data ?? {};
  const what = `The ConfigMap ${object.metadata.namespace ?? ""}/${object.metadata.name}`;
  if (Number(formatVersion) > FORMAT_VERSION) throw new NewerFormat(what, formatVersion);
  try {
    const ledger = JSON.parse(json) as Ledger;
    return {
      object,
      uid: ledger.inheritedUid ?? object.metadata.uid ?? "",
      ledger: { ...ledger, versions: [...ledger.versions] },
    };
  } catch {
    throw new Error(`${what} is damaged. Delete it, which stops no pod, and the next pulumi up rebuilds it`);
  }
});

/** With the stored object, the result carries its resource version, so writing it is a compare-and-swap. */
export function encodeLedger({ namespace, name }: DeploymentId, ledger: Ledger, stored?: DataObject): DataObject {
  const labels = { [LABELS.managedBy]: MANAGER, [LABELS.ownedBy]: name, [LABELS.ledger]: "true" };
  return {
    ...typeOf("ConfigMap"),
    metadata: stored?.metadata ?? { namespace, name: ledgerName(name), labels },
    data: { formatVersion: String(FORMAT_VERSION), "ledger.json": JSON.stringify(ledger) },
  };
}

export function entryOf(ledger: Ledger, name: string | undefined): VersionEntry | undefined {
  return ledger.versions.find((entry) => entry.name === name);
}

export function withEntry(ledger: Ledger, name: string, change: Partial<VersionEntry>): Ledger {
  return {
    ...ledger,
    versions: ledger.versions.map((entry) => (entry.name === name ? { ...entry, ...change } : entry)),
  };
}

/** Whether the version keeps its pods. A phase turns `retired` or `failed` only on Restate's word. */
export function isRunning({ phase }: VersionEntry): boolean {
  return phase !== "retired" && phase !== "failed";
}
