package repair

import (
	"slices"
	"time"

	"github.com/taintd/taintd/internal/policy"
)

// shutdownTime is how long a reboot that was asked for counts as under way.
const shutdownTime = 10 * time.Minute

// Clear applies an operator's statement that the named checks or groups are
// repaired; no names means all. It resets their strikes. If they include a cause
// of the episode, it resets all strikes, ends any quarantine and frees the slot.
// The Node is still verified, and a fault that is still measured starts from the beginning.
func Clear(prev State, names []string, now time.Duration) State {
	s := prev.clone()
	e := s.Episode
	namesEpisode := e != nil && slices.ContainsFunc(e.Causes, func(cause Cause) bool { return policy.IsNamed(cause.Check, names) })
	all := len(names) == 0 || namesEpisode

	s.Strikes = slices.DeleteFunc(s.Strikes, func(strike Strike) bool { return all || policy.IsNamed(strike.Check, names) })
	struckOff := len(s.Strikes) < len(prev.Strikes)
	if struckOff || (all && !s.StrikesLost.IsZero()) {
		s.mustStore()
	}
	if all {
		s.StrikesLost = time.Time{}
	}

	switch {
	case e == nil && (all || struckOff):
		s.setSlotHeld(false)
	case e == nil || !all:
		// The request is about something else.
	case s.actionIsUnderWay(now):
		// The Node must not return to service just as its host goes down.
		e.Strikes = 0
		e.Excused = true
		s.mustStore()
	default:
		s.restartEpisode()
	}
	return s
}

func (s *State) actionIsUnderWay(now time.Duration) bool {
	intent := s.Episode.Intent
	if intent == nil {
		return false
	}
	if intent.Serial == s.run.ownIntent {
		return s.run.isCarryingOut(*intent)
	}
	return intent.Kind == Reboot && intent.Failure == "" && now >= intent.At && now-intent.At < shutdownTime
}

// restartEpisode keeps only the groups that are out of service, and the record of actions.
func (s *State) restartEpisode() {
	for _, kind := range []ActionKind{Drain, Reset, Reboot, Verify} {
		s.stopAction(kind, "an operator cleared the node")
	}
	e := s.Episode
	s.Episode = &Episode{Stage: e.Stage, Since: e.Since, Causes: e.Causes, Faulty: e.Faulty, Excused: true, Actions: e.Actions}
	s.setSlotHeld(false)
	s.run.forgetEpisode()
	s.mustStore()
}
