import { entryOf } from "./ledger";
import type { Memory, Plan, Step } from "./model";
import type { Look } from "./observer";
import { describeInterfaceChange } from "./planner/compatibility";

export interface Reporter {
  /** What is being waited for. Each call replaces the last. */
  status(message: string): void;
  info(message: string): void;
  warn(message: string): void;
}

export function describeHolds({ verdicts }: Plan): string[] {
  return [...verdicts].flatMap(([name, { hold }]) => (hold ? [`${name}: ${hold.message}`] : []));
}

/** Tells of a step that has been carried out, if it is one that a user would look for in a log. */
export function narrateStep(reporter: Reporter, { observation, plan }: Look, step: Step, { discovery }: Memory): void {
  const abandoned = plan.verdicts.get(step.version ?? "")?.abandons;
  if (step.kind === "deregister" && abandoned)
    reporter.warn(`${step.version ?? ""} was removed by force, abandoning ${abandoned}`);
  if (step.kind !== "saveLedger" || !observation.stored) return;

  const before = observation.stored.ledger;
  for (const entry of step.ledger.versions) {
    const was = entryOf(before, entry.name);
    const { abandons } = plan.verdicts.get(entry.name) ?? {};
    // With no Restate to ask there is no deregistration to tell of it.
    if (abandons && step.ledger.destroying && !before.destroying && !observation.restate.get(entry.target)?.catalog)
      reporter.warn(`${entry.name} is being removed, abandoning ${abandons}`);
    if (entry.phase === "retired" && was?.deploymentId && !step.ledger.destroying)
      reporter.info(`${entry.name} is retired`);
    if (entry.inspected && !was?.inspected) {
      const { catalog } = observation.restate.get(entry.target) ?? {};
      const change = describeInterfaceChange(
        catalog,
        entryOf(before, before.latest)?.services ?? [],
        discovery?.services ?? [],
      );
      reporter.info(`${entry.name} is paused at ${entry.url} and gets no calls. It ${change}`);
    }
    if (entry.deploymentId && was?.deploymentId && entry.deploymentId !== was.deploymentId) {
      const list = `restate invocations list --deployment ${was.deploymentId}`;
      reporter.warn(
        `${entry.name} had lost its registration, and has a new one. Restate cannot run what was pinned to the old: see \`${list}\`, and move each with \`restate invocations resume ID --deployment ${entry.deploymentId}\``,
      );
    }
  }
}
