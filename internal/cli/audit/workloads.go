package audit

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/explain"
)

const (
	// No toleration can name this key, so only one with no key matches it.
	anyKey = "*"
	// No toleration can name this value either. It stands for the value of the
	// agent's taints, which changes with the fault.
	anyValue = "*"
)

// findToleratesEverything finds a workload that tolerates taints whatever their
// key. It spares the agent and the DaemonSets that repair nodes, which should.
func findToleratesEverything(w *workload) (Finding, bool) {
	if w.isAgent || repairRole(w) != "" {
		return Finding{}, false
	}
	anyNoSchedule := corev1.Taint{Key: anyKey, Effect: corev1.TaintEffectNoSchedule}
	anyNoExecute := corev1.Taint{Key: anyKey, Effect: corev1.TaintEffectNoExecute}
	var alwaysScheduled, neverEvicted bool
	for _, placement := range w.placements {
		if explain.Tolerates(placement.Tolerations, anyNoSchedule) {
			alwaysScheduled = true
		}
		if !isEvictedBy(placement.Tolerations, anyNoExecute) {
			neverEvicted = true
		}
	}

	var problem string
	switch {
	case alwaysScheduled && neverEvicted:
		problem = "tolerates every taint, so it is scheduled to faulty Nodes and never evicted"
	case alwaysScheduled:
		problem = "tolerates every NoSchedule taint, so it is scheduled to faulty Nodes"
	case neverEvicted:
		problem = "tolerates every NoExecute taint, so it is never evicted from a faulty Node"
	default:
		return Finding{}, false
	}
	advice := "give each toleration a key"
	if w.ref.Kind == kindDaemonSet {
		advice = "that is right if it has to run on every Node"
	}
	return newFinding(ToleratesEverything, w.ref, problem+"; "+advice), true
}

// isEvictedBy reports whether a taint evicts a pod with these tolerations, at once or later.
func isEvictedBy(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	return explain.Evicts(tolerations, []corev1.Taint{taint}) != nil
}

// findRepairNotTolerated finds a DaemonSet that repairs nodes, and that one of
// the agent's taints would evict or keep out. The taints are sorted by key.
func findRepairNotTolerated(w *workload, agentTaints []corev1.Taint) (Finding, bool) {
	role := repairRole(w)
	if role == "" || w.isAgent {
		return Finding{}, false
	}
	tolerations := w.template.Spec.Tolerations
	harm := "cannot start under "
	var keys []string
	for _, taint := range agentTaints {
		evicted := isEvictedBy(tolerations, taint)
		if evicted {
			harm = "would be evicted or kept out by "
		}
		if evicted || !explain.Tolerates(tolerations, taint) {
			keys = append(keys, taint.Key)
		}
	}
	if len(keys) == 0 {
		return Finding{}, false
	}
	keys = slices.Compact(keys)

	finding := newFinding(RepairNotTolerated, w.ref, "this "+role+" "+harm+strings.Join(keys, ", "))
	for _, key := range keys {
		finding.Tolerations = append(finding.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	return finding, true
}
