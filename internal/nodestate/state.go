// Package nodestate describes everything that taintd stores on a Node: the
// state, history, pause and clear annotations, the conditions, and which taints are its
// own. It only reads and encodes. The agent writes through package node, and
// the operator's commands read through View.
package nodestate

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/drill"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
)

const (
	// StateAnnotation holds the agent's State. Its key does not follow the taint prefix.
	StateAnnotation = "taintd.io/state"

	stateVersion = 1
)

// State is what survives a restart of the agent. It lives on the Node, since the
// local disk may be the fault, and is written in the same patch as the taints.
// Its JSON is a released format.
type State struct {
	Version int `json:"version"`
	// Agent wrote this state, in the boot that the state names.
	Agent AgentID `json:"agent"`
	// Keys has the group of each taint key in use, so that the taints are still
	// known as the agent's after a change of prefix.
	Keys map[string]string `json:"keys,omitempty"`
	// Fence is a random value that changes before a slot is given back. Every
	// patch is conditional on the state, so one that was planned while the slot
	// was held, and is still on its way, fails.
	Fence string `json:"fence,omitempty"`
	// Summary is nil in the state of an agent that predates the budget.
	Summary *Summary `json:"outlook,omitempty"`
	// Exit is nil unless the agent is known to have ended. It is apart from the summary,
	// since an agent that never starts has no configuration to sum up.
	Exit *Exit `json:"exit,omitempty"`
	// Repair has the strikes, the intent and the quarantine. It is never cut down.
	Repair repair.State `json:"repair,omitzero"`
	// Drill has the drill that runs, and the answer to the latest request for one.
	Drill drill.State `json:"drill,omitzero"`
	// DrillGroup is the group whose NoSchedule is that of a drill, or "". It is stored as a track.
	DrillGroup string `json:"-"`
	policy.State
}

// An AgentID names an agent's process. It is unique within one boot of the host.
type AgentID struct {
	PID int `json:"pid"`
	// Started is in clock ticks since boot.
	Started uint64 `json:"started"`
	// Init is when PID 1 started. It tells one PID namespace from another.
	Init uint64 `json:"init"`
}

// Younger reports whether id started after other.
func (id AgentID) Younger(other AgentID) bool {
	order := cmp.Or(
		cmp.Compare(id.Started, other.Started),
		cmp.Compare(id.PID, other.PID),
		cmp.Compare(id.Init, other.Init),
	)
	return order > 0
}

// ReadState returns a Node's state. It is empty if the Node has none, and on an error.
func ReadState(n *corev1.Node) (State, error) {
	annotation := n.Annotations[StateAnnotation]
	if annotation == "" {
		return State{}, nil
	}
	var s State
	err := json.Unmarshal([]byte(annotation), &s)
	// Another version may not fit this struct. Its number is then the better explanation.
	versionKnown := err == nil || s.Version != 0
	if versionKnown && s.Version != stateVersion {
		return State{}, fmt.Errorf("%s is of version %d, and this agent reads version %d", StateAnnotation, s.Version, stateVersion)
	}
	if err != nil {
		return State{}, fmt.Errorf("%s is malformed: %w", StateAnnotation, err)
	}
	if err := validate(s); err != nil {
		return State{}, fmt.Errorf("%s is malformed: %w", StateAnnotation, err)
	}
	return s.withoutDrillTrack(), nil
}

// Encode returns the value of StateAnnotation.
func (s State) Encode() (string, error) {
	s.Version = stateVersion
	data, err := json.Marshal(s.withDrillTrack())
	return string(data), err
}
