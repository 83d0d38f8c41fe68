package integration

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestAFaultComesAndGoes(t *testing.T) {
	h, n, a := setUp(t, quick, foreign)
	condition := func(want string) corev1.NodeCondition {
		t.Helper()
		rig.Await(t, "MemoryUnhealthy", want, func() string { c := n.Condition("MemoryUnhealthy"); return string(c.Status) + " " + c.Reason })
		return n.Condition("MemoryUnhealthy")
	}
	a.Start().Ready()
	first := condition("False NotTainted")

	strain(h)
	n.Await(foreign.ToString(), prefer)
	a.Rounds("memory.available", 1)
	if now := condition("False NotTainted"); now != first {
		t.Errorf("a warning changed the condition to %+v", now)
	}

	starve(h)
	n.Await(foreign.ToString(), noSchedule)
	sick := condition("True LowMemory")
	rig.Contains(t, sick.Message, "1Gi of 100Gi")
	if taints := n.Get().Spec.Taints; taints[0].TimeAdded != nil || taints[1].TimeAdded == nil || !sick.LastTransitionTime.After(first.LastTransitionTime.Time) {
		t.Errorf("wrong times in %+v or %+v", taints, sick)
	}
	a.AwaitMetric(`taintd_taint{effect="NoSchedule",group="memory",reason="LowMemory",state="applied"}`, "1")
	a.AwaitMetric(`taintd_check_status{check="memory.available",status="critical",subject="host"}`, "1")
	a.AwaitMetric(`taintd_memory_available_bytes{subject="host"}`, "1.073741824e+09")

	heal(h)
	n.Await(foreign.ToString())
	condition("False NotTainted")
	if n.Condition(corev1.NodeReady).Status != corev1.ConditionTrue || n.Condition("GPUUnhealthy").Status != corev1.ConditionFalse {
		t.Errorf("the conditions are %+v", n.Get().Status.Conditions)
	}
	rig.Await(t, "Events", 4, func() int { return strings.Count(n.Events(), "\n") })
	rig.Contains(t, n.Events(), "TaintAdded Added "+noSchedule+": memory.available host: 1Gi", "TaintRemoved Removed "+prefer)
}

func TestATaintRemovedByHandComesBack(t *testing.T) {
	h, n, a := setUp(t, quick)
	starve(h)
	a.Start()
	n.Await(noSchedule)
	n.Edit(func(n *corev1.Node) { n.Spec.Taints, n.Annotations = nil, nil })
	n.Await(noSchedule)
	n.WantHistory("", noSchedule, "", noSchedule)
	rig.Contains(t, n.Get().Annotations["taintd.io/state"], `"version":1`, "LowMemory")
}

func TestAFightOverATaintIsPaced(t *testing.T) {
	h, n, a := setUp(t, quick)
	starve(h)
	began := time.Now()
	a.Start()
	const rounds = 24
	for range rounds {
		n.Await(noSchedule)
		n.Edit(func(n *corev1.Node) { n.Spec.Taints = nil })
	}
	// After a burst of 20, each write waits for 3 s.
	if took := time.Since(began); took < (rounds-20)*3*time.Second {
		t.Errorf("%d writes in %s", rounds, took)
	}
}

func TestAHealthyAgentMakesNoWritesAfterItsFirst(t *testing.T) {
	h, n, a := setUp(t, notOurDisk+"disk: {paths: [/data]}")
	h.Server().Mount("/data", "8:160", "ext4", "/dev/sdk", "rw", "rw")
	h.GPUs(2)
	h.Driver()
	h.Answer(hosttest.NVML{Count: 2})
	proxy := n.NewProxy()
	a.Use(proxy.Config)
	a.Start().Ready()
	for i := range uint64(12) {
		h.Memory(100*gi, (40+i)*gi)
		h.Log("I/O error, dev sdz, sector 1")
		n.Edit(func(n *corev1.Node) { n.Labels["heartbeat"] = time.Now().Format("150405") })
		a.Rounds("memory.available", 1)
	}
	// The Node's slots are listed once more, when a request of an earlier agent can no longer land.
	got := slices.CompactFunc(slices.Sorted(slices.Values(proxy.Requests())), func(a, b string) bool { return a == "LIST leases" && b == "LIST leases" })
	if want := []string{"GET node", "LIST leases", "LIST nodes", "PATCH node", "PATCH status", "TRY lease", "TRY node", "WATCH node"}; !slices.Equal(got, want) {
		t.Errorf("the agent sent %q, want %q", got, want)
	}
}

func TestTheGateOpensOnAHealthyNode(t *testing.T) {
	_, n, a := setUp(t, "", gate, foreign)
	a.Start()
	n.Await(foreign.ToString())
}

func TestTheGateWaitsForADelayAndGoesWithTheVerdict(t *testing.T) {
	h, n, a := setUp(t, "checks: {memory.available: {for: 4s}}", gate)
	starve(h)
	a.Start()
	n.Await(noSchedule)
	n.WantHistory(gate.ToString(), noSchedule)
}

func TestTheGateWaitsForEveryCheck(t *testing.T) {
	h, n, a := setUp(t, "checks: {memory.available: {for: 0s}, gpu.driver: {timeout: 8s, mode: observe}}", gate)
	h.GPUs(1)
	h.Driver()
	h.Answer(hosttest.NVML{Init: hosttest.Hang})
	starve(h)
	a.Start()
	n.Await(gate.ToString(), noSchedule)
	n.Await(noSchedule)
	a.AwaitFinding("gpu.presence", "host", "unknown NoAnswer")
	a.Stop()
}

func TestBlindnessKeepsATaint(t *testing.T) {
	h, n, a := setUp(t, quick)
	starve(h)
	a.Start()
	n.Await(noSchedule)
	h.Write("proc/meminfo", "MemTotal: 1048")
	a.AwaitFinding("memory.available", "host", "unknown Unreadable")
	a.Rounds("memory.pressure", 2)
	n.WantHistory("", noSchedule)
}

func TestAControlPlaneNodeIsNotEvicted(t *testing.T) {
	h, n, a := setUp(t, evicting)
	n.Edit(func(n *corev1.Node) { n.Labels["node-role.kubernetes.io/control-plane"] = "" })
	starve(h)
	a.Start().Rounds("memory.available", 5)
	n.WantHistory("", noSchedule)
	a.Configure(strings.Replace(evicting, "policy: {", "policy: {evictControlPlane: true, ", 1))
	n.Await(noSchedule, noExecute)
}

func TestADryRunWritesNothing(t *testing.T) {
	h, n, a := setUp(t, evicting, gate)
	proxy := n.NewProxy()
	a.Use(proxy.Config)
	a.Args = []string{"--dry-run"}
	starve(h)
	a.Start().Ready().AwaitMetric(`taintd_taint{effect="NoExecute",group="memory",reason="LowMemory",state="wanted"}`, "1")
	if got := proxy.Requests(); !slices.Equal(got, []string{"GET node", "WATCH node"}) {
		t.Errorf("the agent sent %q", got)
	}
	a.AwaitLog("would add a taint")
}
