package node

import (
	"time"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/policy"
)

// An Outlook is what the agent tells an operator who has only the Node to read.
// No decision rests on it, so its times are on the wall clock.
type Outlook struct {
	Mode   string        `json:"mode"`
	Prefix string        `json:"prefix"`
	Budget budget.Config `json:"budget"`
	// Paused is true once the agent has taken in a pause.
	Paused bool `json:"paused,omitempty"`
	// Custom names the custom checks.
	Custom []string `json:"custom,omitempty"`
	// Next has what is coming for each tainted group, if anything is.
	Next []Next `json:"next,omitempty"`
	// Waiting has each effect that the budget holds back.
	Waiting []Wait `json:"waiting,omitempty"`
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
	// Reason is "BudgetExhausted", "StormBrake" or "BudgetUnreadable".
	Reason string `json:"reason"`
	// Since is when the Node was first held back.
	Since time.Time `json:"since"`
}

// waitFor returns the wait for an effect that the state tells of, or nil.
func (s State) waitFor(effect policy.Effect) *Wait {
	if s.Outlook != nil {
		for _, w := range s.Outlook.Waiting {
			if w.Effect == effect {
				return &w
			}
		}
	}
	return nil
}

func (s State) paused() bool { return s.Outlook != nil && s.Outlook.Paused }
