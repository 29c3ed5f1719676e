import type { V1PodTemplateSpec } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { merged } from "../pod-template";
import { joined, overlaid } from "../unknowns";
import { containers } from "./containers";
import type { Application } from "./contract";
import { podIdentity } from "./identity";
import { meshLabels } from "./istio";
import { placement } from "./placement";
import { podSecurity } from "./security";
import { backupAnnotation, podVolumes } from "./volumes";

/** The template enters each version's hash: changing what a contract gives here rolls out every application again. */
export function podTemplateOf(app: Application): V1PodTemplateSpec {
  const template: V1PodTemplateSpec = {
    metadata: {
      labels: overlaid({ "app.kubernetes.io/name": app.name }, meshLabels(app), app.labels),
      annotations: overlaid(backupAnnotation(app), app.podAnnotations),
    },
    spec: {
      ...containers(app),
      ...placement(app),
      ...podIdentity(app),
      ...podSecurity(app),
      volumes: joined(podVolumes(app)),
    },
  };
  return merged(template, app.podTemplate);
}
