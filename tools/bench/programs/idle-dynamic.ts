// The least that any dynamic resource can cost. With WORKER, a URL, each create and update waits for an answer from there.
import * as pulumi from "@pulumi/pulumi";

const work = async () => process.env.WORKER && (await fetch(process.env.WORKER));

const provider: pulumi.dynamic.ResourceProvider = {
  create: (outs) => work().then(() => ({ id: "id", outs })),
  update: (_id, _olds, outs) => work().then(() => ({ outs })),
};

export class RestateDeployment extends pulumi.dynamic.Resource {
  constructor(name: string, inputs: pulumi.Inputs) {
    super(provider, name, inputs);
  }
}
