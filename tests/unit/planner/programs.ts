import { keyOf, type Target } from "../../../provider/restate/target";
import { type Desired, urlOf } from "../../../provider/rollout/desired";
import { fingerprintOf } from "../../../provider/rollout/fingerprint";
import { parseInputs } from "../../../provider/spec/validate";

export const ID = { namespace: "shop", name: "app" };
export const URN = "urn:pulumi:dev::shop::restate:index:RestateDeployment::app";
export const SECRET = "hunter2";

export interface Declared {
  name: string;
  type: string;
  handlers: string[];
}

const service = (name, type = "Service", handlers = ["run", "old"]): Declared => ({ name, type, handlers });

/** What each image serves. */
export const IMAGES = {
  one: [service("A"), service("B")],
  two: [service("A"), service("B")],
  three: [service("A"), service("B")],
  dropsB: [service("A")],
  retypesA: [service("A", "VirtualObject"), service("B")],
  dropsHandler: [service("A", "Service", ["run"]), service("B")],
  crashes: [],
};
export type Image = keyof typeof IMAGES;

export const STRATEGIES = {
  surge: undefined,
  rolling: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
  inPlace: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
  recreate: { type: "Recreate" },
};

/** Inputs that stay the same through a history. */
export interface Settings {
  drainDelaySeconds: number;
  revisionHistoryLimit: number;
}

export interface Program {
  image: Image;
  replicas?: number;
  strategy?: keyof typeof STRATEGIES;
  paused?: boolean;
  rollbackTo?: number;
  breaking?: string[];
  takeOver?: string[];
  /** Which of two Restate servers it registers with. */
  server?: number;
  /** Autoscalers, disruption budgets, the latest Service, headers and a private service. */
  extras?: boolean;
}

export const TARGETS: Target[] = ["first", "second"].map((name) => ({ address: { url: `http://${name}:9070` } }));
export const TARGET_KEYS = TARGETS.map(keyOf);

function inputsOf(program: Program, { drainDelaySeconds, revisionHistoryLimit }: Settings) {
  const { image, replicas, strategy = "surge", paused, rollbackTo, breaking, takeOver, server = 0, extras } = program;
  return {
    metadata: ID,
    spec: {
      template: { spec: { containers: [{ name: "app", image }] } },
      config: image === "one" ? { env: { GREETING: "hello" } } : undefined,
      replicas,
      revisionHistoryLimit,
      strategy: STRATEGIES[strategy],
      paused: paused && strategy !== "recreate",
      rollbackTo: rollbackTo === undefined ? undefined : { revision: rollbackTo },
      ...(extras && {
        autoscaling: { maxReplicas: 3 },
        latestAutoscaling: { maxReplicas: 3 },
        disruptionBudget: { maxUnavailable: 1 },
        latestService: { enabled: true },
      }),
      restate: {
        register: TARGETS[server]!.address,
        drainDelaySeconds,
        drain: { timeoutSeconds: 2 },
        breaking,
        takeOver,
        ...(extras && { additionalHeaders: { key: SECRET }, services: { A: { public: false } } }),
      },
    },
  };
}

const known = new Map<string, Desired>();

export function desiredOf(program: Program, settings: Settings): Desired {
  const key = JSON.stringify([program, settings]);
  if (!known.has(key)) {
    const value = JSON.parse(JSON.stringify(inputsOf(program, settings)));
    const target = TARGETS[program.server ?? 0]!;
    const located = { inputs: parseInputs(value), clusterDomain: "cluster.local", target };
    const urlPattern = urlOf(located, "version");
    const fingerprint = fingerprintOf({ inputs: located.inputs, target: keyOf(target), urlPattern, variables: {} });
    const secrets = program.extras ? [["spec", "restate", "additionalHeaders"]] : [];
    known.set(key, { ...located, marked: { value, secrets }, fingerprint, sources: [] });
  }
  return known.get(key)!;
}
