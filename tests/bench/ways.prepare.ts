// Builds the benchmark's Go program beside those of the language tests, outside the sandbox.
import * as fs from "node:fs";
import * as path from "node:path";
import "../e2e/languages.prepare";
import { Scratch } from "../e2e/packaging/scratch";
import { go } from "../sandbox/tools";

const scratch = new Scratch("languages");
fs.copyFileSync(path.join(__dirname, "programs/fleet.go"), scratch.path("examples/go/fleet.go"));
go(["build", "-mod=mod", "-ldflags=-s -w", `-o=${scratch.path("go-automation")}`, "."], scratch.path("examples/go"));
