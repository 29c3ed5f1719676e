import { mapValues } from "es-toolkit";
import { deploymentOutputs } from "../../spec/outputs";
import { valueAt } from "../../spec/values";
import type { Created, Expansion } from "../child";
import { overlaid } from "../unknowns";
import type { Application } from "./contract";
import { deployment, DEPLOYMENT } from "./deployment";
import { ingress, publicUrl, service } from "./exposure";
import { account, accountName, roles } from "./identity";
import { meshPolicies, meshRoutes } from "./istio";
import { namespace } from "./placement";
import { podTemplateOf } from "./pod";
import { networkPolicy } from "./security";
import { claims } from "./volumes";

export function expandApplication(app: Application, created: Created): Expansion {
  const template = podTemplateOf(app);
  // A retained object that comes back into the stack still has fields that its earlier self owns.
  const forced = { ...app, annotations: overlaid({ "pulumi.com/patchForce": "true" }, app.annotations) };
  const needs = [
    ...account(forced),
    ...roles(forced, created),
    ...claims(forced),
    ...networkPolicy(forced, template),
    ...meshPolicies(app),
  ];
  const first = namespace(app);
  const rest = [
    ...needs,
    deployment(app, template, needs, created),
    ...service(app, created),
    ...ingress(app),
    ...meshRoutes(app),
  ];
  return {
    children: [
      ...first,
      ...rest.map((child) => ({ ...child, after: [...first.map(({ key }) => key), ...(child.after ?? [])] })),
    ],
    outputs: {
      ...mapValues(deploymentOutputs.shape, (_, name) => valueAt(created, [DEPLOYMENT, name])),
      serviceAccountName: accountName(app),
      url: publicUrl(app, created),
    },
  };
}
