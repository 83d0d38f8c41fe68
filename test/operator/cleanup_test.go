package operator

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/cli/control"
	"github.com/taintd/taintd/internal/testing/rig"
)

// traces writes a Node's taints, conditions, annotations and slots.
func traces(t *testing.T, n *rig.Node) string {
	t.Helper()
	got := n.Get()
	var conditions []string
	for _, c := range got.Status.Conditions {
		conditions = append(conditions, string(c.Type))
	}
	slices.Sort(conditions)
	return fmt.Sprintf("[%s] %v %v [%s]", rig.Taints(got), conditions, slices.Sorted(maps.Keys(got.Annotations)), slots(t, n.Name))
}

func TestCleanupRemovesAllThatIsOursAndNothingElse(t *testing.T) {
	const autoscaler = "status-taint.cluster-autoscaler.kubernetes.io/taintd-"
	var nodes []*rig.Node
	for i, prefix := range []string{"taintd.io/", autoscaler, "example.com/"} {
		_, n, a := sick(t, fmt.Sprint("dirty-", i), "dirty", fatal("evictAfter: 1s")+"taintPrefix: "+prefix, corev1.Taint{Key: "example.org/memory", Effect: "NoSchedule"})
		n.Await("example.org/memory:NoSchedule", prefix+"memory=LowMemory:NoSchedule", prefix+"memory=LowMemory:NoExecute")
		rig.Await(t, "the condition", corev1.ConditionTrue, func() corev1.ConditionStatus { return n.Condition("MemoryUnhealthy").Status })
		a.Stop()
		kubectl(t, "annotate", "node", n.Name, "taintd.io/pause=true", "example.org/note=keep")
		nodes = append(nodes, n)
	}
	kubectl(t, "taint", "node", nodes[0].Name, "taintd.io/unverified:NoSchedule")
	kubectl(t, "taint", "node", nodes[2].Name, "example.com/theirs:NoSchedule")
	kubectl(t, "annotate", "node", nodes[1].Name, "--overwrite", "taintd.io/state={")
	// The kubelet adds the startup gate, so that is no sign that an agent has run.
	theirs := newNode(t, "dirty-theirs", "dirty", corev1.Taint{Key: "taintd.io/unverified", Effect: "NoSchedule"})
	kubectl(t, "patch", "node", theirs.Name, "--subresource=status", "-p", `{"status":{"conditions":[{"type":"GPUUnhealthy","status":"True","message":"by another detector"}]}}`)
	orphan := budget.NewLease(budget.NoSchedule, "", 9, "dirty-gone", "1")
	orphan.OwnerReferences = nil
	applyLease(t, "default", orphan)

	before := traces(t, nodes[0])
	proxy, through := proxied(t, &plane)
	rig.Contains(t, table(t, "cleanup", "--dry-run", through), "dirty-0 would be cleaned taintd.io/unverified:NoSchedule, "+noSchedule, "MemoryUnhealthy", "taintd.io/state, 2 slots", "dirty-gone would be cleaned 1 slot")
	equal(t, "after a dry run", traces(t, nodes[0]), before)
	equal(t, "writes of a dry run", len(writes(proxy)), 0)

	// While the taints cannot be removed, their slots stay.
	proxy.SetRule(func(r rig.Request) rig.Fate { return rig.Fate{Drop: r.Kind == "PATCH node"} })
	equal(t, "the exit code", taintd(t, "cleanup", nodes[0].Name, through).code, 1)
	equal(t, "slots", slots(t, nodes[0].Name), "NoExecute NoSchedule")
	equal(t, "another Node's slots", slots(t, "dirty-gone"), "NoSchedule")

	// A taint that arrives between the read and the write is kept.
	intrude := sync.OnceFunc(func() {
		for _, n := range nodes {
			equal(t, "the late taint's error", plane.EditNode(t.Context(), n.Name, func(n *corev1.Node) {
				n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "late", Effect: "NoSchedule"})
			}), nil)
		}
	})
	proxy.SetRule(func(r rig.Request) rig.Fate {
		if r.Kind == "PATCH node" {
			intrude()
		}
		return rig.Fate{}
	})
	// The admission policy does not know this prefix, so the operator confirms it.
	r := succeed(t, "cleanup", "--taint-prefix", "example.com/", through)
	rig.Contains(t, r.complaints, "dirty-2: the taint example.com/theirs stays")
	if regexp.MustCompile(`dirty.*still running`).MatchString(r.complaints) {
		t.Error(r.complaints)
	}
	for i, extra := range []string{"", "", "example.com/theirs:NoSchedule "} {
		equal(t, nodes[i].Name, traces(t, nodes[i]), "["+extra+"example.org/memory:NoSchedule late:NoSchedule] [Ready] [example.org/note] []")
	}
	equal(t, theirs.Name, traces(t, theirs), "[] [GPUUnhealthy Ready] [] []")
	equal(t, "the orphan", slots(t, "dirty-gone"), "")
	equal(t, "a second run", table(t, "cleanup", "--all"), "Nothing to do.\n")
}

func TestCleanupWarnsOfAgentsThatStillRun(t *testing.T) {
	t.Parallel()
	_, service, _ := sick(t, "running-service", "running", fatal("evictAfter: never"))
	service.Await(noSchedule)
	pod := newNode(t, "running-pod", "running")
	pod.Edit(func(n *corev1.Node) { n.Labels[corev1.LabelOSStable] = "linux" })
	awaitAgentPod(t, pod.Name)

	warnings := strings.Join(ask[control.Report](t, "cleanup", "-l", "team=running", "--dry-run").Warnings, "\n")
	rig.Contains(t, warnings, "running-pod: an agent is still running", "running-service: an agent has run here")
	// The agent may win the race for its slot, and then the exit code is 1.
	rig.Await(t, "a warning", true, func() bool {
		service.Await(noSchedule)
		return strings.Contains(taintd(t, "cleanup", "-l", "team=running").complaints, "running-pod, running-service: an agent is still running")
	})
	service.Await(noSchedule)
	rig.Await(t, "its slot", "NoSchedule", func() string { return slots(t, service.Name) })
}
