package audit

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/taintd/taintd/internal/check/groups"
	"github.com/taintd/taintd/internal/nodestate"
)

// possibleTaints returns the NoSchedule and NoExecute taints that the Nodes'
// agents can add, and the startup gate if a Node has it or its agent names it.
// They are sorted by key.
func possibleTaints(views []nodestate.View) []corev1.Taint {
	taints := sets.New[corev1.Taint]()
	for _, view := range views {
		if view.State.Summary != nil {
			addGroupTaints(taints, view.State.Summary.Prefix, view.Groups())
		} else if view.HasState() {
			addGroupTaints(taints, nodestate.OwnDomain, view.Groups())
		}
	}
	// Before the agent is installed, the audit is of the taints that it would add by default.
	if len(taints) == 0 {
		addGroupTaints(taints, nodestate.OwnDomain, nodestate.View{}.Groups())
	}

	// A Node may also have a taint under an earlier prefix, or the gate, which has no group.
	for _, view := range views {
		if gate := view.State.RecordedGate(); view.Owns(gate) {
			taints.Insert(corev1.Taint{Key: gate, Effect: corev1.TaintEffectNoSchedule})
		}
		for _, taint := range view.Taints() {
			group, _ := view.Group(taint.Key)
			if group != "" {
				prefix := strings.TrimSuffix(taint.Key, group)
				addGroupTaints(taints, prefix, []string{group})
			} else if taint.Effect != corev1.TaintEffectPreferNoSchedule {
				taints.Insert(corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
			}
		}
	}

	return sortedTaints(taints)
}

func addGroupTaints(taints sets.Set[corev1.Taint], prefix string, groups []string) {
	for _, group := range groups {
		taints.Insert(corev1.Taint{Key: prefix + group, Value: anyValue, Effect: corev1.TaintEffectNoSchedule})
		taints.Insert(corev1.Taint{Key: prefix + group, Value: anyValue, Effect: corev1.TaintEffectNoExecute})
	}
}

// optInTaints returns the taints that the opt-in groups could add once they are given
// a mode, less those that are possible already. They are sorted by key.
func optInTaints(views []nodestate.View, possible []corev1.Taint) []corev1.Taint {
	optIn := slices.DeleteFunc(groups.Names(), func(name string) bool { return !groups.IsOptIn(name) })
	taints := sets.New[corev1.Taint]()
	for _, view := range views {
		if view.State.Summary != nil {
			addGroupTaints(taints, view.State.Summary.Prefix, optIn)
		}
	}
	if len(taints) == 0 {
		addGroupTaints(taints, nodestate.OwnDomain, optIn)
	}
	return sortedTaints(taints.Delete(possible...))
}

func sortedTaints(taints sets.Set[corev1.Taint]) []corev1.Taint {
	sorted := taints.UnsortedList()
	slices.SortFunc(sorted, func(a, b corev1.Taint) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect))
	})
	return sorted
}
