import { createReadStream } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

export const MAX_BYTES = 10_000_000;
export const TOO_LARGE = "is over the limit of 10 MB. Pass only the workloads and their autoscalers";

export interface Source {
  name: string;
  text: string;
}

/** The text of a file, or of standard input for `-`. */
export async function readSource(file: string): Promise<Source> {
  const name = file === "-" ? "<stdin>" : file;
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (file === "-" ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_BYTES) break;
    }
  } catch (error) {
    throw new Error(`${name}: cannot be read as a file (${(error as Error).message})`, { cause: error });
  }
  if (size > MAX_BYTES) throw new Error(`${name}: ${TOO_LARGE}`);
  const text = legacyHookDecode(Buffer.concat(chunks)).replace(/\r\n?/g, "\n");
  const damaged = text.split("\n").findIndex((line) => line.includes("\uFFFD") || line.includes("\0"));
  if (damaged >= 0) throw new Error(`${name}:${damaged + 1}: this is not UTF-8 text. Save the file as UTF-8`);
  return { name, text };
}
