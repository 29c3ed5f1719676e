import { uniq } from "es-toolkit";
import type { Unmoved } from "../../inputs/outputs.ts";
import { plural } from "../../inputs/text.ts";
import { type DeploymentId, latestOf, type Ledger, type Version } from "../../ledger/ledger.ts";
import type { WorkGroup } from "../../restate/scan.ts";
import { ownCommand, restateCommand } from "../commands.ts";
import { registrationOf, type Snapshot } from "../snapshot.ts";
import { countOf, describeStates } from "./work.ts";

// The words for work that holds a version.

/** What the last move or rescue had to leave on a version, if that was towards the version that is latest now. */
export function unmovedOf(ledger: Ledger, { rescued, moved }: Version): Unmoved[] {
  const current = [moved, rescued].filter((report) => report?.to === latestOf(ledger)?.name);
  return current[0]?.left ?? [];
}

/** As in "3 of Order/run differ at step `charge`". */
export const describeUnmoved = ({ count, handler, reason }: Unmoved): string =>
  `${count} of ${handler} ${reason.startsWith("they ") ? reason.slice("they ".length) : `stay, as ${reason}`}`;

/** The calls that a rescue has left failing, and the commands that end them. */
export function describeStuck(id: DeploymentId, { name, deploymentId, rescued }: Version): string[] {
  const { left = [] } = rescued ?? {};
  if (!deploymentId || !left[0]) return [];
  const { example } = left[0];
  const list = restateCommand(id, `invocations list --deployment ${deploymentId}`);
  const groups = left.map((group) => `${describeUnmoved(group)}, such as ${group.example}`);
  return [
    `${name} is left with failing calls, which ${list} shows: ${groups.join("; ")}`,
    `End one with ${restateCommand(id, `invocations kill ${example} --yes`)}. To run it again from its start, side effects included, follow that with ${restateCommand(id, `invocations restart-as-new ${example} --yes`)}`,
  ];
}

function wayOutFor(snapshot: Snapshot, version: Version, groups: WorkGroup[]): string {
  const { id, ledger } = snapshot;
  const left = unmovedOf(ledger, version);
  const move = ownCommand(id, "move", `--from ${version.revision}`);
  if (!registrationOf(snapshot, version))
    return `Its registration is gone, so they cannot go on here. Move them with ${move}`;
  if (left.length > 0)
    return `Not moved: ${left.slice(0, 2).map(describeUnmoved).join("; ")}${left.length > 2 ? "; and more" : ""}`;
  const paused = groups.find(({ status }) => status === "paused")?.examples[0];
  if (paused) return `A paused one waits for you: ${restateCommand(id, `invocations resume ${paused} --yes`)}`;
  const isMovable = version.phase !== "latest" && latestOf(ledger) && groups.some(({ deploymentId }) => deploymentId);
  if (isMovable && !ledger.policy.recreate) return `To move what replays on the latest version, run ${move}`;
  // A call that has not begun belongs to no deployment yet.
  const services = uniq(groups.flatMap(({ service }) => service ?? [])).sort();
  const filter = groups.some((it) => it.service && !it.deploymentId)
    ? `--service ${services.join(",")}`
    : `--deployment ${version.deploymentId ?? ""}`;
  return `List them with ${restateCommand(id, `invocations list ${filter}`)}`;
}

export function describeWork(snapshot: Snapshot, version: Version, groups: WorkGroup[]): string {
  return `${plural(countOf(groups), "invocation")} left (${describeStates(groups)}). ${wayOutFor(snapshot, version, groups)}`;
}
