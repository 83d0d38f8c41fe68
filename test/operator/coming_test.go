package operator

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/explain"
	"github.com/taintd/taintd/internal/cli/status"
	"github.com/taintd/taintd/internal/testing/rig"
)

// dueOf returns when explain has a pod evicted.
func dueOf(t *testing.T, node, pod string) time.Time {
	t.Helper()
	for _, resident := range ask[explain.NodeReport](t, "explain", "node", node).Nodes[0].Pods {
		if resident.Name == pod {
			return resident.Due
		}
	}
	t.Fatalf("the pod %s is not listed", pod)
	return time.Time{}
}

func TestExplainAgreesWithStatusDuringACountdown(t *testing.T) {
	t.Parallel()
	h, n, a := sick(t, "counted", "counted", fatal("evictAfter: 1h, clearAfter: 2h"))
	n.Await(noSchedule)
	bindReady(t, "counted", "counted-db", n.Name)
	tolerant := corev1.Toleration{Key: "taintd.io/memory", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
	bind(t, "counted-patient", n.Name, tolerant, tolerate("taintd.io/memory", 600))
	awaitStatus(t, n.Name, "evict in 5")

	rig.Contains(t, table(t, "explain", "node", n.Name), "Coming: evict in 5", "Pods: 2 evicted", "counted-db - evicted in 5", "counted-db 1 1 1 BROKEN")
	evictAt := ask[status.Report](t, "status", n.Name).Nodes[0].Next[0].At
	equal(t, "the wait after the taint", dueOf(t, n.Name, "counted-db").Sub(evictAt), 0)
	equal(t, "the wait of a pod with a toleration", dueOf(t, n.Name, "counted-patient").Sub(evictAt), 10*time.Minute)
	out := table(t, "explain", "pod", "counted-patient", n.Name)
	rig.Contains(t, out, "Fate: evicted in 6", "counted allowed evicted in 6", "by the coming "+noExecute)

	a.Stop()
	rig.Contains(t, table(t, "explain", "node", n.Name), "Coming: evict is held back (NoAgent)", "Pods: 0 evicted")
	heal(h)
	a.Start()
	awaitStatus(t, n.Name, "in 11")
	rig.Contains(t, table(t, "explain", "node", n.Name), "which removes "+noSchedule, "Pods: 0 evicted")
}

func TestExplainForetellsADrain(t *testing.T) {
	t.Parallel()
	const drainAfter = needsReboot + "repair: {drain: {enabled: true, after: 1h, waitFor: finish=first}}\n"
	_, n, a := sick(t, "foretold", "foretold", drainAfter)
	n.Await(noSchedule)
	bindReady(t, "foretold", "foretold-db", n.Name)
	bind(t, "foretold-web", n.Name)
	bind(t, "foretold-job", n.Name)
	kubectl(t, "label", "pod", "foretold-job", "finish=first")
	bind(t, "foretold-patient", n.Name, tolerate("taintd.io/memory", 600))
	awaitStatus(t, n.Name, "DrainDue the drain waits for repair.drain.after; up to 5")

	rig.Contains(t, table(t, "explain", "node", n.Name), "Coming: drain in 5", "Pods: 3 evicted", "foretold-web - drained in 5", "foretold-patient - drained in 6",
		"foretold-job - stays the drain leaves it to finish", "foretold-db 1 1 1 holds up the drain")
	equal(t, "the drain's start", dueOf(t, n.Name, "foretold-web").Unix(), ask[status.Report](t, "status", n.Name).Nodes[0].Repair.Until.Unix())

	// The drain does as foretold.
	a.Configure(strings.Replace(drainAfter, "1h", "0s", 1))
	rig.Await(t, "the pods left", "foretold-job foretold-patient", func() string {
		return kubectl(t, "get", "pods", "--field-selector", "spec.nodeName="+n.Name, "-o", "jsonpath={.items[*].metadata.name}")
	})
	awaitStatus(t, n.Name, "foretold/foretold-db DisruptionBudget")
	rig.Contains(t, table(t, "explain", "node", n.Name), "Coming: drain under way", "foretold-db - drained now", "foretold-patient - drained in ")
	rig.Contains(t, table(t, "clear", n.Name, "--dry-run"), "how far the repair has come (draining)", "the repair slot another node may be drained at once", "stays if memory.available host is still measured")

	succeed(t, "pause", n.Name)
	awaitStatus(t, n.Name, "the node is paused")
	rig.Contains(t, table(t, "explain", "node", n.Name), "Coming: drain is held back (Paused)", "Pods: 0 evicted")
}
