package rig

import (
	"encoding/json"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/kube"
)

// The agent's namespace and service account in deploy/daemonset.yaml.
const (
	Namespace = "taintd"
	Account   = "taintd"
)

// TokenFor returns a token such as the DaemonSet's pod on a node has. It is bound
// to a pod, so the Node need not exist, and may be deleted and registered again.
func (r *Rig) TokenFor(t testing.TB, node string) string {
	t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "token-"},
		Spec: corev1.PodSpec{
			NodeName: node, ServiceAccountName: Account, Containers: []corev1.Container{{Name: "main", Image: "none"}},
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		},
	}
	Must(t, r.Client.Post().Namespace(Namespace).Resource("pods").Body(pod).Do(t.Context()).Into(pod))
	return r.TokenBoundTo(t, &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name})
}

// TokenBoundTo returns a token of the agent's account that lasts while an object does.
func (r *Rig) TokenBoundTo(t testing.TB, object *authenticationv1.BoundObjectReference) string {
	t.Helper()
	body, err := json.Marshal(authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: object}})
	Must(t, err)
	answer, err := kube.Decode[authenticationv1.TokenRequest](r.Client.Post().Namespace(Namespace).Resource("serviceaccounts").
		Name(Account).SubResource("token").SetHeader("Content-Type", "application/json").Body(body).Do(t.Context()))
	Must(t, err)
	return answer.Status.Token
}
