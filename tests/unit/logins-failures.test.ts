import assert from "node:assert/strict";
import { once } from "node:events";
import * as fs from "node:fs";
import * as http from "node:http";
import * as net from "node:net";
import * as path from "node:path";
import { range } from "es-toolkit";
import { execa } from "execa";
import { FORMAT_VERSION } from "../../provider/ledger/ledger.ts";
import { destroy } from "../../provider/resource/destroy.ts";
import { inputsWith } from "./deployment-inputs.ts";
import { printToken, shell } from "./logins/cases.ts";
import { failure, scriptedCluster } from "./logins/scripted.ts";
import { listen } from "./logins/servers.ts";

describe("destroy under deleteUnreachable", () => {
  const api = scriptedCluster();
  const __identity = { formatVersion: FORMAT_VERSION, ownerUid: "uid", cluster: { authority: "it" } };
  const state = { value: { ...inputsWith(), versions: [], __identity }, secrets: [] };

  async function outcomeWith(kubeconfig: object | string) {
    const call = api.call({ kubeconfig, deleteUnreachable: true });
    return destroy(call, { id: "shop/greeter", state }).then(
      () => call.told.join("\n"),
      (error) => `fails: ${error.message}`,
    );
  }

  async function proxyAnswering(status: number) {
    const proxy = http.createServer().on("connect", (_, client) => client.end(`HTTP/1.1 ${status} No\r\n\r\n`));
    return api.kubeconfig(undefined, { "proxy-url": `http://me:s3cret@127.0.0.1:${await listen(proxy.unref())}` });
  }

  it("keeps a deployment in state when the fault may be on our side", async () => {
    api.answer = () => failure(401, "Unauthorized");
    const expired = { name: "oidc", config: { "id-token": `e30.${btoa('{"exp":1}')}.s3cret` } };
    const cases: [object | string, RegExp][] = [
      [api.kubeconfig(), /refused the kubeconfig's credentials/],
      [api.kubeconfig(shell("exit 1")), /may still run\. The login failed.*pulumi state delete/],
      [api.kubeconfig({ "auth-provider": expired }), /OIDC token has expired, and there is no refresh-token/],
      [api.kubeconfig({ "auth-provider": { name: "gcp" } }), /auth-provider "gcp" is not supported/],
      [api.kubeconfig({ "client-certificate": "none" }), /client-certificate cannot be read/],
      [
        api.kubeconfig({}, { "certificate-authority": path.join(api.dir, "other-ca.crt") }),
        /kubeconfig's certificates/,
      ],
      [api.kubeconfig({}, { server: "ftp://me:s3cret@127.0.0.1" }), /not an HTTP URL/],
      [api.kubeconfig({}, { "proxy-url": "ftp://me:s3cret@127.0.0.1" }), /proxy-url cannot be used/],
      [await proxyAnswering(407), /through the proxy at 127\S+ failed: it answered 407/],
      [await proxyAnswering(404), /it answered 404/],
      [path.join(api.dir, "none"), /cannot be read: ENOENT/],
      ["token: *s3cret\n", /aliases or merge keys cannot be expanded/],
      [{ ...api.kubeconfig(), "current-context": "other" }, /no context "other"/],
      [{ ...api.kubeconfig(), clusters: [] }, /no server for cluster "k"/],
    ];
    for (const [kubeconfig, cause] of cases) {
      const outcome = await outcomeWith(kubeconfig);
      assert.match(outcome, /^fails: /);
      assert.match(outcome, cause);
      assert.doesNotMatch(outcome, /does not answer|s3cret/);
    }
  });

  it("keeps it when the API server says that it is busy", async () => {
    api.answer = () => failure(503, "come back later", undefined, { "retry-after": "3600" });
    assert.match(await outcomeWith(api.kubeconfig()), /^fails: “come back later”/);
  });

  it("drops it when nothing is at the address, but not when it is the proxy that is gone", async () => {
    const badGateway = http.createServer((_, response) => response.writeHead(502).end("<h1>Bad Gateway</h1>"));
    const behindGateway = api.kubeconfig({}, { server: `http://127.0.0.1:${await listen(badGateway.unref())}` });
    const behindProxy = await proxyAnswering(503);
    const deadProxies = ["http", "socks5"].map((scheme) =>
      api.kubeconfig({}, { "proxy-url": `${scheme}://me:s3cret@127.0.0.1:${api.port}` }),
    );
    api.stop();
    const outcomes = await Promise.all([api.kubeconfig(), behindGateway, behindProxy, ...deadProxies].map(outcomeWith));
    for (const outcome of outcomes.slice(0, 3)) assert.match(outcome, /^Dropped from state.*does not answer/);
    for (const outcome of outcomes.slice(3)) assert.match(outcome, /^fails: .*through the proxy.*proxy-url/);
    assert.doesNotMatch(outcomes.join(), /s3cret/);
  });
});

describe("an exec plugin", () => {
  const api = scriptedCluster();
  /** Its token is the number of its runs. */
  const counting = (change = (script: string) => script) => {
    const file = path.join(api.dir, `runs-${api.port}`);
    return shell(`echo >> ${file}; ${change(printToken(`$(grep -c '' ${file})`))}`);
  };
  /** A command that lasts as long as its connection, and the other way round. */
  const connectTo = (port: number) => `"${process.execPath}" -e 'net.connect(${port}, "127.0.0.1").resume()'`;
  const tokens = () => api.requests.map(({ headers }) => headers.authorization!.slice("Bearer ".length)).join("");

  it("runs once for many requests, and once more when they all get a 401", async () => {
    const cluster = api.cluster(counting());
    const ask = () => Promise.all(range(3).map(() => cluster.text({ path: "/" })));
    await ask();
    api.answer = ({ headers }) => (headers.authorization === "Bearer 1" ? failure(401, "Unauthorized") : {});
    await ask();
    assert.equal(tokens(), "111111222");
  });

  it("runs again once its credential has expired", async () => {
    const expiry = new Date(Date.now() + 3_600_000).toISOString();
    const cluster = api.cluster(
      counting((script) => script.replace('"token"', `"expirationTimestamp":"${expiry}",$&`)),
    );
    const { now } = Date;
    try {
      for (const minutes of [0, 59, 61]) {
        Date.now = () => now() + minutes * 60_000;
        await cluster.text({ path: "/" });
      }
    } finally {
      Date.now = now;
    }
    assert.equal(tokens(), "112");
  });

  it("may leave a process running that holds its standard error", async () => {
    const witness = net.createServer();
    const tunnel = `${connectTo(await listen(witness.unref()))} >/dev/null &`;
    const connected = once(witness, "connection");
    await api.cluster(shell(`${tunnel} ${printToken("it")}`)).text({ path: "/" });
    assert.equal(tokens(), "it");
    (await connected)[0].destroy();
  });

  it("ends with us, and so does what it has started", async () => {
    const witness = net.createServer();
    const script = `${connectTo(await listen(witness.unref()))}; exit 1`;
    const KUBECONFIG = path.join(api.dir, "kubeconfig");
    fs.writeFileSync(KUBECONFIG, JSON.stringify(api.kubeconfig(shell(script))));
    const options = { env: { KUBECONFIG }, reject: false, stdio: "ignore" } as const;
    const cli = execa(process.execPath, ["provider/cli/main.ts", "status"], options);
    const [socket] = await once(witness, "connection");
    cli.kill("SIGTERM");
    await once(socket.resume(), "close");
    assert.equal((await cli).failed, true);
  });
});
