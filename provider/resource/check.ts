import { isPlainObject } from "es-toolkit";
import { ClusterUnreachable } from "../kubernetes/kubeconfig.ts";
import type { Problem } from "../inputs/problems.ts";
import { ALWAYS_SECRET, placeholdersIn, tidySecrets } from "../inputs/secrets.ts";
import { validateInputs } from "../inputs/validate.ts";
import {
  childrenOf,
  formatPath,
  hasUnknown,
  isSameJson,
  type Marked,
  type Properties,
  UNKNOWN,
  valueAt,
} from "../inputs/values.ts";
import { type Call, withRedaction } from "./context.ts";
import { askApiServer } from "./dry-run.ts";
import { warmUp } from "./warm-up.ts";

export interface CheckRequest {
  /** The Pulumi resource's name. */
  name: string;
  olds: Marked;
  news: Marked;
}

export interface CheckResponse {
  inputs: Marked;
  problems: Problem[];
}

/** No tag, or one that by custom moves on. */
const MUTABLE_IMAGE =
  /^([^@]*\/)?[^:@/]+(:(latest|main|master|dev|develop|stable|edge|nightly|prod|production|staging))?$/;

function defaultNamespace({ provider }: Call): string {
  try {
    return provider.settings.namespace ?? provider.session.cluster.defaultNamespace;
  } catch (error) {
    if (error instanceof ClusterUnreachable) return "default";
    throw error;
  }
}

/** A default is taken once, so that neither an alias nor another kubeconfig context replaces the resource. */
function withIdentity(call: Call, { name, olds, news }: CheckRequest): Properties {
  const metadata = news.value.metadata ?? {};
  if (!isPlainObject(metadata)) return news.value;
  const settled = (field: string): unknown => metadata[field] ?? valueAt(olds.value, ["metadata", field]);
  return {
    ...news.value,
    metadata: { ...metadata, name: settled("name") ?? name, namespace: settled("namespace") ?? defaultNamespace(call) },
  };
}

function warnOfMutableImages({ reporter }: Call, before: Properties, after: Properties): void {
  const path = ["spec", "template", "spec", "containers"];
  const imagesIn = (inputs: Properties): unknown[] =>
    childrenOf(valueAt(inputs, path)).map(([, container]) => valueAt(container, ["image"]));
  const index = imagesIn(after).findIndex(
    (image) => image !== UNKNOWN && MUTABLE_IMAGE.test(String(image)) && !imagesIn(before).includes(image),
  );
  if (index < 0) return;
  reporter.warn(
    `${formatPath([...path, index, "image"])} has a mutable tag. Pushing to it makes no new version, and a restarted pod may replay old work on new code. Use a digest, or a tag for each build`,
  );
}

export function check(call: Call, request: CheckRequest): Promise<CheckResponse> {
  const value = withIdentity(call, request);
  const present = ALWAYS_SECRET.filter((path) => ![undefined, null, UNKNOWN].includes(valueAt(value, path) as string));
  const inputs = { value, secrets: tidySecrets([...request.news.secrets, ...present]) };
  return withRedaction(call, [inputs], async (redacted) => {
    // Import checks its own placeholders. Create and Update refuse them.
    if (placeholdersIn(value).length > 0) return { inputs, problems: [] };
    const own = validateInputs(value);
    if (own.length > 0) return { inputs, problems: own };
    const isChanged = !isSameJson(value, request.olds.value);
    // Whatever fails here fails again in the call that needs it, and is told there.
    if (!hasUnknown(value)) warmUp(call, inputs, isChanged).catch(() => undefined);
    if (!isChanged) return { inputs, problems: [] };
    warnOfMutableImages(redacted, request.olds.value, value);
    // The engine checks one resource at a time, so an update asks the API server itself. A resource with no old inputs
    // cannot wait for that: it may be a replacement, whose predecessor is deleted first.
    const isNew = Object.keys(request.olds.value).length === 0;
    return { inputs, problems: isNew ? await askApiServer(redacted, inputs) : [] };
  });
}
