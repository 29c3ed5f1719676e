// Installs the Python SDK and builds the Go example as their users would, outside the checkout.
import * as fs from "node:fs";
import * as path from "node:path";
import { generateSdks } from "../../scripts/sdk/generate";
import { run } from "../sandbox/cache";
import { go, root } from "../sandbox/tools";
import { installPython } from "./packaging/python";
import { Scratch } from "./packaging/scratch";

const scratch = new Scratch("languages");
scratch.create();
const copy = (from: string, to = from) => fs.cpSync(path.join(root, from), scratch.path(to), { recursive: true });

generateSdks(scratch.path("generated"));
copy("sdk");

const target = `--target=${scratch.path("python-packages")}`;
run(installPython(), ["-m", "pip", "install", "--quiet", "--no-deps", target, scratch.path("sdk/python")]);

copy("examples/go");
const example = scratch.path("examples/go");
go(["build", "-ldflags=-s -w", "-o=/dev/null", "."], example);
copy("tests/e2e/languages/automation.go", "examples/go/main.go");
copy("tests/e2e/languages/edges.go", "examples/go/edges.go");
// The Automation API needs a few modules that the example does not.
go(["build", "-mod=mod", "-ldflags=-s -w", `-o=${scratch.path("go-automation")}`, "."], example);
