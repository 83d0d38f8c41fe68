package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/repair/drain"
)

const (
	// requestsTimeout covers the several requests that one question to the budget makes.
	requestsTimeout = time.Minute
	// catchUpTime lets the agent's watch bring a change of the Node that the worker has seen first.
	catchUpTime = time.Second
)

// checkNodeAndSlot returns an error unless the Node may be drained or repaired now.
func (w *Worker) checkNodeAndSlot(ctx context.Context, job Job) error {
	if err := w.askBudget(ctx, job, w.slots.Check); err != nil {
		return err
	}
	return w.checkNode(ctx, job)
}

// checkNodeAndPause is checkNodeAndSlot without the slot and the storm brake.
func (w *Worker) checkNodeAndPause(ctx context.Context, job Job) error {
	readPause := func(ctx context.Context, _ budget.Request) (*budget.Refusal, error) { return w.slots.ReadPause(ctx) }
	if err := w.askBudget(ctx, job, readPause); err != nil {
		return err
	}
	return w.checkNode(ctx, job)
}

// askBudget returns a refusal as an obstacle.
func (w *Worker) askBudget(ctx context.Context, job Job, ask func(context.Context, budget.Request) (*budget.Refusal, error)) error {
	ctx, cancel := context.WithTimeout(ctx, requestsTimeout)
	defer cancel()
	refusal, err := ask(ctx, job.Budget)
	switch {
	case errors.Is(err, budget.ErrNoSlot), errors.Is(err, context.Canceled):
		return err
	case err != nil:
		return w.budgetFailure(err)
	case refusal != nil:
		return &obstacle{reason: repair.Reason(refusal.Reason), message: refusal.Message, retryAfter: refusal.RetryAfter}
	default:
		return nil
	}
}

func (w *Worker) budgetFailure(err error) error {
	w.Counters.RequestFailed(Operation)
	failure := &obstacle{reason: repair.BudgetUnreadable, message: err.Error(), retryAfter: w.failures.Next(failurePace, err)}
	if apierrors.IsForbidden(err) {
		failure.reason = repair.MissingRights
		failure.message = "these credentials may not use a repair slot; apply this version's manifest or chart: " + err.Error()
	}
	return failure
}

// checkNode reads the Node as it is stored now, and returns an error unless it still bears the order out.
func (w *Worker) checkNode(ctx context.Context, job Job) error {
	n := &corev1.Node{}
	err := w.rest.Get().Resource("nodes").Name(w.NodeName).Timeout(requestsTimeout).Do(ctx).Into(n)
	if err != nil {
		return fmt.Errorf("read Node %s: %w", w.NodeName, err)
	}
	if reason, message := w.objection(job, n); reason != "" {
		return &obstacle{reason: reason, message: message, retryAfter: catchUpTime}
	}
	return nil
}

// objection returns why a version of the Node does not allow the job, or "".
func (w *Worker) objection(job Job, n *corev1.Node) (repair.Reason, string) {
	// A pause that is malformed pauses all the same.
	pause, _ := nodestate.ReadPause(n.Annotations)
	// A state that cannot be read is empty, and so is not this agent's.
	stored, _ := nodestate.ReadState(n)
	isIntent := job.Kind == repair.RunReset || job.Kind == repair.RunReboot
	switch {
	case pause != nil && !pause.Expired(w.Clock.Now()):
		return repair.Paused, "the node is paused"
	case n.UID != job.Node.UID || stored.Agent != job.Agent:
		return repair.NotStored, "the Node does not have this agent's state"
	case isIntent && !stored.Repair.HasIntent(job.Intent):
		return repair.NotStored, "the Node does not have the intent"
	case len(taintsOf(job, n)) < len(job.Groups):
		return repair.NotTainted, "the node has lost its NoSchedule"
	case n.Annotations[nodestate.ClearAnnotation] != "":
		return repair.Withdrawn, "an operator has asked to clear the node"
	case nodestate.IsControlPlane(n) != nodestate.IsControlPlane(job.Node):
		return repair.Withdrawn, "the node's role has changed"
	case !nodestate.SameValues(job.SelectorLabels, n.Labels, job.Node.Labels):
		return repair.Withdrawn, "a label that chooses the node's profiles has changed"
	default:
		return "", ""
	}
}

// taintsOf returns the NoSchedule taints that a version of the Node has for the job's groups.
func taintsOf(job Job, n *corev1.Node) []corev1.Taint {
	var taints []corev1.Taint
	for _, taint := range n.Spec.Taints {
		isOfGroup := func(group string) bool { return job.Ownership.Key(group) == taint.Key }
		if taint.Effect == corev1.TaintEffectNoSchedule && slices.ContainsFunc(job.Groups, isOfGroup) {
			taints = append(taints, taint)
		}
	}
	return taints
}

func drainRequest(job Job) drain.Request {
	return drain.Request{Taints: taintsOf(job, job.Node), Elapsed: job.DrainedFor, WaitFor: job.WaitFor}
}
