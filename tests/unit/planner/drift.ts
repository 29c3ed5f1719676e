import { versionName } from "../../../provider/rollout/fingerprint";
import { LABELS, ledgerName } from "../../../provider/spec/names";
import { desiredOf, ID, IMAGES } from "./programs";
import type { World } from "./world";

/** Counts back from the newest. */
const pick = <T>(items: T[], index: number): T | undefined => items.at(-1 - (index % (items.length || 1)));
const ours = ({ cluster }: World, kind: string) =>
  cluster.list(kind).filter(({ metadata: { labels } }) => labels[LABELS.version] && labels[LABELS.owner] !== "foreign");
const registered = ({ servers }: World) =>
  servers.flatMap((server) =>
    server.deployments.filter(({ version }) => version).map((deployment) => ({ server, deployment })),
  );

const remove = (kind: string) => (world: World, index: number) => {
  const object = pick(ours(world, kind), index);
  if (object) world.cluster.write("delete", object);
};

const scale = (replicas: number) => (world: World, index: number) => {
  const object = pick(ours(world, "ReplicaSet"), index);
  if (object) world.cluster.write("replace", { ...object, spec: { ...object.spec, replicas } });
};

/** What people and other programs do behind our back. The index chooses among the versions. */
export const DRIFTS = {
  deleteReplicaSet: remove("ReplicaSet"),
  deleteService: remove("Service"),
  deleteConfiguration: remove("ConfigMap"),
  scaleToZero: scale(0),
  scaleUp: scale(3),

  /** Not while a version is being deregistered: the mark for that lives only in the ledger. */
  deleteLedger({ cluster, state, ledger }: World) {
    const object = cluster.get("ConfigMap", ledgerName(ID.name));
    const isMarked = ({ retiring, deploymentId }) => retiring ?? (ledger.destroying && deploymentId);
    if (object && state && !ledger.versions.some(isMarked)) cluster.write("delete", object);
  },

  deregister(world: World, index: number) {
    const found = pick(registered(world), index);
    found?.server.deregister(found.deployment.id);
  },

  moveRouting(world: World, index: number) {
    const found = pick(registered(world), index);
    if (found && world.cluster.imageAt(found.deployment.version!))
      found.server.register(found.deployment, { force: true });
  },

  takeService({ servers }: World) {
    const foreign = { url: "http://foreign/", metadata: {}, headers: {}, usesHttp11: false };
    servers[0]!.register({ ...foreign, declared: IMAGES.one.slice(1) }, { force: true });
  },

  /** Another stack's Service has the name that a version is about to get. */
  takeName({ cluster, settings }: World, index: number) {
    const { fingerprint } = desiredOf({ image: pick(["three", "two"] as const, index)! }, settings);
    const name = versionName(ID.name, fingerprint, 0);
    const labels = { [LABELS.ownedBy]: ID.name, [LABELS.owner]: "foreign", [LABELS.version]: name };
    const isUnused = !cluster.get("Secret", `${name}.record`) && !cluster.get("ReplicaSet", name);
    if (isUnused) cluster.write("create", { kind: "Service", metadata: { name, labels }, spec: {} });
  },
};
