import type { V1Container } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { childrenOf, formatPath, hasUnknown, type Path, valueAt } from "../../spec/values";
import { field, isUnknown, knownEntries, mapKnown } from "../unknowns";
import { MAIN_CONTAINER } from "./containers";
import { podTemplateOf } from "./pod";
import { duplicates, isSet, otherContainers, type Rule, when } from "./rules";
import { volumeSources } from "./volume-contract";
import { hasSingleWriter } from "./volumes";

const containersAreDistinct: Rule = (app) => [
  ...otherContainers(app).flatMap(([path, { name }]) =>
    when(
      name === MAIN_CONTAINER,
      [...path, "name"],
      "is the main container's name. Choose another, or change that container through podTemplate",
    ),
  ),
  ...duplicates(
    otherContainers(app).map(([path, { name }]) => [[...path, "name"], name]),
    "name",
  ),
];

const containersHaveImages: Rule = (app) => {
  const given = otherContainers(app);
  const names = [MAIN_CONTAINER, ...given.map(([, { name }]) => name)];
  const namesAreKnown = !hasUnknown([
    mapKnown(app.sidecars, ({ name }) => name),
    mapKnown(app.initContainers, ({ name }) => name),
  ]);
  const patched = ["containers", "initContainers"].flatMap((list) => {
    const path = ["podTemplate", "spec", list];
    return knownEntries(valueAt(app, path) as V1Container[]).flatMap(([index, { name, image }]) =>
      when(
        image === undefined && namesAreKnown && !isUnknown(name) && !names.includes(name),
        [...path, index, "image"],
        `is required, since no other container has that name. The main one is ${MAIN_CONTAINER}`,
      ),
    );
  });
  return [
    ...given.flatMap(([path, { image }]) => when(image === undefined, [...path, "image"], "is required")),
    ...patched,
  ];
};

const volumesHaveOneSource: Rule = ({ volumes }) =>
  knownEntries(volumes).flatMap(([name, volume]) => {
    const sources = Object.keys(volumeSources);
    const present = sources.filter((source) => source in volume);
    return when(
      present.length === 0 || present.filter((source) => isSet(valueAt(volume, [source]))).length > 1,
      ["volumes", name],
      `must set exactly one of ${sources.join(", ")}, but sets ${present.join(" and ") || "none"}`,
    );
  });

const mountsHaveVolumes: Rule = (app) => {
  const names = mapKnown(field(field(podTemplateOf(app), "spec"), "volumes"), ({ name }) => name);
  const mounts = knownEntries(app.mounts);
  const uses: [Path, unknown][] = [
    ...mounts.map(([index, { volume }]): [Path, unknown] => [["mounts", index, "volume"], volume]),
    ...otherContainers(app).flatMap(([path, { volumeMounts }]) =>
      knownEntries(volumeMounts).map(([index, { name }]): [Path, unknown] => [
        [...path, "volumeMounts", index, "name"],
        name,
      ]),
    ),
  ];
  const files = ["files", "secretFiles"].flatMap((map) =>
    childrenOf(valueAt(app, [map])).map(([path]): [Path, unknown] => [[map, path], path]),
  );
  return [
    ...uses.flatMap(([path, name]) =>
      when(
        !hasUnknown([names, name]) && !names.includes(name as string),
        path,
        "names no volume. Add it to volumes, or correct the name",
      ),
    ),
    ...duplicates(
      [...files, ...mounts.map(([index, { path }]): [Path, unknown] => [["mounts", index, "path"], path])],
      "path",
    ).filter(({ property }) => property.startsWith("mounts")),
  ];
};

const variablesHaveOneSource: Rule = (app) =>
  childrenOf(app.envValueFrom).flatMap(([name]) =>
    ["env", "secretEnv"].flatMap((map) =>
      when(isSet(valueAt(app, [map, name])), ["envValueFrom", name], `is also in ${map}. Keep one of them`),
    ),
  );

const singleWriterHasOnePod: Rule = (app) => {
  const [volume] =
    knownEntries(app.volumes).find(([, { claim }]) => isSet(hasSingleWriter(claim)) && hasSingleWriter(claim)) ?? [];
  if (volume === undefined) return [];
  const reason = (what: string): string =>
    `${what}, since only one pod can mount ${formatPath(["volumes", volume, "claim"])}. Or give that claim the access mode ReadWriteMany`;
  const sizes = [
    ["replicas"],
    ["autoscaling", "maxReplicas"],
    ["drainingAutoscaling", "maxReplicas"],
    ["restate", "drain", "replicas"],
  ];
  const type = field(app.strategy, "type");
  return [
    ...sizes.flatMap((path) => when(Number(valueAt(app, path)) > 1, path, reason("must be at most 1"))),
    ...when(app.paused === true, ["paused"], reason("must be false")),
    ...when(
      app.strategy !== undefined && !isUnknown(type) && type !== "Recreate",
      ["strategy"],
      reason("must be Recreate or left out"),
    ),
  ];
};

const accountIsMadeOrNamed: Rule = ({ serviceAccount }) =>
  when(
    isSet(serviceAccount?.existing) && isSet(serviceAccount?.annotations),
    ["serviceAccount", "annotations"],
    "cannot be set with existing, since that account is managed elsewhere. Annotate it there",
  );

export const POD_RULES = [
  containersAreDistinct,
  containersHaveImages,
  volumesHaveOneSource,
  mountsHaveVolumes,
  variablesHaveOneSource,
  singleWriterHasOnePod,
  accountIsMadeOrNamed,
];
