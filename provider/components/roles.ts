import type { V1PolicyRule } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { type Child, type Created, manifest, outputOf, type Owner } from "./child";
import { given } from "./unknowns";

export const RBAC_GROUP = "rbac.authorization.k8s.io";

export interface Grant {
  key: string;
  /** Where the rules hold. With none, in the whole cluster. */
  namespace: string | undefined;
  rules: V1PolicyRule[];
  /** A ServiceAccount in the owner's namespace. */
  account: string;
}

/** A role and its binding. Their names are generated, so they clash with nothing, not even their predecessors. */
export function grant(owner: Owner, { key, namespace, rules, account }: Grant, created: Created): Child[] {
  const kind = namespace === undefined ? "ClusterRole" : "Role";
  const metadata = { generateName: given([owner.name], () => `${owner.name}-`), namespace };
  return [
    { key, ...manifest(owner, [`${RBAC_GROUP}/v1`, kind], { metadata, rules }) },
    {
      key: `${key}-binding`,
      after: [key],
      ...manifest(owner, [`${RBAC_GROUP}/v1`, `${kind}Binding`], {
        metadata,
        roleRef: { apiGroup: RBAC_GROUP, kind, name: outputOf(created, key, ["metadata", "name"]) },
        subjects: [{ kind: "ServiceAccount", name: account, namespace: owner.namespace }],
      }),
    },
  ];
}
