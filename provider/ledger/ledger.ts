import { pick } from "es-toolkit";
import * as z from "zod";
import { retained } from "../inputs/inputs.ts";
import { rejection, unmoved } from "../inputs/outputs.ts";
import { watch } from "../inputs/release-inputs.ts";
import { drain, restateSpec, serviceSettings } from "../inputs/restate-inputs.ts";

/** Of the ledger, the records and Pulumi state alike. Raise it with a migration when any of them changes shape. */
export const FORMAT_VERSION = 2;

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

/** The stack and project in a URN. */
export const stackOf = (urn: string): string => urn.split("::", 2).join("::");

export const EXTRA_KINDS = ["HorizontalPodAutoscaler", "PodDisruptionBudget", "Job", "NetworkPolicy"] as const;
/** Only a run that makes or removes them reads these, so that no other role needs the right. */
export const TRIAL_KINDS: string[] = ["Job", "NetworkPolicy"];

const [text, texts] = [z.string(), z.array(z.string())];
const flag = z.boolean().optional();

/** What a version is. Its record repeats this, so that a lost ledger can be rebuilt. */
export const identityShape = z.object({
  name: text,
  /** Equal for inputs that mean the same version. The name may differ from it after a collision or an adoption. */
  fingerprint: text,
  revision: z.int(),
  /** In the ledger it reads `[secret]` if a part of it is, and then only the record has it. */
  url: text,
  /** The key of the address at which its Restate was last found. */
  target: text,
  images: texts,
  createdAt: text,
  changeCause: text.optional(),
});

const moveReport = z.object({
  /** The version that work was moved to, and when that began by Restate's clock. */
  to: text,
  at: z.number(),
  wasChecked: z.boolean(),
  count: z.int(),
  left: z.array(unmoved),
});

const facts = identityShape.extend({
  /** The ledger's epoch when `up` last asked for this version. */
  epoch: z.int(),
  /** Its size while it was wanted, which it keeps when superseded. */
  replicas: z.int(),
  services: texts,
  /** Whether it has ever been promoted. Pods that register themselves are not. */
  hasServed: flag,
  /** A digest of its ReplicaSet's pod template, as the API server and admission left our last write of it. */
  admitted: text.optional(),
  /** A digest of images that were put in that template by hand. Pods that run them have yet to be replaced. */
  editedImages: text.optional(),
  /** UIDs from the ledger's `retained`. */
  retains: texts.optional(),
  /** The user's gates run once for a version. */
  hasPassedGates: flag,
  /** Its first promotion starts a watch. */
  awaitsWatch: flag,
  /** Nothing but `promote` gives it calls again. */
  rejected: rejection.optional(),
  /** It was rolled back from, so its failing calls go to the latest version for as long as it runs. */
  isRolledBack: flag,
  /** The last look at its failing calls, and at all its work. */
  rescued: moveReport.optional(),
  moved: moveReport.optional(),
  /** The digest of the images that `drain.patches` gave it. */
  patch: text.optional(),
});

const none = z.never().optional();
/** `stopped` is for `Recreate`, which takes a version's pods while it stays registered. */
const registered = { deploymentId: text, stopped: flag };
const superseded = { ...registered, supersededAt: text.optional() };

/** Only `transition`, in rollout/version.ts, moves a version from one of these to another. */
export const stateShape = z.discriminatedUnion("phase", [
  z.object({ phase: z.literal("candidate"), deploymentId: none, stopped: flag }),
  z.object({ phase: z.literal("latest"), ...registered }),
  z.object({ phase: z.literal("draining"), ...superseded }),
  z.object({ phase: z.literal("drained"), ...superseded, drainedAt: text }),
  /** Some writer may delete this deployment id at any moment, so it is never promoted again. */
  z.object({ phase: z.literal("retiring"), ...superseded }),
  z.object({ phase: z.literal("retired"), deploymentId: none, stopped: none }),
]);

/** The inputs that a sweep or a destroy needs, as they have no program to ask. */
const policy = z.object({
  ...restateSpec.pick({ drainDelaySeconds: true, deletePolicy: true, breaking: true }).shape,
  drain: drain.omit({ patches: true }),
  watch: watch.extend({ maxRestarts: z.int() }).optional(),
  replicas: z.int(),
  revisionHistoryLimit: z.int(),
  reconcileDisabled: z.boolean(),
  /** Under `Recreate` nobody starts one version's pods beside another's. */
  recreate: flag,
  /** Each registration makes them public again. */
  privateServices: texts.optional(),
  serviceSettings: z.record(text, serviceSettings).optional(),
  /** The user's. An admission policy may want them on every object. */
  labels: z.record(text, text).optional(),
});

const historyEntry = z.object({
  at: text,
  event: z.enum(["Promoted", "GatePassed", "GateFailed", "Rejected", "Moved", "Patched", "Drained", "Retired"]),
  version: text,
  revision: z.int(),
  /** The Kubernetes user, if the API server told. */
  user: text.optional(),
  /** `up`, `sweep`, or another command. Only Pulumi's have a stack. */
  command: text,
  stack: text.optional(),
  changeCause: text.optional(),
  reason: text.optional(),
});

export const ledgerShape = z.object({
  /** Marks objects and registrations as ours. The API server's own UID would not survive a restore. */
  uid: text,
  /** The URN of the Pulumi resource. */
  owner: text,
  /** The token of the one Pulumi state that has the deployment. Two backends can hold the same URN. */
  incarnation: text.optional(),
  /** The run that last said what it wants. Any earlier one gives way to it. */
  run: z
    .object({ id: text, command: z.enum(["up", "destroy", "rollback", "promote"]), startedAt: text, host: text })
    .optional(),
  generation: z.int(),
  collisionCount: z.int(),
  lastRevision: z.int(),
  /** Counts the times that `up` asked for a version. Objects carry it, which makes a stalled writer's write fail. */
  epoch: z.int(),
  wanted: text.optional(),
  /** Of the wanted version. `paused`: it has passed the gates. `complete`: it has once had all its pods. */
  progress: z.enum(["progressing", "paused", "complete", "failed"]).optional(),
  /** The version that the program asked for, while the watch or a person has made another the wanted one. */
  asked: text.optional(),
  /** The version that served before the latest. Routing goes back to it once the latest is rejected. */
  previous: text.optional(),
  /** Of the latest version, by Restate's clock. With a `failure` it has ended, and there was nothing to go back to. */
  watch: z
    .object({ startedAt: z.number(), endsAt: z.number(), silentSince: z.number(), failure: text })
    .partial({ silentSince: true, failure: true })
    .optional(),
  /** When the last few versions that were rolled back had the calls. No watch takes those for the usual. */
  badSpans: z.array(z.object({ from: z.number(), until: z.number() })).optional(),
  /** Invocations that one writer is about to pause and move. Once that is long ago, anybody sees them resumed. */
  moving: z.object({ writer: text, at: z.number(), target: text, from: text, ids: texts }).optional(),
  /** Invocations on which a pause of ours may yet land. */
  pausing: z.object({ at: z.number(), target: text, ids: texts }).optional(),
  history: z.array(historyEntry).optional(),
  /** What `rollbackTo` came to mean when it was set, and what the program said then. */
  rollback: z
    .object({ revision: z.int(), name: text, template: text, secretDigest: text, target: text })
    .partial({ template: true, secretDigest: true, target: true })
    .optional(),
  /** Restate deployments of the resource that this one replaces. */
  predecessors: texts.optional(),
  /** Destroy found no work and is removing everything. */
  destroying: flag,
  /** Kinds beyond the usual that have been made, and so have to be looked for. */
  extraKinds: z.array(z.enum(EXTRA_KINDS)).optional(),
  /** Fields of our objects that admission sets otherwise than we do. They are written, and not compared. */
  overridden: texts.optional(),
  retained: z.array(retained).optional(),
  policy,
  versions: z.array(z.intersection(facts, stateShape)),
});

export type Ledger = z.output<typeof ledgerShape>;
export type Policy = Ledger["policy"];
export type RunStamp = NonNullable<Ledger["run"]>;
export type HistoryEntry = z.output<typeof historyEntry>;
export type MoveReport = z.output<typeof moveReport>;
export type VersionIdentity = z.output<typeof identityShape>;
export type VersionFacts = z.output<typeof facts>;
export type VersionState = z.output<typeof stateShape>;
export type Version = VersionFacts & VersionState;

const IDENTITY_FIELDS = identityShape.keyof().options;

export function identityOf(version: VersionIdentity): VersionIdentity {
  return pick(version, IDENTITY_FIELDS);
}

export function versionOf(ledger: Ledger | undefined, name: string | undefined): Version | undefined {
  return ledger?.versions.find((version) => version.name === name);
}

export function latestOf(ledger: Ledger | undefined): Version | undefined {
  return ledger?.versions.find(({ phase }) => phase === "latest");
}

/** Whether the version keeps its pods. It is retired only on Restate's word. */
export function isRunning({ phase }: Version): boolean {
  return phase !== "retired";
}
