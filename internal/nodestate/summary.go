package nodestate

import (
	"time"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/drill"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
)

// A Summary tells an operator, who has only the Node to read, how the agent is
// configured and what it will do next. No taint or slot depends on its times,
// so they are on the wall clock. The agent reads it back to learn what it has
// reported already, and to be no bolder than before when its file is empty.
type Summary struct {
	Mode   string        `json:"mode"`
	Prefix string        `json:"prefix"`
	Budget budget.Config `json:"budget"`
	// StartupTaint is the key of the startup gate, unless that follows Prefix.
	// It is an earlier key for as long as the Node has that one.
	StartupTaint string `json:"startupTaint,omitempty"`
	// Profiles names the profiles that apply to the Node, in their order.
	Profiles []string `json:"profiles,omitempty"`
	// Observed names the checks that add no taint although Mode is
	// "enforce": they are in observe mode, or disabled.
	Observed []string `json:"observed,omitempty"`
	// EvictionOff is true if the configuration allows no NoExecute at all.
	EvictionOff bool `json:"evictionOff,omitempty"`
	// Paused is true once the agent has seen a pause.
	Paused bool `json:"paused,omitempty"`
	// Custom names the groups in use beside those that are always on: those of the custom
	// checks, and the opt-in groups with a mode. So a release that lacks such a group still knows its key.
	Custom []string `json:"custom,omitempty"`
	// Grouped names the custom checks that are not named as their group is, as "<group>.<name>".
	Grouped []string `json:"grouped,omitempty"`
	// Next has what is coming for each tainted group, if anything is.
	Next []Next `json:"next,omitempty"`
	// Waiting has each effect that the budget holds back.
	Waiting []Wait `json:"waiting,omitempty"`
	// Repair is nil while there is nothing to tell of a repair, a slot or a strike.
	Repair *repair.Status `json:"repair,omitempty"`
	// Drill is nil unless one runs.
	Drill *drill.Status `json:"drill,omitempty"`
	Notes
}

// Notes are the part of a Summary that the writer stores as the agent gives it.
type Notes struct {
	// ConfigError is why the file's present content is not in force.
	ConfigError string `json:"configError,omitempty"`
	// Crashes is zero unless the agent before this one ended without being stopped.
	Crashes Crashes `json:"crashes,omitzero"`
	// PodNamespace is that of the agent's pod. It is empty for a host's service,
	// and for a pod that is not known to have the agent's label.
	PodNamespace string `json:"podNamespace,omitempty"`
	// WouldTaint has the taints that only observe mode keeps off the Node.
	WouldTaint []ObservedTaint `json:"wouldTaint,omitempty"`
	// DrainWaitFor selects the pods that a drain leaves to finish.
	DrainWaitFor string `json:"drainWaitFor,omitempty"`
	// LastingEvents has the checks with the status "event" whose fault lasts, so that
	// the next agent records no second Event for it.
	LastingEvents []string `json:"lastingEvents,omitempty"`
	// Milder is for the next agent, in case its file is empty.
	Milder Milder `json:"milder,omitzero"`
}

// Milder says where the defaults could do more to the Node than the agent's configuration
// does, beyond what the rest of the Summary shows.
type Milder struct {
	// Checks names those with thresholds, delays or exceptions of their own.
	Checks []string `json:"checks,omitempty"`
	// Eviction is true if NoExecute comes later.
	Eviction bool `json:"eviction,omitempty"`
	// Warnings is true if a warning adds no taint.
	Warnings bool `json:"warnings,omitempty"`
}

// An ObservedTaint is one that a group would have if its checks were enforced.
type ObservedTaint struct {
	Group  string        `json:"group"`
	Reason string        `json:"reason"`
	Effect policy.Effect `json:"effect"`
}

// Next is a change that will come if the findings stay as they are.
type Next struct {
	Group string `json:"group"`
	// Action is "evict", "ease" (to a weaker taint) or "clear".
	Action policy.Action `json:"action"`
	At     time.Time     `json:"at"`
}

// A Wait is an effect that the Node should have, and has no slot for.
type Wait struct {
	Effect policy.Effect `json:"effect"`
	// Reason is "BudgetExhausted", "StormBrake", "FleetPaused" or "BudgetUnreadable".
	// For a drill it can also be "PolicyOutdated".
	Reason string `json:"reason"`
	// Since is when the Node was first held back.
	Since time.Time `json:"since"`
	// Drill is true if only a drill waits.
	Drill bool `json:"drill,omitempty"`
}

// ReportedWait returns the wait for an effect that the summary tells of, if there is one.
func (s State) ReportedWait(effect policy.Effect) (Wait, bool) {
	if s.Summary == nil {
		return Wait{}, false
	}
	for _, wait := range s.Summary.Waiting {
		if wait.Effect == effect {
			return wait, true
		}
	}
	return Wait{}, false
}

// ReportsPause reports whether the summary says that the agent is paused.
func (s State) ReportsPause() bool {
	return s.Summary != nil && s.Summary.Paused
}

// ReportedRepair returns the summary's status of repair, or the zero value.
func (s State) ReportedRepair() repair.Status {
	if s.Summary == nil || s.Summary.Repair == nil {
		return repair.Status{}
	}
	return *s.Summary.Repair
}
