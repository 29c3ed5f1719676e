// Usage: generate.ts [--plugin-download-url URL]
// Writes all that derives from the definitions: provider/schema.json, sdk/ and the tables of docs/reference.md.
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { parseArgs } from "node:util";
import { inRoot } from "./paths";
import { schemaText } from "./schema/package";
import { REFERENCE, referenceText } from "./schema/reference";
import { generateSdks } from "./sdk/generate";

const { values } = parseArgs({ options: { "plugin-download-url": { type: "string" } } });
writeFileSync(inRoot("provider/schema.json"), schemaText(values["plugin-download-url"]));
writeFileSync(REFERENCE, referenceText());

// Generated aside, so that a failure leaves sdk/ as it was.
const generated = mkdtempSync(path.join(tmpdir(), "restate-sdk-"));
generateSdks(generated);
rmSync(inRoot("sdk"), { recursive: true, force: true });
cpSync(generated, inRoot("sdk"), { recursive: true });
rmSync(generated, { recursive: true });
