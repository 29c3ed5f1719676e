import { Metadata, type StatusObject, status } from "@grpc/grpc-js";
import { ErrorResourceInitFailed } from "@pulumi/pulumi/proto/provider_pb";
import { Status } from "@pulumi/pulumi/proto/status_pb";
import { Any } from "google-protobuf/google/protobuf/any_pb";
import { messageOf } from "../kubernetes/http";
import { inputsIn } from "../resource/state";
import { PartialFailure } from "../resource/context";
import { toStruct } from "./struct";

/** A partial failure carries the state to store, in the trailer where gRPC keeps an error's details. */
export function toStatus(error: unknown): StatusObject {
  const details = messageOf(error);
  const metadata = new Metadata();
  if (error instanceof PartialFailure) {
    const failure = new ErrorResourceInitFailed()
      .setId(error.id)
      .setProperties(toStruct(error.state))
      .setInputs(toStruct(inputsIn(error.state)))
      .setReasonsList([details]);
    const packed = new Any();
    packed.pack(failure.serializeBinary(), "pulumirpc.ErrorResourceInitFailed");
    const full = new Status().setCode(status.UNKNOWN).setMessage(details).setDetailsList([packed]);
    metadata.add("grpc-status-details-bin", Buffer.from(full.serializeBinary()));
  }
  return { code: status.UNKNOWN, details, metadata };
}
