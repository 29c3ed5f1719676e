import { maxBy } from "es-toolkit";
import { type Ledger, type VersionEntry, withEntry } from "../ledger";
import {
  isProtected,
  isUnregistered,
  registrationOf,
  restateOf,
  routedTo,
  type Situation,
  timestamp,
} from "./situation";

// Restate holds the truth about what is registered, and the ledger follows it. A reply can be lost, and a writer can
// die between the two, so nothing here depends on what a step reported.

function withRegistration(situation: Situation, entry: VersionEntry): VersionEntry {
  const registration = registrationOf(situation, entry);
  if (!registration) return entry;
  const keepsPhase = ["latest", "draining", "drained"].includes(entry.phase);
  return {
    ...entry,
    phase: keepsPhase ? entry.phase : "draining",
    url: entry.url || registration.url,
    deploymentId: registration.id,
    services: registration.services,
    wasRegistered: true,
    retiring: entry.retiring === registration.id ? entry.retiring : undefined,
  };
}

export function isServing(situation: Situation, entry: VersionEntry): boolean {
  return registrationOf(situation, entry)?.services.length === routedTo(situation, entry).length;
}

export function followRestate(situation: Situation): Ledger {
  const ledger = {
    ...situation.ledger,
    versions: situation.ledger.versions.map((entry) => withRegistration(situation, entry)),
  };
  // A ledger that was rebuilt does not say which version is the latest, and would leave it unprotected.
  const claimants = ledger.versions.filter(({ name }) => name === ledger.wanted || !ledger.latest);
  const serving = maxBy(
    claimants.filter((entry) => !entry.retiring && isServing(situation, entry)),
    ({ turn }) => turn,
  );
  if (!serving || serving.name === ledger.latest) return ledger;

  const promoted = withEntry(ledger, serving.name, {
    phase: "latest",
    failed: undefined,
    supersededAt: undefined,
    drainedAt: undefined,
  });
  const supersededAt = timestamp(situation.observation.now);
  const superseded = withEntry(promoted, ledger.latest ?? "", { phase: "draining", supersededAt });
  return { ...superseded, latest: serving.name, previous: ledger.latest };
}

/** The mark comes first, and the pods go only once a catalog read after the last attempt to register shows that the URL is not registered. */
export function abandonCandidates(situation: Situation): Ledger {
  const { ledger, goal, memory, observation } = situation;
  const versions = ledger.versions.map((entry): VersionEntry => {
    const isWanted = entry.name === ledger.wanted;
    if (goal.kind === "up" && memory.failure && isWanted && entry.name !== ledger.latest && !entry.failed)
      return { ...entry, failed: true };
    if (isProtected(situation, entry) || !["candidate", "failed"].includes(entry.phase)) return entry;
    const { outage } = restateOf(situation, entry);
    const isAnswered = entry.phase === "failed" || isUnregistered(situation, entry) || outage?.kind === "absent";
    const wasMarked = entry.failed ?? observation.stored?.ledger.wanted !== entry.name;
    return isAnswered && wasMarked ? { ...entry, phase: isWanted ? "failed" : "retired" } : entry;
  });
  return { ...ledger, versions };
}
