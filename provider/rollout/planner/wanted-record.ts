import { keyOf } from "../../restate/target";
import type { Inputs } from "../../spec/inputs";
import { parseInputs } from "../../spec/validate";
import { variablesOf } from "../desired";
import { identityOf, type VersionEntry } from "../ledger";
import { renderManifests } from "../manifests";
import type { VersionRecord } from "../record";
import { rolloutOf, type Situation } from "./situation";

/** The record that a version should have. Manifests are rendered once, and no later release renders them again. */
export function recordOf(situation: Situation, entry: VersionEntry): VersionRecord | undefined {
  const stored = situation.observation.records.get(entry.name);
  const rollout = rolloutOf(situation);
  if (entry !== rollout?.wanted) return stored;
  const { desired } = rollout.goal;
  const { inputs, marked, sources, secretDigest } = desired;
  if (inputs.spec.rollbackTo) {
    return (
      stored && {
        ...stored,
        rollbackInputs: marked,
        target: keyOf(desired.target) === entry.target ? desired.target : stored.target,
      }
    );
  }
  return {
    identity: identityOf(entry),
    inputs: marked,
    secretDigest,
    target: desired.target,
    manifests:
      stored?.manifests ??
      renderManifests({ inputs, version: entry.name, variables: variablesOf(desired, entry.name), sources }),
  };
}

/** The inputs that the version was made from. Under `rollbackTo` they are not the program's. */
export function inputsOf({ inputs: { value } }: VersionRecord): Inputs {
  return parseInputs(value);
}
