package repair

import (
	"fmt"
	"time"

	"github.com/taintd/taintd/internal/policy"
)

// Input is what is known of the host and its Node at one moment.
type Input struct {
	// Boot is the host's boot ID.
	Boot string
	// Now is on the boot clock, and greater than 0.
	Now time.Duration
	// BootTime is when the host booted, on the wall clock.
	BootTime time.Time

	Policy  policy.Config
	Verdict policy.Verdict

	// Applied are the agent's taints as last seen on the Node.
	Applied []policy.Taint
	// HasGate is true while the Node has the startup gate.
	HasGate      bool
	ControlPlane bool
	// Paused is true while an operator has paused the Node.
	Paused bool
	// Stored is the state as last seen on the Node. It is nil unless this process wrote it.
	Stored *State

	// Result is that of the last order which has ended.
	Result Result
}

// A Decision is what follows from one step.
type Decision struct {
	// Verdict is the policy's, with the taints that repair keeps on the Node.
	Verdict policy.Verdict
	// KeepsSlot is true if the Node must not give its NoSchedule slot to a worse fault.
	KeepsSlot bool
	Order     Order
	Status    Status
	// WasReset is the fault whose reset has just ended well. The caller dismisses
	// the evidence for it, and has its group measured again before the next step.
	WasReset *Cause
	// Ended is the episode that has ended in this step, if one has.
	Ended *Episode
}

// A step has the state while Step works on it.
type step struct {
	State
	cfg      Config
	in       Input
	decision Decision
	// wanted is the order that the episode needs, whether or not it can be given now.
	wanted Order
	// justEnded is true if run.last has come in this step, for an order that was not withdrawn.
	justEnded bool
	// drainRuns is true if this step counts toward the drain's time-out.
	drainRuns bool
}

// Step moves the state forward to in.Now, and returns it with the decision for that moment.
func Step(cfg Config, prev State, in Input) (State, Decision) {
	s := &step{State: prev.clone(), cfg: cfg, in: in}
	if s.run.tookOver {
		s.run.tookOver = false
		s.interruptVerification("the agent or the host restarted")
	}
	s.followBoot()
	s.applyResult()
	s.followMovedChecks()
	s.followFaults()
	if s.Episode != nil {
		s.advance()
	}
	// The episode may have ended just now.
	if s.Episode != nil {
		s.timeDrain()
		s.setStage()
	}
	if s.decision.Status.Drain == nil {
		// Nothing watches the pods now, so a drain that goes on later must look at them again.
		s.run.pods = nil
	}
	s.coolDown()
	s.decision.Order = s.chooseOrder()
	s.decision.Verdict = s.holdTaints()
	s.completeStatus()
	if !s.hasTimers() {
		// A Node with nothing under way needs no write after a reboot.
		s.Boot = ""
	}
	return s.State, s.decision
}

// IsBusy reports whether the state can change as time passes, with no other news.
func (s State) IsBusy() bool {
	return s.hasTimers() || s.run.open
}

func (s State) hasTimers() bool {
	return s.Episode != nil || s.Slot.Asked
}

// followBoot starts every timer again after a reboot.
func (s *step) followBoot() {
	if s.Boot == s.in.Boot {
		return
	}
	s.Boot = s.in.Boot
	s.Slot.CoolingSince = 0
	e := s.Episode
	if e == nil {
		return
	}
	e.TaintedSince = 0
	e.DrainingSince = 0
	e.DrainHeldSince = 0
	e.Verified = nil
	s.endIntentAfterBoot()
	s.mustStore()
}

// advance takes the episode as far as it can go, and says what it needs next.
func (s *step) advance() {
	e := s.Episode
	if e.Intent != nil {
		s.followIntent()
	}
	switch {
	case e.Intent != nil, s.decision.WasReset != nil:
		// Nothing is concluded from findings that an action is about to outdate.
	case e.Faulty:
		s.treatFaults()
	case e.Quarantine == nil:
		s.verify()
	}
	if s.Episode != nil && e.Quarantine != nil {
		s.report(e.Quarantine.Reason, "%s; `taintd clear` ends the quarantine", e.Quarantine.Message)
	}
}

func (s *step) setStage() {
	e := s.Episode
	stage := Tainted
	switch {
	case e.Quarantine != nil:
		stage = Quarantined
	case e.Intent != nil:
		stage = Repairing
	case !e.Faulty:
		stage = Verifying
	case e.Tried.hasBegun():
		stage = Repairing
	case e.DrainBegan:
		stage = Draining
	}
	if stage != e.Stage {
		e.Stage = stage
		e.Since = s.wallNow()
		s.mustStore()
	}
	s.decision.KeepsSlot = stage != Tainted
}

// report sets what the status says that the stage is doing.
func (s *step) report(reason Reason, format string, args ...any) {
	s.decision.Status.Reason = reason
	s.decision.Status.Message = fmt.Sprintf(format, args...)
	s.decision.Status.Until = time.Time{}
}

// reportUntil adds the end of the wait that was just reported.
func (s *step) reportUntil(end time.Duration) {
	s.decision.Status.Until = s.wallTime(end)
}

func (s *step) completeStatus() {
	status := &s.decision.Status
	status.Stage = StageOfTaints(s.in.Applied)
	if s.Episode != nil {
		status.Stage = s.Episode.Stage
		status.Since = s.Episode.Since
	}
	status.HoldsSlot = s.Slot.Held
	if s.cfg.Quarantine.Strikes > 0 {
		status.Strikes = s.countStrikes()
		status.StrikeLimit = s.cfg.Quarantine.Strikes
	}
}

// StageOfTaints returns the stage of a Node that has no episode.
func StageOfTaints(applied []policy.Taint) Stage {
	for _, taint := range applied {
		if taint.Effect == policy.NoSchedule {
			return Tainted
		}
	}
	return InService
}

func (s *step) wallNow() time.Time {
	return s.wallTime(s.in.Now)
}

func (s *step) wallTime(sinceBoot time.Duration) time.Time {
	return s.in.BootTime.Add(sinceBoot).Round(time.Second)
}

// trueSince returns the time since which a condition has been true, or 0 if it is
// false. start is the previous result.
func (s *step) trueSince(start time.Duration, condition bool) time.Duration {
	if !condition {
		return 0
	}
	if start <= 0 || start > s.in.Now {
		return s.in.Now
	}
	return start
}
