import type { V1Volume } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { isEqual, pickBy, sortBy } from "es-toolkit";
import type { KubeObject } from "../../kubernetes/objects";
import { ANNOTATIONS } from "../../spec/names";
import { problem, type Problem } from "../../spec/problems";
import { hasUnknown, UNKNOWN, valueAt } from "../../spec/values";
import { type Child, manifest, SKIP_AWAIT } from "../child";
import { field, given, knownEntries } from "../unknowns";
import type { Application } from "./contract";
import type { Claim, Volume } from "./volume-contract";

/** Sorted, since the order of a map's keys must not make a new version. */
const volumesOf = ({ volumes = {} }: Application): [string, Volume][] =>
  sortBy(Object.entries(volumes), [([name]) => name]);

const claimName = (app: Application, volume: string): string => given([app.name], () => `${app.name}-${volume}`);
const accessModes = (claim: Claim): string[] => field(claim, "accessModes") ?? ["ReadWriteOnce"];

/** Whether only one pod can be counted on to mount the claim. */
export function hasSingleWriter(claim: Claim | undefined): boolean {
  if (claim === undefined) return false;
  const modes = accessModes(claim);
  return given([modes], () => given(modes, () => !modes.some((mode) => mode.endsWith("Many"))));
}

export function podVolumes(app: Application): V1Volume[] {
  return given([app.volumes], () =>
    volumesOf(app).map(([name, volume]) =>
      given([volume], () => {
        const { claim, existingClaim, backup, ...source } = volume;
        const claimed = claim ? claimName(app, name) : existingClaim;
        return { name, ...source, ...(claimed !== undefined && { persistentVolumeClaim: { claimName: claimed } }) };
      }),
    ),
  );
}

export function backupAnnotation(app: Application): Record<string, string> {
  return given([app.volumes], () => {
    const volumes = volumesOf(app).filter(([, volume]) => field(volume, "backup"));
    const flags = volumes.map(([, volume]) => field(volume, "backup"));
    const names = given(flags, () => volumes.map(([name]) => name).join(","));
    return Object.fromEntries(names ? [["backup.velero.io/backup-volumes", names]] : []);
  });
}

function immutableChanges(volume: string, claim: Claim, live: KubeObject): Problem[] {
  const changes = {
    storageClass: ![undefined, UNKNOWN, valueAt(live, ["spec", "storageClassName"])].includes(
      field(claim, "storageClass"),
    ),
    accessModes:
      !hasUnknown(accessModes(claim)) && !isEqual(accessModes(claim), valueAt(live, ["spec", "accessModes"])),
  };
  return Object.keys(pickBy(changes, Boolean)).map((name) =>
    problem(
      ["volumes", volume, "claim", name],
      "cannot change once the claim exists. Change it back, or rename the volume to get a new, empty claim",
    ),
  );
}

export function claims(app: Application): Child[] {
  return knownEntries(app.volumes).flatMap(([volume, { claim }]): Child[] => {
    if (!claim) return [];
    const keep = field(claim, "keep") ?? true;
    const storageClassName = field(claim, "storageClass");
    return [
      {
        key: `claim-${volume}`,
        retain: given([keep], () => (keep ? "forever" : "untilUnused")),
        // The cluster fills these in, and a claim that comes back into the stack is read with them.
        ignoreChanges: [
          "spec.volumeName",
          "spec.volumeMode",
          ...(storageClassName === undefined ? ["spec.storageClassName"] : []),
        ],
        ifTaken: problem(
          ["volumes", volume, "claim"],
          "would be named NAME-VOLUME, as is a claim that this application did not make. Use that one through existingClaim, or rename the volume",
        ),
        conflicts: (live) => immutableChanges(String(volume), claim, live),
        ...manifest(app, ["v1", "PersistentVolumeClaim"], {
          metadata: {
            name: claimName(app, String(volume)),
            // A claim may bind only once a pod asks for it. If it never does, the rollout says so.
            annotations: { ...SKIP_AWAIT, [ANNOTATIONS.keep]: given([keep], () => String(keep)) },
          },
          spec: {
            storageClassName,
            accessModes: accessModes(claim),
            resources: { requests: { storage: field(claim, "size") } },
          },
        }),
      },
    ];
  });
}
