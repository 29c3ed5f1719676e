import { gunzipSync, gzipSync } from "node:zlib";
import { type DataObject, type ReplicaSet, type Service, typeOf } from "../kubernetes/objects";
import type { Target } from "../restate/target";
import { recordName } from "../spec/names";
import { InvalidInputs, problem } from "../spec/problems";
import { type Marked, perObject } from "../spec/values";
import { FORMAT_VERSION, NewerFormat, type VersionIdentity } from "./ledger";

const RECORD_TYPE = "pulumi.restate.dev/record";
const RECORD_KEY = "record.json.gz";
const MAX_RECORD_BYTES = 1_000_000;

/** A version's objects, less what changes in place: size, labels, annotations. */
export interface Manifests {
  replicaSet: ReplicaSet;
  service: Service;
  configs: DataObject[];
}

/** All that is needed to run a version again. New inputs cannot rebuild an old version, so this is kept in a Secret. */
export interface VersionRecord {
  identity: VersionIdentity;
  /** The checked inputs that last asked for this version, and which of their paths are secret. */
  inputs: Marked;
  /** The stack's inputs while `rollbackTo` serves this version. Import returns them. */
  rollbackInputs?: Marked;
  /** Spares the slow key derivation while the secret configuration is unchanged. */
  secretDigest?: string;
  target: Target;
  manifests: Manifests;
}

export function isRecord(object: DataObject): boolean {
  return object.type === RECORD_TYPE;
}

export const decodeRecord = perObject((secret: DataObject): VersionRecord => {
  const json = gunzipSync(Buffer.from(secret.data?.[RECORD_KEY] ?? "", "base64")).toString();
  const { formatVersion, ...record } = JSON.parse(json) as VersionRecord & { formatVersion: number };
  if (formatVersion > FORMAT_VERSION) throw new NewerFormat(`The Secret ${secret.metadata.name}`, formatVersion);
  return record;
});

export function encodeRecord(namespace: string, record: VersionRecord): DataObject {
  const bytes = gzipSync(JSON.stringify({ formatVersion: FORMAT_VERSION, ...record }));
  if (bytes.length > MAX_RECORD_BYTES) {
    const reason = `and the auto-named objects that it refers to take ${bytes.length} bytes compressed, over the limit of ${MAX_RECORD_BYTES}. Give the largest a fixed name, or move its content into the image`;
    throw new InvalidInputs([problem(["spec", "template"], reason)]);
  }
  return {
    ...typeOf("Secret"),
    metadata: { namespace, name: recordName(record.identity.name) },
    type: RECORD_TYPE,
    data: { [RECORD_KEY]: bytes.toString("base64") },
  };
}
