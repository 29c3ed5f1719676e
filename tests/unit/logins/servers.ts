// An API server, an OIDC issuer and three proxies on loopback, which note how each request came and who made it.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import * as net from "node:net";
import * as path from "node:path";
import { type Duplex, pipeline } from "node:stream";
import type { TLSSocket } from "node:tls";
import { pickBy } from "es-toolkit";
import { WebSocketServer } from "ws";
import { Issuer } from "./issuer.ts";

/** Only a proxy can reach it: a label this long is refused by every resolver, with no query. */
export const FAR_NAME = `${"a".repeat(64)}.cluster.test`;
/** It leads to loopback, but is not exempt from proxies as loopback is. */
export const NEAR_ADDRESS = "0.0.0.0";

export async function listen(server: net.Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as net.AddressInfo).port;
}

/** Writes NAME.crt and NAME.key for ca, other-ca, server, alice and bob. */
export function writeCertificates(dir: string) {
  const make = (name: string, more = "") => {
    const args = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=${name} -keyout ${name}.key -out ${name}.crt ${more}`;
    execFileSync("openssl", args.trim().split(" "), { cwd: dir, stdio: "pipe" });
  };
  const signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
  for (const name of ["ca", "other-ca"]) make(name);
  for (const name of ["alice", "bob"]) make(name, signed);
  make("server", `${signed} -addext subjectAltName=IP:127.0.0.1,IP:10.96.0.1,DNS:kubernetes`);
  return (file: string) => fs.readFileSync(path.join(dir, file), "utf8");
}

/** At once a version, a Service and its EndpointSlices. The endpoint has no conditions, which means that it is ready. */
const ANSWER = JSON.stringify({
  gitVersion: "v1.34.3",
  metadata: {},
  spec: { ports: [{ port: 9070 }] },
  items: [{ ports: [{ port: 9070 }], endpoints: [{ targetRef: { name: "pod" } }] }],
});

export async function startServers(dir: string) {
  const pem = writeCertificates(dir);
  const tls = { cert: pem("server.crt"), key: pem("server.key") };
  const requests: object[] = [];
  /** By the port that a proxy's connection comes from. */
  const tunnels = new Map<number | undefined, string>();

  function note({ socket, url, headersDistinct }: http.IncomingMessage) {
    const headers = Object.entries(headersDistinct)
      .filter(([name]) => /^(authorization|impersonate-)/.test(name))
      .map(([name, values]) => [name, Buffer.from(values!.join(" & "), "latin1").toString()]);
    const seen = {
      ...Object.fromEntries(headers),
      certificate: (socket as TLSSocket).getPeerCertificate?.().subject?.CN,
      prefix: url!.replace(/\/(version|api).*/, ""),
      via: tunnels.get(socket.remotePort),
    };
    requests.push(pickBy(seen, Boolean));
  }

  const webSockets = new WebSocketServer({ noServer: true });
  const serve = (server: http.Server) =>
    server
      .on("request", (request, response) => {
        note(request);
        response.setHeader("content-type", "application/json").end(ANSWER);
      })
      .on("upgrade", (request, socket, head) => {
        note(request);
        webSockets.handleUpgrade(request, socket, head, (webSocket) => {
          webSocket.on("error", () => undefined).send(Buffer.from("\0po"));
          webSocket.once("message", () =>
            webSocket.send(Buffer.from("\0HTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\npod")),
          );
        });
      });

  /** Whatever host it is asked for, a proxy leads to loopback. */
  function tunnel(client: Duplex, port: number, via: string, accepted: string | Buffer, first = "") {
    const upstream = net.connect(port, "127.0.0.1", () => {
      const { localPort } = upstream;
      tunnels.set(localPort, via.replace(FAR_NAME, "name"));
      upstream.on("close", () => tunnels.delete(localPort)).write(first);
      client.write(accepted);
      pipeline(client, upstream, client, () => undefined);
    });
  }

  const proxy = (server: http.Server, kind: string) =>
    server
      .on("connect", ({ url, headers }, client) => {
        const { hostname, port } = new URL(`tcp://${url}`);
        const login = atob(headers["proxy-authorization"]?.split(" ")[1] ?? "");
        const refusal = /^refuse:(\d+)/.exec(login)?.[1];
        client.on("error", () => undefined);
        if (refusal) return void client.end(`HTTP/1.1 ${refusal} No\r\n\r\n`);
        tunnel(client, Number(port), `${kind} ${login && `${login}@`}${hostname}`, "HTTP/1.1 200 OK\r\n\r\n");
      })
      .on("request", forwardPlain)
      .on("upgrade", forwardPlain);

  /** Plain HTTP comes to a proxy with a whole URL, and no CONNECT. */
  function forwardPlain({ url, rawHeaders, socket }: http.IncomingMessage) {
    const { hostname, port, pathname } = new URL(url!);
    const headers = rawHeaders.map((text, index) => text + (index % 2 ? "\r\n" : ": ")).join("");
    const isUpgrade = /^upgrade:/im.test(headers);
    const head = `GET ${pathname} HTTP/1.1\r\n${isUpgrade ? "" : "connection: close\r\n"}${headers}\r\n`;
    tunnel(socket, Number(port), `plain ${hostname}`, "", head);
  }

  const socks = (client: net.Socket) =>
    client.once("data", () => {
      client.write(Buffer.of(5, 0));
      client.once("data", (request: Buffer) => {
        const host = request[3] === 3 ? request.subarray(5, -2).toString() : request.subarray(4, -2).join(".");
        const port = request.readUInt16BE(request.length - 2);
        tunnel(client, port, `socks5 ${host}`, Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
      });
    });

  const issuer = new Issuer();
  const servers = {
    issuer: https.createServer(tls, issuer.answer),
    api: serve(https.createServer({ ...tls, ca: pem("ca.crt"), requestCert: true, rejectUnauthorized: false })),
    plainApi: serve(http.createServer()),
    httpProxy: proxy(http.createServer(), "http"),
    httpsProxy: proxy(https.createServer(tls), "https"),
    socksProxy: net.createServer(socks),
  };
  const ports = {} as Record<keyof typeof servers, number>;
  for (const [name, server] of Object.entries(servers)) ports[name] = await listen(server);
  const close = () => Object.values(servers).forEach((server) => server.close());
  return { pem, ports, requests, issuer, close };
}

export type Servers = Awaited<ReturnType<typeof startServers>>;
