package node

import (
	"cmp"
	"errors"
	"slices"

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
	// Stored is the state on Node, and State the one to write. Its Outlook has the budget.
	Stored, State State
	// OpenGate removes the startup gate.
	OpenGate bool
	// Cleared removes the request to clear, which State has taken in.
	Cleared bool
	// Resumed removes a pause whose time is up.
	Resumed bool

	whyWaiting string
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
	state.Keys, state.Fence = map[string]string{}, cmp.Or(state.Fence, p.Stored.Fence)
	for _, t := range p.Taints {
		state.Keys[p.Ownership.Prefix+t.Group] = t.Group
	}
	encoded, err := state.encode()
	annotations := map[string]string{StateAnnotation: encoded}
	if p.Cleared {
		annotations[ClearAnnotation] = ""
	}
	if p.Resumed {
		annotations[PauseAnnotation] = ""
	}
	return annotations, err
}

// Urgent reports whether the plan changes taints or answers an operator.
func (p Plan) Urgent() bool {
	return p.Cleared || p.Resumed || p.State.paused() != p.Stored.paused() || !sameTaints(p.wanted(), p.Ownership.Taints(p.Node))
}

func (p Plan) stateChanged() bool {
	annotations, _ := p.annotations() // an error comes back when it is written
	return annotations[StateAnnotation] != p.Node.Annotations[StateAnnotation]
}

// change is the plan as the tainter takes it. It stands for a newer version of
// the Node only if others changed nothing that the policy looked at.
func (p Plan) change(n *corev1.Node) (tainter.Change, error) {
	o := p.Ownership
	annotated := slices.ContainsFunc([]string{StateAnnotation, ClearAnnotation, PauseAnnotation}, func(key string) bool {
		now, has := n.Annotations[key]
		before, had := p.Node.Annotations[key]
		return now != before || has != had
	})
	if claim := p.claim(); annotated || n.UID != claim.UID || claim.Config.Pool(n.Labels) != claim.Pool ||
		ControlPlane(n) != ControlPlane(p.Node) || !sameTaints(o.Taints(n), o.Taints(p.Node)) {
		return tainter.Change{}, ErrOutdated
	}
	annotations, err := p.annotations()
	return tainter.Change{Owns: o.Owns, Taints: p.wanted(), Annotations: annotations}, err
}
