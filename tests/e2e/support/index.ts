import * as boot from "../../sandbox/boot";
import { currentCluster } from "../../sandbox/cluster";

export { currentCluster } from "../../sandbox/cluster";
export { nodeImage, restateImage, restateVersion, restateVersions } from "../../sandbox/images";
export { root } from "../../sandbox/tools";
export { http, HttpError } from "./http";
export { Kube, readKubeconfig } from "./kube";
export type { Operation, Result } from "./operation";
export type { Program, RunOptions, Stack } from "./pulumi";
export { freePort, reach } from "./reach";
export { restateManifests, type Restate } from "./restate-server";
export { testServiceCode, type TemplateOptions } from "./template";
export { until } from "./until";
export { world, type World } from "./world";

/** Kills the API server, and resolves once it is back. Only a *.serial.test.ts file may do this. */
export function restartApiServer() {
  const { sandbox } = currentCluster();
  if (!sandbox)
    throw new Error("Only the sandbox's API server can be restarted. Run this test without a named cluster.");
  return boot.restartApiServer(sandbox);
}
