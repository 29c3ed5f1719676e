import { messageOf } from "../kubernetes/http";
import type { Reporter } from "../rollout/narrate";
import { Session } from "../rollout/session";
import { parseWith } from "../spec/problems";
import { redact, secretTexts } from "../spec/secrets";
import { providerSettings, type Settings } from "../spec/settings";
import { type Marked, type Properties, withoutNulls } from "../spec/values";

/** One configured provider: its settings, and what its resources share during a run. */
export class Provider {
  readonly settings: Settings;
  readonly session: Session;
  /** By URN, the Restate deployments of a resource that Diff has asked to replace. Create is not told of them. */
  readonly predecessors = new Map<string, string[]>();
  /** How old versions go is said once a run, however many deployments leave some. */
  hasExplainedRetirement = false;

  constructor(settings: Properties) {
    this.settings = parseWith(providerSettings, withoutNulls(settings));
    this.session = new Session(this.settings);
  }
}

/** One call about one resource. */
export interface Call {
  provider: Provider;
  urn: string;
  reporter: Reporter;
  /** Cancellation and the custom timeout. */
  signal: AbortSignal;
}

/** The operation failed, but changed things that state has to know of. */
export class PartialFailure extends Error {
  constructor(
    message: string,
    readonly id: string,
    readonly state: Marked,
  ) {
    super(message);
  }
}

/** Runs an operation so that nothing secret in `known` reaches a log or an error. */
export async function discreetly<T>(call: Call, known: Marked[], operation: (call: Call) => Promise<T>): Promise<T> {
  const secrets = known.flatMap(secretTexts);
  let lastStatus = "";
  const reporter: Reporter = {
    status: (message) => {
      if (message !== lastStatus) call.reporter.status(redact((lastStatus = message), secrets));
    },
    info: (message) => call.reporter.info(redact(message, secrets)),
    warn: (message) => call.reporter.warn(redact(message, secrets)),
  };
  try {
    return await operation({ ...call, reporter });
  } catch (error) {
    const message = redact(messageOf(error), secrets);
    throw error instanceof PartialFailure ? new PartialFailure(message, error.id, error.state) : new Error(message);
  }
}
