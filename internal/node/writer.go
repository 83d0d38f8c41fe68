package node

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/tainter"
)

// Status is how a Writer is doing.
type Status struct {
	// Attempts counts the attempts that have ended.
	Attempts uint64
	// Node is the newest version that the last attempt saw, or nil.
	Node *corev1.Node
	// Cleared is the request to clear that the last attempt removed from the Node, or "".
	Cleared string
	// HasWritten is true once the Node has held this agent's state.
	HasWritten bool
	// ForeignKeys are taint keys that the stored state names, and that have proved
	// not to be the agent's. The next plan must not own them.
	ForeignKeys []string

	// Started is true once the first verdict is on the Node, and the credentials
	// have passed their check.
	Started bool
	// Waiting has the effect that the budget holds back, if any.
	Waiting []nodestate.Wait
	// Problems has the text of each failure that has not been made good.
	Problems []string
}

// equal leaves out Node, Cleared and ForeignKeys, which change only together with Attempts.
func (s Status) equal(other Status) bool {
	return s.Attempts == other.Attempts &&
		s.HasWritten == other.HasWritten &&
		s.Started == other.Started &&
		slices.Equal(s.Waiting, other.Waiting) &&
		slices.Equal(s.Problems, other.Problems)
}

// A Writer makes the Node carry the latest Plan. Any goroutine may call its
// methods, and only Run blocks.
type Writer struct {
	*client
	mailbox *mailbox

	// Only the goroutine of loop uses the fields from here on.
	tainter  *tainter.Tainter
	events   *eventSender
	slots    *slotWorker
	schedule *schedule
	status   Status
	// attempted is from the plan that was last attempted.
	attempted goal
	// unconfirmed is a plan whose write got no answer, and may have been stored.
	unconfirmed *Plan
	// confirmedKeys are the taint keys of earlier prefixes that the agent may remove.
	confirmedKeys []string
	// removedDrill is the request for a drill whose removal was last tried.
	removedDrill string

	// gateRefusal is set while the server refuses to remove the configured startup gate.
	gateRefusal gateRefusal

	store stateStore
	// lastState is the state that was last seen on the Node, or written to it.
	lastState string
	// hadFault is true if the last plan had a fault that needs NoSchedule.
	hadFault bool

	// refusal is the budget's answer while it holds back an effect.
	refusal *refusal
	// granted is the need for which a slot has been taken, until the write that relies on it.
	granted *need
	// patience is how long a Take may get no answer before the weaker taint is considered.
	// It grows on a slow server, for as long as the plan lacks its slot.
	patience time.Duration
	// releaseAt is when spare slots may be given back without a fence. It is zero unless some wait for that.
	releaseAt time.Time
	// claimWatch is nil unless the Node has a slot that can be claimed. claimed is
	// true while a claim on it has not been answered.
	claimWatch *claimWatch
	claimed    bool
}

func newWriter(c *client, nodeTainter *tainter.Tainter) *Writer {
	m := newMailbox()
	return &Writer{
		client:   c,
		mailbox:  m,
		tainter:  nodeTainter,
		events:   newEventSender(c),
		slots:    &slotWorker{holder: budget.NewHolder(c.rest, c.Namespace, c.Timing, c.Clock), clock: c.Clock, onDone: m.wake},
		schedule: newSchedule(),
		patience: c.Timing.Fallback,
	}
}

// Submit replaces the plan. If it removes or weakens a taint of the plan that is
// being written, that attempt is interrupted.
func (w *Writer) Submit(p Plan) {
	w.mailbox.putPlan(p)
}

// RetryNow ends the delay after a failed write. Call it when the API server is
// seen to answer again.
func (w *Writer) RetryNow() {
	w.mailbox.putRetryNow()
}

// Status returns how the Writer is doing.
func (w *Writer) Status() Status {
	return w.mailbox.getStatus()
}

// Changed gets a value when the Status has changed. The caller should then
// submit a new plan.
func (w *Writer) Changed() <-chan struct{} {
	return w.mailbox.statusChanged
}

// Run writes until ctx ends, and leaves the taints as they are. It then waits up
// to a second for Events that are still queued. It does not wait for a write,
// since a kubeconfig's credential plugin can hang where no context ends it.
func (w *Writer) Run(ctx context.Context) {
	go w.loop(ctx)
	w.events.run(ctx)
}

func (w *Writer) loop(ctx context.Context) {
	for ctx.Err() == nil {
		wakeAt := w.step(ctx)
		w.mailbox.putStatus(w.status)
		w.sleep(ctx, w.mailbox.arrived, wakeAt)
	}
}

// sleep waits for news, or until wakeAt if that is not zero.
func (c *client) sleep(ctx context.Context, news <-chan struct{}, wakeAt time.Time) {
	var alarm <-chan time.Time
	if !wakeAt.IsZero() {
		timer := c.Clock.NewTimer(wakeAt.Sub(c.Clock.Now()))
		defer timer.Stop()
		alarm = timer.C()
	}
	select {
	case <-ctx.Done():
	case <-news:
	case <-alarm:
	}
}

// step makes one attempt at the latest plan, if there is work that is due. It
// returns when to step again should no new plan come, or zero.
func (w *Writer) step(ctx context.Context) (wakeAt time.Time) {
	interruptible, interrupt := context.WithCancel(ctx)
	defer interrupt()
	plan, retryNow := w.mailbox.takePlan(interrupt)
	if retryNow {
		w.schedule.taints.skipDelay()
	}

	switch {
	case plan.Attempts != w.status.Attempts:
		// The plan is older than the last attempt. The agent is about to submit another.
		return time.Time{}
	case plan.Node == nil:
		w.standAside()
		return time.Time{}
	case plan.Yielded:
		w.standAside()
		return w.stepYielded(ctx, plan)
	}
	if keys := w.unconfirmedKeys(plan); len(keys) > 0 {
		return w.stepToConfirm(interruptible, plan, keys[0])
	}
	return w.stepInCharge(ctx, interruptible, plan)
}

// standAside drops what holds only while this agent has the Node.
func (w *Writer) standAside() {
	w.granted = nil
	w.stopClaimWatch()
	w.updateStatus(nil)
}

// stepToConfirm comes before all else, since the plan rests on the key being the agent's.
func (w *Writer) stepToConfirm(ctx context.Context, plan Plan, key string) (wakeAt time.Time) {
	w.updateStatus(nil)
	if !w.schedule.taints.isDue(w.Clock.Now()) {
		return w.schedule.taints.at
	}
	w.beginAttempt(goal{})
	if err := w.confirmKey(ctx, plan, key); !errors.Is(err, errOutdated) {
		w.schedule.taints.record(w.Clock.Now(), err)
	}
	w.endAttempt(result{})
	return time.Time{}
}

func (w *Writer) stepInCharge(ctx, interruptible context.Context, plan Plan) (wakeAt time.Time) {
	now := w.Clock.Now()
	plan = w.store.applyTo(plan, now)
	plan = w.withRefusedGateShut(plan, now)
	plan.foreignKeys = w.status.ForeignKeys
	w.announceIfStored(plan.Node)
	w.startToRemoveDrillRequest(ctx, plan)
	w.followBudget(interruptible, plan)
	w.followClaims(ctx, plan)
	w.skipNeedlessDelay(plan)
	w.askIfDue(ctx, now, plan)

	allowed := w.allowedPart(plan)
	next := w.schedule.choose(now, w.findWork(now, plan, allowed), plan.AllReported)
	switch next {
	case doCheckPermissions:
		w.updateStatus(allowed.waiting())
		w.beginAttempt(plan.goal())
		w.checkPermissions(ctx, interruptible, plan)
		w.endAttempt(result{})
		return time.Time{}
	case doWrite:
		w.updateStatus(allowed.waiting())
		w.beginAttempt(plan.goal())
		outcome := w.write(ctx, interruptible, plan, w.schedule.conditions.isDue(now))
		w.schedule.recordWrite(w.Clock.Now(), outcome)
		w.mailbox.dropRetryNow()
		w.endAttempt(outcome)
		return time.Time{}
	case doSyncSlots:
		w.syncSlots(ctx, allowed)
	case doNothing:
	}
	w.updateStatus(allowed.waiting())
	return w.schedule.nextChange(now, append(w.slotDeadlines(), w.store.retryAt, w.gateRefusal.retryAt)...)
}

// A goal is what an attempt set out to write.
type goal struct {
	taints []policy.Taint
	rank   policy.Rank
}

func (p Plan) goal() goal {
	return goal{taints: p.Taints, rank: p.Rank}
}

// skipNeedlessDelay keeps other taints from waiting out the delay of the write that
// failed before them. An overloaded server is troubled early only for a removal,
// or for a fault that is worse than the one it refused.
func (w *Writer) skipNeedlessDelay(plan Plan) {
	weaker := policy.Weakens(w.attempted.taints, plan.Taints)
	stronger := len(strongTaintsNotIn(plan.Taints, w.attempted.taints)) > 0
	worse := plan.Rank > w.attempted.rank
	if weaker || worse || (stronger && !kube.IsOverload(w.schedule.taints.err)) {
		w.schedule.taints.skipDelay()
	}
}

// stepYielded gives back the slots that this agent has created and the Node has
// no use for, since the younger agent may never see them. The younger agent's
// state has been the fence for this agent's own patches.
func (w *Writer) stepYielded(ctx context.Context, plan Plan) (wakeAt time.Time) {
	if ended := w.slots.collect(); ended != nil && ended.kind == jobRelease {
		w.onJobEnded(plan, ended)
	}
	if w.slots.isBusy() {
		return time.Time{}
	}
	plan.Taints = plan.applied()
	spare := w.slots.holder.SpareOfOwn(plan.request(), plan.effectsToKeep(plan.Node))
	if len(spare) == 0 {
		return time.Time{}
	}
	if !w.schedule.slots.isDue(w.Clock.Now()) {
		return w.schedule.slots.at
	}
	w.releaseSlots(ctx, spare)
	return time.Time{}
}

// findWork compares the Node and its slots with as much of a plan as the budget allows.
func (w *Writer) findWork(now time.Time, plan, allowed Plan) work {
	request := allowed.request()
	spare := w.slots.spare(request, allowed.effectsToKeep(allowed.Node))
	// A removal never waits for the budget.
	removesTaint := policy.Weakens(plan.applied(), plan.Taints)
	// Nothing waits for the slot of a drill.
	onlyDrill := plan.Rank == policy.RankDrill
	return work{
		urgent:       allowed.isUrgent(),
		state:        allowed.changesState(),
		conditions:   len(outdatedConditions(allowed, now)) > 0,
		spareSlots:   len(spare) > 0 && !now.Before(w.releaseAt),
		syncSlots:    (w.claimed && !w.slots.isBusy()) || w.slots.needsSync(request, allowed.standingEffects()),
		lacksSlot:    w.lacksSlot(plan),
		awaitsAnswer: w.awaitsAnswer(plan) && !removesTaint && !onlyDrill,
		jobRuns:      w.slots.isBusy(),
		jobOverdue:   w.jobIsOverdue(),
	}
}

func (w *Writer) updateStatus(waiting []nodestate.Wait) {
	w.status.HasWritten = w.schedule.hasWritten
	w.status.Started = w.schedule.hasWritten && w.schedule.permitted
	w.status.Waiting = waiting
	w.status.Problems = w.schedule.problems()
	if w.gateRefusal.err != nil {
		w.status.Problems = append(w.status.Problems, w.gateRefusal.err.Error())
	}
	if w.jobIsSilentFor(w.Timing.Fallback) {
		w.status.Problems = append(w.status.Problems, w.noAnswerMessage())
	}
}

// beginAttempt publishes the status first, since the attempt may take a minute.
func (w *Writer) beginAttempt(attempted goal) {
	w.attempted = attempted
	w.mailbox.putStatus(w.status)
}

// endAttempt leaves the problems to the next step, when the next plan shows
// whether a failed request still matters.
func (w *Writer) endAttempt(outcome result) {
	w.status.Attempts++
	w.status.Node = outcome.node
	w.status.Cleared = outcome.cleared
	w.status.HasWritten = w.schedule.hasWritten
}
