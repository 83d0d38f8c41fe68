package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/testing/bounded"
)

// The agent's namespace and service account in deploy/daemonset.yaml.
const (
	Namespace = "taintd"
	Account   = "taintd"
)

// Install applies a manifest, and waits until its admission policies are in force.
// It returns a token of the agent's service account that names no node.
func (c *Cluster) Install(ctx context.Context, manifest string) (token string, err error) {
	if _, err := c.Kubectl(ctx, "apply", "--warnings-as-errors", "-f", manifest); err != nil {
		return "", err
	}
	if token, err = RequestToken(ctx, c.Client, Namespace, nil); err != nil {
		return "", err
	}
	client, err := kube.NewClient(c.As(token))
	if err != nil {
		return "", err
	}
	// The API server loads policies a moment after they are stored, and in order. This is the last.
	return token, awaitPolicy("taintd-token", func() error {
		_, err := RequestToken(ctx, client, Namespace, nil)
		return err
	})
}

// InstallDrainPolicy applies deploy/drain-policy.yaml from the given path, after Install, and waits until
// its rights are in force. Two calls must not overlap, so a suite that shares a cluster calls it once.
func (c *Cluster) InstallDrainPolicy(ctx context.Context, manifest string) error {
	if _, err := c.Kubectl(ctx, "apply", "--warnings-as-errors", "-f", manifest); err != nil {
		return err
	}
	token, err := RequestToken(ctx, c.Client, Namespace, nil)
	if err != nil {
		return err
	}
	client, err := kube.NewClient(c.As(token))
	if err != nil {
		return err
	}
	// An Eviction reaches the policy only once RBAC allows it.
	const eviction = `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "absent"}}`
	return awaitPolicy("taintd-eviction", func() error {
		return client.Post().Namespace(Namespace).Resource("pods").Name("absent").SubResource("eviction").
			SetHeader("Content-Type", "application/json").Body([]byte(eviction)).Do(ctx).Error()
	})
}

// awaitPolicy repeats a request until a policy refuses it because its token names no node.
func awaitPolicy(policy string, request func() error) error {
	deadline := time.Now().Add(bounded.Timeout)
	for {
		err := request()
		if err != nil && strings.Contains(err.Error(), "names no node") {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the policy %s is not in force; the last request's error: %v", policy, err) //nolint:errorlint // it may be nil
		}
		time.Sleep(pollInterval)
	}
}

// PodToken returns a token such as the DaemonSet's pod on a node has. The Node
// need not exist, and may be deleted and registered again.
func (c *Cluster) PodToken(ctx context.Context, namespace, node string) (string, error) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "token-"},
		Spec: corev1.PodSpec{
			NodeName: node, ServiceAccountName: Account, Containers: []corev1.Container{{Name: "main", Image: "none"}},
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		},
	}
	if err := c.Client.Post().Namespace(namespace).Resource("pods").Body(pod).Do(ctx).Into(pod); err != nil {
		return "", err
	}
	return requestToken(ctx, c.Client, namespace, authenticationv1.TokenRequestSpec{
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name},
		// No kubelet renews it, and the default of an hour would end in the middle of a soak.
		ExpirationSeconds: new(int64(24 * time.Hour / time.Second)),
	})
}

// RequestToken returns a token of the agent's account. It lasts while the object does, if there is one.
func RequestToken(ctx context.Context, client rest.Interface, namespace string, object *authenticationv1.BoundObjectReference) (string, error) {
	return requestToken(ctx, client, namespace, authenticationv1.TokenRequestSpec{BoundObjectRef: object})
}

func requestToken(ctx context.Context, client rest.Interface, namespace string, spec authenticationv1.TokenRequestSpec) (string, error) {
	body, err := json.Marshal(authenticationv1.TokenRequest{Spec: spec})
	if err != nil {
		return "", err
	}
	answer, err := kube.Decode[authenticationv1.TokenRequest](client.Post().Namespace(namespace).Resource("serviceaccounts").
		Name(Account).SubResource("token").SetHeader("Content-Type", "application/json").Body(body).Do(ctx))
	if err != nil {
		return "", err
	}
	return answer.Status.Token, nil
}
