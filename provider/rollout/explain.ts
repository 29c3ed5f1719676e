import { uniq } from "es-toolkit";
import type { Cluster } from "../kubernetes/cluster";
import { type KubeObject, pathOf, type Pod, reference, referenceTo } from "../kubernetes/objects";
import { redact, secretTexts } from "../spec/secrets";
import type { Observation } from "./model";
import { containersOf } from "./planner/diagnosis";
import { podsOf } from "./planner/situation";
import type { VersionRecord } from "./record";

const LOG_LINES = 15;
const TIMEOUT_MS = 3_000;

interface Event extends KubeObject {
  reason?: string;
  message?: string;
}

async function warnings(cluster: Cluster, namespace: string, name: string, signal: AbortSignal): Promise<string[]> {
  const query = { fieldSelector: `type=Warning,involvedObject.name=${name}` };
  const { items } = await cluster.list<Event>(reference("Event", namespace), { query, signal });
  return uniq(items.map(({ reason = "", message = "" }) => `Event ${reason}: ${message.trim()}`)).slice(-3);
}

async function lastLines(cluster: Cluster, pod: Pod, signal: AbortSignal): Promise<string[]> {
  const containers = containersOf(pod).filter(
    ({ ready, state, lastState }) => !ready && (state?.running ?? state?.terminated ?? lastState?.terminated),
  );
  const container = containers.find(({ restartCount }) => restartCount > 0) ?? containers[0];
  if (!container) return [];
  const previous = String(!container.state?.terminated && container.lastState?.terminated !== undefined);
  const query = { container: container.name, tailLines: String(LOG_LINES), limitBytes: "65536", previous };
  const text = await cluster.text({
    path: `${pathOf(referenceTo(pod))}/log`,
    query,
    headers: { accept: "*/*" },
    signal,
  });
  const isRunning = container.state?.running && container.restartCount === 0;
  return [
    ...(isRunning
      ? [
          `Container ${container.name} runs but is not ready. If its readiness waits for registration, it never will be: a version is registered once it is ready.`,
        ]
      : []),
    ...(text.trim() ? [`Last log lines of ${container.name}:\n${text.trimEnd()}`] : []),
  ];
}

/** A pod that crashes may well print its configuration. */
function secretsOf(record: VersionRecord | undefined): string[] {
  const secrets = (record?.manifests.configs ?? []).filter(({ kind }) => kind === "Secret");
  const values = secrets.flatMap(({ data = {} }) =>
    Object.values(data).map((value) => Buffer.from(value, "base64").toString()),
  );
  return [...secretTexts({ value: values, secrets: [[]] }), ...(record ? secretTexts(record.inputs) : [])];
}

/** Events and logs of a version's pods, gathered before they are stopped. What cannot be had is left out. */
export async function gatherEvidence(cluster: Cluster, observation: Observation, version: string): Promise<string[]> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const { namespace } = observation.id;
  const unready = podsOf({ observation }, version).filter(
    ({ metadata, status }) =>
      !metadata.deletionTimestamp &&
      !status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True"),
  );
  const pod =
    unready.find((candidate) => containersOf(candidate).some(({ restartCount }) => restartCount > 0)) ?? unready[0];
  const results = await Promise.allSettled([
    warnings(cluster, namespace, version, signal),
    ...(pod ? [warnings(cluster, namespace, pod.metadata.name, signal), lastLines(cluster, pod, signal)] : []),
  ]);
  const secrets = secretsOf(observation.records.get(version));
  return results.flatMap((result) =>
    result.status === "fulfilled" ? result.value.map((line) => redact(line, secrets)) : [],
  );
}
