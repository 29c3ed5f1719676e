// The calls that a run needs, with no logic around them.
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { once as onlyOnce } from "es-toolkit";
import pRetry from "p-retry";
import { LABELS } from "../../../provider/inputs/names.ts";
import { isReady } from "../../../provider/kubernetes/objects.ts";
import { scan } from "../../../provider/restate/scan.ts";
import { BareClient } from "./bare-client.ts";

export interface Place {
  namespace: string;
  restateNamespace: string;
}

export interface Version {
  name: string;
  template: object;
}

export class BareCalls {
  readonly client: BareClient;
  private readonly namespace: string;
  private readonly readyPods = new EventEmitter().setMaxListeners(0);

  constructor(kubeconfig: string, { namespace, restateNamespace }: Place) {
    this.client = new BareClient(kubeconfig, restateNamespace);
    this.namespace = namespace;
  }

  /** The least reads that show what there is to do: Restate's routing, the ledgers, and the objects that may have drifted. */
  readonly look = onlyOnce(() =>
    Promise.all([
      this.client.admin("GET", "/services"),
      ...["configmaps", "replicasets", "services"].map((plural) =>
        this.client.api("GET", `${this.path(plural)}?labelSelector=${LABELS.ownedBy}`),
      ),
    ]),
  );

  /**
   * The fewest calls that make a version serve, with the route laid early so that they do not race kube-proxy.
   * With `safely`, also those that the promises need.
   */
  async rollOut({ name, template }: Version, { safely = true } = {}) {
    const { client } = this;
    const labels = { version: name };
    const create = (plural: string, spec?: object) =>
      client.api("POST", this.path(plural), { metadata: { name }, spec });
    const patch = (plural: string, body: object) => client.api("PATCH", `${this.path(plural)}/${name}`, body);
    const uri = `http://${name}.${this.namespace}.svc.cluster.local:9080/`;
    const register = (options = {}) =>
      pRetry(() => client.admin("POST", "/deployments", { uri, force: false, ...options }), { minTimeout: 100 });

    if (safely) await this.look().then(() => create("configmaps"));
    const ready = once(this.readyPods, name);
    await Promise.all([
      create("replicasets", { selector: { matchLabels: labels }, template: { ...template, metadata: { labels } } }),
      create("services", { selector: labels, ports: [{ port: 9080 }], publishNotReadyAddresses: true }),
      safely && create("secrets"),
    ]);
    await Promise.all([this.watchPods().then(this.connectAhead), ready]);
    await Promise.all([
      patch("services", { spec: { publishNotReadyAddresses: false } }),
      safely && register({ dry_run: true }),
    ]);
    const { id } = await register();
    if (!safely) return;
    const query = async (query: string) => (await client.admin("POST", "/query", { query })).rows;
    await Promise.all([client.admin("GET", "/services"), scan(query)]);
    await patch("configmaps", { data: { id } });
    await Promise.all(
      ["replicasets", "services"].map((plural) => patch(plural, { metadata: { annotations: { id } } })),
    );
  }

  private readonly watchPods = onlyOnce(async () => {
    createInterface({ input: await this.client.watch(this.path("pods")) })
      .on("error", () => {})
      .on("line", (line) => {
        const { object: pod } = JSON.parse(line);
        if (isReady(pod)) this.readyPods.emit(pod.metadata.labels.version);
      });
  });

  /** While the pod starts, so that no later call waits for a connection. */
  private readonly connectAhead = onlyOnce(async () => {
    await Promise.all([1, 2].map(() => this.client.admin("GET", "/services")));
    await Promise.all([1, 2].map(() => this.client.api("GET", "/version")));
  });

  private path(plural: string) {
    return `${plural === "replicasets" ? "/apis/apps" : "/api"}/v1/namespaces/${this.namespace}/${plural}`;
  }
}

/** In a provider that Pulumi has started, from the file that `floorEnv` wrote. */
const asked = onlyOnce(() => {
  const { versions, ...place } = JSON.parse(readFileSync(process.env.FLOOR!, "utf8"));
  return { calls: new BareCalls(process.env.KUBECONFIG!, place), versions };
});

export const look = () => asked().calls.look();
export const rollOutNext = () => asked().calls.rollOut(asked().versions.shift());
