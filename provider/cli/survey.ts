import type { Admin } from "../restate/admin";
import type { DeploymentId } from "../rollout/ledger";
import { type Look, Observer } from "../rollout/observer";
import type { Scope } from "./scope";

export interface Survey {
  observer: Observer;
  look: Look;
  admins: Admin[];
  /** Why a Restate of this deployment could not be asked. */
  outages: string[];
}

export function outagesOf({ observation }: Look): string[] {
  return [...observation.restate.values()].flatMap(({ outage, work }) => (outage ?? work?.outage)?.message ?? []);
}

/** One deployment, as a sweep would see it. Only reads. */
export async function survey({ session, signal }: Scope, id: DeploymentId): Promise<Survey> {
  const observer = new Observer(session, id, { kind: "sweep" });
  const look = await observer.look(signal);
  const { restate, secretsHidden } = look.observation;
  const hidden = secretsHidden
    ? ["its Restate is not known, because this role may not list the Secrets that hold its records"]
    : [];
  const admins = [...restate.keys()].flatMap((target) => observer.adminOf(target) ?? []);
  return { observer, look, admins, outages: [...hidden, ...outagesOf(look)] };
}
