import rpc from "@pulumi/pulumi/proto/provider_pb.js";
import { once } from "es-toolkit";
import emptyPb from "google-protobuf/google/protobuf/empty_pb.js";
import { check as checkInputs } from "../resource/check.ts";
import type { Call } from "../resource/context.ts";
import { deploy } from "../resource/deploy.ts";
import { destroy } from "../resource/destroy.ts";
import { diff as diffInputs } from "../resource/diff.ts";
import { keepHeapSmall } from "../resource/memory.ts";
import { preview } from "../resource/preview.ts";
import { read as readState } from "../resource/read.ts";
import { decodeState } from "../resource/state.ts";
import type { Intent } from "../resource/goal.ts";
import { formatPath } from "../inputs/values.ts";
import { toCheckResponse } from "./configuration.ts";
import { fromStruct, toStruct } from "./struct.ts";

// From protobuf messages to resource/ and back, and nothing else.

const { Kind } = rpc.PropertyDiff;
const KINDS = { add: Kind.ADD, delete: Kind.DELETE, update: Kind.UPDATE };

/** Runs that only look are short, and faster with V8's own flags. */
const beforeWriting = once(() => keepHeapSmall({ largeMegabytes: 160 }));

function rollOut(call: Call, intent: Intent): ReturnType<typeof deploy> {
  beforeWriting();
  return deploy(call, intent);
}

export async function check(call: Call, request: rpc.CheckRequest): Promise<rpc.CheckResponse> {
  const name = request.getName() || (request.getUrn().split("::").at(-1) ?? "");
  const { inputs, problems } = await checkInputs(call, {
    name,
    olds: fromStruct(request.getOlds()),
    news: fromStruct(request.getNews()),
  });
  return toCheckResponse(inputs, problems);
}

export async function diff(call: Call, request: rpc.DiffRequest): Promise<rpc.DiffResponse> {
  const { changes, replaces, isDue } = await diffInputs(call, {
    id: request.getId(),
    state: fromStruct(request.getOlds()),
    inputs: fromStruct(request.getNews()),
    ignoreChanges: request.getIgnorechangesList(),
  });
  const { DIFF_SOME, DIFF_NONE } = rpc.DiffResponse.DiffChanges;
  const response = new rpc.DiffResponse()
    .setChanges(changes.length > 0 || isDue ? DIFF_SOME : DIFF_NONE)
    .setDiffsList([...new Set(changes.map(({ path }) => String(path[0]))), ...(isDue ? ["versions"] : [])])
    .setReplacesList(replaces.length > 0 ? ["metadata"] : [])
    .setHasdetaileddiff(!isDue);
  const note = (path: string, kind: rpc.PropertyDiff.Kind): unknown =>
    response.getDetaileddiffMap().set(path, new rpc.PropertyDiff().setKind(kind).setInputdiff(true));
  for (const { path, kind } of changes) note(formatPath(path), KINDS[kind]);
  for (const field of replaces) note(`metadata.${field}`, Kind.UPDATE_REPLACE);
  return response;
}

export async function create(call: Call, request: rpc.CreateRequest): Promise<rpc.CreateResponse> {
  const intent = { inputs: fromStruct(request.getProperties()) };
  const { id, state } = request.getPreview()
    ? { id: "", state: await preview(call, intent) }
    : await rollOut(call, intent);
  return new rpc.CreateResponse().setId(id).setProperties(toStruct(state));
}

export async function update(call: Call, request: rpc.UpdateRequest): Promise<rpc.UpdateResponse> {
  const intent = {
    inputs: fromStruct(request.getNews()),
    state: decodeState(fromStruct(request.getOlds())),
    ignoreChanges: request.getIgnorechangesList(),
  };
  const state = request.getPreview() ? await preview(call, intent) : (await rollOut(call, intent)).state;
  return new rpc.UpdateResponse().setProperties(toStruct(state));
}

export async function read(call: Call, request: rpc.ReadRequest): Promise<rpc.ReadResponse> {
  const state = fromStruct(request.getProperties());
  const found = await readState(call, { id: request.getId(), state: state.value.__identity ? state : undefined });
  const response = new rpc.ReadResponse();
  if (found) response.setId(request.getId()).setProperties(toStruct(found.state)).setInputs(toStruct(found.inputs));
  return response;
}

export async function remove(call: Call, request: rpc.DeleteRequest): Promise<emptyPb.Empty> {
  beforeWriting();
  await destroy(call, { id: request.getId(), state: fromStruct(request.getProperties()) });
  return new emptyPb.Empty();
}
