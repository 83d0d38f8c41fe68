package repair

import (
	"slices"
	"time"
)

// slowStore is how long an order waits for the state to be stored before the status says so.
const slowStore = 10 * time.Second

// runState is what only this process knows. It is not stored.
type runState struct {
	// order is the last that was given. It is open until its result has been seen.
	order   Order
	givenAt time.Duration
	open    bool
	// withdrawn is true once a decision has left the open order out.
	withdrawn bool

	// last is the result of the episode's last order, which was of lastKind.
	last     Result
	lastKind OrderKind
	// retryAt is when an order of lastKind may be given again.
	retryAt time.Duration
	// releaseAt is when ReleaseSlot may be given again.
	releaseAt time.Duration
	// unstoredSince is the time since which an order has waited for the state to be stored.
	unstoredSince time.Duration
	// pods is what the drain last saw.
	pods *Progress

	// drainingSince is when this process first ran the drain.
	drainingSince time.Duration
	// tookOver is true from Inherit until the next step.
	tookOver bool

	// ownIntent is the serial of the intent that this process has made and not carried out, or 0.
	ownIntent uint64
	// relapseSince is the time since which a fault that was treated has been seen again.
	relapseSince time.Duration
}

// forgetEpisode drops all that an episode's orders have found.
func (r *runState) forgetEpisode() {
	*r = runState{order: r.order, open: r.open, withdrawn: true, releaseAt: r.releaseAt}
}

// applyResult applies the result of the open order, if that has come.
func (s *step) applyResult() {
	result := s.in.Result
	order := s.run.order
	if !s.run.open || result.ID != order.ID {
		return
	}
	s.run.open = false
	if order.Kind == ReleaseSlot {
		s.onReleaseEnded(result)
		return
	}
	if s.Episode == nil {
		return
	}

	s.run.last = result
	s.run.lastKind = order.Kind
	s.run.retryAt = s.in.Now + result.RetryAfter
	if result.Pods != nil {
		s.run.pods = result.Pods
	}
	if result.Obstacle == SlotLost {
		s.setSlotHeld(false)
	}
	switch order.Kind {
	case RunReset, RunReboot:
		// It may have been carried out even if it was withdrawn.
		s.onIntentEnded(order, result)
	case RunVerification:
		s.onVerificationEnded(order, result)
	default:
		// What was found counts only if this step still wants the same order.
		s.justEnded = !s.run.withdrawn
	}
}

// resultOf returns the result of an order of this kind, if one has ended in this step.
func (s *step) resultOf(kind OrderKind) (Result, bool) {
	return s.run.last, s.justEnded && s.run.lastKind == kind
}

// obstacleTo returns what stopped the last order, if that was of this kind, and
// an operator should hear of it.
func (s *step) obstacleTo(kind OrderKind) (Result, bool) {
	last := s.run.last
	switch last.Obstacle {
	case "", Withdrawn, SlotLost, PodsLeft:
		return Result{}, false
	default:
		return last, s.run.lastKind == kind
	}
}

// want names the order that the episode needs. It shows the last obstacle to
// that order in place of the status which the caller has set.
func (s *step) want(order Order) {
	s.wanted = order
	if last, found := s.obstacleTo(order.Kind); found {
		s.report(last.Obstacle, "%s", last.Message)
	}
}

// chooseOrder returns the order that should be under way.
func (s *step) chooseOrder() Order {
	if s.run.open {
		return s.repeatOrWithdraw()
	}
	isStored := s.isStored()
	s.run.unstoredSince = s.trueSince(s.run.unstoredSince, !isStored && s.wanted.Kind != NoOrder)
	if !isStored {
		if s.run.unstoredSince != 0 && s.in.Now-s.run.unstoredSince >= slowStore {
			s.report(NotStored, "nothing more is done until the agent has stored its state on the Node")
		}
		return Order{}
	}
	next := s.wanted
	if s.shouldRelease() && s.in.Now >= s.run.releaseAt {
		next = Order{Kind: ReleaseSlot}
	}
	mustWait := next.Kind == s.run.lastKind && s.in.Now < s.run.retryAt
	if next.Kind == NoOrder || mustWait {
		return Order{}
	}
	next.ID = s.run.order.ID + 1
	s.run.order = next
	s.run.givenAt = s.in.Now
	s.run.open = true
	s.run.withdrawn = false
	return next
}

func (s *step) repeatOrWithdraw() Order {
	open := s.run.order
	if open.Kind != ReleaseSlot && !s.wanted.continues(open) {
		s.run.withdrawn = true
	}
	if s.run.withdrawn {
		return Order{}
	}
	return open
}

// isUnderWay reports whether an order has been given, and has neither ended nor been withdrawn.
func (s *step) isUnderWay(order Order) bool {
	return s.run.open && !s.run.withdrawn && order.continues(s.run.order)
}

// continues reports whether an order asks for the same work as an earlier one.
func (o Order) continues(earlier Order) bool {
	return o.Kind == earlier.Kind &&
		o.WaitFor == earlier.WaitFor &&
		o.IgnorePods == earlier.IgnorePods &&
		o.IgnoreGrace == earlier.IgnoreGrace &&
		o.Intent.Serial == earlier.Intent.Serial &&
		slices.Equal(o.Exec, earlier.Exec) &&
		o.Verification.Name == earlier.Verification.Name &&
		slices.Equal(o.Verification.Exec, earlier.Verification.Exec)
}

// isStored reports whether the Node has every change that must not be lost.
func (s *step) isStored() bool {
	stored := s.in.Stored
	return stored != nil && stored.Serial == s.Serial
}

// mustStore marks a change that must be on the Node before the next order.
func (s *State) mustStore() {
	s.Serial++
}
