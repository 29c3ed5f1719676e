import { chunk } from "es-toolkit";
import type { World } from "./world.ts";

/** Starts an invocation that is pinned to the latest version until the result is called. */
export async function holdWork(w: World, service = w.service, restate = w.restate) {
  const id = await restate.send(`${service}/wait`);
  await restate.untilStatus(id, "suspended");
  const finish = async () => {
    await restate.release(id);
    const result = await restate.result(id);
    await restate.untilStatus(id, "completed");
    return result;
  };
  return Object.assign(finish, { id });
}

export async function inBatches<T>(items: T[], act: (item: T) => Promise<unknown>, size = 16) {
  for (const batch of chunk(items, size)) await Promise.all(batch.map(act));
}
