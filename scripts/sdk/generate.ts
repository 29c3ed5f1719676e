import { go } from "../../tests/sandbox/tools";
import { inRoot } from "../paths";

/** Writes the SDKs of provider/schema.json into a folder, with the generators of the pinned Pulumi release. */
export function generateSdks(target: string): void {
  go(["run", inRoot("scripts/sdk/main.go"), inRoot("provider/schema.json"), target]);
}
