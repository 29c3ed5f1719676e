import * as pulumi from "@pulumi/pulumi";
import type {
  ProviderArgs,
  RestateDeploymentArgs as PluginArgs,
  RestateDeployment as PluginResource,
} from "../../dist/sdk/nodejs/index.js";
import { provider } from "./closure.cjs";
import { markSecrets } from "./secrets.ts";
import type { Context } from "./provider.ts";

export interface RestateDeploymentArgs extends PluginArgs {
  /** What the plugin takes as provider settings: `kubeconfig`, `context`, `namespace` and the rest. */
  settings?: pulumi.Input<ProviderArgs>;
}

const MODULE = "restate";
const TYPE = "RestateDeployment";

/** A versioned Restate workload, as in `pulumi-restate`, with no plugin to install. */
export class RestateDeployment extends pulumi.dynamic.Resource {
  declare readonly metadata: PluginResource["metadata"];
  declare readonly spec: PluginResource["spec"];
  /** The version that gets new calls. It changes only in a rollout. */
  declare readonly latest: PluginResource["latest"];
  /** The version that waits for promotion, under `paused` or `replicas: 0`. */
  declare readonly candidate: PluginResource["candidate"];
  /** Counts and conditions, as of the last `up` or `refresh`. */
  declare readonly status: PluginResource["status"];
  /** Every retained version, newest first, as of the last `up` or `refresh`. */
  declare readonly versions: PluginResource["versions"];

  constructor(name: string, args: RestateDeploymentArgs, opts: pulumi.CustomResourceOptions = {}) {
    const { inputs, secrets } = markSecrets({ metadata: {}, ...args });
    const urn = pulumi.createUrn(name, `pulumi-nodejs:dynamic/${MODULE}:${TYPE}`, opts.parent);
    const context = pulumi
      .all([urn, secrets])
      .apply(([urn, secrets]): Context => ({ urn, name, secrets, ignoreChanges: opts.ignoreChanges ?? [] }));
    const outputs = { latest: undefined, candidate: undefined, status: undefined, versions: undefined };
    const told = { __context: context, __preview: pulumi.runtime.isDryRun() };
    super(provider, name, { ...inputs, ...outputs, ...told }, opts, MODULE, TYPE);
  }
}
