package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/taintd/taintd/internal/backoff"
	"github.com/taintd/taintd/internal/drill"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/tainter"
)

// drillIDLength gives 60 random bits.
const drillIDLength = 12

// A DrillClient makes the requests of a Drill.
type DrillClient interface {
	NodeWriter
	Node(ctx context.Context, name string) (*corev1.Node, error)
}

// A Drill asks a Node's agent to rehearse a fault.
type Drill struct {
	Client DrillClient
	Clock  clock.Clock
	Check  string
	// Length is in whole seconds.
	Length time.Duration
	// Timeout is how long the agent has to answer.
	Timeout time.Duration
}

// A DrillRefusal is an agent's answer that the request itself is wrong.
type DrillRefusal struct {
	Node   string
	Reason string
}

func (r DrillRefusal) Error() string {
	return fmt.Sprintf("on Node %s %s", r.Node, r.Reason)
}

// Run asks for the drill, and waits until the Node shows what has come of it. It
// takes its request off the Node in any case, also when ctx ends.
func (d Drill) Run(ctx context.Context, node *corev1.Node) (DrillReport, error) {
	deadline := d.Clock.Now().Add(d.Timeout)
	for {
		request := drill.Request{ID: rand.Text()[:drillIDLength], Check: d.Check, Seconds: int32(d.Length / time.Second)}
		latest, err := d.ask(ctx, node, request, deadline)
		if err != nil {
			return DrillReport{}, err
		}
		view := nodestate.Parse(latest)
		answer := view.State.Drill.Answer
		if answer.Refusal != "" {
			return DrillReport{}, DrillRefusal{Node: node.Name, Reason: answer.Refusal}
		}
		if !answer.Stale {
			return newDrillReport(view, request), nil
		}
		// The agent has started after the request was made, and takes only a new one.
		node = latest
	}
}

// ask returns a version of the Node that has the answer to the request.
func (d Drill) ask(ctx context.Context, node *corev1.Node, request drill.Request, deadline time.Time) (*corev1.Node, error) {
	_, sendErr := d.Client.Apply(ctx, node, func(*corev1.Node) tainter.Change {
		return annotationChange(nodestate.DrillAnnotation, request.Encode())
	})
	if wasRefused(sendErr) {
		return nil, sendErr
	}
	var settled *corev1.Node
	if sendErr == nil {
		settled = d.await(ctx, node.Name, request, deadline)
	}

	latest, wasThere, err := d.withdraw(ctx, node.Name, request)
	switch {
	case settled != nil && hasAnswer(settled, request):
		// A request that has been answered does no harm if it stays.
		return settled, nil
	case err != nil:
		return nil, err
	case hasAnswer(latest, request):
		return latest, nil
	case sendErr != nil:
		return nil, sendErr
	case !wasThere:
		return nil, fmt.Errorf("somebody else has replaced or removed the request on Node %s", node.Name)
	case ctx.Err() != nil:
		return nil, errors.New("interrupted before the agent answered, so the request is withdrawn")
	default:
		return nil, fmt.Errorf("no agent on Node %s answered within %s, so the request is withdrawn; "+
			"check that taintd runs there without --dry-run, and that its version has drills", node.Name, d.Timeout)
	}
}

// await reads the Node until nothing more is to come of the request, and returns
// that version. It returns nil if the time is up or ctx ends first.
func (d Drill) await(ctx context.Context, name string, request drill.Request, deadline time.Time) *corev1.Node {
	ctx, cancel := context.WithTimeout(ctx, deadline.Sub(d.Clock.Now()))
	defer cancel()
	delays := backoff.Doubling(firstPollDelay, maxPollDelay)
	for {
		interrupted := sleep(ctx, d.Clock, delays.Step())
		if interrupted || !d.Clock.Now().Before(deadline) {
			return nil
		}
		// An error that lasts is reported by the withdrawal, which meets it too.
		node, err := d.Client.Node(ctx, name)
		if err == nil && isSettled(node, request) {
			return node
		}
	}
}

// withdraw takes the request off the Node if it is still there, and returns the Node as it then is.
func (d Drill) withdraw(ctx context.Context, name string, request drill.Request) (latest *corev1.Node, wasThere bool, err error) {
	latest, err = withdrawRequest(ctx, d.Client, name, nodestate.DrillAnnotation, func(current *corev1.Node) tainter.Change {
		wasThere = hasRequest(current, request)
		if !wasThere {
			return tainter.Change{}
		}
		return annotationChange(nodestate.DrillAnnotation, "")
	})
	return latest, wasThere, err
}

func isSettled(node *corev1.Node, request drill.Request) bool {
	if !hasAnswer(node, request) {
		return !hasRequest(node, request)
	}
	return newDrillReport(nodestate.Parse(node), request).Result != DrillStarted
}

func hasRequest(node *corev1.Node, request drill.Request) bool {
	return node.Annotations[nodestate.DrillAnnotation] == request.Encode()
}

func hasAnswer(node *corev1.Node, request drill.Request) bool {
	return nodestate.Parse(node).State.Drill.Answer.ID == request.ID
}
