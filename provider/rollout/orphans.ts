import { setTimeout as sleep } from "node:timers/promises";
import type { Admin } from "../restate/admin";
import type { Registration } from "../restate/catalog";
import type { Scan, WorkGroup } from "../restate/scan";
import { describeWork, isConfirmed, workNeeding } from "./planner/work";

export interface Orphans {
  removed: Registration[];
  kept: { registration: Registration; reason: string }[];
}

/**
 * Deregisters deployments whose objects are gone, as after a deleted namespace. One with work stays unless forced,
 * because deploying the same version again would let that work finish.
 */
export async function removeOrphans(
  admin: Admin,
  orphans: Registration[],
  { signal, force }: { signal: AbortSignal; force?: boolean },
): Promise<Orphans> {
  const workOf = (scan: Scan, { id }: Registration): WorkGroup[] =>
    workNeeding(scan, { deploymentId: id, takesAlong: () => true, hasPods: true });
  const result: Orphans = { removed: [], kept: [] };
  const isRouted = (scan: Scan, { id }: Registration): boolean => [...scan.routes.values()].includes(id);
  const remaining = new Set(orphans);
  while (remaining.size > 0) {
    const { scans, outage } = await admin.work(performance.now());
    const last = scans.at(-1);
    const keep = (registration: Registration, reason: string): void => {
      if (remaining.delete(registration)) result.kept.push({ registration, reason });
    };
    for (const registration of force ? [] : remaining) {
      if (!last?.deployments.has(registration.id)) keep(registration, outage?.message ?? "Restate's answer lacks it");
      else if (workOf(last, registration).length > 0)
        keep(registration, describeWork(workOf(last, registration), registration.id));
    }
    const due = [...remaining].filter(
      (registration) =>
        force === true ||
        isConfirmed(scans, (scan) => scan.deployments.has(registration.id) && workOf(scan, registration).length === 0),
    );
    // Those that get no calls go first, so that routing never falls back to them.
    const unrouted = [...remaining].filter((registration) => last && !isRouted(last, registration));
    for (const registration of due.filter((candidate) => unrouted.length === 0 || unrouted.includes(candidate))) {
      await admin.deregister(registration.id, signal);
      remaining.delete(registration);
      result.removed.push(registration);
    }
    if (remaining.size > 0) await sleep(admin.scanIntervalMs, undefined, { signal });
  }
  return result;
}
