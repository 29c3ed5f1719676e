# The twin of edges.ts.
config:
  namespace: { type: string }
  restateNamespace: { type: string }
resources:
  edges:
    type: restate:RestateDeployment
    properties:
      metadata: { namespace: "${namespace}" }
      spec:
        template:
          metadata: { labels: {} }
          spec:
            automountServiceAccountToken: false
            terminationGracePeriodSeconds: 0
            securityContext: { runAsUser: 2147483647 }
            hostname: null
            volumes: [{ name: scratch, emptyDir: {} }]
            containers:
              - name: app
                image: greeter:1
                command: []
                env: [{ name: EMPTY, value: "" }]
                resources: { limits: { memory: "1e9" } }
                readinessProbe: { tcpSocket: { port: 9080 } }
                livenessProbe: { tcpSocket: { port: restate } }
        restate: { register: { cluster: "${restateNamespace}" } }
