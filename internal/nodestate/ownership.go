package nodestate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taintd/taintd/internal/check/groups"
	"github.com/taintd/taintd/internal/policy"
)

// These are the two taint prefixes that name taintd. OwnDomain starts the keys
// of its annotations too.
const (
	OwnDomain        = "taintd.io/"
	autoscalerPrefix = "status-taint.cluster-autoscaler.kubernetes.io/taintd-"
)

// CheckPrefix returns an error if a prefix cannot start the agent's taint keys.
func CheckPrefix(prefix string) error {
	domain, nameStart, hasSlash := strings.Cut(prefix, "/")
	if !hasSlash {
		return fmt.Errorf("%q has no slash; write a domain and a slash, such as example.com/", prefix)
	}
	if problems := validation.IsQualifiedName(prefix + gateName); len(problems) > 0 {
		return fmt.Errorf("%q cannot start a taint key: %s", prefix, problems[0])
	}
	// The agent removes every taint under its prefix that it does not want.
	forAutoscaler := inDomain(domain, "cluster-autoscaler.kubernetes.io") && nameStart != ""
	if isKubernetesDomain(domain) && !forAutoscaler {
		return fmt.Errorf("%q would claim taints of Kubernetes itself; use your own domain, or %s", prefix, autoscalerPrefix)
	}
	return nil
}

func isKubernetesDomain(domain string) bool {
	return inDomain(domain, "kubernetes.io") || inDomain(domain, "k8s.io")
}

func inDomain(domain, parent string) bool {
	return domain == parent || strings.HasSuffix(domain, "."+parent)
}

// Ownership tells the agent's taints from everybody else's.
type Ownership struct {
	// Prefix is the configured start of the agent's taint keys.
	Prefix string
	// Gate is the configured startupTaint, if there is one.
	Gate string
	// FormerGates are the configured formerStartupTaints.
	FormerGates []string
	// Recorded is the Keys of the state on the Node.
	Recorded map[string]string
	// Custom names the groups in use beside those that are always on.
	Custom []string
}

// Key returns the taint key of a group.
func (o Ownership) Key(group string) string {
	return o.Prefix + group
}

// IsGate reports whether a key is the startup gate's. The keys that follow the default
// prefix and the configured one always are, since older Nodes may still have them.
func (o Ownership) IsGate(key string) bool {
	return o.IsNamedGate(key) || key == OwnDomain+gateName || key == o.Prefix+gateName
}

// IsNamedGate reports whether a key is one of the gate's that need not follow a prefix, so
// that the admission policy must name it. The state's word is not enough: it may be forged.
func (o Ownership) IsNamedGate(key string) bool {
	isConfigured := o.Gate != "" && key == o.Gate
	return isConfigured || key == autoscalerGate || slices.Contains(o.FormerGates, key)
}

// Owns reports whether a taint key is the agent's.
func (o Ownership) Owns(key string) bool {
	_, ours := o.Group(key)
	return ours || o.IsGate(key)
}

// Applied returns the taints that the agent has on a Node for its groups.
func (o Ownership) Applied(n *corev1.Node) []policy.Taint {
	var applied []policy.Taint
	for _, taint := range n.Spec.Taints {
		if group, ours := o.Group(taint.Key); ours {
			applied = append(applied, policy.Taint{Group: group, Reason: taint.Value, Effect: policy.Effect(taint.Effect)})
		}
	}
	return applied
}

// Taints returns the agent's taints as the Node has them, the startup gate included.
func (o Ownership) Taints(n *corev1.Node) []corev1.Taint {
	return ownedTaints(n, o.Owns)
}

// OnRecordOnly returns the keys of the Node's taints that are the agent's only
// because the state says so. They may be those of an earlier prefix, or the state
// may be forged.
func (o Ownership) OnRecordOnly(n *corev1.Node) []string {
	var keys []string
	for _, taint := range o.Taints(n) {
		startsKey := func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }
		certain := slices.ContainsFunc([]string{o.Prefix, OwnDomain, autoscalerPrefix}, startsKey)
		if !certain && !o.IsGate(taint.Key) && !slices.Contains(keys, taint.Key) {
			keys = append(keys, taint.Key)
		}
	}
	return keys
}

func ownedTaints(n *corev1.Node, owns func(key string) bool) []corev1.Taint {
	var owned []corev1.Taint
	for _, taint := range n.Spec.Taints {
		if owns(taint.Key) {
			owned = append(owned, taint)
		}
	}
	return owned
}

// Group reports whether a key is that of one of the agent's groups, and returns the group.
func (o Ownership) Group(key string) (string, bool) {
	if o.IsGate(key) {
		return "", false
	}
	if group, recorded := o.Recorded[key]; recorded && o.isPlausibleKey(key, group) {
		return group, true
	}
	return strings.CutPrefix(key, o.Prefix)
}

// isPlausibleKey reports whether an agent could have made a key that the state
// records. The record alone is not enough: a kubelet may write annotations, and
// could so have the agent remove a taint that the kubelet itself may not.
func (o Ownership) isPlausibleKey(key, group string) bool {
	prefix, endsInGroup := strings.CutSuffix(key, group)
	if prefix == OwnDomain || prefix == autoscalerPrefix {
		return true
	}
	known := slices.Contains(groups.AlwaysOn(), group) || slices.Contains(o.Custom, group)
	return endsInGroup && known && CheckPrefix(prefix) == nil
}
