import type { V1Container } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { problem, type Problem } from "../../spec/problems";
import { formatPath, hasUnknown, type Path } from "../../spec/values";
import { isUnknown, knownEntries } from "../unknowns";
import type { Application } from "./contract";

/** A check across inputs. It passes what is not known yet, which is checked again once it is. */
export type Rule = (app: Application) => Problem[];

export const when = (broken: boolean, path: Path, reason: string): Problem[] => (broken ? [problem(path, reason)] : []);
export const isSet = (value: unknown): boolean => value !== undefined && !isUnknown(value);

/** A problem for each use of a value that an earlier use has taken. */
export function duplicates(uses: [Path, unknown][], what: string): Problem[] {
  return uses.flatMap(([path, value], index) => {
    const [first] = uses.slice(0, index).find(([, other]) => JSON.stringify(other) === JSON.stringify(value)) ?? [];
    return first && value !== undefined && !hasUnknown(value)
      ? [problem(path, `is already the ${what} of ${formatPath(first)}. Change one of them`)]
      : [];
  });
}

export const otherContainers = (app: Application): [Path, V1Container][] =>
  (["sidecars", "initContainers"] as const).flatMap((list) =>
    knownEntries(app[list]).map(([index, container]): [Path, V1Container] => [[list, index], container]),
  );
