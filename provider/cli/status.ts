import { setTimeout as sleep } from "node:timers/promises";
import { type Command, Option } from "commander";
import { messageOf } from "../kubernetes/http";
import type { ReplicaSet } from "../kubernetes/objects";
import { formatId } from "../rollout/ledger";
import { outputsOf } from "../rollout/outputs";
import { findOrphans } from "./orphans";
import { describeEmpty, findDeployments, type Scope, scopedCommand, withScope } from "./scope";
import { type DeploymentStatus, formatStatus, type Status } from "./status-table";
import { type Survey, survey } from "./survey";

/** Looking again sooner would only bring back the session's cached lists. */
const WATCH_INTERVAL_MS = 5_000;

interface StatusOptions {
  output: "table" | "json";
  watch?: boolean;
}

function deploymentStatus({ look }: Survey): DeploymentStatus[] {
  const { id, stored, objects } = look.observation;
  const outputs = outputsOf(look);
  if (!stored || !outputs) return [];
  const replicaSets = objects.filter(({ kind }) => kind === "ReplicaSet") as ReplicaSet[];
  const versions = outputs.versions.map((version) => {
    const { status } = replicaSets.find(({ metadata }) => metadata.name === version.name) ?? {};
    return { ...version, availableReplicas: status?.availableReplicas ?? 0 };
  });
  return [{ ...id, owner: stored.ledger.owner, drainDelaySeconds: stored.ledger.policy.drainDelaySeconds, versions }];
}

async function readStatus(scope: Scope): Promise<Status> {
  const errors: string[] = [];
  const onError = (message: string): void => {
    errors.push(message);
  };
  const looks = (await findDeployments(scope, onError)).map(async (id) => {
    try {
      const result = await survey(scope, id);
      for (const outage of result.outages) onError(`${formatId(id)}: ${outage}`);
      return [result];
    } catch (error) {
      onError(`${formatId(id)}: ${messageOf(error)}`);
      return [];
    }
  });
  const surveys = (await Promise.all(looks)).flat();
  const orphans = (await findOrphans(scope, surveys, onError)).map(
    ({ namespace, name, version, registration, unfinished }) => ({
      namespace,
      name,
      version,
      deploymentId: registration.id,
      url: registration.url,
      services: registration.services,
      unfinishedInvocations: unfinished,
    }),
  );
  scope.signal.throwIfAborted();
  return { deployments: surveys.flatMap(deploymentStatus), orphans, errors: errors.sort() };
}

function print(scope: Scope, status: Status, { output }: StatusOptions): void {
  const { deployments, orphans, errors } = status;
  const isEmpty = deployments.length + orphans.length + errors.length === 0;
  const showsNamespace = scope.namespaces?.length !== 1;
  if (output === "json") console.log(JSON.stringify(status, undefined, 2));
  else process.stdout.write(formatStatus(status, { now: scope.session.cluster.now(), showsNamespace }));
  for (const error of errors) console.error(`error: ${error}`);
  if (isEmpty) console.error(describeEmpty(scope));
  process.exitCode = errors.length > 0 || (isEmpty && scope.name) ? 1 : 0;
}

async function watch(scope: Scope, options: StatusOptions): Promise<void> {
  const redraws = process.stdout.isTTY && options.output === "table";
  let printed = "";
  for (;;) {
    const status = await readStatus(scope);
    if (redraws) console.clear();
    if (redraws || printed !== JSON.stringify(status)) print(scope, status, options);
    printed = JSON.stringify(status);
    await sleep(WATCH_INTERVAL_MS, undefined, { signal: scope.signal });
  }
}

export function statusCommand(): Command {
  return scopedCommand("status")
    .summary("show each version, what holds it and when it goes")
    .description(
      "Show each version, what holds it and when it goes, and registrations whose objects are gone. Changes nothing.",
    )
    .addOption(new Option("-o, --output <format>", "how to print").choices(["table", "json"]).default("table"))
    .option("-w, --watch", "print again whenever something changes, until Ctrl-C")
    .addHelpText(
      "after",
      `
Examples:
  pulumi-restate status -n shop greeter --watch
  pulumi-restate status -A -o json
  pulumi-restate status -n deleted-namespace --restate cluster:restate`,
    )
    .action((_name, options: StatusOptions, command: Command) =>
      withScope(command, async (scope) => {
        try {
          if (options.watch) await watch(scope, options);
          else print(scope, await readStatus(scope), options);
        } catch (error) {
          if (!options.watch || !scope.signal.aborted) throw error;
        }
      }),
    );
}
