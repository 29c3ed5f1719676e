import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { type ConstructRequest, ConstructResponse } from "@pulumi/pulumi/proto/provider_pb";
import { memoize } from "es-toolkit";
import type { Application } from "../components/application/contract";
import { expandApplication } from "../components/application/expand";
import { validateApplication } from "../components/application/validate";
import type { Child, Created, Expansion } from "../components/child";
import { APPLICATION_TYPE, SWEEPER_TYPE } from "../components/definitions";
import type { Package } from "../components/providers";
import type { Sweeper } from "../components/sweeper/contract";
import { expandSweeper, validateSweeper } from "../components/sweeper/expand";
import { defaultReachesRestate } from "../components/sweeper/reach";
import { packScript } from "../components/sweeper/script";
import { derive } from "../components/unknowns";
import type { Cluster } from "../kubernetes/cluster";
import { DEPLOYMENT_TYPE } from "../spec/names";
import { InvalidInputs, type Problem } from "../spec/problems";
import { type Marked, type Properties, UNKNOWN, withoutNulls } from "../spec/values";
import { Monitor, type Registered } from "./construct-monitor";
import { type Context, Target } from "./construct-target";
import { fromStruct, toStruct } from "./struct";

type Expand = (contract: Properties, created: Created) => Expansion;

interface Component {
  defaults: Properties;
  validate: (contract: Properties) => Problem[];
  /** What only the cluster can show to be wrong with a valid contract. */
  inspect?: (contract: Properties, cluster: Cluster) => Promise<Problem[]>;
  expand: Expand;
}

async function componentOf(type: string, target: Target): Promise<Component> {
  if (type === APPLICATION_TYPE) {
    return {
      defaults: { namespace: await target.defaultNamespace() },
      validate: validateApplication,
      expand: (contract, created) => expandApplication(contract as Application, created),
    };
  }
  if (type !== SWEEPER_TYPE)
    throw new Error(`${type} is no component of this plugin. Check that the SDK and the plugin are of one version`);
  // The build puts the command line's bundle beside this file's.
  const script = packScript(await readFile(join(__dirname, "cli.js"), "utf8"));
  return {
    defaults: {},
    validate: validateSweeper,
    inspect: (contract, cluster) => defaultReachesRestate(contract as Sweeper, cluster),
    expand: (contract, created) => expandSweeper(contract as Sweeper, created, script),
  };
}

/** A part of the expansion, given the children that exist, with all that derives from a secret marked. */
function evaluate(
  expand: Expand,
  contract: Marked,
  created: Map<string, Registered>,
  part: (expansion: Expansion) => Properties | undefined,
): Marked {
  const outputs = [...created].map(([key, child]) => ({ key, ...child.outputs }));
  const source = {
    value: { contract: contract.value, created: Object.fromEntries(outputs.map(({ key, value }) => [key, value])) },
    secrets: [
      ...contract.secrets.map((path) => ["contract", ...path]),
      ...outputs.flatMap(({ key, secrets }) => secrets.map((path) => ["created", key, ...path])),
    ],
  };
  const real = part(expand(contract.value, source.value.created)) ?? {};
  // A child whose very existence is secret keeps what identifies it in the clear.
  const { apiVersion, kind, metadata } = real;
  return derive(source, (value) =>
    withoutNulls(part(expand(value.contract, value.created)) ?? { apiVersion, kind, metadata }),
  );
}

async function registerChildren(
  request: ConstructRequest,
  monitor: Monitor,
  target: Target,
  expand: Expand,
  contract: Marked,
  importIds: Map<string, string | undefined>,
): Promise<Map<string, Registered>> {
  const providerOf = memoize((name: Package) => target.provider(name));
  const created = new Map<string, Registered>();
  const pending = new Map<string, Promise<string>>();

  async function register(child: Child): Promise<string> {
    const isDeployment = child.type === DEPLOYMENT_TYPE;
    const packageName = isDeployment ? "restate" : "kubernetes";
    const after = await Promise.all((child.after ?? []).flatMap((key) => pending.get(key) ?? []));
    const registered = await monitor.registerChild({
      ...child,
      name: isDeployment ? request.getName() : `${request.getName()}-${child.key}`,
      inputs: evaluate(
        expand,
        contract,
        created,
        ({ children }) => children.find(({ key }) => key === child.key)?.inputs,
      ),
      after,
      provider: await providerOf(packageName),
      version: target.versionOf(packageName),
      retainOnDelete: child.retain !== undefined,
      importId: importIds.get(child.key),
      // Leaves the count to KEDA or a person, as on a RestateDeployment.
      ...(isDeployment && request.getIgnorechangesList().includes("replicas") && { ignoreChanges: ["spec.replicas"] }),
    });
    // The name and UID that a dry run gives an object are not those that it will have.
    const isDryRun = !isDeployment && registered.id === UNKNOWN;
    created.set(child.key, isDryRun ? { ...registered, outputs: { value: {}, secrets: [] } } : registered);
    return registered.urn;
  }

  for (const child of expand(contract.value, {}).children) pending.set(child.key, register(child));
  await Promise.all(pending.values());
  return created;
}

export async function construct(request: ConstructRequest, context: Context): Promise<ConstructResponse> {
  const monitor = new Monitor(request);
  try {
    return await constructIn(await Target.of(request, monitor, context), request, monitor);
  } finally {
    monitor.close();
  }
}

function refuse(problems: Problem[] = []): void {
  if (problems.length > 0) throw new InvalidInputs(problems);
}

async function constructIn(target: Target, request: ConstructRequest, monitor: Monitor): Promise<ConstructResponse> {
  const { defaults, validate, inspect, expand } = await componentOf(request.getType(), target);
  const inputs = fromStruct(request.getInputs());
  const contract = { ...inputs, value: { name: request.getName(), ...defaults, ...withoutNulls(inputs.value) } };
  refuse(validate(contract.value));
  await target.refuseSplit();
  if (inspect) refuse(await target.look((cluster) => inspect(contract.value, cluster)));
  const { children } = expand(contract.value, {});
  const importIds = await Promise.all(
    children.map(async (child) => [child.key, await target.importId(child, contract.value.name)] as const),
  );

  // Nothing is registered until here, so a refusal leaves nothing behind.
  const urn = await monitor.registerComponent();
  const created = await registerChildren(request, monitor, target, expand, contract, new Map(importIds));
  const outputs = evaluate(expand, contract, created, (expansion) => expansion.outputs);
  await monitor.registerOutputs(outputs);

  const response = new ConstructResponse().setUrn(urn).setState(toStruct(outputs));
  const dependencies = new ConstructResponse.PropertyDependencies().setUrnsList(
    [...created.values()].map((child) => child.urn),
  );
  for (const name of Object.keys(outputs.value)) response.getStatedependenciesMap().set(name, dependencies);
  return response;
}
