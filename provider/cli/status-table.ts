import { styleText } from "node:util";
import Table from "cli-table3";
import prettyMs from "pretty-ms";
import type { DeploymentId } from "../rollout/ledger";
import type { Phase, VersionOutput } from "../spec/outputs";

export interface DeploymentStatus extends DeploymentId {
  /** The URN of the Pulumi resource. */
  owner: string;
  drainDelaySeconds: number;
  versions: (VersionOutput & { availableReplicas: number })[];
}

export interface OrphanStatus extends DeploymentId {
  version: string;
  deploymentId: string;
  url: string;
  services: string[];
  unfinishedInvocations?: number;
}

/** What `status -o json` prints. */
export interface Status {
  deployments: DeploymentStatus[];
  orphans: OrphanStatus[];
  errors: string[];
}

const COLOURS: Record<Phase, Parameters<typeof styleText>[0]> = {
  candidate: "cyan",
  latest: "green",
  draining: "yellow",
  drained: "yellow",
  retired: "dim",
  failed: "red",
};
const EDGES = ["top", "top-mid", "top-left", "top-right", "bottom", "bottom-mid", "bottom-left", "bottom-right"];
const RULES = ["left", "left-mid", "mid", "mid-mid", "right", "right-mid", "middle"];

const duration = (milliseconds: number): string =>
  prettyMs(Math.ceil(Math.max(1, milliseconds) / 1000) * 1000, { unitCount: 2 });

function table(head: string[], rows: (string | number | undefined)[][]): string {
  const chars = Object.fromEntries([...EDGES, ...RULES].map((part) => [part, ""]));
  const grid = new Table({ head, chars, style: { head: [], border: [], "padding-left": 0, "padding-right": 2 } });
  grid.push(...rows.map((row) => row.map((cell) => cell ?? "-")));
  return grid.toString().replace(/ +$/gm, "");
}

/** The delay runs from when a sweep or an `up` first sees the version drained. */
function whenItGoes({ phase, heldBy, removeAt }: VersionOutput, delaySeconds: number, now: number): string | undefined {
  const after = (event: string): string =>
    delaySeconds > 0 ? `${duration(delaySeconds * 1000)} after ${event}` : `with ${event}`;
  if (phase !== "draining" && phase !== "drained") return undefined;
  switch (heldBy?.reason) {
    case "UnfinishedInvocations":
      return after("its last work");
    case "DrainDelay":
      return removeAt ? `in ${duration(Date.parse(removeAt) - now)}` : after("the next sweep");
    case "Confirming":
    case undefined:
      return "with the next sweep";
    default:
      return "not by itself";
  }
}

export function formatStatus(
  { deployments, orphans }: Status,
  { now, showsNamespace }: { now: number; showsNamespace: boolean },
): string {
  const versions = deployments.flatMap(({ namespace, drainDelaySeconds, versions }) =>
    versions.map((version) => ({ ...version, namespace, goes: whenItGoes(version, drainDelaySeconds, now) })),
  );
  const scoped = <T>(namespace: T, cells: T[]): T[] => (showsNamespace ? [namespace, ...cells] : cells);
  const versionTable = table(
    scoped("NAMESPACE", ["VERSION", "REV", "PHASE", "PODS", "IMAGE", "AGE", "WORK", "HELD BY", "GOES"]),
    versions.map((version) =>
      scoped(version.namespace, [
        version.name,
        version.revision,
        styleText(COLOURS[version.phase], version.phase),
        `${version.availableReplicas}/${version.replicas}`,
        version.images.join(","),
        duration(now - Date.parse(version.createdAt)),
        version.unfinishedInvocations,
        version.heldBy?.reason === "Confirming" ? undefined : version.heldBy?.reason,
        version.goes,
      ]),
    ),
  );
  const holds = versions.flatMap(({ namespace, name, heldBy }) =>
    heldBy && !["DrainDelay", "Confirming"].includes(heldBy.reason)
      ? `${scoped(namespace, [name]).join("/")}: ${heldBy.message}`
      : [],
  );
  const orphanTable = table(
    scoped("NAMESPACE", ["ORPHAN", "DEPLOYMENT ID", "SERVICES", "WORK"]),
    orphans.map(({ namespace, version, deploymentId, services, unfinishedInvocations }) =>
      scoped(namespace, [version, deploymentId, services.join(","), unfinishedInvocations]),
    ),
  );
  const orphanNote =
    "An orphan is registered, but its objects are gone. `pulumi-restate sweep --orphans` removes those with no work.";
  return [
    versions.length > 0 && versionTable,
    holds.join("\n"),
    orphans.length > 0 && `${orphanTable}\n\n${orphanNote}`,
  ]
    .flatMap((section) => (section ? `${section}\n` : []))
    .join("\n");
}
