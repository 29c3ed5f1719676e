import { mapKeys, memoize, snakeCase, sumBy } from "es-toolkit";
import { SERVICE_SETTINGS, type ServiceSettings } from "../inputs/restate-inputs.ts";

// What `PATCH /services/NAME` sets besides visibility. Each registration resets it to what the code declares.

const fieldOf = memoize(snakeCase);

const UNIT_MS: Record<string, number> = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Restate gives "48h" back as "2d". */
const millisecondsOf = (text = ""): number =>
  sumBy([...text.matchAll(/(\d+) ?(ms|s|m|h|d)/g)], ([, count, unit = ""]) => Number(count) * (UNIT_MS[unit] ?? 0));

export function settingsIn(json: object): ServiceSettings {
  const values = json as Record<string, string | null | undefined>;
  return Object.fromEntries(
    SERVICE_SETTINGS.flatMap((name) => (values[fieldOf(name)] ? [[name, values[fieldOf(name)]]] : [])),
  );
}

export const settingsBody = (settings: ServiceSettings): object => mapKeys(settings, (_, name) => fieldOf(name));

/** Those of `wanted` that `present` does not have. */
export function differingSettings(wanted: ServiceSettings, present: ServiceSettings = {}): ServiceSettings {
  const differs = (name: keyof ServiceSettings): boolean =>
    millisecondsOf(wanted[name]) !== millisecondsOf(present[name]);
  return Object.fromEntries(
    SERVICE_SETTINGS.filter((name) => wanted[name] && differs(name)).map((name) => [name, wanted[name]]),
  );
}
