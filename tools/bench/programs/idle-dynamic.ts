// The least that any dynamic resource can cost. With FLOOR, each create and update makes the calls of bare-calls.ts.
import * as pulumi from "@pulumi/pulumi";

async function work() {
  if (!process.env.FLOOR) return;
  process.once("SIGINT", () => process.exit(0));
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- an import would be serialized with the closure
  await require(`${process.env.BUNDLES}/load.cjs`)("bare-calls").rollOutNext();
}

const provider: pulumi.dynamic.ResourceProvider = {
  create: (outs) => work().then(() => ({ id: "id", outs })),
  update: (_id, _olds, outs) => work().then(() => ({ outs })),
};

export class RestateDeployment extends pulumi.dynamic.Resource {
  constructor(name: string, inputs: pulumi.Inputs) {
    super(provider, name, inputs);
  }
}
