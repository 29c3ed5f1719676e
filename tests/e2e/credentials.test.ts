import assert from "node:assert/strict";
import * as fs from "node:fs";
import { assertConverged, cut, finish, podUids, programsVia, proxyCluster, proxyRestate } from "./faults/index.ts";
import { execPlugin, suspendedWork, sweep, versionsOf, writeKubeconfig } from "./faults/index.ts";
import { startTunnel } from "./faults/tunnel.ts";
import { currentCluster, until, world, type World } from "./support/index.ts";

/** A token of an account that may do anything in the test's namespace and in Restate's. */
async function newToken(w: World) {
  const subjects = [{ kind: "ServiceAccount", name: "default", namespace: w.namespace }];
  const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" };
  const binding = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "RoleBinding", metadata: { name: w.namespace } };
  for (const kube of [w.kube, w.restate.kube]) await kube.apply({ ...binding, subjects, roleRef });
  w.defer(() => w.restate.kube.delete("RoleBinding", w.namespace));
  return (await w.kube.request("POST", `${await w.kube.path("ServiceAccount", "default")}/token`, { spec: {} })).status
    .token;
}

const openIdProvider = (token: string) => ({
  "auth-provider": {
    name: "oidc",
    config: {
      "id-token": token,
      "client-id": "test",
      "refresh-token": "test",
      "idp-issuer-url": "https://127.0.0.1:1",
    },
  },
});

describe("reaching the cluster and Restate", () => {
  it("works with a token, an exec plugin and a client certificate, and a change of them replaces nothing", async () => {
    const w = await world();
    delete w.stack.env.KUBECONFIG;
    const kubeconfigs = [
      fs.readFileSync(writeKubeconfig(w, { token: await newToken(w) }), "utf8"),
      writeKubeconfig(w, execPlugin(w, { token: await newToken(w) })),
      currentCluster().kubeconfig,
    ];
    let pods;
    for (const [index, kubeconfig] of kubeconfigs.entries()) {
      // The label makes each run write, and ask Restate through its port-forward.
      const program = w.program({}, {}, { labels: { run: `run-${index}` } });
      const { changes } = await w.stack.up(program, { config: { "restate:kubeconfig": kubeconfig } });
      assert.deepEqual(Object.keys(changes), [index === 0 ? "create" : "update"]);
      assert.equal((await w.kube.get("ReplicaSet", versionsOf(w)[0].name)).metadata.labels.run, `run-${index}`);
      assert.deepEqual(await podUids(w), (pods ??= await podUids(w)));
    }
    await assertConverged(w, "v1");
  });

  it("goes through a kubeconfig's proxy, and uses its auth-provider", async () => {
    const w = await world();
    const token = await newToken(w);
    const kubeconfigs = [
      writeKubeconfig(w, { token }, await startTunnel(w, "socks5")),
      writeKubeconfig(w, openIdProvider(token), await startTunnel(w, "http")),
    ];
    for (const [index, KUBECONFIG] of kubeconfigs.entries()) {
      await w.stack.up(w.program({ version: `v${index}` }), { env: { KUBECONFIG } });
      assert.equal(await w.restate.call(`${w.service}/version`), `v${index}`);
    }

    const expired = [{}, { exp: 1 }, {}].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"));
    const env = { KUBECONFIG: writeKubeconfig(w, openIdProvider(expired.join("."))) };
    const { output } = await w.stack.up(w.program({ version: "v2" }), { env, fails: true });
    assert.match(output, /OIDC token has expired, and its renewal failed: .*ECONNREFUSED/);
  });

  it("takes a kubeconfig as an object, and keeps a deployment in state when its login fails", async () => {
    const w = await world();
    delete w.stack.env.KUBECONFIG;
    const token = await newToken(w);
    const user = execPlugin(w, { token }, 'test -z "$EXPIRED" || { echo "$EXPIRED" >&2; exit 1; }');
    const config = {
      kubeconfig: fs.readFileSync(writeKubeconfig(w, user), "utf8"),
      inputs: JSON.stringify(w.inputs()),
    };
    await w.stack.up("tests/e2e/programs/kubeconfig-object.ts", { config });
    assert.equal(await w.restate.call(`${w.service}/version`), "v1");
    assert.deepEqual((await w.stack.up()).changes, {});

    const { output } = await w.stack.destroy({ env: { EXPIRED: "Your session has expired" }, fails: true });
    assert.match(output, /was not destroyed, and may still run\. The login failed.*Your session has expired/);
    await assertConverged(w, "v1");
    await w.stack.destroy();
    assert.deepEqual(await w.objects(), {});
  });

  it("keeps a path prefix, uses the token and the CA, and rotates token and headers in place", async () => {
    const w = await world();
    const proxy = await proxyRestate(w, { certificateDir: w.dir, prefix: "/behind/a-gateway", token: "first-token" });
    const program = (version: string, key: string) =>
      programsVia(w, proxy)(version, {
        admin: { token: `${key}-token`, caCertificate: proxy.certificate },
        additionalHeaders: { "X-Key": `${key}-header` },
      });
    await w.stack.up(program("v1", "first"));
    const work = await suspendedWork(w);
    await w.stack.up(program("v2", "first"));
    const [pods, versions] = [await podUids(w), versionsOf(w)];

    proxy.token = "second-token";
    assert.match((await w.stack.up(program("v3", "first"), { fails: true })).output, /401.*admin\.token/);
    assert.deepEqual((await w.stack.up(program("v2", "second"))).changes, { update: 1 });
    assert.deepEqual([await podUids(w), versionsOf(w)], [pods, versions]);
    assert.equal((await w.restate.call(`${w.service}/headers`))["x-key"], "second-header");
    const headers = (await w.registrations()).map(({ additional_headers }) => additional_headers["x-key"]);
    assert.deepEqual(headers, ["second-header", "second-header"]);
    await assertConverged(w, "v2");

    // A sweep has no program, and the old version's record has the old token.
    assert.deepEqual(await finish(w, work), { began: "v1", finished: "v1" });
    await sweep(w);
    assert.equal((await w.registrations()).length, 1);
  });

  it("names a Restate that is too old, untrusted or out of reach before any pod starts", async () => {
    const w = await world();
    const proxy = await proxyRestate(w, { certificateDir: w.dir });
    const program = programsVia(w, proxy, { progressDeadlineSeconds: 1 });
    const trusting = program("v1", { admin: { caCertificate: proxy.certificate } });
    const failure = async (program) => (await w.stack.up(program, { fails: true })).output;

    assert.match(await failure(program("v1")), /certificate.*admin\.caCertificate/);
    // As Restate 1.5 answers.
    proxy.fault = ({ path }) => ({ status: path === "/version" ? 200 : 404, body: { version: "1.5.6" } });
    assert.match(await failure(trusting), /version 1\.5\.6, and 1\.6 or later is needed/);
    proxy.fault = () => cut;
    assert.ok((await failure(trusting)).includes(`Restate at ${proxy.url} is out of reach`));
    assert.deepEqual([await w.objects(), await w.kube.list("Pod")], [{}, []]);
  });

  it("finds Restate again when its pod is replaced in the middle of a rollout", async () => {
    const w = await world({ restate: {} });
    const operation = await w.stack.startUp(
      w.program({ container: { envFrom: [{ configMapRef: { name: "gate" } }] } }),
    );
    await until(async () => (await w.kube.list("Pod")).length > 0);
    await w.restate.deletePod();
    await w.kube.create({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "gate" } });
    assert.equal((await operation.done).code, 0, operation.output);
    await w.restate.ready();
    await assertConverged(w, "v1");
  });

  it("writes nothing in a preview, a refresh or an up with nothing to do", async () => {
    const w = await world();
    const proxies = [await proxyCluster(w), await proxyRestate(w)];
    const program = programsVia(w, proxies[1]!);
    async function onlyLooks(run: () => Promise<{ changes: object }>) {
      const since = proxies.map(({ log }) => log.length);
      const { changes } = await run();
      for (const [index, proxy] of proxies.entries()) {
        assert.ok(proxy.log.length > since[index]!, "the run did not come through the proxy");
        assert.deepEqual(proxy.writes(since[index]), []);
      }
      return changes;
    }
    await onlyLooks(() => w.stack.preview(program("v1")));
    await w.stack.up();
    const work = await suspendedWork(w);
    await onlyLooks(() => w.stack.preview(program("v2")));
    await w.stack.up();
    assert.ok(proxies.every((proxy) => proxy.writes().length > 0));
    assert.deepEqual(await onlyLooks(() => w.stack.up()), {});

    // Not even with a retirement due, and drift to repair.
    await finish(w, work);
    await w.kube.delete("Service", versionsOf(w)[1].name);
    assert.deepEqual(await onlyLooks(() => w.stack.preview()), { update: 1 });
    await onlyLooks(() => w.stack.refresh());
  });
});
