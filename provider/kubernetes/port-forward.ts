import { Agent } from "node:http";
import { Duplex, finished } from "node:stream";
import { WebSocketHandler } from "@kubernetes/client-node/dist/web-socket-handler.js";
import { sample } from "es-toolkit";
import type { Cluster } from "./cluster";
import { messageOf } from "./http";
import { type EndpointSlice, isServingEndpoint, pathOf, reference, type Service, SERVICE_NAME_LABEL } from "./objects";

export interface ServicePort {
  namespace: string;
  name: string;
  port: number;
}

export class NoSuchService extends Error {}
export class NoReadyPod extends Error {}

interface PodPort {
  pod: string;
  port: number;
}

const DATA_CHANNEL = 0;

async function findReadyPod(cluster: Cluster, { namespace, name, port }: ServicePort): Promise<PodPort> {
  const query = { labelSelector: `${SERVICE_NAME_LABEL}=${name}` };
  const [service, slices] = await Promise.all([
    cluster.get<Service>(reference("Service", namespace, name)),
    cluster.list<EndpointSlice>(reference("EndpointSlice", namespace), { query }),
  ]);
  if (!service) throw new NoSuchService(`there is no Service ${namespace}/${name}`);
  const ports = service.spec.ports ?? [];
  const servicePort = ports.find((candidate) => candidate.port === port);
  if (!servicePort)
    throw new Error(`the Service has no port ${port}, only: ${ports.map((other) => other.port).join(", ")}`);
  const ready = slices.items.flatMap((slice) => {
    const target = slice.ports?.find((candidate) => (candidate.name ?? "") === (servicePort.name ?? ""))?.port;
    const pods = (slice.endpoints ?? []).filter(isServingEndpoint).flatMap(({ targetRef }) => targetRef?.name ?? []);
    return target ? pods.map((pod) => ({ pod, port: target })) : [];
  });
  if (ready.length === 0) throw new NoReadyPod(`the Service ${namespace}/${name} has no ready pod`);
  return sample(ready);
}

/** One TCP connection to a pod. Each channel's first two bytes repeat the port. */
async function connect(cluster: Cluster, namespace: string, { pod, port }: PodPort): Promise<Duplex> {
  const greeted = new Set<number>();
  const path = `${pathOf(reference("Pod", namespace, pod))}/portforward?ports=${port}`;
  const stream = new Duplex({
    allowHalfOpen: false,
    read: () => undefined,
    write: (chunk: Buffer, _encoding, done) => webSocket.send(Buffer.concat([Buffer.of(DATA_CHANNEL), chunk]), done),
  });
  // A pod that has just died refuses so fast that the error comes with the handshake, before any request listens.
  stream.on("error", () => undefined);
  const webSocket = await new WebSocketHandler(cluster.config)
    .connect(path, null, (channel, bytes) => {
      const data = greeted.has(channel) ? bytes : bytes.subarray(2);
      greeted.add(channel);
      if (data.length > 0 && channel === DATA_CHANNEL) stream.push(data);
      else if (data.length > 0) stream.destroy(new Error(data.toString()));
      return true;
    })
    .catch((error: unknown) => {
      throw new Error(`port-forward to pod ${namespace}/${pod} failed: ${messageOf(error)}`);
    });
  finished(stream, () => webSocket.terminate());
  if (stream.errored) throw stream.errored;
  webSocket.on("close", () => stream.push(null));
  // What an HTTP agent calls on a socket that it keeps.
  const unchanged = (): Duplex => stream;
  return Object.assign(stream, { setKeepAlive: unchanged, setTimeout: unchanged, ref: unchanged, unref: unchanged });
}

/**
 * HTTP to a Service from outside the cluster. Unlike the API server's service proxy, a port-forward also passes
 * network policies. Each new connection looks for a ready pod, so a restarted one is found again.
 */
export class PortForwardAgent extends Agent {
  constructor(
    private readonly cluster: Cluster,
    private readonly service: ServicePort,
  ) {
    super({ keepAlive: true });
  }

  override createConnection(_options: unknown, done: (error: Error | null, stream: Duplex) => void): undefined {
    findReadyPod(this.cluster, this.service)
      .then((target) => connect(this.cluster, this.service.namespace, target))
      .then((stream) => done(null, stream), done as (error: unknown) => void);
  }
}
