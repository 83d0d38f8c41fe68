package node

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// An Outsider reads a Node with no configuration to go by, as the operator's commands do.
type Outsider struct {
	*corev1.Node
	// State is empty if the Node has none, or if StateErr says why it cannot be used.
	State    State
	StateErr error
}

// FromOutside reads a Node's state.
func FromOutside(n *corev1.Node) Outsider {
	state, err := ReadState(n)
	return Outsider{n, state, err}
}

// HasState reports whether an agent has ever written to the Node.
func (o Outsider) HasState() bool { return o.Annotations[StateAnnotation] != "" }

// Rebooted reports whether the state is of an earlier boot than the kubelet's,
// which is the one sign of a missing agent that a Node gives.
func (o Outsider) Rebooted() bool {
	boot := o.Status.NodeInfo.BootID
	return boot != "" && o.State.Boot != "" && o.State.Boot != boot
}

// Group returns the group of a taint key that is the agent's, which is empty for
// the startup gate. The two prefixes that name taintd need no state.
func (o Outsider) Group(key string) (group string, ours bool) {
	own := Ownership{Recorded: o.State.Keys, Custom: o.Groups()}
	for _, own.Prefix = range []string{OwnDomain, autoscalerPrefix} {
		if own.Owns(key) {
			group, _ = own.group(key)
			return group, true
		}
	}
	return "", false
}

// Owns reports whether a taint key is the agent's.
func (o Outsider) Owns(key string) bool {
	_, ours := o.Group(key)
	return ours
}

// Taints returns the agent's, the gate included.
func (o Outsider) Taints() []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(o.Spec.Taints), func(t corev1.Taint) bool { return !o.Owns(t.Key) })
}

// Groups returns the built-in groups, and the custom ones that the state names.
func (o Outsider) Groups() []string {
	if o.State.Outlook == nil {
		return groups()
	}
	return append(groups(), o.State.Outlook.Custom...)
}

// Conditions returns the types of the agent's conditions. Another detector may
// have a GPUUnhealthy too, so on a Node with no other trace of the agent the
// message has to be one that it writes.
func (o Outsider) Conditions() []corev1.NodeConditionType {
	traced := o.HasState() || slices.ContainsFunc(o.Spec.Taints, func(t corev1.Taint) bool {
		group, _ := o.Group(t.Key)
		return group != "" // the startup gate is the kubelet's doing
	})
	var kinds []corev1.NodeConditionType
	for _, c := range o.Status.Conditions {
		worded := strings.HasPrefix(c.Message, "taintd ") || slices.ContainsFunc(groups(), func(group string) bool {
			return c.Type == ConditionType(group) && strings.HasPrefix(c.Message, group+".")
		})
		if OwnCondition(c.Type) && (traced || worded || strings.HasPrefix(string(c.Type), OwnDomain)) {
			kinds = append(kinds, c.Type)
		}
	}
	return kinds
}
