// What a plugin has to load unless it writes its own gRPC, protobuf and YAML, and the calls that it has to make.
export { Server } from "@grpc/grpc-js";
export { ResourceProviderService } from "@pulumi/pulumi/proto/provider_grpc_pb.js";
export { parseAllDocuments } from "yaml";
export { look, rollOutNext } from "./bare-calls.ts";
