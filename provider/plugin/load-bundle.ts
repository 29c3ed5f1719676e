import { createRequire } from "node:module";

/** Another file of the bundle, which lies beside this one. */
export function loadBundle(name: string): unknown {
  return createRequire(__filename)(`./${name}`);
}
