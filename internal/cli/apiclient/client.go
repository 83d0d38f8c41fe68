// Package apiclient makes every request of the operator's commands. It reads
// lists in pages, and keeps only the fields that the commands use, so that a
// large cluster needs little memory. Its errors say what the operator can do.
package apiclient

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
)

// noRateLimit is the QPS that turns client-go's rate limiter off.
const noRateLimit = -1

// A Client makes requests to one cluster, as one user.
type Client struct {
	rest rest.Interface
	// config holds the transport that all requests share.
	config *rest.Config
}

// New returns a Client. It makes no request yet.
func New(config *rest.Config) (*Client, error) {
	// Each Node is written through a Tainter of its own. They are all given one
	// transport, since client-go would not let them share connections if the
	// kubeconfig names a proxy.
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	shared := &rest.Config{
		Host:      server.String(),
		Transport: transport,
		Timeout:   config.Timeout,
		// Callers bound their requests in flight. A rate on top of that would only
		// make an emergency pause of a large cluster take minutes.
		QPS: noRateLimit,
	}
	client, err := kube.NewClient(shared)
	if err != nil {
		return nil, err
	}
	return &Client{rest: client, config: shared}, nil
}

// withAdvice adds to the error of a request what the operator can do about it.
// The action is in the words of RBAC, such as "patch nodes".
func withAdvice(err error, action string) error {
	var transportErr *url.Error
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted")
	case apierrors.IsForbidden(err):
		return fmt.Errorf("you may not %s; ask for a role that allows it, or choose other credentials with --context: %w", action, err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster does not accept your credentials; log in again, or choose others with --context: %w", err)
	case errors.As(err, &transportErr):
		return fmt.Errorf("no answer from the cluster; check the network, --kubeconfig and --context: %w", err)
	}
	return fmt.Errorf("cannot %s: %w", action, err)
}
