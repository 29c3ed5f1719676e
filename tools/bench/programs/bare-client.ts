// The least that reaches the API server, and Restate through it. It shares no code with the clients that it is held against.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { Duplex } from "node:stream";
import { json } from "node:stream/consumers";
import { createSecureContext } from "node:tls";
import { WebSocket } from "ws";

export class BareClient {
  private readonly server: string;
  private readonly agent: https.Agent;
  private readonly forwarder = new http.Agent({ keepAlive: true });

  constructor(kubeconfig: string, restateNamespace: string) {
    const { clusters, users } = JSON.parse(readFileSync(kubeconfig, "utf8"));
    const [{ cluster }, { user }] = [clusters[0], users[0]];
    const data = [cluster["certificate-authority-data"], user["client-certificate-data"], user["client-key-data"]];
    const [ca, cert, key] = data.map((text) => text && Buffer.from(text, "base64"));
    this.server = cluster.server;
    this.agent = new https.Agent({ keepAlive: true, secureContext: createSecureContext({ ca, cert, key }) });
    let slices: Promise<any>;
    this.forwarder.createConnection = (_, done) => {
      slices ??= this.api("GET", `/apis/discovery.k8s.io/v1/namespaces/${restateNamespace}/endpointslices`);
      void slices
        .then(({ items }) => this.forward(restateNamespace, items[0].endpoints[0].targetRef.name))
        .then((stream) => done!(null, stream));
      return undefined;
    };
  }

  api(method: string, path: string, body?: object): Promise<any> {
    return send(https.request(this.server + path, { method, agent: this.agent }), body).then(json);
  }

  admin(method: string, path: string, body?: object): Promise<any> {
    return send(http.request(`http://restate/v3${path}`, { method, agent: this.forwarder }), body).then(json);
  }

  watch(path: string) {
    return send(https.request(`${this.server}${path}?watch=true`, { agent: this.agent }));
  }

  close() {
    for (const agent of [this.forwarder, this.agent]) agent.destroy();
  }

  private async forward(namespace: string, pod: string) {
    const url = `${this.server}/api/v1/namespaces/${namespace}/pods/${pod}/portforward?ports=9070`;
    const socket = new WebSocket(url, "v4.channel.k8s.io", { agent: this.agent, perMessageDeflate: false });
    const stream = new Duplex({
      read() {},
      write: (chunk, _, done) => socket.send(Buffer.concat([Buffer.of(0), chunk]), done),
      destroy: (error, done) => done((socket.terminate(), error)),
    });
    // The first message on each of the two channels only repeats the port.
    let messages = 0;
    socket.on("message", (message: Buffer) => ++messages > 2 && stream.push(message.subarray(1)));
    await once(socket, "open");
    return Object.assign(stream, { setKeepAlive() {}, setTimeout() {}, ref() {}, unref() {} });
  }
}

async function send(request: http.ClientRequest, body?: object) {
  const type = request.method === "PATCH" ? "application/merge-patch+json" : "application/json";
  request.setHeader("accept", "application/json").setHeader("content-type", type);
  const [response] = await once(request.end(body && JSON.stringify(body)), "response");
  if (response.statusCode >= 300)
    throw new Error(`${request.method} ${request.path} answered ${response.resume().statusCode}`);
  return response as http.IncomingMessage;
}
