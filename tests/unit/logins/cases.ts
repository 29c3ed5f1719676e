// Kubeconfigs and environments, with what the API server must see of both kubectl and our client.
import { stringify } from "yaml";
import { idToken } from "./issuer.ts";
import { FAR_NAME, NEAR_ADDRESS, type Servers } from "./servers.ts";

export interface Case {
  /** By path from the working folder, which is also HOME. KUBECONFIG is `kube/config` unless `env` has it. */
  files: Record<string, string | Buffer>;
  env?: Record<string, string | undefined>;
  /** The `kubeconfig` and `context` settings, which kubectl gets as flags. */
  settings?: [string, string?];
  /** Runs as a user id with no passwd entry, where the tests may. */
  isNobody?: boolean;
  /** What each request shows. Without it, neither client connects. */
  sees?: object;
  namespace?: string;
  /** Our standard error. */
  says?: RegExp;
}

const EXEC_V1 = "client.authentication.k8s.io/v1";
const TOKEN = { token: "s3cret" };
const bearer = (token: string) => ({ authorization: `Bearer ${token}` });
const SEES_TOKEN = bearer("s3cret");
const credential = (status: object) => JSON.stringify({ apiVersion: EXEC_V1, kind: "ExecCredential", status });
const exec = (fields: object) => ({ exec: { apiVersion: EXEC_V1, interactiveMode: "IfAvailable", ...fields } });
export const shell = (script: string, fields?: object) => exec({ command: "sh", args: ["-c", script], ...fields });
/** A line of shell that prints a credential. The shell expands the token. */
export const printToken = (token: string) => `printf '${credential({ token: "%s" })}' "${token}"`;

function builders({ pem, ports }: Servers) {
  const data = (file: string) => btoa(pem(file));
  const config = (user: object = TOKEN, cluster?: object, context?: object) => ({
    "current-context": "c",
    contexts: [{ name: "c", context: { cluster: "k", user: "u", ...context } }],
    clusters: [
      {
        name: "k",
        cluster: { server: `https://127.0.0.1:${ports.api}`, "certificate-authority-data": data("ca.crt"), ...cluster },
      },
    ],
    users: [{ name: "u", user }],
  });
  const file = (contents: object | string | Buffer, more?: Case["files"]) => ({
    "kube/config": typeof contents === "string" || Buffer.isBuffer(contents) ? contents : stringify(contents),
    ...more,
  });
  return { data, config, file, text: stringify(config()), pem, ports };
}

type Builders = ReturnType<typeof builders>;
type Table = Record<string, (builders: Builders) => Case>;

const NO_CA = { "certificate-authority-data": undefined };

const list = (KUBECONFIG: string, files: Record<string, object | string>, rest?: Partial<Case>): Case => ({
  files: Object.fromEntries(
    Object.entries(files).map(([name, it]) => [name, typeof it === "string" ? it : stringify(it)]),
  ),
  env: { KUBECONFIG },
  sees: SEES_TOKEN,
  ...rest,
});

const finding: Table = {
  "~/.kube/config": ({ text }) => list("", { ".kube/config": text }),
  "a list with missing and empty files": ({ text }) => list("none::a:b:c:", { a: "", b: "# nothing\n", c: text }),
  "a list with a file twice": ({ text }) => list("a:a:./a", { a: text }),
  "a list with names twice": ({ config }) =>
    list("a:b", { a: config(), b: config({ token: "later", as: "x" }, { server: "x" }, { namespace: "later" }) }),
  "a list with current-context in a later file": ({ config }) =>
    list("a:b", { a: { ...config(), "current-context": "" }, b: { "current-context": "c" } }),
  "a list with two current-contexts": ({ config }) => list("a:b", { a: config(), b: { "current-context": "other" } }),
  "a list whose files each have paths of their own": ({ config, pem }) => {
    const { users, ...rest } = config({ tokenFile: "it" }, { ...NO_CA, "certificate-authority": "it" });
    return list("a/config:b/config", {
      "a/config": rest,
      "a/it": pem("ca.crt"),
      "b/config": { users },
      "b/it": "s3cret",
    });
  },
  "a list with a broken file": ({ text }) =>
    list("a:b", { a: text, b: 'x: 1\ntoken: "s3cret\\q"' }, { sees: undefined, says: /read: line 2 is not.*Check b/ }),
  "the settings before the environment": ({ config }) =>
    list(
      "a",
      { a: config({ token: "other" }), b: { ...config(TOKEN, {}, { namespace: "shop" }), "current-context": "x" } },
      { settings: ["b", "c"], namespace: "shop" },
    ),
  "a missing file in the setting": () => ({ files: {}, settings: ["s3cret"], says: /ENOENT.*kubeconfig setting/ }),
  "a context that is not there": ({ file, text }) => ({
    files: file(text),
    settings: ["kube/config", "x"],
    says: /no context "x".*one of: c/,
  }),
  "a user id with no passwd entry and no HOME": ({ file, text }) => ({
    files: file(text),
    settings: ["kube/config"],
    env: { HOME: undefined },
    isNobody: true,
    sees: SEES_TOKEN,
  }),
};

const spelled = (change: (text: string) => string | Buffer) => (builders: Builders) => ({
  files: builders.file(change(builders.text)),
  sees: SEES_TOKEN,
});
const utf16 = (text: string) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le");
const userAs = (yaml: string) => spelled((text) => text.replace(/user:\n +token: s3cret/, `user: ${yaml}`));

const reading: Table = {
  JSON: ({ file, config }) => ({ files: file(JSON.stringify(config(), null, "\t")), sees: SEES_TOKEN }),
  "UTF-8 with a byte order mark": spelled((text) => `\uFEFF${text}`),
  "UTF-16": spelled(utf16),
  "UTF-16, big-endian": spelled((text) => utf16(text).swap16()),
  "a leading and a trailing ---": spelled((text) => `---\n${text}---\n`),
  "a second document": spelled((text) => `${text}---\ncurrent-context: other\n`),
  "a merge key": userAs("{ x: &base { token: s3cret }, <<: *base }"),
  "a key after a merge key": userAs("{ <<: { token: other }, token: s3cret }"),
  "a key before a merge key": userAs("{ token: other, <<: [{ token: s3cret }, { token: third }] }"),
  "a key twice": userAs("{ token: other, token: s3cret }"),
  "null, empty and unknown fields": userAs(
    '{ token: s3cret, exec: null, as: "", as-groups: ~, tokenFile: "", new: 1 }',
  ),
  "yes for true": ({ file, config }) => ({
    files: file(stringify(config(TOKEN, { ...NO_CA, "insecure-skip-tls-verify": true })).replace("true", "yes")),
    sees: SEES_TOKEN,
  }),
  "a number for a token": ({ file, config }) => ({
    files: file(config({ token: 123 })),
    says: /users\[0\]\.user\.token must be text/,
  }),
};

const user = (fields: object, sees: object | RegExp, more?: Case["files"]) => (builders: Builders) => ({
  files: builders.file(builders.config(fields), more),
  ...(sees instanceof RegExp ? { says: sees } : { sees }),
});

const users: Table = {
  tokenFile: user({ tokenFile: "token" }, SEES_TOKEN, { "kube/token": " s3cret\n" }),
  "tokenFile beside token": user({ tokenFile: "token", token: "other" }, SEES_TOKEN, { "kube/token": "s3cret" }),
  "a missing tokenFile beside token": user({ tokenFile: "none", ...TOKEN }, SEES_TOKEN),
  "a missing tokenFile": user({ tokenFile: "none" }, /tokenFile cannot be read \(ENOENT\)/),
  "a password": user({ username: "me", password: "s3cret" }, { authorization: `Basic ${btoa("me:s3cret")}` }),
  impersonation: user(
    {
      ...TOKEN,
      as: "zoë",
      "as-uid": "7",
      "as-groups": ["a", "b, c"],
      "as-user-extra": { "acme.com/team": ["x", "z"] },
    },
    {
      ...SEES_TOKEN,
      "impersonate-user": "zoë",
      "impersonate-uid": "7",
      "impersonate-group": "a & b, c",
      "impersonate-extra-acme.com%2fteam": "x & z",
    },
  ),
  "a client certificate in files": (it) =>
    user(
      { "client-certificate": "crt", "client-key": "../key" },
      { certificate: "alice" },
      { "kube/crt": it.pem("alice.crt"), key: it.pem("alice.key") },
    )(it),
  "a client certificate with another's key": (it) =>
    user(
      { "client-certificate-data": it.data("alice.crt"), "client-key-data": it.data("bob.key") },
      /login failed: the client certificate and its key/,
    )(it),
  "an OIDC token": (it) => {
    const token = `e30.${Buffer.from('{"exp":9999999999}').toString("base64url")}.e30`;
    const config = { "id-token": token, "client-id": "it", "idp-issuer-url": `https://127.0.0.1:${it.ports.api}` };
    return user({ "auth-provider": { name: "oidc", config } }, bearer(token))(it);
  },
};

/** The user is in a second file, in UTF-16, beside one whose name would be a boolean without its quotes. */
function expired({ config, data, ports }: Builders, fields: object = {}) {
  const issuer = `https://127.0.0.1:${ports.issuer}`;
  const provider = {
    "id-token": idToken(issuer, 1),
    "refresh-token": "s3cret",
    "client-id": "it",
    "idp-issuer-url": issuer,
    "idp-certificate-authority-data": data("ca.crt"),
    ...fields,
  };
  const { users, ...rest } = config({ "auth-provider": { name: "oidc", config: provider } });
  const text = `\ufeff${stringify({ users: [{ name: "no", user: { token: "010" } }, ...users] }, { version: "1.1" })}`;
  return {
    files: { "kube/config": stringify(rest), "kube/users": Buffer.from(text, "utf16le") },
    env: { KUBECONFIG: "kube/config:kube/users" },
    sees: bearer(idToken(issuer)),
  };
}

export const expiredLogin = (servers: Servers, token: string) => expired(builders(servers), { "refresh-token": token });

const refused = (given: Case, says: RegExp) => ({ ...given, sees: undefined, says });

const openId: Table = {
  "an expired token": (it) => expired(it),
  "no token yet": (it) => expired(it, { "id-token": undefined }),
  "an issuer with a slash": (it) => expired(it, { "idp-issuer-url": `https://127.0.0.1:${it.ports.issuer}/` }),
  "a secret that is wanted in the header": (it) => expired(it, { "client-secret": "header+/ s3cret" }),
  "a secret that is wanted in the form": (it) => expired(it, { "client-secret": "form+/ s3cret" }),
  "the issuer's authority in a file": (it) => {
    const given = expired(it, { "idp-certificate-authority-data": undefined, "idp-certificate-authority": "idp.crt" });
    return { ...given, files: { ...given.files, "idp.crt": it.pem("ca.crt") } };
  },
  "an issuer that is not trusted": (it) =>
    refused(
      expired(it, { "idp-certificate-authority-data": it.data("other-ca.crt") }),
      /renewal failed: .*certificate/,
    ),
  "a refresh token that is refused": (it) =>
    refused(expired(it, { "refresh-token": "s3cret, but old" }), /the issuer answered “invalid_grant”/),
  "no refresh token": (it) => refused(expired(it, { "refresh-token": undefined }), /there is no refresh-token/),
};

const SCRIPT = `#!/bin/sh\n${printToken("s3cret")}`;

const execPlugins: Table = {
  "args and env": user(
    shell(printToken("$A-$B"), {
      env: [
        { name: "A", value: "a" },
        { name: "B", value: "b" },
      ],
    }),
    bearer("a-b"),
  ),
  "a command relative to the file": user(exec({ command: "./bin/login" }), SEES_TOKEN, { "kube/bin/login": SCRIPT }),
  KUBERNETES_EXEC_INFO: user(
    shell(printToken('$(printf %s "$KUBERNETES_EXEC_INFO" | tr -d \'"\')')),
    bearer(`{kind:ExecCredential,apiVersion:${EXEC_V1},spec:{interactive:false}}`),
  ),
  provideClusterInfo: ({ file, config, data, ports }) => {
    const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "it" } }];
    const login = shell(printToken('$(printf %s "$KUBERNETES_EXEC_INFO" | tr -d \'"\')'), { provideClusterInfo: true });
    const cluster = `server:https://127.0.0.1:${ports.api},tls-server-name:kubernetes,certificate-authority-data:${data("ca.crt")},config:{audience:it}`;
    return {
      files: file(config(login, { extensions, "tls-server-name": "kubernetes" })),
      sees: bearer(`{kind:ExecCredential,apiVersion:${EXEC_V1},spec:{cluster:{${cluster}},interactive:false}}`),
    };
  },
  "a client certificate": (it) => {
    const printed = credential({ clientCertificateData: it.pem("bob.crt"), clientKeyData: it.pem("bob.key") });
    return user(shell("cat credential"), { certificate: "bob" }, { credential: printed })(it);
  },
  "a token beside it": user({ ...shell("exit 1"), ...TOKEN }, SEES_TOKEN),
  "a client certificate beside it": (it) =>
    user(
      { ...shell("exit 1"), "client-certificate-data": it.data("alice.crt"), "client-key-data": it.data("alice.key") },
      { certificate: "alice" },
    )(it),
  "a notice on standard error": (it) => ({
    ...user(shell(`echo Open the browser >&2; ${printToken("s3cret")}`), SEES_TOKEN)(it),
    says: /^Open the browser\n$/,
  }),
  "a failure": user(
    shell("echo s3cret; echo Session expired >&2; exit 3"),
    /login failed.* 3, and said “Session expired”/,
  ),
  "a prompt": user(shell("echo 'Enter your code:' >&2; read code || exit 1"), /login failed.*“Enter your code:”/),
  "a need for a terminal": user(shell(printToken("s3cret"), { interactiveMode: "Always" }), /there is no terminal/),
  "no such command": user(exec({ command: "no-such-login", installHint: "Ask IT\n" }), /not found.*says: “Ask IT”/),
  "output that is no credential": user(shell("echo '{\"token\": s3cret'"), /printed no ExecCredential/),
};

const cluster =
  (fields: (builders: Builders) => object, sees: object | RegExp, env?: Case["env"]) => (it: Builders) => ({
    files: it.file(it.config(TOKEN, fields(it)), { "roots/ca.crt": it.pem("ca.crt") }),
    env,
    ...(sees instanceof RegExp ? { says: sees } : { sees }),
  });
const UNTRUSTED = /ClusterUnreachable: The connection .* Check the kubeconfig's certificates/;

const clusters: Table = {
  "http://, with no user": ({ file, config, ports }) => ({
    files: file(config(TOKEN, { server: `http://127.0.0.1:${ports.plainApi}` }, { user: undefined })),
    sees: {},
  }),
  "a path prefix": cluster(({ ports }) => ({ server: `https://127.0.0.1:${ports.api}/k8s/c-1/` }), {
    ...SEES_TOKEN,
    prefix: "/k8s/c-1",
  }),
  "http://, which gets no credentials": cluster(({ ports }) => ({ server: `http://127.0.0.1:${ports.plainApi}` }), {}),
  "no scheme": cluster(({ ports }) => ({ server: `127.0.0.1:${ports.plainApi}` }), {}),
  "a name as tls-server-name": cluster(() => ({ "tls-server-name": "kubernetes" }), SEES_TOKEN),
  "an IP address as tls-server-name": cluster(
    ({ ports }) => ({ server: `https://${NEAR_ADDRESS}:${ports.api}`, "tls-server-name": "10.96.0.1" }),
    SEES_TOKEN,
  ),
  "a wrong name as tls-server-name": cluster(() => ({ "tls-server-name": "other" }), UNTRUSTED),
  "a wrong IP address as tls-server-name": cluster(() => ({ "tls-server-name": "10.96.0.2" }), UNTRUSTED),
  "the server's own certificate as the authority": cluster(
    ({ data }) => ({ "certificate-authority-data": data("server.crt") }),
    SEES_TOKEN,
  ),
  "no authority": cluster(() => NO_CA, UNTRUSTED),
  SSL_CERT_FILE: cluster(() => NO_CA, SEES_TOKEN, { SSL_CERT_FILE: "roots/ca.crt" }),
  SSL_CERT_DIR: cluster(() => NO_CA, SEES_TOKEN, { SSL_CERT_DIR: "roots" }),
  "another authority, whatever SSL_CERT_FILE says": cluster(
    ({ data }) => ({ "certificate-authority-data": data("other-ca.crt") }),
    UNTRUSTED,
    { SSL_CERT_FILE: "roots/ca.crt" },
  ),
};

/** In the values, HTTP, HTTPS and SOCKS stand for a proxy's address, and PORT for the API server's port. */
const proxied = (host: string, settings: Record<string, string>, outcome: string | RegExp) => (it: Builders) => {
  const { api, httpProxy, httpsProxy, socksProxy } = it.ports;
  const ports = { HTTP: httpProxy, HTTPS: httpsProxy, SOCKS: socksProxy };
  const fill = (text: string) =>
    text.replace(/HTTPS?|SOCKS/, (name) => `127.0.0.1:${ports[name]}`).replace("PORT", String(api));
  const { url, ...env } = Object.fromEntries(Object.entries(settings).map(([name, value]) => [name, fill(value)]));
  const fields = { server: `https://${host}:${api}`, "tls-server-name": "kubernetes", "proxy-url": url };
  const sees = outcome instanceof RegExp ? outcome : { ...SEES_TOKEN, ...(outcome && { via: outcome }) };
  return cluster(() => fields, sees, env)(it);
};
const DIRECT = "";
const UNRESOLVED = /ClusterSilent: .* does not answer: /;
const exempting = (host: string, NO_PROXY: string, outcome: string | RegExp) =>
  proxied(host, { HTTPS_PROXY: "http://HTTP", NO_PROXY }, outcome);

const proxies: Table = {
  "proxy-url, with a password": proxied(FAR_NAME, { url: "http://me:p%40ss@HTTP" }, "http me:p@ss@name"),
  "proxy-url before the environment": proxied(
    FAR_NAME,
    { url: "http://HTTP", HTTPS_PROXY: "socks5://SOCKS", NO_PROXY: "*" },
    "http name",
  ),
  "an https proxy": proxied(FAR_NAME, { url: "https://HTTPS" }, "https name"),
  socks5: proxied(FAR_NAME, { url: "socks5://SOCKS" }, "socks5 name"),
  HTTPS_PROXY: proxied(FAR_NAME, { HTTPS_PROXY: "http://HTTP", https_proxy: "socks5://SOCKS" }, "http name"),
  "https_proxy, with no scheme": proxied(FAR_NAME, { https_proxy: "HTTP" }, "http name"),
  "socks5 in HTTPS_PROXY": proxied(FAR_NAME, { HTTPS_PROXY: "socks5://SOCKS" }, "socks5 name"),
  "HTTP_PROXY and ALL_PROXY, for https": proxied(NEAR_ADDRESS, { HTTP_PROXY: "HTTP", ALL_PROXY: "HTTP" }, DIRECT),
  "HTTP_PROXY, for http": (it) =>
    cluster(
      ({ ports }) => ({ server: `http://${FAR_NAME}:${ports.plainApi}` }),
      { via: "plain name" },
      { HTTP_PROXY: `127.0.0.1:${it.ports.httpProxy}` },
    )(it),
  "HTTPS_PROXY, for loopback": exempting("127.0.0.1", "", DIRECT),
  "NO_PROXY of *": exempting(NEAR_ADDRESS, "*", DIRECT),
  "NO_PROXY with an address and its port": exempting(NEAR_ADDRESS, `x, ${NEAR_ADDRESS}:PORT`, DIRECT),
  "NO_PROXY with a range": exempting(NEAR_ADDRESS, "::1,a/b,0.0.0.0/8", DIRECT),
  "NO_PROXY with other ranges and ports": exempting(
    NEAR_ADDRESS,
    `10.0.0.0/8,${NEAR_ADDRESS}:1,.0`,
    `http ${NEAR_ADDRESS}`,
  ),
  "NO_PROXY with a parent domain": exempting(FAR_NAME, "Cluster.Test", UNRESOLVED),
  "NO_PROXY with a wildcard": exempting(FAR_NAME, "*.test", UNRESOLVED),
  "NO_PROXY with names that only look alike": exempting(
    FAR_NAME,
    `luster.test,.${FAR_NAME},test:1,0.0.0.0/0`,
    "http name",
  ),
  "a proxy that refuses": proxied(
    FAR_NAME,
    { url: "http://refuse:403s3cret@HTTP" },
    /ClusterUnreachable: .*answered 403.*proxy-url/,
  ),
};

const tables = { finding, reading, users, OIDC: openId, "exec plugins": execPlugins, clusters, proxies };

export const CASES = Object.entries(tables).flatMap(([topic, table]) =>
  Object.entries(table).map(([name, make]) => ({
    title: `${topic}: ${name}`,
    make: (servers: Servers) => make(builders(servers)),
  })),
);
