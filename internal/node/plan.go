package node

import (
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/tainter"
)

// ErrOutdated means that the Node changed in a way that the verdict depends on.
var ErrOutdated = errors.New("the Node changed since the verdict")

// A Plan is a verdict, and the Node that it was reached on.
type Plan struct {
	Node      *corev1.Node
	Ownership Ownership
	Taints    []policy.Taint
	State     State
	// OpenGate removes the startup gate.
	OpenGate bool
	// Cleared removes the request to clear, which State has taken in.
	Cleared bool
}

// wanted returns the taints that the Node should carry of the agent's.
func (p Plan) wanted() []corev1.Taint {
	var wanted []corev1.Taint
	for _, t := range p.Taints {
		wanted = append(wanted, corev1.Taint{Key: p.Ownership.Prefix + t.Group, Value: t.Reason, Effect: corev1.TaintEffect(t.Effect)})
	}
	for _, t := range p.Node.Spec.Taints {
		if p.Ownership.gate(t.Key) && !p.OpenGate {
			wanted = append(wanted, t)
		}
	}
	return wanted
}

func (p Plan) annotations() (map[string]string, error) {
	state := p.State
	state.Keys = map[string]string{}
	for _, t := range p.Taints {
		state.Keys[p.Ownership.Prefix+t.Group] = t.Group
	}
	encoded, err := state.encode()
	annotations := map[string]string{StateAnnotation: encoded}
	if p.Cleared {
		annotations[ClearAnnotation] = ""
	}
	return annotations, err
}

// Urgent reports whether the plan changes taints or answers an operator.
func (p Plan) Urgent() bool { return p.Cleared || !sameTaints(p.wanted(), p.Ownership.Taints(p.Node)) }

// StateChanged reports whether the Node holds another state than the plan's.
func (p Plan) StateChanged() bool {
	annotations, _ := p.annotations() // an error comes back when it is written
	return annotations[StateAnnotation] != p.Node.Annotations[StateAnnotation]
}

// change is the plan as the tainter takes it. It stands for a newer version of
// the Node only if others changed nothing that the policy looked at.
func (p Plan) change(n *corev1.Node) (tainter.Change, error) {
	o := p.Ownership
	if n.UID != p.Node.UID || ControlPlane(n) != ControlPlane(p.Node) || !sameTaints(o.Taints(n), o.Taints(p.Node)) ||
		n.Annotations[StateAnnotation] != p.Node.Annotations[StateAnnotation] || n.Annotations[ClearAnnotation] != p.Node.Annotations[ClearAnnotation] {
		return tainter.Change{}, ErrOutdated
	}
	annotations, err := p.annotations()
	return tainter.Change{Owns: o.Owns, Taints: p.wanted(), Annotations: annotations}, err
}
