import { isUndefined, omit, omitBy } from "es-toolkit";
import { ownerByMark } from "../inputs/marks.ts";
import { ANNOTATIONS, LABELS } from "../inputs/names.ts";
import { childrenOf, formatPath, perObject, valueAt } from "../inputs/values.ts";
import type { KubeObject } from "../kubernetes/objects.ts";
import { digest } from "../ledger/hash.ts";

type Texts = Record<string, string>;

export interface Write {
  kind: "create" | "replace" | "delete";
  object: KubeObject;
  /** In the imperative, as in "create Service greeter-1a2b". */
  summary: string;
  /** Whether it is a ReplicaSet with the pod template that it should have. */
  hasOwnTemplate?: boolean;
  /** Whether it only follows the ledger, as the label of a phase does. That is no drift, and no news. */
  isUpkeep?: boolean;
}

export interface Wanted {
  manifest: KubeObject;
  labels: Texts;
  annotations: Texts;
  /** The fields of `spec` that may change in place, and are compared with the live ones. */
  spec?: object;
  /** Whether the manifest's `spec` is written whole. The API server rewrites parts of it, so its digest is compared. */
  ownsSpec?: boolean;
  /** Labels that only show the ledger. They go with any write, and a write of nothing else is upkeep. */
  shown?: Texts;
  /** Fields that admission has the last word on. */
  overridden?: string[];
}

type Compared = Pick<Wanted, "spec" | "overridden"> & Record<"labels" | "annotations", Partial<Texts>>;

function isAsWanted(live: KubeObject, { labels, annotations, spec = {}, overridden = [] }: Compared): boolean {
  const hasAll = (fields: object, ...parent: string[]): boolean =>
    Object.entries(fields).every(
      ([key, value]) =>
        covers(valueAt(live, [...parent, key]), value) || overridden.includes(formatPath([...parent, key])),
    );
  return hasAll(labels, "metadata", "labels") && hasAll(annotations, "metadata", "annotations") && hasAll(spec, "spec");
}

/** Whether the live value has all that is wanted. Kubernetes leaves out `false` and `0`, and adds defaults. */
export function covers(live: unknown, wanted: unknown): boolean {
  if (typeof wanted !== "object" || wanted === null)
    return wanted === undefined || live === wanted || (live === undefined && !wanted);
  if (Array.isArray(wanted) && (!Array.isArray(live) || live.length !== wanted.length)) return false;
  return childrenOf(wanted).every(([key, child]) => covers(valueAt(live, [key]), child));
}

interface Applied {
  labels?: string[];
  annotations?: string[];
  spec?: string;
}

function appliedTo({ metadata }: KubeObject): Applied {
  try {
    return JSON.parse(metadata.annotations?.[ANNOTATIONS.applied] ?? "{}") as Applied;
  } catch {
    return {};
  }
}

export function describeObject({ kind, metadata }: KubeObject): string {
  return `${kind} ${metadata.name}`;
}

/** The write, if any, that makes the live object as wanted. Labels and annotations that others added stay. */
export function converge(wanted: Wanted, live: KubeObject | undefined): Write[] {
  const { manifest, labels, shown = {}, annotations: own, spec, ownsSpec, overridden } = wanted;
  const applied: Applied = {
    labels: Object.keys(labels).sort(),
    annotations: Object.keys(own).sort(),
    spec: ownsSpec ? digest(manifest.spec).slice(0, 16) : undefined,
  };
  const annotations = { ...own, [ANNOTATIONS.applied]: JSON.stringify(applied) };
  if (!live) {
    const object = {
      ...manifest,
      metadata: { ...manifest.metadata, labels: { ...labels, ...shown }, annotations },
      spec: manifest.spec && { ...manifest.spec, ...spec },
    };
    return [{ kind: "create", object, summary: `create ${describeObject(manifest)}` }];
  }
  if (isAsWanted(live, { ...wanted, annotations })) return amend(live, { labels: shown, overridden });
  const before = appliedTo(live);
  const object = {
    ...live,
    metadata: {
      ...live.metadata,
      labels: { ...omit(live.metadata.labels ?? {}, before.labels ?? []), ...labels, ...shown },
      annotations: { ...omit(live.metadata.annotations ?? {}, before.annotations ?? []), ...annotations },
    },
    spec: ownsSpec ? manifest.spec : live.spec && { ...live.spec, ...spec },
  };
  return [{ kind: "replace", object, summary: `update ${describeObject(live)}` }];
}

/** Other tools' marks of ownership that an earlier release of this package copied. */
const copiedMarksOf = perObject((live: KubeObject): Record<"labels" | "annotations", string[]> => {
  const copiedIn = (field: "labels" | "annotations"): string[] =>
    (appliedTo(live)[field] ?? []).filter((key) => {
      const value = live.metadata[field]?.[key];
      return value !== undefined && key !== LABELS.managedBy && ownerByMark(key, value);
    });
  return { labels: copiedIn("labels"), annotations: copiedIn("annotations") };
});

export interface Amendment extends Partial<Compared> {
  /** Labels that it gets with any write, unless it has them. */
  defaults?: Texts;
}

/** Changes just what is given, for writers that do not know all that the object should be. An undefined annotation goes. */
export function amend(live: KubeObject, amendment: Amendment): Write[] {
  const { labels = {}, annotations = {}, spec, overridden, defaults } = amendment;
  const copied = copiedMarksOf(live);
  const isSame = Object.entries(annotations).every(([key, value]) => live.metadata.annotations?.[key] === value);
  const hasMarks = Object.values(copied).flat().length > 0;
  const isUpkeep = isSame && !hasMarks && isAsWanted(live, { labels: {}, annotations: {}, spec, overridden });
  if (isUpkeep && isAsWanted(live, { labels, annotations: {}, overridden })) return [];
  const merged = (field: keyof typeof copied, changes: Partial<Texts>): Texts =>
    omitBy({ ...omit(live.metadata[field] ?? {}, copied[field]), ...changes }, isUndefined);
  const metadata = {
    ...live.metadata,
    annotations: merged("annotations", annotations),
    labels: { ...defaults, ...merged("labels", labels) },
  };
  const object = { ...live, metadata, spec: live.spec && { ...live.spec, ...spec } };
  return [{ kind: "replace", object, isUpkeep, summary: `update ${describeObject(live)}` }];
}

export function deleteStep(object: KubeObject): Write {
  return { kind: "delete", object, summary: `delete ${describeObject(object)}` };
}
