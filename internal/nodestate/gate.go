package nodestate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The startup gate is a taint that the kubelet adds to a new Node, and that the
// agent removes once the checks have passed.
const (
	// gateName ends the gate's key, unless the configuration names another key.
	gateName = "unverified"
	// autoscalerGatePrefix starts the keys that Cluster Autoscaler knows as startup taints.
	autoscalerGatePrefix = "startup-taint.cluster-autoscaler.kubernetes.io/"
	// autoscalerGate names taintd, so it is the agent's without any confirming.
	autoscalerGate = autoscalerGatePrefix + "taintd"
)

// CheckGate returns an error if a key cannot be the startup gate of an agent with this prefix.
func CheckGate(key, prefix string) error {
	domain, _, hasSlash := strings.Cut(key, "/")
	if !hasSlash {
		return fmt.Errorf("%q has no slash; write a key with a domain, such as %s", key, autoscalerGate)
	}
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%q is not the key of a taint; write one such as %s, with no value and no effect", key, autoscalerGate)
	}
	if isKubernetesDomain(domain) && !strings.HasPrefix(key, autoscalerGatePrefix) {
		return fmt.Errorf("%q is a key of Kubernetes itself; use your own domain, or %s", key, autoscalerGate)
	}
	// Any other key under a prefix of the agent's is taken for a group's taint.
	for _, own := range []string{prefix, OwnDomain} {
		if strings.HasPrefix(key, own) && key != own+gateName {
			return fmt.Errorf("%q starts with %s, like the taint of a check; write %[2]s%s, or a key outside that prefix", key, own, gateName)
		}
	}
	return nil
}

// RecordedGate returns the startupTaint that the state records. It returns "" if
// there is none, or if no agent would have taken that key.
func (s State) RecordedGate() string {
	if s.Summary == nil || CheckGate(s.Summary.StartupTaint, OwnDomain) != nil {
		return ""
	}
	return s.Summary.StartupTaint
}

// GateToRecord returns the StartupTaint for the next state of a Node. A gate with an
// earlier key stays on record until it is gone, so that the operator's commands tell of it.
func (o Ownership) GateToRecord(n *corev1.Node, stored State) string {
	recorded := stored.RecordedGate()
	for _, taint := range n.Spec.Taints {
		if taint.Key == recorded || slices.Contains(o.FormerGates, taint.Key) {
			return taint.Key
		}
	}
	return o.Gate
}

// ConfirmGates returns the view with the gates that p confirms, in place of the one
// that the state records. TrustDated is no help here, since no kubelet dates a gate.
func (p Prefixes) ConfirmGates(view View) View {
	view.gates = slices.Clone(p.Gates)
	for _, prefix := range p.Confirmed {
		view.gates = append(view.gates, prefix+gateName)
	}
	recorded := view.State.RecordedGate()
	isRecorded := func(taint corev1.Taint) bool { return taint.Key == recorded }
	if !view.Owns(recorded) && slices.ContainsFunc(view.Spec.Taints, isRecorded) {
		view.Unconfirmed = append(slices.Clone(view.Unconfirmed), recorded)
	}
	return view
}

// MayHaveOtherGate reports whether the Node's startup gate may have a key that only
// the admission policy can confirm.
func (v View) MayHaveOtherGate() bool {
	if v.State.RecordedGate() != "" {
		return true
	}
	for _, taint := range v.Spec.Taints {
		couldBeGate := !v.HasState() || strings.HasSuffix(taint.Key, gateName)
		if couldBeGate && !v.Owns(taint.Key) && CheckGate(taint.Key, OwnDomain) == nil {
			return true
		}
	}
	return false
}
