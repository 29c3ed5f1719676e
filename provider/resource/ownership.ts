import { identify, isSameCluster } from "../kubernetes/cluster-identity";
import { unlessAborted } from "../kubernetes/http";
import { type Holdings, readHoldings } from "../rollout/holdings";
import { type DeploymentId, formatId } from "../rollout/ledger";
import type { Guard } from "../rollout/observer";
import type { Call } from "./context";
import type { Identity } from "./state";

export class NotOurs extends Error {}

/** Lets through a ledger that names this resource, under its present URN or the one from before an alias. */
export function ownerGuard(id: DeploymentId, urn: string, identity?: Identity): Guard {
  return ({ stored }) => {
    if (!stored || [urn, identity?.urn].includes(stored.ledger.owner)) return;
    throw new NotOurs(
      `${formatId(id)} belongs to ${stored.ledger.owner}. If that is this resource under an old name, give it an alias. Otherwise choose another metadata.name or namespace`,
    );
  };
}

/** A ledger with the UID that state knows proves the cluster. Without it, another cluster must not pass for "deleted". */
export async function findHoldings(
  { provider: { session }, signal }: Call,
  id: DeploymentId,
  identity?: Identity,
): Promise<Holdings> {
  const holdings = await unlessAborted(readHoldings(session, id, identity?.ownerUid), signal);
  const isProven =
    identity?.ownerUid !== undefined &&
    (holdings.stored ? holdings.stored.uid === identity.ownerUid : holdings.objects.length > 0);
  if (identity && !isProven && !isSameCluster(identity.cluster, await identify(session.cluster, signal))) {
    throw new Error(
      `${formatId(id)} was deployed to another cluster than the one at ${session.cluster.server}. Point the kubeconfig and context back at it. To move it, change the provider's clusterIdentifier; if that cluster is gone for good, use pulumi state delete`,
    );
  }
  return holdings;
}
