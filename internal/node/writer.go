// Package node keeps the agent's Node in step with the verdict, and owns the
// order of the writes: taints and state, conditions, Events.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/tainter"
)

const requestTimeout = 10 * time.Second

// Options is what a Client needs.
type Options struct {
	Config *rest.Config
	Name   string
	// Namespace is the agent's own.
	Namespace string
	Log       *slog.Logger
	// Failed is told of each request that fails, by its operation.
	Failed func(operation string)
}

// The operations that Failed is told of.
const (
	OpWatch      = "watch"
	OpTaints     = "taints"
	OpConditions = "conditions"
	OpEvents     = "events"
)

// Client reads and writes one Node. Write, Settle and MayTaint must not overlap.
type Client struct {
	Options
	rest    rest.Interface
	tainter *tainter.Tainter
	events  chan *corev1.Event
	// unsure is a plan whose write got no answer, and may have happened.
	unsure *Plan
}

// NewClient makes no request yet.
func NewClient(o Options) (*Client, error) {
	client, err := kube.NewClient(o.Config)
	if err != nil {
		return nil, err
	}
	t, err := tainter.New(o.Config, o.Name)
	if err != nil {
		return nil, err
	}
	return &Client{Options: o, rest: client, tainter: t, events: make(chan *corev1.Event, eventQueue)}, nil
}

// A Result is how a Write went.
type Result struct {
	// Node is the newest version seen.
	Node *corev1.Node
	// Err is about taints and state, ConditionErr about the conditions.
	Err, ConditionErr error
}

// Write carries out a plan. A failure to write conditions holds up no taint.
func (c *Client) Write(ctx context.Context, p Plan, conditions bool) Result {
	r := Result{Node: p.Node}
	// A condition is True only while its taint is there: it falls before the
	// taint goes, and rises after the taint has come.
	if conditions {
		r.Node, r.ConditionErr = c.writeConditions(ctx, p, falling)
	}
	if r.Node, r.Err = c.writeTaints(ctx, p, r.Node); r.Err == nil && conditions && r.ConditionErr == nil {
		p.Node = r.Node
		r.Node, r.ConditionErr = c.writeConditions(ctx, p, outdatedConditions)
	}
	return r
}

func (c *Client) writeTaints(ctx context.Context, p Plan, latest *corev1.Node) (*corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	written, err := c.tainter.Apply(ctx, latest, func(n *corev1.Node) (tainter.Change, error) {
		latest = n
		c.Settle(n)
		return p.change(n)
	})
	switch {
	case err == nil && !sameTaints(p.wanted(), p.Ownership.Taints(written)):
		return written, c.failure(OpTaints, "change the taints of", fmt.Errorf("the API server stored other taints on Node %s than were sent; look for a mutating webhook", c.Name))
	case err == nil:
		c.unsure = nil
		c.announce(p)
		return written, nil
	case errors.Is(err, ErrOutdated):
		return latest, err
	}
	if p.Urgent() && !refused(err) {
		c.unsure = &p
	}
	return latest, c.failure(OpTaints, "change the taints of", err)
}

// Settle announces a write that got no answer, once a Node shows that it happened.
func (c *Client) Settle(n *corev1.Node) {
	if p := c.unsure; p != nil && n.UID == p.Node.UID && sameTaints(p.wanted(), p.Ownership.Taints(n)) {
		c.unsure = nil
		c.announce(*p)
	}
}

// MayTaint asks the API server, with a write that stores nothing, whether the
// credentials may add a taint. A kubelet's may patch its Node, and yet may not.
func (c *Client) MayTaint(ctx context.Context, n *corev1.Node, prefix string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	trial := corev1.Taint{Key: prefix + "trial", Effect: corev1.TaintEffectPreferNoSchedule}
	_, err := c.tainter.Apply(ctx, n, func(*corev1.Node) (tainter.Change, error) {
		return tainter.Change{Owns: func(key string) bool { return key == trial.Key }, Taints: []corev1.Taint{trial}, DryRun: true}, nil
	})
	if err != nil {
		return c.failure(OpTaints, "change the taints of", err)
	}
	return nil
}

func refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsInvalid(err)
}

// failure counts an error, and says what to do about a refusal.
func (c *Client) failure(operation, action string, err error) error {
	c.Failed(operation)
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return fmt.Errorf("these credentials may not %s Node %s; use the service account %s/taintd or another identity "+
			"with its ClusterRole, not the kubelet's: %w", action, c.Name, c.Namespace, err)
	}
	return err
}
