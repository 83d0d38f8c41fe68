// Package credentials gives an agent outside a pod an identity of its own: a
// service account's token that is bound to one Node, in a kubeconfig. The
// kubelet's will not do, because NodeRestriction forbids it to change taints.
package credentials

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
)

const (
	// Lifetime is what is asked for, and the most that the admission policy
	// allows. It lets a host be away for a repair.
	Lifetime = 30 * 24 * time.Hour
	// account is the service account in deploy/.
	account = "taintd"

	requestTimeout = 30 * time.Second
)

type reference struct {
	Name string `json:"name"`
	UID  string `json:"uid,omitempty"`
}

// A binding is whose a token is.
type binding struct {
	Namespace string    `json:"namespace"`
	Account   reference `json:"serviceaccount"`
	Node      reference `json:"node"`
	// A pod's token names its Node too, and is the kubelet's to renew.
	Pod reference `json:"pod"`
}

type token struct {
	binding
	secret          string
	issued, expires time.Time
}

var errOtherKind = errors.New("it holds no token that is bound to a Node")

// parseToken reads a JWT's claims. Its signature is for the API server to check.
//
//	{"iat":1767225600,"exp":1769817600,"kubernetes.io":{"namespace":"taintd",
//	 "serviceaccount":{"name":"taintd","uid":"…"},"node":{"name":"gpu-17","uid":"…"}}}
func parseToken(secret string) (*token, error) {
	parts := strings.Split(secret, ".")
	if len(parts) != 3 {
		return nil, errOtherKind
	}
	var claims struct {
		Issued  int64   `json:"iat"`
		Expires int64   `json:"exp"`
		Binding binding `json:"kubernetes.io"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return nil, errOtherKind
	}
	b := claims.Binding
	if b.Node.Name == "" || b.Pod.Name != "" || b.Namespace == "" || b.Account.Name == "" || claims.Expires <= claims.Issued {
		return nil, errOtherKind
	}
	return &token{b, secret, time.Unix(claims.Issued, 0), time.Unix(claims.Expires, 0)}, nil
}

// renewAfter is early in the token's life, since what is left of it is how long
// the host may be switched off. The server may have cut that life short.
func (t *token) renewAfter() time.Duration {
	return min(max(t.expires.Sub(t.issued)/10, time.Minute), 24*time.Hour)
}

// dueIn is for a token from a file, whose age only the wall clock can tell.
func (t *token) dueIn(now time.Time) time.Duration {
	age := now.Sub(t.issued)
	if age < -time.Minute {
		return 0 // the clock is behind, so the token may be of any age
	}
	return max(t.renewAfter()-max(age, 0), 0)
}

type tokenRequest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		ExpirationSeconds int64 `json:"expirationSeconds"`
		BoundObjectRef    struct {
			APIVersion string `json:"apiVersion"`
			Kind       string `json:"kind"`
			reference
		} `json:"boundObjectRef"`
	} `json:"spec"`
	Status struct {
		Token string `json:"token"`
	} `json:"status,omitzero"`
}

func requestToken(ctx context.Context, client rest.Interface, b binding) (*token, error) {
	request := tokenRequest{APIVersion: "authentication.k8s.io/v1", Kind: "TokenRequest"}
	request.Spec.ExpirationSeconds = int64(Lifetime / time.Second)
	bound := &request.Spec.BoundObjectRef
	bound.APIVersion, bound.Kind, bound.reference = "v1", "Node", b.Node
	body, _ := json.Marshal(request) // strings and numbers always encode

	answer, err := kube.Decode[tokenRequest](client.Post().Namespace(b.Namespace).Resource("serviceaccounts").Name(b.Account.Name).
		SubResource("token").SetHeader("Content-Type", "application/json").Body(body).Timeout(requestTimeout).Do(ctx))
	if err != nil {
		return nil, err
	}
	t, err := parseToken(answer.Status.Token)
	if err != nil {
		return nil, errors.New("the API server answered with no token that is bound to a Node")
	}
	return t, nil
}
