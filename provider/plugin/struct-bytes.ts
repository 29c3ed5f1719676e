import { BinaryReader, BinaryWriter } from "google-protobuf";
import structPb from "google-protobuf/google/protobuf/struct_pb.js";

// The library makes message objects for each JSON value, which is slow with a fleet, and the engine sends Structs that
// nobody reads. So a Struct only keeps its bytes, and these go straight to and from JSON.
// On Node 26, the library's codec adds about 0.5 s to an `up` of 100 deployments that has nothing to do.

const bytesOf = new WeakMap<structPb.Struct, Uint8Array>();

structPb.Struct.deserializeBinaryFromReader = (struct, reader) => {
  const start = reader.getCursor();
  while (reader.nextField()) reader.skipField();
  bytesOf.set(struct, reader.getBuffer().subarray(start, reader.getCursor()));
  return struct;
};

structPb.Struct.serializeBinaryToWriter = (struct, writer) => {
  const bytes = bytesOf.get(struct) ?? new Uint8Array();
  writer.writeSerializedMessage(bytes, 0, bytes.length);
};

/** The field numbers of struct.proto. */
const VALUE = { null: 1, number: 2, string: 3, boolean: 4, struct: 5, list: 6 };
const ENTRY = { key: 1, value: 2 };
const ITEM = 1;

function eachField(reader: BinaryReader, read: (field: number) => void): void {
  reader.readMessage(undefined, () => {
    while (reader.nextField()) read(reader.getFieldNumber());
  });
}

/** The engine sends keys in a random order, which must not reach a list that is made from them, and so the hash. */
function inKeyOrder(entries: [string, unknown][]): Record<string, unknown> {
  return Object.fromEntries(entries.sort(([one], [other]) => (one < other ? -1 : 1)));
}

function readValue(reader: BinaryReader): unknown {
  let value: unknown = null;
  eachField(reader, (field) => {
    if (field === VALUE.string) value = reader.readString();
    else if (field === VALUE.number) value = reader.readDouble();
    else if (field === VALUE.boolean) value = reader.readBool();
    else if (field === VALUE.struct) value = inKeyOrder(readItems(reader, readEntry));
    else if (field === VALUE.list) value = readItems(reader, readValue);
    else reader.skipField();
  });
  return value;
}

function readEntry(reader: BinaryReader): [string, unknown] {
  const entry: [string, unknown] = ["", null];
  eachField(reader, (field) => {
    if (field === ENTRY.key) entry[0] = reader.readString();
    else entry[1] = readValue(reader);
  });
  return entry;
}

function readItems<T>(reader: BinaryReader, read: (reader: BinaryReader) => T): T[] {
  const items: T[] = [];
  eachField(reader, () => items.push(read(reader)));
  return items;
}

export function decodeStruct(struct: structPb.Struct | undefined): Record<string, unknown> {
  const reader = new BinaryReader(struct && bytesOf.get(struct));
  const entries: [string, unknown][] = [];
  while (reader.nextField()) entries.push(readEntry(reader));
  return inKeyOrder(entries);
}

function writeValue(writer: BinaryWriter, field: number, value: unknown): void {
  writer.writeMessage(field, true, () => {
    if (typeof value === "string") writer.writeString(VALUE.string, value);
    else if (typeof value === "number") writer.writeDouble(VALUE.number, value);
    else if (typeof value === "boolean") writer.writeBool(VALUE.boolean, value);
    else if (value === null || value === undefined) writer.writeEnum(VALUE.null, 0);
    else if (!Array.isArray(value)) writer.writeMessage(VALUE.struct, true, () => writeEntries(writer, value));
    else writer.writeMessage(VALUE.list, true, () => value.forEach((item) => writeValue(writer, ITEM, item)));
  });
}

function writeEntries(writer: BinaryWriter, object: object): void {
  for (const [key, value] of Object.entries(object)) {
    if (value === undefined) continue;
    writer.writeMessage(ITEM, true, () => {
      writer.writeString(ENTRY.key, key);
      writeValue(writer, ENTRY.value, value);
    });
  }
}

/** As in JSON, an undefined field is none, and an undefined item is null. */
export function encodeStruct(object: object): structPb.Struct {
  const [struct, writer] = [new structPb.Struct(), new BinaryWriter()];
  writeEntries(writer, object);
  bytesOf.set(struct, writer.getResultBuffer());
  return struct;
}
