package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/backoff"
	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/tainter"
)

const (
	// fenceLength gives 60 random bits.
	fenceLength = 12

	// patchDespiteOverload tries again so often, and after such delays.
	busyRetries    = 3
	firstBusyDelay = 2 * time.Second
	lastBusyDelay  = 8 * time.Second
)

// A result is how one write of a plan went.
type result struct {
	// node is the newest version seen.
	node *corev1.Node
	// err is about the taints and the state.
	err error
	// cleared is the request to clear that was removed from the Node, or "".
	cleared string
	// withConditions is false if the conditions were left for a later write.
	withConditions bool
	// conditionErr does not keep the taints from being written.
	conditionErr error
	// storedState is false if the taints were written with no state.
	storedState bool
}

// write carries out the part of a plan that the budget allows, in the order that
// the package's comment gives. interruptible ends early if a weaker plan comes.
// The conditions do not use it, since that plan would need them written too.
func (w *Writer) write(ctx, interruptible context.Context, plan Plan, withConditions bool) result {
	p := w.allowedPart(plan)
	// If this write fails, the slot is confirmed again before the next.
	w.granted = nil
	if adding := strongTaintsNotIn(p.Taints, p.applied()); len(adding) > 0 {
		// Otherwise lesser findings that come and go could interrupt every attempt.
		w.mailbox.interruptOnlyFor(adding)
	}

	p = w.tryOpeningGate(interruptible, p)

	r := result{node: p.Node, withConditions: withConditions}
	if withConditions {
		r.node, r.conditionErr = w.writeConditions(ctx, p, endingConditions)
	}

	kept := p.effectsToKeep(r.node)
	spare := w.slots.spare(p.request(), kept)
	if len(spare) == 0 {
		w.releaseAt = time.Time{}
	} else {
		p.fence = rand.Text()[:fenceLength]
	}
	w.writeTaints(interruptible, p, &r)
	if r.err != nil {
		w.retryUnreadableBudget()
		return r
	}
	if p.Cleared {
		r.cleared = p.Node.Annotations[nodestate.ClearAnnotation]
	}

	if withConditions && r.conditionErr == nil {
		p.Node = r.node
		w.writeOtherConditions(ctx, p, plan.Taints, &r)
	}

	// If the conditions have changed which slots are spare, the next write gives those back.
	if len(spare) > 0 && slices.Equal(kept, p.effectsToKeep(r.node)) {
		w.releaseIfFenced(ctx, spare, r)
	}
	return r
}

// writeOtherConditions sets the conditions that follow the taints. It leaves them
// for a later write as soon as a plan has a taint beyond those that are planned.
func (w *Writer) writeOtherConditions(ctx context.Context, p Plan, planned []policy.Taint, r *result) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w.mailbox.cancelIfStronger(planned, cancel)
	r.node, r.conditionErr = w.writeConditions(ctx, p, outdatedConditions)
	if errors.Is(r.conditionErr, errOutdated) {
		r.withConditions = false
	}
}

// releaseIfFenced gives back slots unless an earlier patch could still land. With
// no state there is no fence, so it waits until every such patch has timed out.
func (w *Writer) releaseIfFenced(ctx context.Context, spare []budget.Slot, r result) {
	now := w.Clock.Now()
	if w.releaseAt.IsZero() {
		w.releaseAt = now.Add(w.Timing.RelistAfter)
	}
	if r.storedState || !now.Before(w.releaseAt) {
		w.releaseAt = time.Time{}
		w.releaseSlots(ctx, spare)
	}
}

// writeTaints patches the taints and the state, starting from the result's
// version of the Node. It leaves there the newest version that it saw.
func (w *Writer) writeTaints(ctx context.Context, p Plan, r *result) {
	if ctx.Err() != nil {
		r.err = errOutdated
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	p, r.node, r.err = w.patchDespiteOverload(ctx, p, r.node)
	if r.err != nil {
		r.err = w.onTaintsFailed(p, r.err)
		return
	}
	r.storedState = w.onStateWritten(p, r.node)
	if !p.taintsAreOn(r.node) {
		err := fmt.Errorf("the API server stored other taints on Node %s than were sent; look for a mutating webhook", w.Name)
		r.err = w.reportTaintFailure(err)
		return
	}
	w.unconfirmed = nil
	w.announce(p)
}

// patchDespiteOverload soon tries again if a busy server refuses to add or to remove a taint that has
// a slot. To give up would leave the slot unused, or keep it from a Node that waits for it.
func (w *Writer) patchDespiteOverload(ctx context.Context, p Plan, latest *corev1.Node) (Plan, *corev1.Node, error) {
	adds := len(strongTaintsNotIn(p.Taints, p.applied())) > 0
	removes := len(strongTaintsNotIn(p.applied(), p.Taints)) > 0
	delays := backoff.Jittered(firstBusyDelay, lastBusyDelay)
	for retries := 0; ; retries++ {
		sent, seen, err := w.patchWithLessState(ctx, p, latest)
		triesAgain := (adds || removes) && apierrors.IsTooManyRequests(err) && retries < busyRetries
		if !triesAgain {
			return sent, seen, err
		}
		latest = seen
		w.sleep(ctx, nil, w.Clock.Now().Add(delays.Step()))
	}
}

// patch sends the plan to the Node, and returns the newest version that it saw.
func (w *Writer) patch(ctx context.Context, p Plan, latest *corev1.Node) (*corev1.Node, error) {
	written, err := w.tainter.Apply(ctx, latest, func(n *corev1.Node) (tainter.Change, error) {
		latest = n
		w.announceIfStored(n)
		return p.changeFor(n)
	})
	if err != nil {
		return latest, err
	}
	return written, nil
}

// onTaintsFailed returns the error for the result, and remembers a write that
// may have been stored all the same.
func (w *Writer) onTaintsFailed(p Plan, err error) error {
	if errors.Is(err, errOutdated) {
		return err
	}
	if p.isUrgent() && !isRejected(err) {
		w.unconfirmed = &p
	}
	if errors.Is(err, context.Canceled) {
		return errOutdated
	}
	return w.reportTaintFailure(err)
}

// announceIfStored announces a write that got no answer, once a version of the
// Node shows that it was stored.
func (w *Writer) announceIfStored(n *corev1.Node) {
	p := w.unconfirmed
	if p == nil || n.UID != p.Node.UID {
		return
	}
	// The taints alone say nothing of a write that leaves them as they are.
	hasNewState := n.Annotations[nodestate.StateAnnotation] != p.Node.Annotations[nodestate.StateAnnotation]
	if p.taintsAreOn(n) && (hasNewState || !p.changesState()) {
		w.unconfirmed = nil
		w.announce(*p)
	}
}
