import * as pulumi from "@pulumi/pulumi";

const word = new pulumi.Config().require("word");

class Echo extends pulumi.dynamic.Resource {
  declare readonly word: pulumi.Output<string>;
}

export const echoed = new Echo({ create: async (outs) => ({ id: "echo", outs }) }, "echo", { word }).word;
export const hidden = pulumi.secret(word);
