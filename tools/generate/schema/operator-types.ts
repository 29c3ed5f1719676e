import { cloneDeep } from "es-toolkit";
import { DEPLOYMENT_TYPE } from "../../../provider/inputs/names.ts";
import type { PackageSchema, PropertySpec } from "./model.ts";

/** The types with required fields that a value made for the operator's CRD lands in. */
const OPTIONAL_IN_NODE = [
  "restate:index:RestateDeploymentSpec",
  "restate:index:RestateSpec",
  "restate:index:ServiceReference",
  "restate:index:Autoscaling",
  "restate:kubernetes:LabelSelectorRequirement",
  "restate:kubernetes:PodSpec",
];

/** The enums of the operator's CRD. */
const ALSO_STRINGS = [
  ["restate:index:RestateDeploymentSpec", "deploymentMode"],
  ["restate:index:RestateSpec", "tunnelMode"],
] as const;

function found<T>(value: T | undefined, name: string): T {
  if (value === undefined) throw new Error(`The schema has no ${name}. Update tools/generate/schema/operator-types.ts`);
  return value;
}

function sayRequired(properties: Record<string, PropertySpec> = {}, required: string[] = []): void {
  for (const name of required) {
    const property = found(properties[name], name);
    property.description = `Required. ${property.description ?? ""}`;
  }
}

/**
 * crd2pulumi types each field of a CRD as optional, and each enum as a string. This loosens the fields that the
 * operator's CRD has just as far, so that such values are assignable. Check still enforces both, at preview.
 */
export function acceptingOperatorTypes(strict: PackageSchema): PackageSchema {
  const schema = cloneDeep(strict);
  for (const token of OPTIONAL_IN_NODE) {
    const type = found(schema.types[token], token);
    type.language = { nodejs: { requiredInputs: [] } };
    sayRequired(type.properties, type.required);
  }
  for (const [token, name] of ALSO_STRINGS) {
    const property = found(schema.types[token]?.properties?.[name], name);
    property.oneOf = [{ type: "string" }, { $ref: property.$ref }];
    property.type = "string";
    delete property.$ref;
  }
  // A resource's required inputs have no setting for Node.js alone.
  const deployment = found(schema.resources[DEPLOYMENT_TYPE], DEPLOYMENT_TYPE);
  sayRequired(deployment.inputProperties, deployment.requiredInputs);
  deployment.requiredInputs = [];
  return schema;
}
