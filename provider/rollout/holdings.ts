import { hasStatus } from "../kubernetes/cluster";
import { type DataObject, type Kind, type KubeObject, typeOf } from "../kubernetes/objects";
import { LABELS, ledgerName } from "../spec/names";
import { decodeLedger, type DeploymentId, isLedger } from "./ledger";
import type { Observation } from "./model";
import { decodeRecord, isRecord } from "./record";
import type { Session } from "./session";

export const USUAL_KINDS: Kind[] = ["ConfigMap", "Secret", "ReplicaSet", "Service"];

/** What a deployment has in the cluster. */
export type Holdings = Pick<Observation, "stored" | "objects" | "records" | "secretsHidden">;

/** `ownerUid` finds the objects of a ledger that is lost. */
export async function readHoldings(
  session: Session,
  { namespace, name }: DeploymentId,
  ownerUid?: string,
): Promise<Holdings> {
  let secretsHidden = false;
  const read = async (kinds: Kind[]): Promise<KubeObject[]> => {
    const lists = kinds.map((kind) =>
      session
        .store(typeOf(kind), namespace)
        .ownedBy(name)
        .catch((error: unknown) => {
          if (kind !== "Secret" || !hasStatus(error, 403)) throw error;
          secretsHidden = true;
          return [];
        }),
    );
    return (await Promise.all(lists)).flat();
  };
  const usual = await read(USUAL_KINDS);
  const found = usual.find(
    (object) => object.kind === "ConfigMap" && object.metadata.name === ledgerName(name) && isLedger(object),
  );
  const stored = found && decodeLedger(found);
  const uid = stored?.uid ?? ownerUid;
  const objects = [...usual, ...(await read(stored?.ledger.extraKinds ?? []))].filter(
    ({ metadata }) => uid !== undefined && metadata.labels?.[LABELS.owner] === uid && !metadata.deletionTimestamp,
  );
  const records = (objects as DataObject[]).filter(isRecord).map(decodeRecord);
  return { stored, objects, records: new Map(records.map((record) => [record.identity.name, record])), secretsHidden };
}
