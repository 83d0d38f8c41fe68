package repair

import "slices"

// MaxActions is how many actions an episode keeps a record of.
const MaxActions = 12

func (s *step) startAction(kind ActionKind, target string) {
	s.mustStore()
	e := s.Episode
	e.Actions = append(e.Actions, Action{Serial: s.Serial, Kind: kind, Target: target, At: s.wallNow(), Outcome: Started})
	e.Actions = e.Actions[max(len(e.Actions)-MaxActions, 0):]
}

// endAction gives an outcome to the action of a kind that has been started, if there is one.
func (s *State) endAction(kind ActionKind, outcome Outcome, detail string) {
	for i := range s.Episode.Actions {
		action := &s.Episode.Actions[i]
		if action.Kind == kind && action.Outcome == Started {
			action.Outcome = outcome
			action.Detail = detail
			s.mustStore()
		}
	}
}

func (s *State) stopAction(kind ActionKind, why string) {
	s.endAction(kind, Stopped, why)
}

// noteDidNotHelp adds to the record of the last reset or reboot that it did not help.
func (s *step) noteDidNotHelp(cause Cause) {
	for i, action := range slices.Backward(s.Episode.Actions) {
		if action.Kind != Reset && action.Kind != Reboot {
			continue
		}
		if action.Outcome == Done {
			s.Episode.Actions[i].Detail = "it did not mend " + cause.String()
		}
		return
	}
}

// Helped reports whether the action is a reset or a reboot that ran to its end, and was not in vain.
func (a Action) Helped() bool {
	return a.isCompletedRepair() && a.Detail == ""
}

// WasInVain reports whether the action is a reset or a reboot that ran to its end, and did not help.
func (a Action) WasInVain() bool {
	return a.isCompletedRepair() && a.Detail != ""
}

func (a Action) isCompletedRepair() bool {
	return (a.Kind == Reset || a.Kind == Reboot) && a.Outcome == Done
}

func (e *Episode) hasStarted(kind ActionKind) bool {
	return slices.ContainsFunc(e.Actions, func(action Action) bool { return action.Kind == kind && action.Outcome == Started })
}

// EndedActions returns the actions of an episode that have an outcome, and had none
// in an earlier version of the state.
func EndedActions(before State, episode *Episode) []Action {
	if episode == nil {
		return nil
	}
	var ended []Action
	for _, action := range episode.Actions {
		wasUnderWay := before.Episode != nil && slices.ContainsFunc(before.Episode.Actions, func(old Action) bool {
			return old.Serial == action.Serial && old.Outcome == Started
		})
		isNew := action.Serial > before.Serial
		if action.Outcome != Started && (wasUnderWay || isNew) {
			ended = append(ended, action)
		}
	}
	return ended
}
