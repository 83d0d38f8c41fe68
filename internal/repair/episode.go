package repair

import (
	"slices"

	"github.com/taintd/taintd/internal/policy"
)

// followFaults opens an episode, and notes when its faults begin and end.
func (s *step) followFaults() {
	if !s.in.HasGate {
		s.GatePassed = false
	}
	faults := s.faultsWithRemedy()
	if s.Episode == nil {
		if (len(faults) == 0 && !s.gateAwaitsVerification()) || !s.cfg.Enabled() {
			return
		}
		// A Node that still has its slot has only just been repaired.
		s.Episode = &Episode{WasRepaired: s.Slot.Held}
	}

	e := s.Episode
	if len(faults) > 0 && !e.Faulty {
		s.onFaultBegan(faults)
	}
	tainted := false
	for _, fault := range faults {
		if s.hasNoSchedule(fault.Group()) {
			tainted = true
			s.addCause(causeOf(fault))
		}
	}
	if len(faults) > 0 && !tainted {
		// Pods may have come meanwhile, and are owed a drain of their own.
		e.restartDrain()
	}
	e.TaintedSince = s.trueSince(e.TaintedSince, tainted && !s.in.Paused)
	if e.Faulty && len(faults) == 0 && e.Intent == nil && !s.faultMayRemain() {
		s.onFaultEnded()
	}
}

func (s *step) onFaultBegan(faults []policy.Fault) {
	e := s.Episode
	e.Faulty = true
	e.restartDrain()
	s.interruptVerification("a fault was found")
	e.Verified = nil
	// A device that fails again after its reset is no case for another.
	wasReset := func(fault policy.Fault) bool { return e.Tried.hasReset(causeOf(fault)) }
	e.Tried = Tried{ResetFailed: s.cfg.Reboot.Enabled && slices.ContainsFunc(faults, wasReset)}

	// A fault whose taint is there already is from before strikes were counted.
	isOld := slices.ContainsFunc(faults, s.isShownOnNode) && len(e.Causes) == 0
	e.StrikeDue = s.cfg.Quarantine.Strikes > 0 && !isOld && e.Quarantine == nil
	e.Excused = !e.StrikeDue
	s.mustStore()
}

func (s *step) onFaultEnded() {
	e := s.Episode
	e.Faulty = false
	s.stopAction(Drain, "the fault has ended")
	// The episode was too short to read the storm brake.
	if e.StrikeDue && len(s.enforcedCauses()) > 0 {
		s.giveStrike()
	}
	e.StrikeDue = false
	s.mustStore()
}

// endEpisode returns the Node to service.
func (s *step) endEpisode() {
	s.decision.Ended = s.Episode
	s.Episode = nil
	s.run.forgetEpisode()
	s.mustStore()
}

func (s *step) quarantine(reason Reason, message string) {
	if s.Episode.Quarantine == nil {
		s.Episode.Quarantine = &Quarantine{Reason: reason, Message: message}
		s.mustStore()
	}
}
