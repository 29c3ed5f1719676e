// Roll out Restate services on Kubernetes with Pulumi, keeping old versions until their work ends
package restate
