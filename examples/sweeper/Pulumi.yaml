name: sweeper
description: Retires drained versions in a namespace, between runs of pulumi up
runtime: yaml

config:
  namespace: { type: string }
  restateNamespace: { type: string }

resources:
  sweeper:
    type: restate:Sweeper
    properties:
      namespaces: ["${namespace}"]
      restateNamespaces: ["${restateNamespace}"]

outputs:
  cronJob: ${sweeper.cronJobName}
