package nodestate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/check/groups"
)

// A View is a Node as the operator's commands read it. They do not have the
// agent's configuration, and so go by the stored state.
type View struct {
	*corev1.Node
	// State is empty if the Node has none, or if StateErr says why it cannot be used.
	State    State
	StateErr error
	// Unconfirmed has the keys of the taints that the state records, and that
	// Prefixes.Parse has not taken for the agent's.
	Unconfirmed []string

	// gates are the keys of startup gates, beside those that name taintd.
	gates []string
}

// Parse reads a Node's state, and believes the keys that it records. To act on
// those, use Prefixes.Parse.
func Parse(n *corev1.Node) View {
	state, err := ReadState(n)
	view := View{Node: n, State: state, StateErr: err}
	if gate := state.RecordedGate(); gate != "" {
		view.gates = []string{gate}
	}
	return view
}

// ParseAll calls Parse for each Node.
func ParseAll(nodes ...*corev1.Node) []View {
	views := make([]View, len(nodes))
	for i, node := range nodes {
		views[i] = Parse(node)
	}
	return views
}

// HasState reports whether an agent has ever run on the Node. The note of one that
// could not start does not count.
func (v View) HasState() bool {
	return v.Annotations[StateAnnotation] != "" && v.State.Boot != noBoot
}

// Rebooted reports whether the state is of an earlier boot than the kubelet's.
func (v View) Rebooted() bool {
	boot := v.Status.NodeInfo.BootID
	return boot != "" && v.State.Boot != "" && v.State.Boot != boot
}

// NotReady reports whether the kubelet has failed, or has stopped reporting.
func (v View) NotReady() bool {
	for _, condition := range v.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status != corev1.ConditionTrue
		}
	}
	return false
}

// Group reports whether a taint key is the agent's, and returns its group. The
// startup gate has no group. A key under one of the two prefixes that name
// taintd is the agent's even on a Node with no state.
func (v View) Group(key string) (group string, ours bool) {
	if slices.Contains(v.gates, key) {
		return "", true
	}
	for _, prefix := range []string{OwnDomain, autoscalerPrefix} {
		own := Ownership{Prefix: prefix, Recorded: v.State.Keys, Custom: v.Groups()}
		if own.IsGate(key) {
			return "", true
		}
		if group, ours := own.Group(key); ours {
			return group, true
		}
	}
	return "", false
}

// Owns reports whether a taint key is the agent's.
func (v View) Owns(key string) bool {
	_, ours := v.Group(key)
	return ours
}

// Taints returns the agent's taints, the startup gate included.
func (v View) Taints() []corev1.Taint {
	return ownedTaints(v.Node, v.Owns)
}

// Groups returns the groups that are always on, and the others that the state names as in use.
func (v View) Groups() []string {
	if v.State.Summary == nil {
		return groups.AlwaysOn()
	}
	return append(groups.AlwaysOn(), v.State.Summary.Custom...)
}

// Checks returns the built-in checks, and the custom ones that the state names as
// "<group>.<name>". Any other custom check that can taint has the name of its group.
func (v View) Checks() []string {
	if v.State.Summary == nil {
		return groups.CheckNames()
	}
	return append(groups.CheckNames(), v.State.Summary.Grouped...)
}

// Conditions returns the types of the agent's conditions. Another detector may
// have a GPUUnhealthy too. So on a Node with no other trace of the agent, a
// built-in group's condition counts only with a message that the agent writes.
func (v View) Conditions() []corev1.NodeConditionType {
	agentWasHere := v.HasState() || v.hasGroupTaint()
	var kinds []corev1.NodeConditionType
	for _, condition := range v.Status.Conditions {
		if !IsOwnCondition(condition.Type) {
			continue
		}
		if agentWasHere || IsCustomCondition(condition.Type) || hasAgentMessage(condition) {
			kinds = append(kinds, condition.Type)
		}
	}
	return kinds
}

// hasGroupTaint leaves out the startup gate, which the kubelet adds.
func (v View) hasGroupTaint() bool {
	for _, taint := range v.Spec.Taints {
		if group, _ := v.Group(taint.Key); group != "" {
			return true
		}
	}
	return false
}

// hasAgentMessage reports whether a condition's message starts as the agent's
// do: with "taintd", or with the name of one of the group's checks.
func hasAgentMessage(condition corev1.NodeCondition) bool {
	if strings.HasPrefix(condition.Message, "taintd ") {
		return true
	}
	for _, group := range groups.Names() {
		if condition.Type == ConditionType(group) && strings.HasPrefix(condition.Message, group+".") {
			return true
		}
	}
	return false
}
