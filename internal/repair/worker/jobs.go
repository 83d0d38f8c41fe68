package worker

import (
	"context"
	"time"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/repair"
)

// run carries out one job. ctx ends if the order is withdrawn.
func (w *Worker) run(ctx context.Context, job Job) repair.Result {
	nextPass := w.nextPass
	w.nextPass = time.Time{}

	var result repair.Result
	var err error
	switch job.Kind {
	case repair.ReadBrake:
		err = w.askBudget(ctx, job, w.slots.ReadBrake)
	case repair.TakeSlot:
		err = w.takeSlot(ctx, job)
	case repair.ReleaseSlot:
		err = w.releaseSlot(ctx, job)
	case repair.EvictPods:
		result, err = w.evictPods(ctx, job, nextPass)
	case repair.RunReset:
		result, err = w.act(ctx, job, w.Resetter.Reset)
	case repair.RunReboot:
		result, err = w.act(ctx, job, w.Rebooter.Reboot)
	case repair.RunVerification:
		result, err = w.verify(ctx, job)
	}
	return w.withObstacle(ctx, result, err)
}

// takeSlot takes none for a Node that could not be drained. Otherwise a few Nodes would
// use up the budget, and the rest would name that and not the rights that are missing.
func (w *Worker) takeSlot(ctx context.Context, job Job) error {
	if !w.mayListPods {
		if err := w.drainer.CheckRights(ctx); err != nil {
			return err
		}
		w.mayListPods = true
	}
	return w.askBudget(ctx, job, w.slots.Take)
}

func (w *Worker) releaseSlot(ctx context.Context, job Job) error {
	ctx, cancel := context.WithTimeout(ctx, requestsTimeout)
	defer cancel()
	again, err := w.slots.Release(ctx, job.Budget)
	if err != nil {
		return w.budgetFailure(err)
	}
	if again > 0 {
		return &obstacle{reason: repair.SlotMayRemain, retryAfter: again}
	}
	return nil
}

// evictPods makes one pass of the drain, once that is due.
func (w *Worker) evictPods(ctx context.Context, job Job, due time.Time) (repair.Result, error) {
	given := w.Clock.Now()
	if err := w.awaitPass(ctx, due); err != nil {
		return repair.Result{}, err
	}
	request := drainRequest(job)
	request.Elapsed += w.Clock.Since(given)

	// The slots of a large pool are a long list even as a sample, so they are not read for every pod.
	var checkedAt time.Time
	mayEvict := func(ctx context.Context) error {
		if w.Clock.Since(checkedAt) < w.Timing.Wait {
			return w.checkNodeAndPause(ctx, job)
		}
		checkedAt = w.Clock.Now()
		return w.checkNodeAndSlot(ctx, job)
	}
	progress, next, err := w.drainer.Pass(ctx, request, mayEvict)
	if err != nil {
		return repair.Result{RetryAfter: next}, err
	}

	result := repair.Result{Pods: &progress}
	if !job.MayGoOn(progress) {
		w.nextPass = w.Clock.Now().Add(next)
		return result, errPodsLeft
	}
	// An intent is stored only if nothing is known to stand in its way.
	return result, w.checkNodeAndSlot(ctx, job)
}

// awaitPass returns at the given time, or as soon as the Node's pods have changed.
func (w *Worker) awaitPass(ctx context.Context, due time.Time) error {
	if !w.Clock.Now().Before(due) {
		return nil
	}
	ctx, stopWatch := context.WithCancel(ctx)
	defer stopWatch()
	select {
	case <-w.Clock.After(due.Sub(w.Clock.Now())):
	case <-w.drainer.Changed(ctx):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// act carries out a reset or a reboot. It returns an error only if that has not been started.
func (w *Worker) act(ctx context.Context, job Job, action func(context.Context, []string, repair.Cause) error) (repair.Result, error) {
	result, err := w.checkAll(ctx, job)
	if err != nil {
		// Each try stores an intent and drops it again. The pass before it may well succeed every time.
		result.RetryAfter = w.falseStarts.Next(failurePace, err)
		return result, err
	}
	w.falseStarts = kube.RetryDelays{}

	// From here on it is too late to withdraw the order.
	if err := action(w.lifetime, job.Exec, job.Intent.Cause); err != nil {
		result.Failed = true
		result.Message = err.Error()
	}
	return result, nil
}

// checkAll returns an error unless the pods, the slot and the Node all allow an action.
func (w *Worker) checkAll(ctx context.Context, job Job) (repair.Result, error) {
	progress, err := w.drainer.Inspect(ctx, drainRequest(job))
	if err != nil {
		return repair.Result{}, err
	}
	result := repair.Result{Pods: &progress}
	if !job.MayGoOn(progress) {
		return result, errPodsLeft
	}
	if err := w.checkNodeAndSlot(ctx, job); err != nil {
		return result, err
	}
	return result, ctx.Err()
}

func (w *Worker) verify(ctx context.Context, job Job) (repair.Result, error) {
	if err := w.checkNodeAndPause(ctx, job); err != nil {
		return repair.Result{}, err
	}
	failure, err := w.Verifier.Verify(ctx, job.Verification)
	if err != nil {
		return repair.Result{}, &obstacle{reason: repair.CannotStart, message: err.Error(), retryAfter: w.failures.Next(failurePace, err)}
	}
	return repair.Result{Failed: failure != "", Message: failure}, nil
}
