// Values that an SDK might drop, add or retype. Its twins in the other languages must come to the same version.
import * as pulumi from "@pulumi/pulumi";
import * as restate from "pulumi-restate";

const config = new pulumi.Config();
const newer: object = config.getBoolean("newerField") ? { newerField: "passed" } : {};

new restate.RestateDeployment("edges", {
  metadata: { namespace: config.require("namespace") },
  spec: {
    template: {
      metadata: { labels: {} },
      spec: {
        ...newer,
        automountServiceAccountToken: false,
        terminationGracePeriodSeconds: 0,
        securityContext: { runAsUser: 2147483647 },
        tolerations: [],
        volumes: [{ name: "scratch", emptyDir: {} }],
        containers: [
          {
            name: "app",
            image: "greeter:1",
            env: [{ name: "EMPTY", value: "" }],
            resources: { limits: { memory: "1e9" } },
            readinessProbe: { tcpSocket: { port: 9080 } },
            livenessProbe: { tcpSocket: { port: "restate" } },
          },
        ],
      },
    },
    restate: { register: { cluster: config.require("restateNamespace") } },
  },
});
