import type { dynamic } from "@pulumi/pulumi";
import { isPlainObject, omit } from "es-toolkit";
import { stringify } from "safe-stable-stringify";
import { check as checkInputs } from "../resource/check.ts";
import { type Call, PartialFailure, Provider } from "../resource/context.ts";
import { deploy } from "../resource/deploy.ts";
import { destroy } from "../resource/destroy.ts";
import { diff as diffInputs } from "../resource/diff.ts";
import { engineAddressIn, exitWithEngine } from "../resource/engine-watch.ts";
import type { Intent } from "../resource/goal.ts";
import { preview } from "../resource/preview.ts";
import { read as readState } from "../resource/read.ts";
import { decodeState, inputsIn } from "../resource/state.ts";
import { describeProblem, type Problem, problemsWith } from "../inputs/problems.ts";
import { wrapSecrets } from "../inputs/secrets.ts";
import { providerSettings } from "../inputs/settings.ts";
import { hasUnknown, type Marked, type Path, type Properties, UNKNOWN, withoutNulls } from "../inputs/values.ts";

// What the closure in users' state calls, as `pulumi-restate/dynamic/provider`. These names are permanent.

/** What the engine tells a plugin but not a dynamic provider, so the constructor passes it among the inputs. */
export interface Context {
  urn: string;
  name: string;
  secrets: Path[];
  ignoreChanges: string[];
}

interface Props extends Properties {
  settings?: Properties;
  __context: Context;
  __provider: string;
}

const providers = new Map<string, Provider>();
/** Check takes this out of the inputs, which have to be the same in a preview and in the `up` that follows its plan. */
let isPreview = false;

const engineAddress = engineAddressIn(process.argv.slice(2));
if (engineAddress) {
  exitWithEngine(engineAddress);
  // The engine ends its host with this signal, which would skip the exit, where the code cache is written.
  process.once("SIGINT", () => process.exit(0));
}

function callFor({ settings = {}, __context: { urn, name } }: Props): Call {
  const provider = providers.getOrInsertComputed(stringify(settings), () => new Provider(settings));
  const print = (prefix: string) => (message: string) => console.log(message.replaceAll(/^/gm, `${prefix}${name}: `));
  // There is no status line here, and no word of cancellation.
  return {
    provider,
    urn,
    reporter: { status: () => undefined, info: print(""), warn: print("warning: "), error: print("error: ") },
    signal: new AbortController().signal,
  };
}

function marked(props: Partial<Props>): Marked {
  return { value: omit(props, ["settings", "__context", "__provider"]), secrets: props.__context?.secrets ?? [] };
}

function stored({ value }: Marked, { settings, __context, __provider }: Props): Props {
  return { ...value, ...withoutNulls({ settings }), __context, __provider };
}

/** The engine marks an output as secret only if the input of its name is, so any other has to come marked. */
function withSecretOutputs({ value, secrets }: Marked): Marked {
  const inputKeys = Object.keys(inputsIn({ value, secrets }).value);
  const ofOutputs = secrets.filter(([key]) => !inputKeys.includes(String(key)));
  return { value: wrapSecrets({ value, secrets: ofOutputs }), secrets };
}

function intentOf(news: Props, olds?: Props): Intent {
  return {
    inputs: inputsIn(marked(news)),
    state: olds && decodeState(marked(olds)),
    ignoreChanges: news.__context.ignoreChanges,
  };
}

function failuresOf(problems: Problem[], prefix = ""): dynamic.CheckFailure[] {
  return problems.map((problem) => ({ property: "", reason: prefix + describeProblem(problem) }));
}

export async function check(olds: Partial<Props>, { __preview, ...news }: Props): Promise<dynamic.CheckResult> {
  isPreview = __preview === true;
  const failures = failuresOf(problemsWith(providerSettings, withoutNulls(news.settings ?? {})), "settings.");
  if (failures.length > 0 || hasUnknown([news.settings, news.__context])) return { inputs: news, failures };
  const call = callFor(news);
  const { inputs, problems } = await checkInputs(call, {
    name: news.__context.name,
    olds: marked(olds),
    news: marked(news),
  });
  const checked = stored(inputs, { ...news, __context: { ...news.__context, secrets: inputs.secrets } });
  // Create is not called in preview, so the first rollout is told here.
  if (problems.length === 0 && !olds.__context) await preview(call, intentOf(checked));
  return { inputs: checked, failures: failuresOf(problems) };
}

export async function diff(id: string, olds: Props, news: Props): Promise<dynamic.DiffResult> {
  if (hasUnknown([news.settings, news.__context])) return { changes: true };
  const call = callFor(news);
  const identifiers = [olds, news].map(({ settings }) =>
    isPlainObject(settings) ? settings.clusterIdentifier : undefined,
  );
  if (identifiers[0] !== identifiers[1] && identifiers.every((identifier) => identifier && identifier !== UNKNOWN))
    return { changes: true, replaces: ["settings"] };
  const intent = intentOf(news, olds);
  const { changes, replaces, isDue } = await diffInputs(call, {
    id,
    state: marked(olds),
    inputs: intent.inputs,
    ignoreChanges: news.__context.ignoreChanges,
  });
  // Update is not called in preview, so the rollout is told here.
  if (isPreview && (changes.length > 0 || isDue)) await preview(call, replaces.length > 0 ? intentOf(news) : intent);
  const hasNewSettings = stringify(olds.settings) !== stringify(news.settings);
  return { changes: changes.length > 0 || isDue || hasNewSettings, replaces: replaces.length > 0 ? ["metadata"] : [] };
}

async function deployed(news: Props, olds?: Props): Promise<{ id: string; outs: Props }> {
  try {
    const { id, state } = await deploy(callFor(news), intentOf(news, olds));
    return { id, outs: stored(withSecretOutputs(state), news) };
  } catch (error) {
    if (!(error instanceof PartialFailure)) throw error;
    throw Object.assign(new Error(error.message), {
      id: error.id,
      properties: stored(withSecretOutputs(error.state), news),
      reasons: [error.message],
    });
  }
}

export function create(inputs: Props): Promise<dynamic.CreateResult> {
  return deployed(inputs);
}

export function update(_id: string, olds: Props, news: Props): Promise<dynamic.UpdateResult> {
  return deployed(news, olds);
}

export async function read(id: string, props: Props): Promise<dynamic.ReadResult> {
  const found = await readState(callFor(props), { id, state: marked(props) });
  return found ? { id, props: stored(withSecretOutputs(found.state), props) } : {};
}

export function remove(id: string, props: Props): Promise<void> {
  return destroy(callFor(props), { id, state: marked(props) });
}
