import http, { type IncomingMessage } from "node:http";
import https, { type RequestOptions } from "node:https";
import { quote } from "../inputs/quotes.ts";

export const MAX_REPLY_BYTES = 256 * 1024 * 1024;

export interface Reply {
  status: number;
  headers: IncomingMessage["headers"];
  text: string;
}

export interface Call {
  method: string;
  url: URL;
  /** It is sent as JSON, unless it is a form. */
  body?: unknown;
  options: RequestOptions;
  timeoutMs: number;
  signal?: AbortSignal;
}

export class ReplyTooLarge extends Error {}
export class NoAnswer extends Error {}

function encode(body: unknown): [type: string, text: string] {
  if (body instanceof URLSearchParams) return ["application/x-www-form-urlencoded", body.toString()];
  return ["application/json", body === undefined ? "" : JSON.stringify(body)];
}

/** Resolves once the headers are in. The timeout goes on to cover the body. */
export function open({ method, url, body, options, timeoutMs, signal }: Call): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const [type, text] = encode(body);
    // Node frames no body on a DELETE unless it is given the length.
    const content = text && { "content-type": type, "content-length": Buffer.byteLength(text) };
    const headers = { accept: "application/json", "user-agent": "pulumi-restate", ...content };
    const request = (url.protocol === "https:" ? https : http).request(url, {
      ...options,
      method,
      signal,
      headers: { ...headers, ...(options.headers as http.OutgoingHttpHeaders | undefined) },
    });
    const timer = setTimeout(() => {
      const error = new NoAnswer(`no answer within ${timeoutMs / 1000} s`);
      // A request that is still waiting for its socket reports nothing when it is destroyed.
      reject(error);
      request.destroy(error);
    }, timeoutMs).unref();
    request.on("close", () => clearTimeout(timer));
    request.on("response", resolve).on("error", reject);
    // Given text, Node would write the headers in its encoding too.
    request.end(Buffer.from(text));
  });
}

export async function readReply(response: IncomingMessage): Promise<Reply> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > MAX_REPLY_BYTES) throw new ReplyTooLarge(`the reply is over the limit of ${MAX_REPLY_BYTES >> 20} MiB`);
    chunks.push(chunk);
  }
  return { status: response.statusCode ?? 0, headers: response.headers, text: Buffer.concat(chunks).toString() };
}

export async function send(call: Call): Promise<Reply> {
  return readReply(await open(call));
}

/** A reply's JSON. Proxies answer in HTML or plain text, which then stands as the message. */
export function bodyOf(reply: Reply): { message: string } & Record<string, unknown> {
  const message = reply.text.trim().slice(0, 300) || (http.STATUS_CODES[reply.status] ?? "");
  try {
    const body = JSON.parse(reply.text) as Record<string, unknown>;
    return { ...body, message: typeof body.message === "string" ? body.message : message };
  } catch {
    return { message };
  }
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError) return error.errors.map(messageOf).join("; ");
  if (!(error instanceof Error)) return String(error);
  // Node's own errors repeat the address or the text that they are about.
  const isNodes = "syscall" in error || error instanceof SyntaxError || error instanceof TypeError;
  return isNodes ? quote(error.message) : error.message;
}

/** Stops waiting for shared work when one of its callers is cancelled, and lets the work go on. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
