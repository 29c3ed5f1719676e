import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import * as http from "node:http";
import type { AddressInfo } from "node:net";
import { Cluster } from "../../provider/kubernetes/cluster";
import { send } from "../../provider/kubernetes/http";
import { PortForwardAgent } from "../../provider/kubernetes/port-forward";

const WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
const frame = (channel: number, text: string) => Buffer.of(0x82, text.length + 1, channel, ...Buffer.from(text));

/** Stands for an API server whose kubelet gives up so fast that its error shares a packet with the handshake. */
function hastyServer() {
  const slice = { ports: [{ port: 9070 }], endpoints: [{ conditions: { ready: true }, targetRef: { name: "pod" } }] };
  const serviceAndSlices = JSON.stringify({ metadata: {}, spec: { ports: [{ port: 9070 }] }, items: [slice] });
  return http
    .createServer((_, response) => response.end(serviceAndSlices))
    .on("upgrade", ({ headers }, socket) => {
      const accept = createHash("sha1").update(`${headers["sec-websocket-key"]}${WEBSOCKET_GUID}`).digest("base64");
      const handshake = [
        "HTTP/1.1 101 Switching Protocols",
        "Connection: Upgrade",
        "Upgrade: websocket",
        "Sec-WebSocket-Protocol: v4.channel.k8s.io",
        `Sec-WebSocket-Accept: ${accept}\r\n\r\n`,
      ].join("\r\n");
      socket.on("error", () => undefined).resume();
      socket.end(
        Buffer.concat([Buffer.from(handshake), frame(0, "po"), frame(1, "po"), frame(1, "connection refused")]),
      );
    });
}

describe("a port-forward", () => {
  it("fails the request, and not the process, when the pod refuses at once", async () => {
    const server = hastyServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const kubeconfig = JSON.stringify({
      "current-context": "test",
      contexts: [{ name: "test", context: { cluster: "test" } }],
      clusters: [{ name: "test", cluster: { server: address, "insecure-skip-tls-verify": true } }],
    });
    const agent = new PortForwardAgent(new Cluster({ kubeconfig }), { namespace: "shop", name: "restate", port: 9070 });
    try {
      const call = { method: "GET", url: new URL(address), options: { agent }, timeoutMs: 30_000 };
      await assert.rejects(send(call), /connection refused/);
    } finally {
      server.close().closeAllConnections();
    }
  });
});
