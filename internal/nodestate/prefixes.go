package nodestate

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Prefixes decide which of the keys that a state records are really the agent's.
// The state alone cannot: a kubelet may write it, and name any taint in it.
type Prefixes struct {
	// Confirmed are known from elsewhere, such as the admission policy. The two
	// prefixes that name taintd need not be among them.
	Confirmed []string
	// Gates are the keys of startup gates that are known from elsewhere.
	Gates []string
	// TrustDated is for a cluster with nothing to confirm a prefix by. A recorded
	// key then counts if its taints have a timeAdded. The agent dates every taint,
	// few other tools do, and a kubelet cannot change a taint.
	TrustDated bool
}

// Parse reads a Node's state, and leaves out of it the keys, the prefix and the gate that p does not confirm.
func (p Prefixes) Parse(n *corev1.Node) View {
	return p.Confirm(Parse(n))
}

// Confirm is Parse for a Node whose state has been read already.
func (p Prefixes) Confirm(stored View) View {
	view := p.ConfirmGates(stored)
	view.State.Keys = maps.Clone(stored.State.Keys)
	for _, taint := range stored.Taints() {
		if group, _ := stored.Group(taint.Key); group == "" {
			// It is a startup gate, which has been judged above.
			continue
		}
		isDated := taint.TimeAdded != nil
		if p.confirms(taint.Key) || (p.TrustDated && isDated) {
			continue
		}
		delete(view.State.Keys, taint.Key)
		if !slices.Contains(view.Unconfirmed, taint.Key) {
			view.Unconfirmed = append(view.Unconfirmed, taint.Key)
		}
	}

	if summary := stored.State.Summary; summary != nil && !p.TrustDated && !p.confirms(summary.Prefix) {
		withoutPrefix := *summary
		withoutPrefix.Prefix = ""
		view.State.Summary = &withoutPrefix
	}
	return view
}

// confirms reports whether a key, or a longer prefix, starts with a prefix that is known to be the agent's.
func (p Prefixes) confirms(key string) bool {
	for _, prefix := range slices.Concat([]string{OwnDomain, autoscalerPrefix}, p.Confirmed) {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return false
}
