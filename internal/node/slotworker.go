package node

import (
	"context"
	"net/http/httptrace"
	"runtime"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/taintd/taintd/internal/budget"
)

// A jobKind says what a job does with the budget.
type jobKind int

const (
	jobCheckPermissions jobKind = iota
	jobTake
	jobAnswerClaim
	jobSync
	jobRelease
)

// A job is one call of the budget's Holder, which may make several requests.
type job struct {
	kind jobKind
	// need is what the plan asked of the budget when the job began.
	need    need
	started time.Time
	// lastAnswer is when the server last answered one of its requests, in any way. Until then it is started.
	lastAnswer atomic.Pointer[time.Time]
	cancel     context.CancelFunc
	// done is closed once answer and err are set.
	done   chan struct{}
	answer *budget.Refusal
	err    error
}

// silentFor returns when the job will have gone without an answer for so long, unless one comes.
func (j *job) silentFor(silence time.Duration) time.Time {
	return j.lastAnswer.Load().Add(silence)
}

// A slotWorker makes the budget's requests beside the Writer, one job at a time,
// so that no write waits for them. While a job runs, the Holder is the job's
// alone, and the methods that would ask it report no work.
type slotWorker struct {
	holder *budget.Holder
	clock  clock.PassiveClock
	// onDone is called when a job has ended.
	onDone func()

	// job is nil unless one runs, or has ended and not been collected.
	job *job
	// These are told to the Holder when it is next free.
	mustInvalidate bool
	mustRelist     bool
}

func (s *slotWorker) isBusy() bool {
	return s.job != nil
}

// start runs work as a job. The worker must not be busy.
func (s *slotWorker) start(ctx context.Context, kind jobKind, n need, work func(context.Context, *budget.Holder) (*budget.Refusal, error)) {
	ctx, cancel := context.WithTimeout(ctx, slotTimeout)
	j := &job{kind: kind, need: n, started: s.clock.Now(), cancel: cancel, done: make(chan struct{})}
	s.job = j
	j.lastAnswer.Store(&j.started)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotFirstResponseByte: func() { j.lastAnswer.Store(new(s.clock.Now())) },
	})
	go func() {
		defer s.onDone()
		defer close(j.done)
		defer cancel()
		j.answer, j.err = work(ctx, s.holder)
	}()
	// The agent has one processor. The Writer can finish its step while the request is on its way.
	runtime.Gosched()
}

// collect returns the job that has ended since the last call, or nil.
func (s *slotWorker) collect() *job {
	if s.job == nil {
		return nil
	}
	select {
	case <-s.job.done:
	default:
		return nil
	}
	ended := s.job
	s.job = nil
	s.tellHolder()
	return ended
}

// invalidate says that the Node may have slots which the Holder has not seen.
func (s *slotWorker) invalidate() {
	s.mustInvalidate = true
	s.tellHolder()
}

// scheduleRelist says that another agent's request may yet make a slot.
func (s *slotWorker) scheduleRelist() {
	s.mustRelist = true
	s.tellHolder()
}

func (s *slotWorker) tellHolder() {
	if s.isBusy() {
		return
	}
	if s.mustInvalidate {
		s.holder.Invalidate()
	}
	if s.mustRelist {
		s.holder.ScheduleRelist()
	}
	s.mustInvalidate = false
	s.mustRelist = false
}

func (s *slotWorker) spare(r budget.Request, effects []budget.Effect) []budget.Slot {
	if s.isBusy() {
		return nil
	}
	return s.holder.Spare(r, effects)
}

func (s *slotWorker) needsSync(r budget.Request, effects []budget.Effect) bool {
	return !s.isBusy() && s.holder.NeedsSync(r, effects)
}

func (s *slotWorker) syncTimes() []time.Time {
	if s.isBusy() {
		return nil
	}
	return s.holder.SyncTimes()
}
