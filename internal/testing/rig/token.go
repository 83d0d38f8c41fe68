package rig

import (
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/taintd/taintd/internal/testing/cluster"
)

// The agent's namespace and service account in deploy/daemonset.yaml.
const (
	Namespace = cluster.Namespace
	Account   = cluster.Account
)

// TokenFor returns a token such as the DaemonSet's pod on a node has. It is bound
// to a pod, so the Node need not exist, and may be deleted and registered again.
func (r *Rig) TokenFor(t testing.TB, node string) string {
	t.Helper()
	token, err := r.PodToken(t.Context(), Namespace, node)
	Must(t, err)
	return token
}

// HostTokenFor returns a token such as a host under systemd has. It is bound to the Node, which must exist.
func (r *Rig) HostTokenFor(t testing.TB, node string) string {
	t.Helper()
	return r.TokenBoundTo(t, &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Node", Name: node})
}

// TokenBoundTo returns a token of the agent's account that lasts while an object does.
func (r *Rig) TokenBoundTo(t testing.TB, object *authenticationv1.BoundObjectReference) string {
	t.Helper()
	token, err := cluster.RequestToken(t.Context(), r.Client, Namespace, object)
	Must(t, err)
	return token
}
