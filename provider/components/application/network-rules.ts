import { latestServiceName, RESTATE_PORT } from "../../spec/names";
import { problem } from "../../spec/problems";
import { hasUnknown, type Path, valueAt } from "../../spec/values";
import { field, knownEntries, mapKnown } from "../unknowns";
import { RESTATE_PORT_NAME } from "./containers";
import { duplicates, isSet, otherContainers, type Rule, when } from "./rules";

const NO_AUTHENTICATION =
  "is the Restate port, which has no authentication of its own and must not be public. Call handlers through Restate's ingress, and route only to one of ports";

const portsAreDistinct: Rule = (app) => {
  const own = knownEntries(app.ports).map(([index, port]) => ({ ...port, path: ["ports", index], number: "port" }));
  const others = otherContainers(app).flatMap(([path, container]) =>
    knownEntries(container.ports).map(([index, { name, containerPort, protocol }]) => ({
      name,
      protocol,
      port: containerPort,
      path: [...path, "ports", index],
      number: "containerPort",
    })),
  );
  const all = [...own, ...others];
  return [
    ...all.flatMap(({ path, name }) =>
      when(
        name === RESTATE_PORT_NAME,
        [...path, "name"],
        "is the Restate port's name. Set that port's number in restatePort, and list only the others",
      ),
    ),
    ...duplicates(
      all.map(({ path, name }) => [[...path, "name"], name]),
      "name",
    ),
    ...duplicates(
      [
        [["restatePort"], [app.restatePort ?? RESTATE_PORT, "TCP"]],
        ...all.map(({ path, number, port, protocol = "TCP" }): [Path, unknown] => [
          [...path, number],
          [port, protocol],
        ]),
      ],
      "number",
    ),
    ...duplicates(
      own.map(({ path, port, servicePort = port, protocol = "TCP" }) => [
        [...path, "servicePort"],
        [servicePort, protocol],
      ]),
      "number",
    )
      // Equal container ports give equal Service ports, and have been reported.
      .filter(() => own.some(({ servicePort }) => servicePort !== undefined)),
  ];
};

const peersHaveAPolicy: Rule = (app) =>
  ["allowFrom", "restatePodLabels"].flatMap((name) =>
    when(
      app.networkPolicy === false && isSet(valueAt(app, [name])),
      [name],
      "has no effect with networkPolicy false. Remove one of them",
    ),
  );

const peersAreNamed: Rule = ({ allowFrom }) =>
  knownEntries(allowFrom).flatMap(([index, peer]) =>
    when(Object.keys(peer).length === 0, ["allowFrom", index], "must set podSelector, namespaceSelector or ipBlock"),
  );

const routesHavePorts: Rule = (app) => {
  const names = mapKnown(app.ports, ({ name }) => name);
  const routes: Path[] = [
    ...(isSet(app.ingress) ? [["ingress", "port"]] : []),
    ...(isSet(app.istio?.hosts) ? [["istio", "port"]] : []),
    ...knownEntries(app.istio?.sniRoutes).map(([index]) => ["istio", "sniRoutes", index, "port"]),
  ];
  const fallback = (...path: Path): unknown => valueAt(app, ["ingress", "defaultBackend", "service", ...path]);
  return [
    ...when(
      isSet(app.service) && names.length === 0,
      ["service"],
      "has no port to serve, as it never serves the Restate port. List one in ports",
    ),
    ...routes.flatMap((path) => {
      const name = valueAt(app, path) as string | undefined;
      if (name === RESTATE_PORT_NAME) return [problem(path, NO_AUTHENTICATION)];
      if (names.length === 0)
        return [problem(path, "needs a port other than the Restate port, which must not be public. List one in ports")];
      return when(
        name !== undefined && !hasUnknown([names, name]) && !names.includes(name),
        path,
        "names no port. Use a name from ports",
      );
    }),
    ...when(
      fallback("name") === latestServiceName(app.name) &&
        (fallback("port", "name") === RESTATE_PORT_NAME ||
          Number(fallback("port", "number")) === (app.restatePort ?? RESTATE_PORT)),
      ["ingress", "defaultBackend", "service", "port"],
      NO_AUTHENTICATION,
    ),
  ];
};

const serviceCanFollow: Rule = (app) => {
  const reason = (what: string): string =>
    `${what} with service, which moves to a new version only after the rollout, and until then needs the old one's pods. Or leave service out and use the Service NAME-latest, which moves at promotion`;
  const type = field(app.service, "type");
  return [
    ...when(
      isSet(app.service) && Number(app.restate?.waitForRetirementSeconds) > 0,
      ["restate", "waitForRetirementSeconds"],
      reason("must be 0"),
    ),
    ...when(
      isSet(app.service) && app.restate?.drainDelaySeconds === 0,
      ["restate", "drainDelaySeconds"],
      reason("must be above 0"),
    ),
    ...knownEntries(app.ports).flatMap(([index, { nodePort, servicePort }]) => [
      ...when(
        isSet(nodePort) && (type ?? "ClusterIP") === "ClusterIP",
        ["ports", index, "nodePort"],
        "needs a service of type NodePort or LoadBalancer",
      ),
      ...when(isSet(servicePort) && !app.service, ["ports", index, "servicePort"], "needs service to be set"),
    ]),
  ];
};

const gatewayTlsIsComplete: Rule = ({ istio = {} }) => [
  ...(["httpsRedirect", "requireClientCertificate"] as const).flatMap((name) =>
    when(
      istio[name] === true && istio.tlsSecretName === undefined,
      ["istio", name],
      "needs istio.tlsSecretName, the gateway's certificate",
    ),
  ),
  ...when(isSet(istio.tlsSecretName) && !istio.hosts, ["istio", "hosts"], "is required with tlsSecretName"),
  ...when(
    istio.requireClientCertificate === true && istio.httpsRedirect === false,
    ["istio", "httpsRedirect"],
    "cannot be false with requireClientCertificate, since plain HTTP would get round it. Remove one of them",
  ),
];

export const NETWORK_RULES = [
  portsAreDistinct,
  peersHaveAPolicy,
  peersAreNamed,
  routesHavePorts,
  serviceCanFollow,
  gatewayTlsIsComplete,
];
