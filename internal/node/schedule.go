package node

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/taintd/taintd/internal/kube"
)

const (
	// All writes are limited, in case another client undoes each of them at once.
	writeInterval = 3 * time.Second
	writeBurst    = 20
	// Writes of state alone have a tighter limit, since a finding that wavers
	// changes the state's timers again and again.
	stateInterval = 10 * time.Second
	stateBurst    = 10
)

// work is how the Node and its slots differ from a plan.
type work struct {
	// urgent is a change of taints, or an answer to an operator.
	urgent bool
	// state and conditions are true if the stored ones are out of date.
	state      bool
	conditions bool
	// spareSlots is true if slots must be given back, which takes a write of the fence.
	spareSlots bool
	// syncSlots is true if slots must be read or repaired, or a claim answered.
	syncSlots bool
	// lacksSlot is true while the plan has an effect with no slot.
	lacksSlot bool
	// awaitsAnswer is true while it is too early to write the weaker taint in its place.
	awaitsAnswer bool
	// jobRuns is true while the budget's requests are under way, and jobOverdue
	// once nothing waits for them any more.
	jobRuns    bool
	jobOverdue bool
}

// An action is what the Writer does next.
type action int

const (
	doNothing action = iota
	doCheckPermissions
	doWrite
	doSyncSlots
)

// A schedule decides when work is done. It makes no request and reads no clock.
type schedule struct {
	writeLimit *rate.Limiter
	stateLimit *rate.Limiter
	// syncLimit is as writeLimit, in case another client undoes or claims each slot at once.
	syncLimit *rate.Limiter

	// Each kind of request fails and is retried by itself. So a condition that
	// cannot be written, for example, delays no taint.
	permissions retry
	taints      retry
	conditions  retry
	slots       retry

	// permitted is true once the credentials have passed their check.
	permitted bool
	// hasWritten is true once the first write has been made, or found needless.
	hasWritten bool
}

func newSchedule() *schedule {
	return &schedule{
		writeLimit: rate.NewLimiter(rate.Every(writeInterval), writeBurst),
		stateLimit: rate.NewLimiter(rate.Every(stateInterval), stateBurst),
		syncLimit:  rate.NewLimiter(rate.Every(writeInterval), writeBurst),
	}
}

// choose picks the next action, and counts it against the rate limits.
// allReported says whether every check has reported.
func (s *schedule) choose(now time.Time, todo work, allReported bool) action {
	s.forgetNeedlessRetries(todo)
	if allReported && !todo.state {
		s.hasWritten = true
	}
	mayWrite := s.taints.isDue(now) && s.writeLimit.TokensAt(now) >= 1
	// Routine work waits for a whole verdict, so that a healthy start makes one write.
	routine := s.hasWritten || allReported
	switch {
	case todo.awaitsAnswer:
		return doNothing
	case todo.urgent && mayWrite:
		return s.startWrite(now)
	case todo.jobRuns && !todo.jobOverdue:
		// The job's outcome may change what there is to write.
		return doNothing
	case !todo.urgent && !todo.jobRuns && !s.permitted && s.permissions.isDue(now):
		return doCheckPermissions
	case !routine:
		return doNothing
	case mayWrite && todo.conditions && s.conditions.isDue(now):
		return s.startWrite(now)
	case mayWrite && todo.spareSlots && s.slots.isDue(now):
		return s.startWrite(now)
	case mayWrite && todo.state && s.stateLimit.AllowN(now, 1):
		return s.startWrite(now)
	case kube.IsOverload(s.taints.err) && !s.taints.isDue(now):
		return doNothing
	case todo.syncSlots && s.slots.isDue(now) && s.syncLimit.AllowN(now, 1):
		return doSyncSlots
	}
	return doNothing
}

func (s *schedule) startWrite(now time.Time) action {
	s.writeLimit.AllowN(now, 1)
	return doWrite
}

// forgetNeedlessRetries drops the failures of work that no longer has to be done.
func (s *schedule) forgetNeedlessRetries(todo work) {
	if !todo.urgent && !todo.state && !todo.spareSlots && !todo.awaitsAnswer && !todo.jobRuns {
		s.taints.reset()
	}
	if !todo.conditions {
		s.conditions.reset()
	}
	if !todo.spareSlots && !todo.syncSlots && !todo.lacksSlot && !todo.jobRuns {
		s.slots.reset()
	}
}

// recordPermissions takes the outcome of the check of the credentials.
func (s *schedule) recordPermissions(now time.Time, err error) {
	s.permitted = err == nil
	if !errors.Is(err, errOutdated) {
		s.permissions.record(now, err)
	}
}

// recordWrite takes the outcome of a write. A plan that was outdated is no failure.
func (s *schedule) recordWrite(now time.Time, r result) {
	if errors.Is(r.err, errOutdated) {
		return
	}
	s.taints.record(now, r.err)
	if r.withConditions {
		s.conditions.record(now, r.conditionErr)
	}
	if r.err == nil {
		s.hasWritten = true
	}
}

// problems returns the text of each failure that has not been made good.
func (s *schedule) problems() []string {
	var problems []string
	for _, err := range []error{s.permissions.err, s.taints.err, s.conditions.err, s.slots.err} {
		if err != nil {
			problems = append(problems, err.Error())
		}
	}
	return problems
}

// nextChange returns the first time after now at which choose may decide
// otherwise, or at which one of the given deadlines passes. It is zero if there is none.
func (s *schedule) nextChange(now time.Time, deadlines ...time.Time) time.Time {
	own := []time.Time{
		s.permissions.at, s.taints.at, s.conditions.at, s.slots.at,
		nextToken(now, s.writeLimit), nextToken(now, s.stateLimit), nextToken(now, s.syncLimit),
	}
	var first time.Time
	for _, at := range slices.Concat(own, deadlines) {
		if at.After(now) && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// nextToken returns when a limiter allows the next event.
func nextToken(now time.Time, limiter *rate.Limiter) time.Time {
	missing := 1 - limiter.TokensAt(now)
	if missing <= 0 {
		return now
	}
	seconds := missing / float64(limiter.Limit())
	// The extra millisecond covers the rounding of floating point.
	return now.Add(time.Duration(seconds*float64(time.Second)) + time.Millisecond)
}
