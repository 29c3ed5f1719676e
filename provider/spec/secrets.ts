import { childrenOf, type Marked, type Path, startsWith, UNKNOWN, valueAt } from "./values";

/** The inputs that are secret whether or not the program marks them. */
export const ALWAYS_SECRET = [
  ["spec", "restate", "admin", "token"],
  ["spec", "restate", "additionalHeaders"],
  ["spec", "config", "secretEnv"],
  ["spec", "config", "secretFiles"],
];

export const REDACTED = "[secret]";
/** Hiding every "1" and "on" would make messages unreadable, and such values guard nothing. */
const MIN_SECRET_LENGTH = 4;

function textsIn(value: unknown): string[] {
  if (typeof value === "string" || typeof value === "number") return value === UNKNOWN ? [] : [String(value)];
  return childrenOf(value).flatMap(([, child]) => textsIn(child));
}

/** The forms in which a server or a pod may echo a secret: whole, line by line, escaped, or in base64. */
export function secretTexts({ value, secrets }: Marked<unknown>): string[] {
  return secrets
    .flatMap((path) => textsIn(valueAt(value, path)))
    .filter((text) => text.length >= MIN_SECRET_LENGTH)
    .flatMap((text) => [
      text,
      JSON.stringify(text).slice(1, -1),
      Buffer.from(text).toString("base64"),
      ...text.split("\n").map((line) => line.trim()),
    ])
    .filter((text) => text.length >= MIN_SECRET_LENGTH);
}

export function redact(message: string, texts: Iterable<string>): string {
  const present = [...texts].filter((text) => message.includes(text)).sort((a, b) => b.length - a.length);
  return present.reduce((rest, text) => rest.replaceAll(text, REDACTED), message);
}

/** Sorted, and with no path that lies inside another, so that equal markings compare equal. */
export function tidySecrets(paths: Path[]): Path[] {
  const sorted = paths.toSorted(
    (a, b) => a.length - b.length || JSON.stringify(a).localeCompare(JSON.stringify(b), "en"),
  );
  return sorted.filter((path, index) => !sorted.slice(0, index).some((outer) => startsWith(path, outer)));
}
