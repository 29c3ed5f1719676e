// Drives the real Pulumi CLI, on a file backend.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import * as path from "node:path";
import * as yaml from "yaml";
import { currentCluster } from "../sandbox/cluster.ts";
import { javaHost, javaHostVersion, kubernetesPlugin, root, yamlHost, yamlHostVersion } from "../sandbox/tools.ts";
import { Operation, type Result } from "./operation.ts";

/** The body of a Pulumi YAML program, or the path of a TypeScript program. */
export type Program = Record<string, unknown> | string;

export interface RunOptions {
  args?: string[];
  env?: Record<string, string | undefined>;
  /** Added to the stack's configuration, where it stays. */
  config?: Record<string, unknown>;
  /** The exit code must be non-zero. Otherwise it must be zero. */
  fails?: boolean;
  onOutput?: (text: string) => void;
}

const engineCommands = ["preview", "up", "refresh", "destroy", "import"];
const secretSignature = "1b47061264138c4ac30d75fd1eb44270";
const versionOf = (folder: string) =>
  JSON.parse(fs.readFileSync(path.join(root, folder, "package.json"), "utf8")).version;

function link(target: string, file: string) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.symlinkSync(target, file);
}

/** Plugins are installed in Pulumi's plugin cache, since one that is found on PATH draws a warning. */
function installPlugins(home: string) {
  const sdk = "node_modules/@pulumi/pulumi";
  const plugins = [
    ["resource", "restate", versionOf("."), path.join(root, "dist/pulumi-resource-restate")],
    ["resource", "kubernetes", versionOf("node_modules/@pulumi/kubernetes"), kubernetesPlugin],
    ["language", "yaml", yamlHostVersion, yamlHost],
    ["language", "java", javaHostVersion, javaHost],
    ["resource", "pulumi-nodejs", versionOf(sdk), path.join(root, sdk, "pulumi-resource-pulumi-nodejs")],
  ];
  for (const [kind, name, version, executable] of plugins) {
    link(executable, path.join(home, `plugins/${kind}-${name}-v${version}/pulumi-${kind}-${name}`));
  }
  // The launcher looks for this beside itself.
  link(path.join(root, "dist/bin"), path.join(home, `plugins/resource-restate-v${versionOf(".")}/bin`));
}

export class Stack {
  /** The whole environment of the CLI and its plugins. Nothing else is inherited. */
  readonly env: Record<string, string | undefined>;
  readonly operations: Operation[] = [];
  private main?: string;
  private created?: Promise<Result>;
  readonly dir: string;
  readonly project: string;
  readonly name: string;

  /** `dir` is the project's folder, and holds its backend and its Pulumi home too. */
  constructor(dir: string, project = "test", name = "test") {
    this.dir = dir;
    this.project = project;
    this.name = name;
    const home = path.join(dir, ".home");
    installPlugins(home);
    link(root, path.join(dir, "node_modules/pulumi-restate"));
    this.env = {
      PATH: process.env
        .PATH!.split(path.delimiter)
        .filter((folder) => folder !== path.dirname(yamlHost))
        .join(path.delimiter),
      TMPDIR: process.env.TMPDIR,
      HOME: home,
      KUBECONFIG: currentCluster().kubeconfig,
      NODE_PATH: [dir, root].map((folder) => path.join(folder, "node_modules")).join(path.delimiter),
      NODE_COMPILE_CACHE: path.join(root, "node_modules/.cache/node"),
      PULUMI_HOME: home,
      PULUMI_BACKEND_URL: `file://${dir}`,
      PULUMI_CONFIG_PASSPHRASE: "test",
      PULUMI_SKIP_UPDATE_CHECK: "true",
      PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
      PULUMI_DISABLE_REGISTRY_RESOLVE: "true",
      // Turns on --event-log.
      PULUMI_DEBUG_COMMANDS: "true",
      // The CLI is short-lived, and would spend a good part of its time collecting garbage.
      GOGC: "400",
    };
    this.setProgram({});
  }

  /** The program stays until the next one is set. */
  setProgram(program: Program) {
    this.main = typeof program === "string" ? path.resolve(root, program) : undefined;
    const body = typeof program === "string" ? { runtime: "nodejs" } : { runtime: "yaml", ...program };
    const text = yaml.stringify({ name: this.project, ...body }, { aliasDuplicateObjects: false, version: "1.1" });
    fs.writeFileSync(path.join(this.dir, "Pulumi.yaml"), text.replace(/^%YAML.*\n---\n/, ""));
  }

  /** Starts any command of the CLI, and does not wait for its end. */
  async start(command: string[], options: RunOptions = {}) {
    await this.configure(options.config ?? {});
    const needsHost = command[0] === "up" || command[0] === "preview" || options.args?.includes("--run-program");
    if (!this.main || !needsHost) return this.launch(command, options);

    const env = { ...this.env, ...options.env };
    const host = fork(path.join(import.meta.dirname, "host.cjs"), [this.main], {
      cwd: this.dir,
      env,
      // Pulumi's SDK loads every built-in module, the experimental ones too.
      execArgv: ["--disable-warning=ExperimentalWarning"],
      detached: true,
    });
    const [port] = await once(host, "message");
    const operation = this.launch([...command, `--client=127.0.0.1:${port}`, "--exec-kind=auto.inline"], options);
    void operation.done.finally(() => host.kill());
    return operation;
  }

  /** Runs any command of the CLI, and checks its exit code. */
  async run(command: string[], options: RunOptions = {}) {
    const result = await (await this.start(command, options)).done;
    if ((result.code !== 0) !== Boolean(options.fails)) {
      throw new Error(`pulumi ${command.join(" ")} ended with exit code ${result.code}:\n${result.output}`);
    }
    return result;
  }

  preview(program?: Program, options?: RunOptions) {
    if (program) this.setProgram(program);
    return this.run(["preview"], options);
  }

  /** Skips the preview, which would double the cost. `run(["up", "--yes"])` includes it. */
  up(program?: Program, options?: RunOptions) {
    if (program) this.setProgram(program);
    return this.run(["up", "--yes", "--skip-preview"], options);
  }

  startUp(program?: Program, options?: RunOptions) {
    if (program) this.setProgram(program);
    return this.start(["up", "--yes", "--skip-preview"], options);
  }

  refresh(options?: RunOptions) {
    return this.run(["refresh", "--yes", "--skip-preview"], options);
  }

  destroy(options?: RunOptions) {
    return this.run(["destroy", "--yes", "--skip-preview"], options);
  }

  import(type: string, name: string, id: string, options?: RunOptions) {
    return this.run(["import", type, name, id, "--yes", "--skip-preview", "--protect=false"], options);
  }

  /** The state as it is stored, with secrets encrypted. It is read from the backend's file, which costs nothing. */
  export(): { resources?: any[]; pending_operations?: any[] } {
    const file = path.join(this.dir, ".pulumi/stacks", this.project, `${this.name}.json`);
    return JSON.parse(fs.readFileSync(file, "utf8")).checkpoint.latest ?? {};
  }

  /** The stored `id`, `inputs` and `outputs` of the resource with this name. */
  resource(name: string) {
    return this.export().resources?.find(({ urn }) => urn.endsWith(`::${name}`));
  }

  /** The stack's outputs, with secrets in the clear. */
  async outputs() {
    const stored = this.resource(`${this.project}-${this.name}`)?.outputs ?? {};
    if (!JSON.stringify(stored).includes(secretSignature)) return stored;
    return JSON.parse((await this.run(["stack", "output", "--json", "--show-secrets"])).stdout);
  }

  /** Removes the lock that a killed CLI leaves. */
  async unlock() {
    await this.run(["cancel", "--yes"]);
  }

  /** Creates the stack if need be, and adds to its configuration. */
  async configure(values: Record<string, unknown>) {
    const { code, output } = await (this.created ??= this.launch(["stack", "init", this.name], {}).done);
    assert.equal(code, 0, output);
    if (Object.keys(values).length === 0) return;
    const file = path.join(this.dir, `Pulumi.${this.name}.yaml`);
    const settings = yaml.parseDocument(fs.readFileSync(file, "utf8"));
    for (const [key, value] of Object.entries(values)) {
      settings.setIn(["config", key.includes(":") ? key : `${this.project}:${key}`], value);
    }
    fs.writeFileSync(file, settings.toString());
  }

  private launch(command: string[], { args = [], env, onOutput }: RunOptions) {
    const eventLog = path.join(this.dir, `.events-${this.operations.length}.json`);
    const logging = engineCommands.includes(command[0]!) ? [`--event-log=${eventLog}`] : [];
    const all = ["--non-interactive", "--color=never", ...command, ...logging, ...args];
    const operation = new Operation(all, { cwd: this.dir, env: { ...this.env, ...env } }, eventLog, onOutput);
    this.operations.push(operation);
    return operation;
  }
}
