import type { ContainerStatus, Pod } from "../../kubernetes/objects";
import type { VersionEntry } from "../ledger";
import { currentStatusOf, podsOf, replicaSetOf, type Situation } from "./situation";

export interface Trouble {
  message: string;
  /** Waiting cannot help. */
  isFinal: boolean;
}

const HOPELESS_REASONS = ["InvalidImageName", "ErrImageNeverPull"];
const STARTING_REASONS = ["ContainerCreating", "PodInitializing"];
/** Quota frees up, and an account or a class may be made a moment later. */
const PASSING_REJECTION = /exceeded quota|status unknown for quota|not found|was found|failed calling webhook/;

export function containersOf({ status }: Pod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

function containerTrouble(
  pod: Pod,
  { name, state, lastState, restartCount, ready }: ContainerStatus,
  maxRestarts: number,
): Trouble[] {
  const where = `container ${name} of pod ${pod.metadata.name}`;
  const { reason = "", message = "" } = state?.waiting ?? {};
  const exit = state?.terminated ?? lastState?.terminated;
  if (ready) return [];
  if (exit && (state?.terminated || reason === "CrashLoopBackOff" || restartCount > maxRestarts)) {
    const cause = [exit.reason, exit.message].filter(Boolean).join(": ");
    return [
      {
        message: `${where} exited with code ${exit.exitCode} (${cause}), and has restarted ${restartCount} times`,
        isFinal: restartCount >= maxRestarts,
      },
    ];
  }
  if (reason && !STARTING_REASONS.includes(reason)) {
    return [
      {
        message: `${where} waits with ${reason}: ${message}`,
        isFinal: HOPELESS_REASONS.includes(reason) || message.includes("runAsNonRoot"),
      },
    ];
  }
  return [];
}

function podTrouble(pod: Pod, maxRestarts: number): Trouble[] {
  const unscheduled = pod.status?.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  if (unscheduled)
    return [{ message: `pod ${pod.metadata.name} is not scheduled: ${unscheduled.message ?? ""}`, isFinal: false }];
  return containersOf(pod).flatMap((container) => containerTrouble(pod, container, maxRestarts));
}

/** The worst thing that keeps a version's pods from becoming available. */
export function diagnose(situation: Situation, entry: VersionEntry, maxRestarts: number): Trouble | undefined {
  const troubles = podsOf(situation, entry.name)
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .flatMap((pod) => podTrouble(pod, maxRestarts));
  const rejection = currentStatusOf(situation, entry)?.conditions?.find(
    ({ type, status }) => type === "ReplicaFailure" && status === "True",
  )?.message;
  if (rejection) {
    const isFinal = /is forbidden|is invalid|denied/.test(rejection) && !PASSING_REJECTION.test(rejection);
    troubles.push({ message: `the API server rejects its pods: ${rejection}`, isFinal });
  }
  const captor = replicaSetOf(situation, entry)?.metadata.ownerReferences?.find(
    ({ kind, controller }) => controller && kind === "Deployment",
  );
  if (captor) {
    const message = `the Deployment ${captor.name} took its ReplicaSet, because its selector matches metadata.labels. Remove those labels from metadata`;
    troubles.push({ message, isFinal: true });
  }
  return troubles.find(({ isFinal }) => isFinal) ?? troubles[0];
}
