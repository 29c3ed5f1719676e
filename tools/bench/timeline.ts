// Notes when things happen in a namespace, by watches of its own, so that every contender is timed alike.
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import { ANNOTATIONS } from "../../provider/inputs/names.ts";
import { Cluster } from "../../provider/kubernetes/cluster.ts";
import { isReady } from "../../provider/kubernetes/objects.ts";
import { currentCluster, type World } from "../harness/index.ts";

export interface Happening {
  at: number;
  type: string;
  object: any;
}

type Test = (happening: Happening) => unknown;

export const replicaSetMade: Test = ({ type, object }) => object.kind === "ReplicaSet" && type === "ADDED";

export class Timeline {
  readonly cluster = new Cluster({ kubeconfig: currentCluster().kubeconfig });
  private readonly happenings: Happening[] = [];
  private readonly news = new EventEmitter().setMaxListeners(0);

  static async of(w: World) {
    const timeline = new Timeline();
    const stop = new AbortController();
    w.defer(() => stop.abort());
    for (const kind of ["ReplicaSet", "Pod"]) {
      const request = {
        path: await w.kube.path(kind),
        query: { watch: "true", timeoutSeconds: "3600" },
        signal: stop.signal,
      };
      createInterface({ input: await timeline.cluster.open(request, 3_600_000) })
        .on("error", () => {})
        .on("line", (line) => {
          timeline.happenings.push({ ...JSON.parse(line), at: performance.now() });
          timeline.news.emit("news");
        });
    }
    return timeline;
  }

  /** The first happening after `since` that passes the test, waited for if need be. */
  async first(since: number, test: Test) {
    for (;;) {
      const found = this.happenings.find((happening) => happening.at >= since && test(happening));
      if (found) return found;
      await once(this.news, "news", { signal: AbortSignal.timeout(300_000) });
    }
  }

  podReady(since: number, replicaSet: string) {
    return this.first(
      since,
      ({ object }) => object.metadata.ownerReferences?.[0].name === replicaSet && isReady(object),
    );
  }

  /** How long `rollout` takes, less the time from its ReplicaSet's creation to its pod being ready. */
  async overheadOf(rollout: () => Promise<unknown>) {
    return (await this.measure(rollout)).overhead;
  }

  /** The same less `baseline`, and apart if the registration lost the race with kube-proxy, which costs a second. */
  async sampleOf(rollout: () => Promise<unknown>, baseline?: () => Promise<number>) {
    const { overhead, name, readyAt } = await this.measure(rollout);
    const registered = await this.first(
      readyAt,
      ({ object: { metadata } }) => metadata.name === name && metadata.annotations?.[ANNOTATIONS.deploymentId],
    );
    const value = overhead - ((await baseline?.()) ?? 0);
    return registered.at - readyAt < 900 ? value : { value, case: "having lost the race" };
  }

  private async measure(rollout: () => Promise<unknown>) {
    const began = performance.now();
    await rollout();
    const ended = performance.now();
    const made = await this.first(began, replicaSetMade);
    const { name } = made.object.metadata;
    const ready = await this.podReady(began, name);
    return { overhead: ended - began - (ready.at - made.at), name, readyAt: ready.at };
  }
}
