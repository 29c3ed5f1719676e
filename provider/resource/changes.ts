import { isEqual, isPlainObject, union } from "es-toolkit";
import { childrenOf, hasUnknown, isSameJson, type Marked, type Path, valueAt } from "../inputs/values.ts";

export interface Change {
  path: Path;
  kind: "add" | "delete" | "update";
}

function between(before: unknown, after: unknown, path: Path): Change[] {
  if (isSameJson(before ?? undefined, after ?? undefined) && !hasUnknown(after)) return [];
  if (before === undefined || before === null) return [{ path, kind: "add" }];
  if (after === undefined || after === null) return [{ path, kind: "delete" }];
  const areAlike = (Array.isArray(before) && Array.isArray(after)) || (isPlainObject(before) && isPlainObject(after));
  if (!areAlike) return [{ path, kind: "update" }];
  const keysOf = (value: unknown): Path => childrenOf(value).map(([key]) => key);
  return union(keysOf(before), keysOf(after)).flatMap((key) =>
    between(valueAt(before, [key]), valueAt(after, [key]), [...path, key]),
  );
}

/** The properties that differ, in value or in being secret. A change inside a secret is told as a change of all of it. */
export function changesBetween(before: Marked, after: Marked): Change[] {
  const secrets = [...before.secrets, ...after.secrets];
  const changes = new Map<string, Change>();
  const isIn = (paths: Path[], path: Path): boolean => paths.some((other) => isEqual(other, path));
  const reflagged = secrets
    .filter(
      (path) =>
        isIn(before.secrets, path) !== isIn(after.secrets, path) &&
        isEqual(valueAt(before.value, path), valueAt(after.value, path)),
    )
    .map((path): Change => ({ path, kind: "update" }));
  for (const change of [...between(before.value, after.value, []), ...reflagged]) {
    const secret = secrets.find(
      (path) => path.length < change.path.length && isEqual(path, change.path.slice(0, path.length)),
    );
    const told: Change = secret ? { path: secret, kind: "update" } : change;
    changes.set(JSON.stringify(told.path), told);
  }
  return [...changes.values()];
}
