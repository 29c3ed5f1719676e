// The bundle has this in place of openid-client. The Kubernetes client's own renewal fails, and would not save the new
// refresh token, without which the kubeconfig is of no use to kubectl either.

export function discovery(): never {
  throw new Error("the kubeconfig's OIDC token has expired. Any kubectl command renews it, or use an exec plugin");
}
