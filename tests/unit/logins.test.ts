import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { uniqWith, isEqual } from "es-toolkit";
import { build } from "esbuild";
import { execa } from "execa";
import { bundleOptions } from "../../tools/build/bundle.ts";
import { usesSandbox } from "../../tools/sandbox/cluster.ts";
import { installKubernetes } from "../../tools/sandbox/tools.ts";
import { type Case, CASES, expiredLogin } from "./logins/cases.ts";
import { type Servers, startServers } from "./logins/servers.ts";

const NOBODY = 54321;

describe("kubectl and our client, given the same kubeconfig and environment", () => {
  let root: string, kubectl: string, client: string, servers: Servers;

  before(async function () {
    this.timeout("10m");
    kubectl = usesSandbox ? path.join(installKubernetes(), "kubectl") : "kubectl";
    root = fs.mkdtempSync(path.join(os.tmpdir(), "logins-"));
    fs.chmodSync(root, 0o755);
    servers = await startServers(root);
    // Bundled, as users get it. A process of its own reads the environment afresh.
    client = path.join(root, "client.cjs");
    await build({ ...bundleOptions, entryPoints: ["tests/unit/logins/client.ts"], outfile: client });
  });

  after(() => {
    servers.close();
    fs.rmSync(root, { recursive: true });
  });

  function writeFiles({ files }: Case) {
    const folder = fs.mkdtempSync(path.join(root, "case-"));
    fs.chmodSync(folder, 0o755);
    for (const [name, contents] of Object.entries(files)) {
      fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
      fs.writeFileSync(path.join(folder, name), contents, { mode: 0o755 });
    }
    return folder;
  }

  async function runIn(cwd: string, given: Case, command: string, args: string[]) {
    // Where kubectl goes if it finds no kubeconfig.
    const KUBERNETES_MASTER = `http://127.0.0.1:${servers.ports.plainApi}/fallback`;
    const env = { PATH: process.env.PATH, HOME: cwd, KUBECONFIG: "kube/config", KUBERNETES_MASTER, ...given.env };
    const uid = given.isNobody && process.getuid?.() === 0 ? NOBODY : undefined;
    const options = { cwd, env, uid, extendEnv: false, stdin: "ignore", stripFinalNewline: false } as const;
    const { failed, stdout, stderr } = await execa(command, args, { ...options, reject: false });
    return { stdout, stderr, outcome: { failed, requests: uniqWith(servers.requests.splice(0), isEqual) } };
  }

  for (const { title, make } of CASES) {
    it(title, async () => {
      const given = make(servers);
      const run = (command: string, args: string[]) => runIn(writeFiles(given), given, command, args);
      const [kubeconfig = "", context = ""] = given.settings ?? [];
      const expected = { failed: !given.sees, requests: given.sees ? [given.sees] : [] };

      const theirs = await run(kubectl, ["version", `--kubeconfig=${kubeconfig}`, `--context=${context}`]);
      assert.deepEqual(theirs.outcome, expected, `kubectl: ${JSON.stringify(theirs)}`);
      const ours = await run(process.execPath, [client, kubeconfig, context]);
      assert.deepEqual(ours.outcome, expected, `our client: ${JSON.stringify(ours)}`);
      if (given.sees) assert.equal(ours.stdout, `pod ${given.namespace ?? "default"}\n`);
      assert.match(ours.stderr, given.says ?? /^$/);
      assert.doesNotMatch(ours.stderr, /s3cret/);
      if (!given.says?.source.includes("ClusterSilent")) assert.doesNotMatch(ours.stderr, /ClusterSilent/);
    });
  }

  it("keeps a renewed OIDC token where kubectl finds it, with the rest of the file", async () => {
    const given = expiredLogin(servers, servers.issuer.singleUseToken());
    const cwd = writeFiles(given);
    const view = async () =>
      JSON.parse((await runIn(cwd, given, kubectl, ["config", "view", "--raw", "-ojson"])).stdout);
    const before = await view();

    const runs = await Promise.all([1, 2, 3].map(() => runIn(cwd, given, process.execPath, [client])));
    for (const { stdout, stderr } of runs) assert.equal(stdout + stderr, "pod default\n");
    const after = await view();
    const tokens = { "id-token": given.sees.authorization.slice(7), "refresh-token": servers.issuer.newestToken };
    Object.assign(before.users[1].user["auth-provider"].config, tokens);
    assert.deepEqual(after, before);
    assert.deepEqual(fs.readdirSync(path.join(cwd, "kube")), ["config", "users"]);
    assert.deepEqual((await runIn(cwd, given, kubectl, ["version"])).outcome, {
      failed: false,
      requests: [given.sees],
    });
  });

  it("does not use up a refresh token if the next one cannot be kept", async () => {
    const given = expiredLogin(servers, servers.issuer.singleUseToken());
    const cwd = writeFiles({ files: { ...given.files, "kube/users.lock": "" } });
    const { stderr } = await runIn(cwd, given, process.execPath, [client]);
    const [, lock] = /If no kubectl runs, delete (.*)/.exec(stderr)!;
    fs.rmSync(lock);
    assert.equal((await runIn(cwd, given, process.execPath, [client])).stdout, "pod default\n");
  });
});
