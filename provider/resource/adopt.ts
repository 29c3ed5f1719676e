import type { DeploymentId } from "../rollout/ledger";
import { formatId } from "../rollout/ledger";
import type { UpGoal } from "../rollout/model";
import type { Call } from "./context";
import type { State } from "./state";

export const readOperatorManaged: (call: Call, id: DeploymentId) => Promise<Omit<State, "identity"> | undefined> = () =>
  Promise.resolve(undefined);

export const adopt: (call: Call, id: DeploymentId, goal: UpGoal) => Promise<void> = (_call, id) =>
  Promise.reject(new Error(`Adopting ${formatId(id)} is not supported`));
