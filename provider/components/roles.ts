import type { V1PolicyRule } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { type Child, contentName, type Created, manifest, nameIsTaken, outputOf, type Owner } from "./child";

export const RBAC_GROUP = "rbac.authorization.k8s.io";

export interface Grant {
  key: string;
  /** Where the rules hold. With none, in the whole cluster. */
  namespace: string | undefined;
  rules: V1PolicyRule[];
  /** A ServiceAccount in the owner's namespace. */
  account: string;
}

/** A role and its binding. Any change makes a new pair. */
export function grant(owner: Owner, { key, namespace, rules, account }: Grant, created: Created): Child[] {
  const kind = namespace === undefined ? "ClusterRole" : "Role";
  const metadata = { name: contentName(owner, { key, namespace, rules, account }), namespace };
  return [
    { key, ifTaken: nameIsTaken(kind), ...manifest(owner, [`${RBAC_GROUP}/v1`, kind], { metadata, rules }) },
    {
      key: `${key}-binding`,
      after: [key],
      ifTaken: nameIsTaken(`${kind}Binding`),
      ...manifest(owner, [`${RBAC_GROUP}/v1`, `${kind}Binding`], {
        metadata,
        roleRef: { apiGroup: RBAC_GROUP, kind, name: outputOf(created, key, ["metadata", "name"]) },
        subjects: [{ kind: "ServiceAccount", name: account, namespace: owner.namespace }],
      }),
    },
  ];
}
