import type { Step } from "../../../provider/rollout/model";
import { LABELS, recordName } from "../../../provider/spec/names";
import { IMAGES } from "./programs";
import type { Invocation, Restate } from "./restate";
import type { World } from "./world";
import type { Writer } from "./writer";

// The promises, judged by the world's truth. Nothing here asks the planner what it thinks.

export class BrokenPromise extends Error {}

export function promise(isKept: unknown, name: string, detail: () => string): asserts isKept {
  if (!isKept) throw new BrokenPromise(`${name}: ${detail()}`);
}

export interface Harm {
  text: string;
  server: Restate;
  invocation?: Invocation;
  /** The registered version that has no pods. */
  stopped?: string;
}

function isStranded(server: Restate, { deploymentId, service, handler }: Invocation): boolean {
  return deploymentId
    ? !server.byId(deploymentId)
    : !server.catalog().services.get(service)?.handlers.includes(handler);
}

/** Work that can never finish, and whatever a registered version lacks. */
export function harmsIn({ cluster, servers }: World): Harm[] {
  const harms: Harm[] = [];
  for (const server of servers) {
    for (const invocation of server.invocations) {
      if (isStranded(server, invocation))
        harms.push({
          text: `No stranded work: ${invocation.state} invocation ${invocation.id} is stranded`,
          server,
          invocation,
        });
    }
    for (const deployment of server.deployments) {
      const { version, services } = deployment;
      if (!version) continue;
      const lacks = (part: string, stopped?: string) =>
        harms.push({ text: `Registered means running: ${version} has no ${part}`, server, stopped });
      const replicaSet = cluster.get("ReplicaSet", version);
      if (!replicaSet) lacks("ReplicaSet");
      else if (!cluster.hasConfiguration(replicaSet)) lacks("configuration");
      if (!cluster.get("Service", version)) lacks("Service");
      if (!cluster.get("Secret", recordName(version))) lacks("record");
      if (replicaSet?.spec.replicas > 0) continue;
      lacks("pods", version);
      for (const service of services)
        if (server.routeOf(service) === deployment) lacks(`pods, and gets the calls of ${service}`, version);
    }
  }
  return harms;
}

/** Whether the user has let the service go. A call that comes after the last look is then lost. */
function isLetGo({ words }: World, service: string): boolean {
  return words.has("destroy") || words.has(service) || words.has("server 1");
}

/** Whether our last registration is sure to be the latest version. */
function isPlain({ words, isRerouted }: World): boolean {
  return !isRerouted && !words.has("destroy") && !words.has("server 1");
}

function isOnUsersWord(writer: Writer, { server, invocation, stopped }: Harm): boolean {
  const { world, goal, program, arrivalsSeen } = writer;
  if (goal.kind === "destroy" && goal.force) return !!invocation;
  if (invocation) {
    const isBroken = !invocation.deploymentId && !!server.routeOf(invocation.service);
    if (isBroken) return invocation.id > arrivalsSeen || world.words.has(invocation.service);
    return invocation.id > arrivalsSeen && isLetGo(world, invocation.service);
  }
  if (!stopped || !program) return false;
  // An up that is refused at once leaves the last word standing.
  if (program.replicas === 0 || (!writer.hasBegun && world.words.has("replicas 0")))
    return stopped === world.promoted?.version || !isPlain(world);
  const holdsIt = ({ id, begunAt = id, deploymentId }: Invocation) =>
    begunAt <= arrivalsSeen && server.byId(deploymentId)?.version === stopped;
  return program.strategy === "recreate" && !server.invocations.some(holdsIt);
}

function checkRemoval({ world, goal }: Writer, server: Restate, id: string) {
  const deployment = server.byId(id);
  if (!deployment) return;
  promise(deployment.version, "Only what is ours", () => `${id} is somebody else's`);
  if (goal.kind === "destroy" || world.isRerouted) return;
  const served = deployment.services.filter((name) => server.routeOf(name) === deployment && !isLetGo(world, name));
  promise(served.length === 0, "No stranded work", () => `${id} is still latest for ${served.join()}`);
  if (!isPlain(world)) return;
  promise(id !== world.promoted?.id, "Success means serving", () => `${id} is the version that was promoted last`);
  const waited = world.now - world.supersededAt[id]!;
  const isDue = world.words.has("recreate") || waited >= world.settings.drainDelaySeconds * 1000;
  promise(isDue, "The drain delay", () => `${id} was superseded only ${waited} ms ago`);
}

function checkPromotion({ world, program }: Writer, server: Restate, version: string) {
  promise(program, "A sweep never promotes", () => version);
  const declared = IMAGES[world.cluster.imageAt(version) ?? "crashes"];
  const retyped = server.retypedBy(declared).filter((name) => !program.breaking?.includes(name));
  promise(retyped.length === 0, "No breaking change unasked", () => `${retyped.join()} changes its type`);
  for (const { name } of declared) {
    const holder = server.routeOf(name);
    promise(
      !holder || holder.version || program.takeOver?.includes(name),
      "Only what is ours",
      () => `${name} is taken`,
    );
  }
}

function checkBefore(writer: Writer, step: Step) {
  if (step.kind === "replace" || step.kind === "delete") {
    const { labels, name } = step.object.metadata;
    promise(labels?.[LABELS.owner] !== "foreign", "Only what is ours", () => `${name} is somebody else's`);
  }
  if (writer.isOutdated) return;
  if (step.kind === "deregister") checkRemoval(writer, writer.serverOf(step.target), step.deploymentId);
  if (step.kind === "register") checkPromotion(writer, writer.serverOf(step.target), step.version!);
}

/** A step may do no new harm, unless the user asked for it, or somebody changed things by hand since it was planned. */
export function checkStep(writer: Writer, step: Step, carryOut: () => void) {
  const { world } = writer;
  checkBefore(writer, step);
  if (step.kind === "saveLedger" || step.kind === "inspect") return carryOut();
  const before = harmsIn(world);
  carryOut();
  for (const harm of harmsIn(world)) {
    if (writer.isOutdated || before.some(({ text }) => text === harm.text) || isOnUsersWord(writer, harm)) continue;
    throw new BrokenPromise(`${harm.text}, after "${step.summary}"`);
  }
}

export function checkSuccess({ world, program, goal, isOutdated }: Writer) {
  if (goal.kind !== "up" || !program || isOutdated || program.replicas === 0 || goal.desired.inputs.spec.paused) return;
  const { rollbackTo } = program;
  const { versions, rollback } = world.ledger;
  const retained = versions.find(({ name, revision }) =>
    rollbackTo ? revision === rollbackTo : name === rollback?.name,
  );
  const [image, server] =
    retained && rollbackTo !== undefined
      ? [retained.images[0], world.servers.find((other) => other.byId(retained.deploymentId))]
      : [program.image, world.servers[program.server ?? 0]];
  for (const { name } of IMAGES[image]) {
    const route = server?.routeOf(name);
    const serves = route?.version && world.cluster.sizeOf(route.version) > 0 && world.cluster.imageAt(route.version);
    promise(serves === image, "Success means serving", () => `${name} is served by ${serves}, not by ${image}`);
    if (name === "A" && program.extras)
      promise(!server!.catalog().services.get(name)!.isPublic, "Success means serving", () => "A is public");
  }
}

/** After a failed `up` has tidied up, calls go to versions with pods. */
export function checkFailure({ world, program, isOutdated, hasBegun }: Writer) {
  if (!program || isOutdated || !hasBegun || program.replicas === 0) return;
  const harm = harmsIn(world).find(
    ({ text, stopped }) => stopped === world.promoted?.version && text.includes("calls"),
  );
  promise(
    !harm || !isPlain(world) || world.drifts > 0,
    "Success means serving",
    () => `after a failure, ${harm?.text}`,
  );
}
