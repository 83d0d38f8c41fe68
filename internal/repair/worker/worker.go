// Package worker carries out the orders of package repair, one at a time.
//
// It decides nothing. But the agent's view of the cluster may be old, so before
// each eviction and each action the worker reads again what the order rests on:
// the Node, its slot, the fleet's pause and the pods. It has an API client of its
// own, so its requests never queue in front of a taint.
package worker

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/repair/drain"
	"github.com/taintd/taintd/internal/text"
)

const (
	// Operation is the name under which the worker's failed requests are counted.
	Operation = "repair"
	// maxMessage is how many bytes of a result's message are kept, since it is stored on the Node.
	maxMessage = 500
	// stopTimeout outlasts the time that a program has to clean up.
	stopTimeout = 4 * time.Second
)

// A Resetter resets a device, and returns once that has ended.
type Resetter interface {
	Reset(ctx context.Context, exec []string, cause repair.Cause) error
}

// A Rebooter asks for a reboot of the host.
type Rebooter interface {
	Reboot(ctx context.Context, exec []string, cause repair.Cause) error
}

// A Verifier runs a verification. It returns a failure if the program did not
// pass, and an error if it could not be started or was stopped.
type Verifier interface {
	Verify(ctx context.Context, program repair.Verification) (failure string, err error)
}

// Counters is told of failed requests, for the metrics.
type Counters interface {
	RequestFailed(operation string)
}

// Options is what a Worker needs.
type Options struct {
	Config *rest.Config
	// NodeName is the agent's own Node, and Namespace holds the slots.
	NodeName  string
	Namespace string
	Timing    budget.Timing
	Clock     clock.Clock
	Counters  Counters

	Resetter Resetter
	Rebooter Rebooter
	Verifier Verifier
}

// A Job is an order, with what the agent knew when it gave that.
type Job struct {
	repair.Order
	Node      *corev1.Node
	Ownership nodestate.Ownership
	Budget    budget.Request
	// Agent must still be the one whose state the Node has.
	Agent nodestate.AgentID
	// SelectorLabels are the keys of the labels that choose the Node's profiles.
	SelectorLabels []string
}

// A Worker carries out the orders for one Node. Any goroutine may call its methods, and only Wait blocks.
type Worker struct {
	Options
	// lifetime ends when the agent stops.
	lifetime context.Context
	changed  chan struct{}
	running  sync.WaitGroup

	mu sync.Mutex
	// lastID is that of the last order that was started, and withdraw stops that.
	lastID   uint64
	withdraw context.CancelFunc
	result   repair.Result

	// Only the goroutine of the running job uses the fields from here on.
	rest    rest.Interface
	slots   *budget.RepairHolder
	drainer *drain.Drainer
	// mayListPods is true once the Node's pods have been listed.
	mayListPods bool
	// nextPass is when the drain's next pass is due. It is zero unless the last job was a pass.
	nextPass time.Time
	// failures spaces the tries while requests fail.
	failures kube.RetryDelays
	// falseStarts spaces the resets and reboots that fail their last checks.
	falseStarts kube.RetryDelays
}

// New returns a Worker that works until ctx ends. It makes no request until it is given a job.
func New(ctx context.Context, o Options) (*Worker, error) {
	client, err := kube.NewClient(o.Config)
	if err != nil {
		return nil, err
	}
	drainer, err := drain.New(o.Config, o.NodeName, o.Clock)
	if err != nil {
		return nil, err
	}
	return &Worker{
		Options:  o,
		lifetime: ctx,
		changed:  make(chan struct{}, 1),
		withdraw: func() {},
		rest:     client,
		slots:    budget.NewRepairHolder(client, o.Namespace, o.Timing, o.Clock),
		drainer:  drainer,
	}, nil
}

// Submit starts a job whose order is new, and stops the running one if there is no
// order. A new order must not come before the Result of the last.
func (w *Worker) Submit(job Job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if job.Kind == repair.NoOrder {
		w.withdraw()
		return
	}
	if job.ID <= w.lastID {
		return
	}
	ctx, withdraw := context.WithCancel(w.lifetime)
	w.lastID = job.ID
	w.withdraw = withdraw
	w.running.Go(func() {
		defer withdraw()
		w.finish(job, w.run(ctx, job))
	})
}

// Wait is called when the agent stops, after the last Submit. It lets a program clean up. It
// gives up after a few seconds, since a credential plugin can hang where no context ends it.
func (w *Worker) Wait() {
	ended := make(chan struct{})
	go func() {
		w.running.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-w.Clock.After(stopTimeout):
	}
}

// Result returns that of the last job which has ended.
func (w *Worker) Result() repair.Result {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.result
}

// Changed gets a value when a job has ended.
func (w *Worker) Changed() <-chan struct{} {
	return w.changed
}

func (w *Worker) finish(job Job, result repair.Result) {
	if w.lifetime.Err() != nil {
		// A program that is ended with the agent has not failed.
		return
	}
	result.ID = job.ID
	result.Message = text.Cut(text.Plain(result.Message), maxMessage)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.result = result
	change.Signal(w.changed)
}
