package repair

import (
	"fmt"
	"time"

	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/probes"
)

const (
	// leastOwnDrain is how long an agent that has just started drains before it gives up on the pods.
	leastOwnDrain = 5 * time.Minute
	// maxGrace is how long after the time-out a repair waits for pods that are shutting down.
	maxGrace = 10 * time.Minute
)

// drain gets the Node a slot, has its pods evicted, and then starts what comes next.
// Every reset and reboot comes straight after a pass of the drain.
func (s *step) drain(faults []policy.Fault) {
	e := s.Episode
	_, _, hasAction := s.nextAction(faults)
	if e.Drained && !hasAction {
		s.awaitPerson(faults)
		return
	}
	if !s.takeSlot() {
		return
	}
	if !e.Drained && !e.hasStarted(Drain) {
		e.DrainBegan = true
		s.startAction(Drain, "")
	}

	order := s.orderFor(EvictPods, faults)
	result, ended := s.resultOf(EvictPods)
	isFinished := ended && result.Obstacle == "" && order.MayGoOn(*result.Pods)
	if isFinished {
		s.onDrainFinished(faults, result.Pods)
		return
	}
	if ended && result.Obstacle == PodsLeft {
		e.Drained = false
	}
	_, isHeldUp := s.obstacleTo(EvictPods)
	s.drainRuns = !isHeldUp && (s.isStored() || s.isUnderWay(order))
	s.reportProgress()
	s.want(order)
}

// orderFor returns an order that depends on the Node's pods.
func (s *step) orderFor(kind OrderKind, faults []policy.Fault) Order {
	order := Order{Kind: kind, Groups: groupsOf(faults), DrainedFor: s.drainedFor(), WaitFor: s.cfg.Drain.WaitFor}
	if s.drainTimedOut() {
		order.WaitFor = ""
		order.IgnorePods = s.cfg.Drain.RepairOnTimeout && s.hasStageAfterDrain(faults) && s.hasDrainedAWhile()
		order.IgnoreGrace = order.IgnorePods && s.drainedFor() >= s.cfg.Drain.Timeout+maxGrace
	}
	return order
}

// hasDrainedAWhile reports whether this process has given the pods time to go. The
// drain's clock also runs while there is no agent, and then nothing evicts them.
func (s *step) hasDrainedAWhile() bool {
	since := s.run.drainingSince
	return since != 0 && s.in.Now-since >= min(s.cfg.Drain.Timeout, leastOwnDrain)
}

// hasStageAfterDrain reports whether a reset, a reboot or a quarantine comes after the drain.
func (s *step) hasStageAfterDrain(faults []policy.Fault) bool {
	_, _, hasAction := s.nextAction(faults)
	needsPart := strongest(faults).Remedy == probes.RemedyReplace
	return hasAction || (needsPart && s.Episode.Quarantine == nil)
}

func (s *step) onDrainFinished(faults []policy.Fault, pods *Progress) {
	e := s.Episode
	e.Drained = pods.Left == 0
	if e.Drained {
		s.endAction(Drain, Done, "")
	} else {
		s.endAction(Drain, TimedOut, fmt.Sprintf("pods left: %d", pods.Left))
	}
	if kind, cause, found := s.nextAction(faults); found {
		s.makeIntent(kind, cause)
	}
	if e.Intent == nil {
		s.awaitPerson(faults)
	}
}

// awaitPerson ends a drain that no reset or reboot follows. It quarantines a Node that needs a part.
func (s *step) awaitPerson(faults []policy.Fault) {
	e := s.Episode
	worst := strongest(faults)
	part, needsPart := s.partToReplace()
	switch {
	case !needsPart:
		s.report(Drained, "the node is drained, and waits for someone to %s it: no such repair is configured", worst.Remedy)
		return
	case worst.Remedy != probes.RemedyReplace:
		s.report(NotMeasured, "%s needed a new part when it was last measured, so no repair is tried", causeOf(part))
		return
	case e.Quarantine == nil:
		e.setCause(causeOf(worst))
		s.quarantine(NeedsPart, fmt.Sprintf("%s (%s) needs a person, and perhaps a new part", causeOf(worst), worst.Reason))
	}
	// A repair that leaves Nodes in need of parts must stop at the budget, like any that fails.
	if e.Drained && !e.WasRepaired {
		s.setSlotHeld(false)
	}
}

func (s *step) reportProgress() {
	pods := s.run.pods
	s.decision.Status.Drain = pods
	switch {
	case pods == nil || pods.Left == 0:
		s.report(Evicting, "the node's pods are being evicted")
	case pods.Blocked == 0:
		s.report(Evicting, "pods left: %d", pods.Left)
	default:
		first := pods.Pods[0]
		s.report(DrainBlocked, "pods left: %d, of them blocked: %d; %s: %s", pods.Left, pods.Blocked, first.Name, first.Message)
	}
	since := s.Episode.DrainingSince
	if since != 0 && s.cfg.Drain.Timeout != Never && !s.drainTimedOut() {
		s.reportUntil(since + s.cfg.Drain.Timeout)
	}
}

// timeDrain stops the drain's clock while the drain is held up. Otherwise a long
// pause would end in a time-out, and in a reboot of pods that nobody asked to go.
func (s *step) timeDrain() {
	e := s.Episode
	if s.drainRuns {
		e.DrainingSince = s.in.Now - s.drainedFor()
		s.run.drainingSince = s.trueSince(s.run.drainingSince, true)
	}
	e.DrainHeldSince = s.trueSince(e.DrainHeldSince, !s.drainRuns && e.DrainingSince != 0)
}

// restartDrain has the pods listed again, and sets the drain's clock back.
func (e *Episode) restartDrain() {
	e.Drained = false
	e.DrainingSince = 0
	e.DrainHeldSince = 0
}

// drainedFor returns the time on the drain's clock.
func (s *step) drainedFor() time.Duration {
	e := s.Episode
	if e.DrainingSince <= 0 {
		return 0
	}
	end := s.in.Now
	if e.DrainHeldSince != 0 {
		end = min(e.DrainHeldSince, end)
	}
	return max(end-e.DrainingSince, 0)
}

func (s *step) drainTimedOut() bool {
	return s.cfg.Drain.Timeout != Never && s.drainedFor() >= s.cfg.Drain.Timeout
}
