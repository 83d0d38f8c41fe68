package repair

import (
	"slices"

	"github.com/taintd/taintd/internal/policy"
)

// A Cause is a fault that has a remedy.
type Cause struct {
	// Check is the check's name, or the group's if no check found the fault.
	Check   string `json:"check"`
	Subject string `json:"subject,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

func causeOf(fault policy.Fault) Cause {
	return Cause{Check: fault.Check, Subject: fault.Subject, Reason: fault.Reason}
}

// Group returns the name of the cause's group.
func (c Cause) Group() string {
	return policy.GroupOf(c.Check)
}

// device is what one reset is for. The checks of a group share their subjects, but those of two groups do not.
func (c Cause) device() string {
	return c.Group() + " " + c.Subject
}

// String names the check and the subject.
func (c Cause) String() string {
	if c.Subject == "" {
		return c.Check
	}
	return c.Check + " " + c.Subject
}

// addCause notes the first fault of a group. A later one takes its place if the first is now only observed.
func (s *step) addCause(cause Cause) {
	isEnforcedCause := func(other Cause) bool { return other.Group() == cause.Group() && !s.in.Policy.Observes(other.Check) }
	if !slices.ContainsFunc(s.Episode.Causes, isEnforcedCause) {
		s.Episode.setCause(cause)
	}
}

// setCause makes a fault the cause for its group.
func (e *Episode) setCause(cause Cause) {
	at := slices.IndexFunc(e.Causes, func(other Cause) bool { return other.Group() == cause.Group() })
	if at < 0 {
		e.Causes = append(e.Causes, cause)
	} else {
		e.Causes[at] = cause
	}
}

// enforcedCauses leaves out the causes whose checks are in observe mode by now.
func (s *step) enforcedCauses() []Cause {
	return slices.DeleteFunc(slices.Clone(s.Episode.Causes), func(cause Cause) bool {
		return s.in.Policy.Observes(cause.Check)
	})
}

func (e *Episode) hasCauseIn(group string) bool {
	return slices.ContainsFunc(e.Causes, func(cause Cause) bool { return cause.Group() == group })
}
