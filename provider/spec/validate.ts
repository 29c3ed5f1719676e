import { isPlainObject, omit } from "es-toolkit";
import * as z from "zod";
import { port } from "./fields";
import { deploymentInputs, type Inputs } from "./inputs";
import { IN_PROCESS_PREFIX, LABELS } from "./names";
import { parseWith, problem, type Problem, problemsWith } from "./problems";
import { matchesSelector, selectorShape } from "./selector";
import {
  childrenOf,
  hasUnknown,
  type Path,
  perObject,
  type Properties,
  UNKNOWN,
  valueAt,
  withoutNulls,
} from "./values";

/** Each version's record holds its inputs and its manifests in one Secret, which Kubernetes caps at 1 MiB. */
export const MAX_INPUT_BYTES = 512 * 1024;

/** Fields of a manifest's `metadata` that describe the operator's custom resource itself, and mean nothing here. */
const CUSTOM_RESOURCE_METADATA = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "managedFields",
  "selfLink",
  "finalizers",
  "ownerReferences",
];

/** The parts of a template that this package reads. The API server validates the rest. */
const podShape = z.looseObject({
  spec: z.looseObject({
    selector: selectorShape.optional(),
    template: z.looseObject({
      metadata: z.looseObject({ labels: z.record(z.string(), z.string()).optional() }).optional(),
      spec: z.looseObject({
        containers: z
          .array(
            z.looseObject({
              name: z.string(),
              image: z.string(),
              ports: z.array(z.looseObject({ containerPort: port() })).optional(),
            }),
          )
          .min(1, { error: "must list at least one container" }),
      }),
    }),
  }),
});

type At = (...path: Path) => unknown;
type Rule = (at: At) => Problem[];

const when = (broken: boolean, path: Path, reason: string): Problem[] =>
  broken ? [problem(["spec", ...path], reason)] : [];

/** Fields that are surely set, and fields that may turn out to be. */
function presence(at: At, path: Path, fields: string[]): { set: string[]; open: boolean } {
  const known = fields.filter((field) => at(...path, field) !== UNKNOWN);
  return { set: known.filter((field) => at(...path, field) !== undefined), open: known.length < fields.length };
}

function exactlyOne(path: Path, fields: string[]): Rule {
  return (at) => {
    const { set, open } = presence(at, path, fields);
    const broken = at(...path) !== undefined && (set.length > 1 || (set.length === 0 && !open));
    return when(broken, path, `must set exactly one of ${fields.join(", ")}, but sets ${set.join(" and ") || "none"}`);
  };
}

const selectorMatchesTemplate = (at: At, name: unknown): Problem[] => {
  const labels = at("template", "metadata", "labels") ?? {};
  const selector = selectorShape.safeParse(at("selector")).data;
  if (!selector || hasUnknown([selector, labels, name])) return [];
  return when(
    !matchesSelector(selector, { ...(labels as Record<string, string>), [LABELS.ownedBy]: String(name) }),
    ["selector"],
    "does not match spec.template.metadata.labels. Add the labels to the template, or leave the selector out",
  );
};

const strategyIsPossible: Rule = (at) => {
  const recreates = at("strategy", "type") === "Recreate";
  const isZero = (field: string): boolean =>
    [0, "0%"].includes(at("strategy", "rollingUpdate", field) as number | string);
  return [
    ...when(
      recreates && isPlainObject(at("strategy", "rollingUpdate")),
      ["strategy", "rollingUpdate"],
      "cannot be set with type Recreate. Remove one of them",
    ),
    ...when(
      recreates && at("paused") === true,
      ["paused"],
      "cannot be set with strategy Recreate, which never runs two versions at once. Remove one of them",
    ),
    ...when(
      isZero("maxSurge") && isZero("maxUnavailable"),
      ["strategy", "rollingUpdate"],
      "has maxSurge and maxUnavailable both at 0, so no new pod could start. Raise one of them",
    ),
  ];
};

const autoscalingHasRoom: Rule = (at) =>
  ["autoscaling", "latestAutoscaling"].flatMap((field) =>
    when(
      Number(at(field, "minReplicas")) > Number(at(field, "maxReplicas")),
      [field, "minReplicas"],
      "must not be above maxReplicas",
    ),
  );

const configIsUnambiguous: Rule = (at) =>
  (
    [
      ["env", "secretEnv"],
      ["files", "secretFiles"],
    ] as const
  ).flatMap(([plain, secret]) =>
    childrenOf(at("config", plain)).flatMap(([key]) =>
      when(
        ![undefined, UNKNOWN].includes(at("config", secret, key) as string),
        ["config", plain, key],
        `is also in ${secret}. Keep one of them`,
      ),
    ),
  );

const cloudIsComplete: Rule = (at) => {
  const inProcess = at("restate", "tunnelMode") === "in-process";
  const inline = at("restate", "cloudEnvironment") !== undefined;
  const needed = inProcess ? "signingPublicKey" : "tunnelName";
  const containers = ["containers", "initContainers"].flatMap((list) =>
    childrenOf(at("template", "spec", list)).map(([index]): Path => ["template", "spec", list, index, "env"]),
  );
  return [
    ...when(
      inProcess && !inline && at("restate", "register", "cloud") === undefined,
      ["restate", "tunnelMode"],
      "can be in-process only for Restate Cloud. Set register.cloud, or remove it",
    ),
    ...when(
      inline && at("restate", "tunnelMode") !== UNKNOWN && at("restate", "cloudEnvironment", needed) === undefined,
      ["restate", "cloudEnvironment", needed],
      `is required with tunnelMode ${inProcess ? "in-process" : "external"}`,
    ),
    ...when(
      isPlainObject(at("restate", "cloudEnvironment")) &&
        typeof at("restate", "register", "cloud") === "string" &&
        at("restate", "admin", "token") === undefined,
      ["restate", "admin", "token"],
      "is required with cloudEnvironment. Give it an API key of that environment",
    ),
    ...containers.flatMap((env) =>
      childrenOf(at(...env)).flatMap(([index]) =>
        when(
          inProcess && String(at(...env, index, "name")).startsWith(IN_PROCESS_PREFIX),
          [...env, index, "name"],
          "is set for each version under tunnelMode in-process. Remove it from the template",
        ),
      ),
    ),
  ];
};

const RULES: Rule[] = [
  exactlyOne(["restate", "register"], ["cluster", "cloud", "service", "url"]),
  exactlyOne(["disruptionBudget"], ["minAvailable", "maxUnavailable"]),
  strategyIsPossible,
  autoscalingHasRoom,
  configIsUnambiguous,
  cloudIsComplete,
];

const tidied = perObject((properties: Properties): Properties => {
  const value = withoutNulls(properties);
  return isPlainObject(value.metadata) ? { ...value, metadata: omit(value.metadata, CUSTOM_RESOURCE_METADATA) } : value;
});

const parsed = perObject((properties: Properties) => deploymentInputs.safeParse(tidied(properties)).data);

/** Everything that is wrong with the inputs, as far as they are known and as far as can be told with no cluster. */
export function validateInputs(properties: Properties): Problem[] {
  const value = tidied(properties);
  const bytes = Buffer.byteLength(JSON.stringify(value));
  if (bytes > MAX_INPUT_BYTES) {
    return when(
      true,
      [],
      `takes ${bytes} bytes, over the limit of ${MAX_INPUT_BYTES}. Move large content into the image or a ConfigMap`,
    );
  }
  const shape = parsed(properties) ? [] : problemsWith(deploymentInputs, value);
  if (shape.length > 0) return shape;
  const pod = problemsWith(podShape, value);
  if (pod.length > 0) return pod;
  const at: At = (...path) => valueAt(value, ["spec", ...path]);
  return [...selectorMatchesTemplate(at, valueAt(value, ["metadata", "name"])), ...RULES.flatMap((rule) => rule(at))];
}

/** Checked inputs with no unknown in them, with their defaults filled in. */
export function parseInputs(properties: Properties): Inputs {
  return (parsed(properties) ?? parseWith(deploymentInputs, tidied(properties))) as Inputs;
}
