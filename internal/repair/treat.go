package repair

import (
	"cmp"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/probes"
)

// maxResets is how many devices one round resets before it goes on to a reboot.
const maxResets = 16

// treatFaults is the episode while it has a fault, and no reset or reboot is under way.
func (s *step) treatFaults() {
	faults := s.faultsToTreat()
	relapsed := s.relapsed(faults)
	s.run.relapseSince = s.trueSince(s.run.relapseSince, len(relapsed) > 0)

	s.decideStrike()
	if s.Episode.StrikeDue {
		// The call is for the status alone, which says what else the repair waits for.
		s.checkStart(faults)
		s.readBrakeIfDue()
		return
	}
	if len(relapsed) > 0 && !s.judge(relapsed) {
		return
	}
	if s.checkStart(faults) {
		s.drain(faults)
	}
}

// checkStart returns true if the drain or an action may start or go on. If not, it puts the reason in the status.
func (s *step) checkStart(faults []policy.Fault) bool {
	dueAt := s.Episode.TaintedSince + s.cfg.Drain.After
	switch {
	case len(faults) == 0:
		s.reportNothingToTreat()
	case !s.cfg.Drain.Enabled:
		// There is nothing to wait for.
	case s.in.Paused:
		s.report(Paused, "the node is paused")
	case s.in.ControlPlane && !s.in.Policy.EvictControlPlane:
		s.report(ControlPlane, "a control-plane node is not drained or repaired, unless policy.evictControlPlane is set")
	case s.strikesAreLost():
		s.report(StrikesLost, "the stored state could not be read, so the node's strikes are not known; `taintd clear` lets repair start")
		s.decision.Status.Until = s.StrikesLost.Add(s.cfg.Quarantine.Window)
	case s.in.Now < dueAt:
		s.report(DrainDue, "the drain waits for repair.drain.after")
		s.reportUntil(dueAt)
	default:
		return true
	}
	return false
}

// reportNothingToTreat says why none of the faults that are held can be acted on.
func (s *step) reportNothingToTreat() {
	held := s.faultsWithRemedy()
	for _, fault := range held {
		if fault.Current {
			s.report(NotTainted, "repair starts only once the node has NoSchedule for %s", fault.Group())
			return
		}
	}
	for _, fault := range held {
		if !fault.Recovering {
			s.report(NotMeasured, "%s is not measured now, and older evidence starts nothing", causeOf(fault))
			return
		}
	}
	if len(held) == 0 {
		s.report(NotMeasured, "the node waits until its checks have been measured again")
		return
	}
	s.report(Recovering, "%s is healthy again, and must stay so for clearAfter", causeOf(held[0]))
}

// relapsed returns the faults that this round has treated, and that are still to be judged.
func (s *step) relapsed(faults []policy.Fault) []policy.Fault {
	e := s.Episode
	rebootComes := e.Tried.ResetFailed && s.cfg.Reboot.Enabled && !e.Tried.Reboot
	if e.Quarantine != nil || rebootComes {
		return nil
	}
	var relapsed []policy.Fault
	for _, fault := range faults {
		if e.Tried.Reboot || e.Tried.hasReset(causeOf(fault)) {
			relapsed = append(relapsed, fault)
		}
	}
	return relapsed
}

// judge concludes that a repair has not helped, and reports whether it has done so. The
// fault must first last as long as a new one would: a device may be slow to come up.
func (s *step) judge(relapsed []policy.Fault) bool {
	soonest := slices.MinFunc(relapsed, func(a, b policy.Fault) int { return cmp.Compare(a.For, b.For) })
	end := s.run.relapseSince + soonest.For
	if s.in.Now < end {
		s.report(Judging, "%s is still faulty, and the repair has not helped if that lasts", causeOf(soonest))
		s.reportUntil(end)
		return false
	}

	if _, needsPart := s.partToReplace(); needsPart {
		// No further round would follow, so there is no strike to pay for one.
		return true
	}

	e := s.Episode
	s.run.relapseSince = 0
	s.noteDidNotHelp(causeOf(soonest))
	if !e.Tried.Reboot && s.cfg.Reboot.Enabled {
		e.Tried.ResetFailed = true
		s.mustStore()
		return true
	}
	e.Tried = Tried{}
	// The next round waits for drain.after, as the first did.
	if e.TaintedSince != 0 {
		e.TaintedSince = s.in.Now
	}
	s.giveStrike()
	return true
}

// nextAction returns the weakest action that is configured and could mend the faults, if there is one.
func (s *step) nextAction(faults []policy.Fault) (ActionKind, Cause, bool) {
	e := s.Episode
	worst := strongest(faults)
	if _, needsPart := s.partToReplace(); needsPart || e.Quarantine != nil {
		return "", Cause{}, false
	}
	needsReboot := s.cfg.Reboot.Enabled && (e.HasRebooted || e.Tried.ResetFailed)
	if worst.Remedy == probes.RemedyReset && !needsReboot && s.cfg.canReset() && len(e.Tried.Reset) < maxResets {
		for _, fault := range faults {
			if !e.Tried.hasReset(causeOf(fault)) {
				return Reset, causeOf(fault), true
			}
		}
	}
	if s.cfg.Reboot.Enabled && !e.Tried.Reboot {
		return Reboot, causeOf(worst), true
	}
	return "", Cause{}, false
}

func (t Tried) hasReset(cause Cause) bool {
	return slices.Contains(t.Reset, cause.device())
}

// hasResetIn reports whether any device of a group has been reset.
func (t Tried) hasResetIn(group string) bool {
	return slices.ContainsFunc(t.Reset, func(device string) bool { return strings.HasPrefix(device, group+" ") })
}

func (t Tried) hasBegun() bool {
	return len(t.Reset) > 0 || t.ResetFailed || t.Reboot
}
