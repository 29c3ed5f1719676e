import { addressOf } from "../restate/target";
import { readAhead } from "../rollout/observer";
import { parseInputs } from "../spec/validate";
import type { Properties } from "../spec/values";
import type { Call } from "./context";

/** Reads, during Check, what Diff, Create or Update is about to need. */
export async function warmUp({ provider }: Call, properties: Properties, isChanged: boolean): Promise<void> {
  const { session, settings } = provider;
  const { metadata, spec } = parseInputs(properties);
  const address = addressOf(spec.restate.register, settings.clusterDomain);
  const needsRestate = address && (settings.retireOnUp || isChanged);
  await readAhead(session, metadata, needsRestate ? { address, ...spec.restate.admin } : undefined);
}
