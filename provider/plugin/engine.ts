import { credentials } from "@grpc/grpc-js";
import { EngineClient } from "@pulumi/pulumi/proto/engine_grpc_pb";
import { LogRequest, LogSeverity } from "@pulumi/pulumi/proto/engine_pb";
import { throttle } from "es-toolkit";
import type { Reporter } from "../rollout/narrate";

/** Only the last status of each such period is sent. Nobody could read the others, and the engine is busy. */
const STATUS_DELAY_MS = 100;

/** The engine's log, which shows messages beside the resource that they are about. */
export class Engine {
  private client?: EngineClient;

  constructor(readonly address: string) {}

  /** Messages arrive in order. `flushed` tells when all have, which must be before the call returns. */
  reporter(urn: string): Reporter & { flushed(): Promise<void> } {
    let queue = Promise.resolve();
    const log = (severity: LogSeverity, message: string, isEphemeral = false): void => {
      const request = new LogRequest()
        .setSeverity(severity)
        .setMessage(`${message}\n`)
        .setUrn(urn)
        .setEphemeral(isEphemeral);
      const client = (this.client ??= new EngineClient(this.address, credentials.createInsecure(), {
        "grpc.enable_http_proxy": 0,
      }));
      queue = queue.then(() => new Promise((resolve) => client.log(request, () => resolve())));
    };
    const status = throttle(
      (message: string) => log(LogSeverity.INFO, message.replaceAll("\n", "; "), true),
      STATUS_DELAY_MS,
      { edges: ["trailing"] },
    );
    return {
      status,
      info: (message) => log(LogSeverity.INFO, message),
      warn: (message) => log(LogSeverity.WARNING, message),
      flushed: () => {
        status.flush();
        return queue;
      },
    };
  }
}
