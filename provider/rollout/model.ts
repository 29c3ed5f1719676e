import type { EndpointSlice, KubeObject, Pod } from "../kubernetes/objects";
import type { Endpoint, ScanHistory } from "../restate/admin";
import type { Catalog, Registration, ServiceInfo } from "../restate/catalog";
import type { Outage } from "../restate/errors";
import type { Target } from "../restate/target";
import type { Inputs, Retained } from "../spec/inputs";
import type { Hold } from "../spec/outputs";
import type { Desired } from "./desired";
import type { DeploymentId, Ledger, StoredLedger } from "./ledger";
import type { VersionRecord } from "./record";

// What the planner is given, and what it returns. All of it is plain data.

export interface UpGoal {
  kind: "up";
  desired: Desired;
  urn: string;
  generation: number;
  /** From state. Create has none until its last write. */
  incarnation?: string;
  /** From state. It finds our objects if the ledger is lost. */
  ownerUid?: string;
  predecessors?: string[];
  /** False under `ignoreChanges` on replicas. */
  setsReplicas: boolean;
}

export interface DestroyGoal {
  kind: "destroy";
  urn: string;
  ownerUid?: string;
  /** From state. They give the policy if the ledger is lost. */
  inputs: Inputs;
  /** Today's credentials, which may be newer than those in the records. */
  target?: Target;
  /** By the API server's clock. */
  startedAt: number;
  force: boolean;
  skipUnreachable: boolean;
}

/** A sweep retires, prunes and revives. It never promotes. */
export type Goal = UpGoal | DestroyGoal | { kind: "sweep" };

export interface RestateView {
  catalog?: Catalog;
  outage?: Outage;
  /** Present only if a plan has asked for it. */
  work?: ScanHistory;
}

export interface Observation {
  id: DeploymentId;
  /** By the API server's clock. */
  now: number;
  stored?: StoredLedger;
  /** Every object that carries our ledger's UID. */
  objects: KubeObject[];
  records: Map<string, VersionRecord>;
  /** A read-only role may not read Secrets. */
  secretsHidden: boolean;
  /** Seen only by an `up` that acts. */
  pods: Pod[];
  endpoints: EndpointSlice[];
  /** By target key. Each was read after any other writer's last change of the ledger. */
  restate: Map<string, RestateView>;
}

/** What a run has learnt from its own steps. It is lost in a crash, and learnt again. */
export interface Memory {
  /** Names of versions that somebody else's object has. */
  taken: string[];
  discovery?: { version: string; services: ServiceInfo[] };
  /** Once set, the run only tidies up. */
  failure?: string;
  /** UIDs of retained objects that are gone or to be kept, and of those that our role may not delete. */
  released: string[];
  unreleasable: string[];
}

export const emptyMemory = (): Memory => ({ taken: [], released: [], unreleasable: [] });

type Action =
  | { kind: "saveLedger"; ledger: Ledger }
  | { kind: "create" | "replace" | "delete"; object: KubeObject }
  | { kind: "inspect"; target: string; endpoint: Endpoint }
  | {
      kind: "register";
      target: string;
      endpoint: Endpoint;
      force: boolean;
      breaking: boolean;
      visibility: [string, boolean][];
    }
  | { kind: "setHeaders"; target: string; registration: Registration; headers: Record<string, string> }
  | { kind: "setPublic"; target: string; service: string; isPublic: boolean }
  | { kind: "deregister"; target: string; deploymentId: string }
  | { kind: "release"; object: Retained };

/** The steps of one plan are independent of each other. */
export type Step = Action & {
  /** In the imperative, as in "scale greeter-1a2b from 3 to 0 pods". */
  summary: string;
  version?: string;
};

export interface Wait {
  message: string;
  /** A value not seen before counts as progress. */
  progress: string;
  /** How long to wait, if not the progress deadline. */
  patienceSeconds?: number;
  /** Whether it is Restate's answers about work that end the wait. */
  isForWork?: boolean;
}

export interface Verdict {
  /** Nothing holds a version whose verdict has none. */
  hold?: Hold;
  unfinished?: number;
  removeAt?: string;
  /** The work that `force` gives up. */
  abandons?: string;
}

export interface Plan {
  /** What to do now. A change of the ledger always goes first, and alone. */
  steps: Step[];
  /** The ledger after that change. */
  ledger?: Ledger;
  /** What follows that change, or else the same as `steps`. */
  effects: Step[];
  /** What the goal waits for. Old versions that are held do not count. */
  wait?: Wait;
  /** Why the wanted version has yet to be registered. */
  pending?: string;
  /** Why the goal cannot be reached. */
  failure?: string;
  /** By version, for those that are on their way out. */
  verdicts: Map<string, Verdict>;
  /** Targets whose unfinished work the plan depends on. */
  scans: Set<string>;
}
