package node

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taintd/taintd/internal/policy"
)

// The startup gate is known by its usual key, and under the configured prefix.
const (
	gateName = "unverified"
	gateKey  = OwnDomain + gateName
)

// The two prefixes that name taintd. OwnDomain starts its annotations too.
const (
	OwnDomain        = "taintd.io/"
	autoscalerPrefix = "status-taint.cluster-autoscaler.kubernetes.io/taintd-"
)

// CheckPrefix says why a prefix cannot start the agent's taint keys.
func CheckPrefix(prefix string) error {
	domain, start, hasSlash := strings.Cut(prefix, "/")
	under := func(parent string) bool { return domain == parent || strings.HasSuffix(domain, "."+parent) }
	autoscaler := under("cluster-autoscaler.kubernetes.io") && start != ""
	switch problems := validation.IsQualifiedName(prefix + gateName); {
	case !hasSlash:
		return fmt.Errorf("%q has no slash; write a domain and a slash, such as example.com/", prefix)
	case len(problems) > 0:
		return fmt.Errorf("%q cannot start a taint key: %s", prefix, problems[0])
	case (under("kubernetes.io") || under("k8s.io")) && !autoscaler:
		// The agent removes every taint under its prefix that it does not want.
		return fmt.Errorf("%q would claim taints of Kubernetes itself; use your own domain, or %s", prefix, autoscalerPrefix)
	}
	return nil
}

// Ownership tells the agent's taints from everybody else's.
type Ownership struct {
	Prefix string
	// Recorded is the Keys of the state on the Node.
	Recorded map[string]string
	// Custom names the groups other than the built-in ones.
	Custom []string
}

func (o Ownership) gate(key string) bool { return key == gateKey || key == o.Prefix+gateName }

// group returns the group of one of the agent's keys, other than the gate's.
func (o Ownership) group(key string) (string, bool) {
	if o.gate(key) {
		return "", false
	}
	if group, ok := o.Recorded[key]; ok && o.couldMake(key, group) {
		return group, true
	}
	return strings.CutPrefix(key, o.Prefix)
}

// couldMake says whether to believe a recorded key. A kubelet may write
// annotations and may not remove taints, so the record alone is not enough.
func (o Ownership) couldMake(key, group string) bool {
	prefix, ends := strings.CutSuffix(key, group)
	if prefix == OwnDomain || prefix == autoscalerPrefix {
		return true
	}
	return ends && CheckPrefix(prefix) == nil && slices.Contains(append(groups(), o.Custom...), group)
}

// Owns reports whether a taint key is the agent's.
func (o Ownership) Owns(key string) bool {
	_, grouped := o.group(key)
	return grouped || o.gate(key)
}

// Applied returns the agent's taints on a Node.
func (o Ownership) Applied(n *corev1.Node) []policy.Taint {
	var applied []policy.Taint
	for _, t := range n.Spec.Taints {
		if group, ok := o.group(t.Key); ok {
			applied = append(applied, policy.Taint{Group: group, Reason: t.Value, Effect: policy.Effect(t.Effect)})
		}
	}
	return applied
}

// Taints returns the agent's taints on a Node as they are there, the gate included.
func (o Ownership) Taints(n *corev1.Node) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(t corev1.Taint) bool { return !o.Owns(t.Key) })
}

// ControlPlane reports whether a Node runs the control plane or its etcd.
func ControlPlane(n *corev1.Node) bool {
	for _, role := range []string{"control-plane", "controlplane", "master", "etcd"} {
		if _, ok := n.Labels["node-role.kubernetes.io/"+role]; ok {
			return true
		}
	}
	_, ok := n.Labels["node.kubernetes.io/microk8s-controlplane"]
	return ok
}

func validValue(value string) bool { return len(validation.IsValidLabelValue(value)) == 0 }

func validGroup(group string) bool { return group != "" && group != gateName && validValue(group) }

func sameTaint(a, b corev1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value }

// without returns the taints in a that are not in b.
func without(a, b []corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(a), func(t corev1.Taint) bool {
		return slices.ContainsFunc(b, func(other corev1.Taint) bool { return sameTaint(t, other) })
	})
}

func sameTaints(a, b []corev1.Taint) bool { return len(a) == len(b) && len(without(a, b)) == 0 }
