import { addressOf } from "../restate/target";
import { readHoldings } from "../rollout/holdings";
import { parseInputs } from "../spec/validate";
import type { Properties } from "../spec/values";
import type { Call } from "./context";

/** Starts the reads that the next call will make, side by side. Whatever fails here fails again there, and is told. */
export function warmUp({ provider: { session, settings } }: Call, properties: Properties): void {
  const { metadata, spec } = parseInputs(properties);
  const address = addressOf(spec.restate.register, settings.clusterDomain);
  const connect = async (): Promise<void> => {
    if (address && settings.retireOnUp) await session.admin({ address, ...spec.restate.admin }).connect();
  };
  void Promise.allSettled([readHoldings(session, metadata), connect()]);
}
