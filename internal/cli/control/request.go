package control

// Clear and drill each put a request in an annotation of a Node, wait for the
// agent's answer, and withdraw the request if none comes. This file has what they share.

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/cli/apiclient"
)

const (
	// The Nodes are read again after a delay that doubles from firstPollDelay to maxPollDelay.
	firstPollDelay = 250 * time.Millisecond
	maxPollDelay   = 2 * time.Second

	// WithdrawalTimeout is how long a command tries to withdraw its request from one Node.
	WithdrawalTimeout = 10 * time.Second
)

// wasRefused reports whether a write has certainly not happened, so that there is nothing to withdraw.
func wasRefused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
}

// withdrawRequest applies a plan that takes a request out of an annotation, even if ctx
// has ended. It returns the Node as it then is. The error is for a request with no answer.
func withdrawRequest(ctx context.Context, writer NodeWriter, nodeName, annotation string, plan apiclient.Plan) (*corev1.Node, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), WithdrawalTimeout)
	defer cancel()
	// A Node with no resource version makes Apply read it afresh.
	unread := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}}
	node, err := writer.Apply(ctx, unread, plan)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the Node %s has been deleted", nodeName)
	}
	if err != nil {
		return nil, fmt.Errorf("no agent on Node %s answered, and the request may still be in its annotation %s: %w", nodeName, annotation, err)
	}
	return node, nil
}
