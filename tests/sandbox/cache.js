// The tool cache. Plain JavaScript, because the bootstrap needs it before Node 22 and ts-node are there.
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const nodeVersion = "22.22.3";

// The sandbox runs under an unprivileged id, which cannot read root's home.
const cacheDir = path.resolve(
  process.env.PULUMI_RESTATE_CACHE ??
    (process.getuid() === 0 ? "/var/cache/pulumi-restate" : path.join(os.homedir(), ".cache/pulumi-restate")),
);

function say(message) {
  console.error(`[setup] ${message}`);
}

function run(command, args, options = {}) {
  const result = spawnSync(command, args, { stdio: ["ignore", 2, 2], encoding: "utf8", ...options });
  if (result.error) throw new Error(`Cannot run ${command}: ${result.error.message}`);
  if (result.status !== 0) {
    throw new Error(
      `${[command, ...args].join(" ")} ended with ${result.status ?? result.signal}\n${result.stderr ?? ""}`,
    );
  }
  return result.stdout ?? "";
}

function onPath(command) {
  const candidates = process.env.PATH.split(path.delimiter).map((dir) => path.join(dir, command));
  return candidates.find((file) => fs.existsSync(file));
}

function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

// The lock only saves two checkouts from doing the same work: publishing is atomic with or without it.
function withLock(name, work) {
  const lock = path.join(cacheDir, `${name}.lock`);
  for (let announced = false; ;) {
    try {
      fs.symlinkSync(String(process.pid), lock);
      break;
    } catch (error) {
      if (error.code !== "EEXIST") throw error;
    }
    const holder = Number(spawnSync("readlink", [lock]).stdout);
    if (holder && !isRunning(holder)) fs.rmSync(lock, { force: true });
    else if (!announced) say(`Waiting for process ${holder}, which holds ${lock}`);
    announced = true;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
  }
  try {
    work();
  } finally {
    fs.rmSync(lock, { force: true });
  }
}

// Published by a symbolic link and not by a rename, since conda and Python environments cannot be moved.
function cached(name, estimate, install) {
  const published = path.join(cacheDir, name);
  if (fs.existsSync(published)) return published;
  process.umask(0o022);
  fs.mkdirSync(path.join(cacheDir, "store"), { recursive: true });
  withLock(name, () => {
    if (fs.existsSync(published)) return;
    say(`Installing ${name} into ${cacheDir} (once; ${estimate})`);
    const began = Date.now();
    const dir = path.join(cacheDir, "store", `${name}-${began}`);
    try {
      fs.mkdirSync(dir);
      install(dir);
    } catch (error) {
      fs.rmSync(dir, { recursive: true, force: true });
      throw error;
    }
    fs.symlinkSync(dir, `${dir}.link`);
    fs.renameSync(`${dir}.link`, published);
    say(`Installed ${name} in ${Math.round((Date.now() - began) / 1000)} s`);
  });
  return published;
}

function conda(name, estimate, packages) {
  const installed = cached(name, estimate, (dir) => {
    const client = ["micromamba", "mamba", "conda"].find(onPath);
    if (!client) throw new Error(`${name} comes from conda-forge. Put micromamba, mamba or conda on PATH.`);
    const prefix = path.join(dir, "env");
    run(client, ["create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", ...packages]);
  });
  return path.join(installed, "env/bin");
}

function installNode() {
  return conda(`node-${nodeVersion}`, "about 10 s", [`nodejs=${nodeVersion}`]);
}

module.exports = { cacheDir, cached, conda, installNode, nodeVersion, onPath, run, say, withLock };
