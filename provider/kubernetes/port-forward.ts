import { once } from "node:events";
import { Agent } from "node:http";
import { Duplex, finished } from "node:stream";
import { sample } from "es-toolkit";
import { type ClientOptions, WebSocket } from "ws";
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

const PROTOCOL = "v4.channel.k8s.io";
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

/** One TCP connection to a pod. A message's first byte names its channel, and a channel's first two repeat the port. */
async function connect(cluster: Cluster, namespace: string, { pod, port }: PodPort): Promise<Duplex> {
  const greeted = new Set<number | undefined>();
  const url = `${cluster.server}${pathOf(reference("Pod", namespace, pod))}/portforward?ports=${port}`;
  // These options hold the cluster's agent, so a connection that is open already is taken over.
  const options = (await cluster.requestOptions()) as ClientOptions;
  const webSocket = new WebSocket(url, PROTOCOL, { ...options, perMessageDeflate: false });
  const stream = new Duplex({
    allowHalfOpen: false,
    read: () => undefined,
    write: (chunk: Buffer, _encoding, done) => webSocket.send(Buffer.concat([Buffer.of(DATA_CHANNEL), chunk]), done),
  });
  // A pod that has just died refuses so fast that the error comes with the handshake, before any request listens.
  stream.on("error", () => undefined);
  webSocket.on("error", (error) => stream.destroy(error));
  webSocket.on("message", (message: Buffer) => {
    const [channel] = message;
    const data = message.subarray(greeted.has(channel) ? 1 : 3);
    greeted.add(channel);
    if (data.length > 0 && channel === DATA_CHANNEL) stream.push(data);
    else if (data.length > 0) stream.destroy(new Error(data.toString()));
  });
  await once(webSocket, "open").catch((error: unknown) => {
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
 * network policies. Connections go to one pod, so that a read sees the write before it. When one of them ends, the
 * next looks for a ready pod again.
 */
export class PortForwardAgent extends Agent {
  private target?: Promise<PodPort>;

  constructor(
    private readonly cluster: Cluster,
    private readonly service: ServicePort,
  ) {
    super({ keepAlive: true });
  }

  override createConnection(_options: unknown, done: (error: Error | null, stream: Duplex) => void): undefined {
    const forget = (): void => (this.target = undefined);
    (this.target ??= findReadyPod(this.cluster, this.service))
      .then((target) => connect(this.cluster, this.service.namespace, target))
      .then(
        (stream) => done(null, stream.on("close", forget)),
        (error: unknown) => {
          forget();
          (done as (error: unknown) => void)(error);
        },
      );
  }
}
