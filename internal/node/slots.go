package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
)

const (
	// stuckAfter is how long a job may keep a Node from asking again for a slot that is in sight.
	stuckAfter = 10 * time.Second
	// promptAnswer is how soon a server answers that is not slow as a whole.
	promptAnswer = time.Second
	// patienceFactor is how much longer jobs may wait each time that the whole server proves slow.
	patienceFactor = 4
	// overloadTries is how often in a row an overloaded server is asked again for the
	// slot alone. After that the weaker taint is tried too, in case only Leases are refused.
	overloadTries = 2
)

// followBudget takes in the budget's latest answer, and drops what the plan has outdated.
func (w *Writer) followBudget(ctx context.Context, p Plan) {
	if w.refusal != nil && !w.refusal.appliesTo(p, w.Clock.Now()) {
		w.refusal = nil
	}
	if w.granted != nil && !w.granted.serves(p.need()) {
		w.granted = nil
	}
	if !w.lacksSlot(p) {
		w.patience = w.Timing.Fallback
	}
	if ended := w.slots.collect(); ended != nil {
		w.onJobEnded(p, ended)
	}
	w.noteForeignState(p)
	w.noteEndOfFault(p)

	running := w.slots.job
	if running == nil {
		return
	}
	takesWantedSlot := running.kind == jobTake && running.need.serves(p.need())
	if !takesWantedSlot && (running.kind == jobTake || w.jobIsInTheWay(p)) {
		running.cancel()
	}
	if takesWantedSlot && w.awaitsAnswer(p) && w.onlyLeasesHang(ctx) {
		// The job goes on, and may yet get the slot.
		w.refusal = w.nextRefusal(p, p.newEffect())
		w.refusal.fillIn(w.Clock.Now(), budget.Refusal{Reason: budget.Unreadable, Message: w.noAnswerMessage()})
	}
}

// onlyLeasesHang reports whether the running job gets no answer, while the API server
// answers promptly about the Node. If the whole server is slow, the weaker taint
// would be as slow, and a fleet's worth of them would keep the slots from being taken.
func (w *Writer) onlyLeasesHang(ctx context.Context) bool {
	if !w.jobIsSilentFor(w.patience) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, promptAnswer)
	defer cancel()
	err := w.rest.Get().Resource("nodes").Name(w.Name).Param("resourceVersion", "0").MaxRetries(0).Do(ctx).Error()
	if err != nil && !errors.Is(err, context.Canceled) {
		w.patience *= patienceFactor
		w.turns.draw()
	}
	// A job that was only in the server's queue has been answered by now too.
	return err == nil && w.jobIsSilentFor(w.patience)
}

func (w *Writer) onJobEnded(p Plan, j *job) {
	now := w.Clock.Now()
	if j.kind == jobAnswerClaim && j.err != nil {
		w.claimed = true
	}
	if errors.Is(j.err, context.Canceled) {
		return
	}
	err := w.reportSlotFailure(j.err)
	if j.kind == jobCheckPermissions {
		w.turns.setClusterNodes(w.slots.holder.ClusterNodes())
		w.schedule.recordPermissions(now, err)
		return
	}
	w.schedule.slots.record(now, err)

	switch {
	case j.kind == jobTake && err == nil && j.answer == nil && j.need.serves(p.need()):
		w.granted = new(p.need())
		w.refusal = nil
		w.schedule.taints.skipDelay()
	case j.kind == jobTake && j.need == p.need():
		w.onTakeFailed(p, j.answer, err)
	case j.kind != jobTake && j.answer != nil && j.need.request == p.request():
		// The Node must give up its NoSchedule: its slot is claimed, or is that of a drill and could not be.
		w.refusal = w.nextRefusal(p, policy.NoSchedule)
		w.refusal.fillIn(now, *j.answer)
		w.refusal.givesWay = true
		w.refusal.claimEnds = now.Add(j.answer.GiveWayFor)
	}
}

// onTakeFailed takes in the budget's refusal, or the error that kept it from answering.
func (w *Writer) onTakeFailed(p Plan, answer *budget.Refusal, err error) {
	now := w.Clock.Now()
	if apierrors.IsTooManyRequests(err) && w.refusal == nil && w.schedule.taints.failures < overloadTries {
		// The weaker taint is put off too. Its write would go to the same overloaded
		// server, and be replaced as soon as the slot is taken.
		w.schedule.taints.record(now, fmt.Errorf("the API server is overloaded: %w", err))
		w.schedule.taints.postponeTo(w.turns.firstTurn(p.Rank))
		w.schedule.slots.reset()
		return
	}

	next := w.nextRefusal(p, p.newEffect())
	switch {
	case err == nil:
		next.count++
	case kube.IsOverload(err) && next.count > 0:
		// The last answer stands, since to store another reason would only add a write.
		answer = new(w.refusal.answer)
		answer.RetryAfter = next.errorDelays.Next(retryPace, err)
	default:
		answer = &budget.Refusal{Reason: budget.Unreadable, Message: err.Error(), RetryAfter: next.errorDelays.Next(retryPace, err)}
	}
	next.fillIn(now, *answer)
	next.secondTurn = w.turns.secondTurn()
	// A Node that may claim a slot has a worse fault, and does not wait for its turn.
	// Nor does one that has met neither a full pool nor the overload again.
	mayWait := kube.IsOverload(err) || (err == nil && !answer.Temporary)
	if mayWait && p.Rank <= policy.RankOther && next.secondTurn.After(next.retryAt) {
		next.retryAt = next.secondTurn
	}
	w.refusal = next
}

// noteForeignState has the slots listed again when the Node has a state that this
// agent did not leave there. Another agent may have taken slots, or a restore of
// etcd may have brought back some that this one gave up.
func (w *Writer) noteForeignState(p Plan) {
	state := p.Node.Annotations[nodestate.StateAnnotation]
	if state != w.lastState {
		w.lastState = state
		w.slots.invalidate()
	}
}

// noteEndOfFault has the slots listed once more after a fault. A second agent that saw
// it too may have taken a slot, and died before the Node showed any sign of that.
func (w *Writer) noteEndOfFault(p Plan) {
	hasFault := p.Rank != policy.NoRank
	if w.hadFault && !hasFault {
		w.slots.scheduleRelist()
	}
	w.hadFault = hasFault
}

// allowedPart returns as much of a plan as may be written now.
func (w *Writer) allowedPart(p Plan) Plan {
	if w.granted != nil {
		// A plan may gain both effects at once, and the slot is for only one.
		if w.granted.effect == policy.NoSchedule && !hasEffect(p.applied(), policy.NoExecute) {
			p.Taints = policy.Downgrade(p.Taints, policy.NoExecute)
		}
		return p
	}
	if w.refusal != nil || p.newEffect() != "" {
		return p.heldBack(w.refusal)
	}
	return p
}

// lacksSlot reports whether the plan has an effect for which the Node has no slot.
func (w *Writer) lacksSlot(p Plan) bool {
	return p.newEffect() != "" && w.granted == nil
}

// awaitsAnswer reports whether the plan lacks a slot, and it is too early for the weaker taint.
func (w *Writer) awaitsAnswer(p Plan) bool {
	return w.lacksSlot(p) && (w.refusal == nil || w.refusal.askFirst)
}

// askIfDue starts to take the slot that the plan lacks.
func (w *Writer) askIfDue(ctx context.Context, now time.Time, p Plan) {
	if !w.lacksSlot(p) || !w.isTimeToAsk(now, p) || w.slots.isBusy() {
		return
	}
	w.attempted = p.goal()
	n := p.need()
	refusals := w.nextRefusal(p, n.effect).count
	w.slots.start(ctx, jobTake, n, func(ctx context.Context, h *budget.Holder) (*budget.Refusal, error) {
		if w.turns.isOverloaded() {
			return h.TakeInStorm(ctx, n.request, budget.Effect(n.effect), refusals)
		}
		return h.Take(ctx, n.request, budget.Effect(n.effect), refusals)
	})
}

// isTimeToAsk reports whether the delays after a refusal and after a failed write are over.
// A worse fault that has a slot in sight does not wait because its weaker taint has failed.
func (w *Writer) isTimeToAsk(now time.Time, p Plan) bool {
	if w.refusal == nil {
		return w.schedule.taints.isDue(now)
	}
	mustHurry := w.refusal.answer.Temporary && p.Rank > policy.RankOther
	return w.refusal.isDue(now) && (mustHurry || w.schedule.taints.isDue(now))
}

// retryUnreadableBudget is called when the taints could not be written. If the
// budget could not be read either, the API server itself is in trouble. Once it
// is back, the slot is asked for at once, and no weaker taint comes between.
func (w *Writer) retryUnreadableBudget() {
	if w.refusal != nil && w.refusal.Reason == budget.Unreadable {
		w.refusal.retryAt = time.Time{}
		w.refusal.askFirst = true
	}
}

// syncSlots starts to answer a claim, or else to make the slots agree with the taints.
func (w *Writer) syncSlots(ctx context.Context, allowed Plan) {
	request := allowed.request()
	if w.claimed {
		w.claimed = false
		w.slots.start(ctx, jobAnswerClaim, allowed.need(), func(ctx context.Context, h *budget.Holder) (*budget.Refusal, error) {
			return h.AnswerClaim(ctx, request)
		})
		return
	}
	effects := allowed.standingEffects()
	w.slots.start(ctx, jobSync, allowed.need(), func(ctx context.Context, h *budget.Holder) (*budget.Refusal, error) {
		if refusal, err := h.CheckStandingDrill(ctx, request, effects); refusal != nil || err != nil {
			return refusal, err
		}
		return nil, h.Reconcile(ctx, request, effects)
	})
}

// releaseSlots starts to give back slots that the Node has been fenced against.
func (w *Writer) releaseSlots(ctx context.Context, spare []budget.Slot) {
	w.slots.start(ctx, jobRelease, need{}, func(ctx context.Context, h *budget.Holder) (*budget.Refusal, error) {
		return nil, h.Release(ctx, spare)
	})
}

// jobIsInTheWay reports whether a job that takes no slot must make room for one that
// does. A Node that has been refused before lets it go on, unless it is stuck and a
// slot is in sight.
func (w *Writer) jobIsInTheWay(p Plan) bool {
	if w.awaitsAnswer(p) {
		return true
	}
	now := w.Clock.Now()
	return w.lacksSlot(p) && w.refusal.answer.Temporary && w.refusal.isDue(now) && !now.Before(w.slots.job.started.Add(stuckAfter))
}

// jobIsOverdue reports whether a job has run for so long that nothing waits for it any more.
func (w *Writer) jobIsOverdue() bool {
	return w.slots.isBusy() && w.Clock.Since(w.slots.job.started) >= w.Timing.Fallback
}

// jobIsSilentFor reports whether the API server has not answered the job for so long.
// A job of several requests can be overdue on a slow server that answers them all.
func (w *Writer) jobIsSilentFor(silence time.Duration) bool {
	return w.slots.isBusy() && !w.Clock.Now().Before(w.slots.job.silentFor(silence))
}

func (w *Writer) noAnswerMessage() string {
	return fmt.Sprintf("the API server has not answered the budget's requests for Leases in the namespace %s within %s",
		w.Namespace, w.Timing.Fallback)
}

// slotDeadlines returns the times at which the slots need work without a new plan.
func (w *Writer) slotDeadlines() []time.Time {
	deadlines := append(w.slots.syncTimes(), w.releaseAt)
	if w.refusal != nil {
		deadlines = append(deadlines, w.refusal.retryAt)
	}
	if w.slots.isBusy() {
		j := w.slots.job
		deadlines = append(deadlines, j.started.Add(w.Timing.Fallback), j.started.Add(stuckAfter), j.silentFor(w.Timing.Fallback), j.silentFor(w.patience))
	}
	return deadlines
}
