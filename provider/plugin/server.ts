import { setMaxListeners } from "node:events";
import type { Socket } from "node:net";
import { type handleUnaryCall, Server, ServerCredentials } from "@grpc/grpc-js";
import { PluginInfo } from "@pulumi/pulumi/proto/plugin_pb";
import { ResourceProviderService } from "@pulumi/pulumi/proto/provider_grpc_pb";
import * as rpc from "@pulumi/pulumi/proto/provider_pb";
import { Empty } from "google-protobuf/google/protobuf/empty_pb";
import { version } from "../../package.json";
import { type Call, Provider } from "../resource/context";
import { DEPLOYMENT_TYPE } from "../spec/names";
import type { Marked } from "../spec/values";
import { checkConfig, diffConfig, settingsIn } from "./configuration";
import { Engine } from "./engine";
import { toStatus } from "./errors";
import * as resources from "./resources";
import { fromStruct } from "./struct";

export interface Plugin {
  accept(socket: Socket): void;
  /** Stops what is under way, and resolves once each call has answered, to whether there were any. */
  cancel(): Promise<boolean>;
}

/** Parts that most runs never need, and so are loaded on demand. */
export interface Extras {
  schema(): string;
  construct(
    request: rpc.ConstructRequest,
    context: { settings: Marked; engineAddress: string },
  ): Promise<rpc.ConstructResponse>;
}

interface ResourceRequest {
  getUrn(): string;
  getTimeout?(): number;
}

/** The longest delay that a timer takes. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export function startPlugin(engineAddress: string, extras: Extras): Plugin {
  const engine = new Engine(engineAddress);
  const cancellation = new AbortController();
  setMaxListeners(0, cancellation.signal);
  const underWay = new Set<Promise<void>>();
  let settings: Marked = { value: {}, secrets: [] };
  let provider: Provider | undefined;

  const unary =
    <Request, Response>(
      handle: (request: Request) => Response | Promise<Response>,
    ): handleUnaryCall<Request, Response> =>
    ({ request }, respond) => {
      const answered = Promise.resolve(request)
        .then(handle)
        .then(
          (response) => respond(null, response),
          (error: unknown) => respond(toStatus(error)),
        )
        .finally(() => underWay.delete(answered));
      underWay.add(answered);
    };

  const onResource = <Request extends ResourceRequest, Response>(
    handle: (call: Call, request: Request) => Promise<Response>,
  ): handleUnaryCall<Request, Response> =>
    unary(async (request: Request) => {
      const urn = request.getUrn();
      if (!urn.includes(`${DEPLOYMENT_TYPE}::`)) throw new Error(`${urn} is not of a type that this provider manages`);
      const timeoutMs = Math.min(MAX_TIMEOUT_MS, Math.ceil((request.getTimeout?.() ?? 0) * 1000));
      const signal =
        timeoutMs > 0 ? AbortSignal.any([cancellation.signal, AbortSignal.timeout(timeoutMs)]) : cancellation.signal;
      setMaxListeners(0, signal);
      const reporter = engine.reporter(urn);
      provider ??= new Provider(settingsIn(settings.value));
      return handle({ provider, urn, reporter, signal }, request).finally(() => reporter.flushed());
    });

  const server = new Server({ "grpc.max_receive_message_length": -1, "grpc.enable_channelz": 0 });
  server.addService(ResourceProviderService, {
    getPluginInfo: unary(() => new PluginInfo().setVersion(version)),
    getSchema: unary(() => new rpc.GetSchemaResponse().setSchema(extras.schema())),
    checkConfig: unary(checkConfig),
    diffConfig: unary(diffConfig),
    configure: unary((request: rpc.ConfigureRequest) => {
      const { value, secrets } = fromStruct(request.getArgs());
      settings = { value: settingsIn(value), secrets };
      return new rpc.ConfigureResponse().setAcceptsecrets(true).setSupportspreview(true);
    }),
    check: onResource(resources.check),
    diff: onResource(resources.diff),
    create: onResource(resources.create),
    read: onResource(resources.read),
    update: onResource(resources.update),
    delete: onResource(resources.remove),
    construct: unary(async (request: rpc.ConstructRequest) => {
      // The other bundle has its own copy of the class, which the stub would refuse.
      const response = await extras.construct(request, { settings, engineAddress });
      return rpc.ConstructResponse.deserializeBinary(response.serializeBinary());
    }),
    cancel: unary(() => {
      cancellation.abort();
      return new Empty();
    }),
  });
  const injector = server.createConnectionInjector(ServerCredentials.createInsecure());
  return {
    accept: (socket) => injector.injectConnection(socket),
    cancel: async () => {
      cancellation.abort();
      return (await Promise.all(underWay)).length > 0;
    },
  };
}
