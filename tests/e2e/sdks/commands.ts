import { createHash } from "node:crypto";
import * as fs from "node:fs";
import * as path from "node:path";
import { cached, run } from "../../../tools/sandbox/cache.ts";

const [PYTHON_SDK, GO_SDK] = ["1.5.5", "v1.2.0"];

function pythonService() {
  const venv = cached(`python3.15-restate-${PYTHON_SDK}`, "about 10 s", (dir) => {
    run("python3", ["-m", "venv", dir]);
    run(path.join(dir, "bin/pip"), ["install", "--quiet", `restate_sdk==${PYTHON_SDK}`, "hypercorn==0.18.0"]);
  });
  return [path.join(venv, "bin/python"), path.join(import.meta.dirname, "service.py")];
}

function goService() {
  const source = fs.readFileSync(path.join(import.meta.dirname, "service.go"));
  const digest = createHash("sha256").update(source).digest("hex").slice(0, 8);
  const built = cached(`go-restate-${GO_SDK}-${digest}`, "about a minute", (cwd) => {
    fs.writeFileSync(path.join(cwd, "main.go"), source);
    for (const args of ["mod init service", `get github.com/restatedev/sdk-go@${GO_SDK}`, "build -mod=mod"])
      run("go", args.split(" "), { cwd });
  });
  return [path.join(built, "service")];
}

/** By language, the command that starts the service, which the first call installs. */
export const SERVICES = { Python: pythonService, Go: goService };
