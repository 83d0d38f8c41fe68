package node

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/host/process"
	"github.com/taintd/taintd/internal/policy"
)

const (
	// StateAnnotation holds the agent's State. It does not follow the prefix.
	StateAnnotation = "taintd.io/state"
	// ClearAnnotation holds an operator's request to clear: names of checks or
	// groups with commas between them, or "all". The agent removes it when done.
	ClearAnnotation = "taintd.io/clear"

	stateVersion = 1
)

// State is what survives a restart. It lives on the Node, since the local disk
// may be the fault, and is written in the same patch as the taints.
type State struct {
	Version int `json:"version"`
	// Agent wrote this state, in the boot that the state names.
	Agent process.ID `json:"agent"`
	// Keys has the group of each taint key in use, so that the taints are still
	// known as the agent's after a change of prefix.
	Keys map[string]string `json:"keys,omitempty"`
	// Fence changes before a slot is given back, so that every write which was
	// planned on that slot is outdated.
	Fence string `json:"fence,omitempty"`
	// Outlook is nil in state that an agent with no budget wrote.
	Outlook *Outlook `json:"outlook,omitempty"`
	policy.State
}

// ReadState returns a Node's state, which is empty if it has none or on error.
func ReadState(n *corev1.Node) (State, error) {
	stored := n.Annotations[StateAnnotation]
	if stored == "" {
		return State{}, nil
	}
	var s State
	err := json.Unmarshal([]byte(stored), &s)
	if s.Version != stateVersion && (err == nil || s.Version != 0) {
		return State{}, fmt.Errorf("%s is of version %d, and this agent reads version %d", StateAnnotation, s.Version, stateVersion)
	}
	if err != nil {
		return State{}, fmt.Errorf("%s is malformed: %w", StateAnnotation, err)
	}
	for _, t := range s.Tracks {
		if err := validate(t); err != nil {
			return State{}, fmt.Errorf("%s is malformed: %w", StateAnnotation, err)
		}
	}
	return s, nil
}

// validate refuses a track that would make the API server refuse every write.
func validate(t policy.Track) error {
	if !validGroup(policy.GroupOf(t.Check)) {
		return fmt.Errorf("%.70q cannot give the key of a taint", t.Check)
	}
	reasons := []string{t.Reason}
	for _, h := range t.Holds {
		reasons = append(reasons, h.Reason)
	}
	if i := slices.IndexFunc(reasons, func(reason string) bool { return !validValue(reason) }); i >= 0 {
		return fmt.Errorf("%.70q cannot be the value of a taint", reasons[i])
	}
	return nil
}

func (s State) encode() (string, error) {
	s.Version = stateVersion
	data, err := json.Marshal(s)
	return string(data), err
}
