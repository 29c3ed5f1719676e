"""The twin of edges.ts, with argument classes where the example has dicts."""

import pulumi
import pulumi_restate as restate
from pulumi_restate import kubernetes as k8s

config = pulumi.Config()
newer = {"newerField": "passed"} if config.get_bool("newerField") else {}

app = k8s.ContainerArgs(
    name="app",
    image="greeter:1",
    args=[],
    working_dir=None,
    env=[k8s.EnvVarArgs(name="EMPTY", value="")],
    resources=k8s.ResourceRequirementsArgs(limits={"memory": "1e9"}),
    readiness_probe=k8s.ProbeArgs(tcp_socket=k8s.TCPSocketActionArgs(port=9080.0)),
    liveness_probe=k8s.ProbeArgs(tcp_socket=k8s.TCPSocketActionArgs(port="restate")),
)

restate.RestateDeployment(
    "edges",
    metadata=restate.MetadataArgs(namespace=config.require("namespace")),
    spec=restate.RestateDeploymentSpecArgs(
        template=k8s.PodTemplateSpecArgs(
            metadata=k8s.ObjectMetaArgs(labels={}),
            spec={
                **newer,
                "automount_service_account_token": False,
                "termination_grace_period_seconds": 0,
                "security_context": k8s.PodSecurityContextArgs(run_as_user=2147483647),
                "node_selector": {},
                "volumes": [k8s.VolumeArgs(name="scratch", empty_dir=k8s.EmptyDirVolumeSourceArgs())],
                "containers": [app],
            },
        ),
        restate=restate.RestateSpecArgs(register=restate.RegisterArgs(cluster=config.require("restateNamespace"))),
    ),
)
