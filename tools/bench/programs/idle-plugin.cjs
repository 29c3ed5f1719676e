#!/usr/bin/env node
// The least that any plugin written for Node can cost: it has this package's schema, loads no library, and answers each
// call with the bytes that it was sent. With FLOOR, it also loads floor-plugin.ts and makes its calls.
const { readFileSync } = require("node:fs");
const { createServer } = require("node:http2");
const { join } = require("node:path");

const varint = (number) => (number < 128 ? [number] : [(number & 127) | 128, ...varint(number >> 7)]);
const field = (number, bytes) => Buffer.concat([Buffer.of((number << 3) | 2, ...varint(bytes.length)), bytes]);

/** A message's length-delimited field, which is found without decoding any other. */
function fieldOf(message, wanted) {
  let at = 0;
  const next = () => (message[at] < 128 ? message[at++] : (message[at++] & 127) + 128 * next());
  while (at < message.length) {
    const tag = next();
    const size = (tag & 7) === 1 ? 8 : (tag & 7) === 2 ? next() : (next(), 0);
    if (tag >> 3 === wanted) return message.subarray(at, at + size);
    at += size;
  }
  return Buffer.of();
}

let floor;

// The numbers are those of Pulumi's provider.proto.
const answers = {
  GetPluginInfo: () => field(1, Buffer.from(require("../../../package.json").version)),
  GetSchema: () => field(1, readFileSync(join(__dirname, "../../../dist/lib/schema.json"))),
  CheckConfig: (request) => field(1, fieldOf(request, 3)),
  Configure: () => Buffer.of(1 << 3, 1, 2 << 3, 1),
  Check: (request) => (void floor?.look(), field(1, fieldOf(request, 3))),
  // "Unknown", on which the engine compares the inputs itself.
  Diff: async () => (await floor?.look(), Buffer.of()),
  DiffConfig: () => Buffer.of(),
  Create: async (request) => (
    await floor?.rollOutNext(),
    Buffer.concat([field(1, Buffer.from("id")), field(2, fieldOf(request, 2))])
  ),
  Update: async (request) => (await floor?.rollOutNext(), field(1, fieldOf(request, 4))),
  Delete: () => Buffer.of(),
  Cancel: () => Buffer.of(),
};

const UNIMPLEMENTED = 12;
const server = createServer().on("stream", (stream, headers) => {
  const chunks = [];
  stream.on("data", (chunk) => chunks.push(chunk));
  stream.on("end", async () => {
    const answer = await answers[headers[":path"].split("/").at(-1)]?.(Buffer.concat(chunks).subarray(5));
    const frame = Buffer.alloc(5);
    frame.writeUInt32BE(answer?.length ?? 0, 1);
    stream.respond({ ":status": 200, "content-type": "application/grpc" }, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": answer ? 0 : UNIMPLEMENTED }));
    stream.end(answer && Buffer.concat([frame, answer]));
  });
});
server.on("connection", (socket) => socket.setNoDelay());
server.listen(0, "127.0.0.1", () => {
  console.log(String(server.address().port));
  if (!process.env.FLOOR) return;
  floor = require(`${process.env.BUNDLES}/load.cjs`)("floor-plugin");
  process.on("SIGINT", () => process.exit(0));
});
