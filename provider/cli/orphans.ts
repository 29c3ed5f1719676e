import { uniqBy } from "es-toolkit";
import { messageOf } from "../kubernetes/http";
import { type DataObject, reference } from "../kubernetes/objects";
import type { Admin } from "../restate/admin";
import type { Registration } from "../restate/catalog";
import { RestateError } from "../restate/errors";
import { resolveDestination } from "../rollout/desired";
import { decodeLedger, type DeploymentId } from "../rollout/ledger";
import { countOf, workNeeding } from "../rollout/planner/work";
import { ledgerName, REGISTRATION } from "../spec/names";
import { parseInputs } from "../spec/validate";
import { isInScope, type Scope } from "./scope";
import type { Survey } from "./survey";

/** A registration of ours whose objects are gone. */
export interface Orphan extends DeploymentId {
  version: string;
  admin: Admin;
  registration: Registration;
  /** Absent if Restate did not say. */
  unfinished?: number;
}

const ENDPOINT_UNREACHABLE = "META0003";

async function namedAdmin({ session, signal, restate: register }: Scope): Promise<Admin[]> {
  if (!register) return [];
  const admin = { token: process.env.RESTATE_AUTH_TOKEN?.trim() || undefined };
  const inputs = parseInputs({ spec: { template: {}, restate: { register, admin } } });
  const lookup = { cluster: () => session.cluster, clusterDomain: "cluster.local", signal };
  return [session.admin((await resolveDestination(inputs, lookup)).target)];
}

async function hasObjects({ session: { cluster }, signal }: Scope, suspect: Orphan): Promise<boolean> {
  const { namespace, name, version, registration } = suspect;
  const [ledger, ...workload] = await Promise.all([
    cluster.get<DataObject>(reference("ConfigMap", namespace, ledgerName(name)), { signal }),
    cluster.get(reference("ReplicaSet", namespace, version), { signal }),
    cluster.get(reference("Service", namespace, version), { signal }),
  ]);
  return workload.some(Boolean) || (!!ledger && decodeLedger(ledger).uid === registration.metadata[REGISTRATION.owner]);
}

/** One Restate may serve several clusters. A version that answers a dry run lives in another, and is no orphan. */
async function answers({ admin, registration }: Orphan, signal: AbortSignal): Promise<boolean> {
  try {
    await admin.discover({ ...registration, useHttp11: registration.usesHttp11 }, signal);
    return true;
  } catch (error) {
    if (error instanceof RestateError && error.code) return error.code !== ENDPOINT_UNREACHABLE;
    throw error;
  }
}

async function orphansAt(scope: Scope, admin: Admin, known: Set<string>): Promise<Orphan[]> {
  const { catalog, outage } = await admin.catalog(performance.now() - 1_000);
  if (outage) throw new Error(outage.message);
  const suspects = [...catalog.byId.values()].flatMap((registration): Orphan[] => {
    const [namespace, name] = registration.metadata[REGISTRATION.id]?.split("/") ?? [];
    const version = registration.metadata[REGISTRATION.version];
    const isSuspect =
      namespace && name && version && !known.has(registration.id) && isInScope(scope, { namespace, name });
    return isSuspect ? [{ namespace, name, version, admin, registration }] : [];
  });
  const alive = await Promise.all(
    suspects.map(async (suspect) => (await hasObjects(scope, suspect)) || answers(suspect, scope.signal)),
  );
  const orphans = suspects.filter((_, index) => !alive[index]);
  const scan = orphans.length > 0 ? (await admin.work(performance.now())).scans.at(-1) : undefined;
  return orphans.map((orphan) => {
    const question = { deploymentId: orphan.registration.id, takesAlong: () => true, hasPods: true };
    return { ...orphan, unfinished: scan && countOf(workNeeding(scan, question)) };
  });
}

/** Searches the Restates that the surveyed deployments use, and the one that `--restate` names. */
export async function findOrphans(
  scope: Scope,
  surveys: Survey[],
  onError: (message: string) => void,
): Promise<Orphan[]> {
  const versions = surveys.flatMap(({ look }) => look.observation.stored?.ledger.versions ?? []);
  const known = new Set(versions.flatMap(({ deploymentId }) => deploymentId ?? []));
  const reachable = surveys.filter(({ outages }) => outages.length === 0).flatMap(({ admins }) => admins);
  const searches = uniqBy([...(await namedAdmin(scope)), ...reachable], ({ where }) => where).map((admin) =>
    orphansAt(scope, admin, known).catch((error: unknown) => {
      onError(`could not search for orphans: ${messageOf(error)}`);
      return [];
    }),
  );
  // Two addresses may lead to one server.
  return uniqBy((await Promise.all(searches)).flat(), ({ registration }) => registration.id);
}
