package integration

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestANodeThatIsHeldBackSaysSo(t *testing.T) {
	h, n, a := setUp(t, quick+"budget: {poolLabel: pool, noSchedule: 0}", gate)
	starve(h)
	a.Start().Ready()
	n.Await(prefer)
	a.AwaitMetric(`taintd_budget_waiting{effect="NoSchedule"}`, "1")
	waiting := a.Status().Waiting
	if len(waiting) != 1 || waiting[0].Reason != budget.Exhausted || n.Condition("MemoryUnhealthy").Status != corev1.ConditionFalse {
		t.Errorf("/status has %+v, and the condition is %+v", waiting, n.Condition("MemoryUnhealthy"))
	}
	n.AwaitEvents("TaintHeldBack NoSchedule is held back (BudgetExhausted)")

	// Waiting writes nothing, and a restart neither tells of it again nor forgets since when.
	version := n.Get().ResourceVersion
	a.Rounds("memory.available", 6)
	if n.Get().ResourceVersion != version {
		t.Error("the Node was written to")
	}
	a.Kill()
	a.Start().Ready().AwaitMetric(`taintd_budget_waiting{effect="NoSchedule"}`, "1")
	if again := a.Status().Waiting; !slices.Equal(again, waiting) || strings.Count(n.Events(), "TaintHeldBack") != 1 {
		t.Errorf("after a restart it waits for %+v, with the Events:\n%s", again, n.Events())
	}

	a.Configure(quick)
	n.Await(noSchedule)
	a.AwaitMetric(`taintd_budget_waiting{effect="NoSchedule"}`, "0")
	a.AwaitMetric(`taintd_taints_added_total{effect="NoSchedule",group="memory"}`, "1")
}

func TestANamespaceWithNoRightsIsNamedBeforeAnyFault(t *testing.T) {
	h, n, a := setUp(t, quick)
	a.Args = []string{"--namespace", "default"}
	awaitProblem(t, a.Start(), "may not use the budget's Leases in the namespace default")
	starve(h)
	n.Await(prefer)
}

func TestAPause(t *testing.T) {
	h, n, a := setUp(t, evicting)
	pause := func(value string) {
		n.Edit(func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, nodestate.PauseAnnotation, value) })
	}
	starve(h)
	a.Start()
	n.Await(noSchedule, noExecute)

	pause("true")
	n.Await(noSchedule)
	a.AwaitMetric("taintd_paused", "1")
	// What heals still clears, and then nothing is added, across a restart too.
	heal(h)
	n.Await()
	starve(h)
	a.Kill()
	a.Start().Ready().Rounds("memory.available", 2)

	pause(nodestate.Pause{Until: time.Now().Add(2 * time.Second)}.Annotation())
	n.Await(noSchedule, noExecute)
	if value, left := n.Get().Annotations[nodestate.PauseAnnotation]; left {
		t.Errorf("the pause %s is over, and still there", value)
	}
	pause("release")
	n.Await()
	n.WantHistory("", noSchedule, noExecute+" "+noSchedule, noSchedule, "", noSchedule, noExecute+" "+noSchedule, "")
	rig.Await(t, "the Events", true, func() bool {
		return strings.Count(n.Events(), "Paused by an operator") == 2 && strings.Contains(n.Events(), "Resumed")
	})
}

func TestAMinuteWithNoAPIServer(t *testing.T) {
	h, n, a := setUp(t, strings.Replace(notOurDisk, "checks: {", "policy: {clearAfter: 0s, evictAfter: 20s}\nchecks: {memory.available: {for: 0s, evict: true}, ", 1))
	proxy := n.NewProxy()
	a.Use(proxy.Config)
	a.Start().Ready()
	starve(h)
	n.Await(noSchedule)
	// If the outage cut off the answer to that write, the agent would not start its eviction clock.
	rig.Await(t, "the taints that the agent has seen", 1, func() int { return len(a.Status().Applied) })
	proxy.SetDown(true)
	began, before := time.Now(), len(proxy.Requests())

	// The eviction comes due, and then its fault ends. A latch is set, and its line leaves the log.
	a.AwaitMetric(`taintd_taint{effect="NoExecute",group="memory",reason="LowMemory",state="wanted"}`, "1")
	h.Log("NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.")
	rig.Await(t, "wanted taints", 3, func() int { return len(a.Status().Taints) })
	h.Write("dev/kmsg", "")
	for time.Since(began) < time.Minute {
		heal(h)
		a.Rounds("memory.available", 2)
		strain(h)
		a.Rounds("memory.available", 2)
	}
	awaitProblem(t, a, "")
	requests := len(proxy.Requests()) - before
	proxy.SetDown(false)

	latched := a.Status().Taints[0].String()
	n.Await(latched, prefer)
	a.Ready()
	if slices.ContainsFunc(n.History(), func(c rig.Change) bool { return strings.Contains(c.Taints, "NoExecute") }) || !strings.HasPrefix(latched, "taintd.io/gpu=") {
		t.Errorf("the Node's taints were %+v", n.History())
	}
	// The watch, and a write of up to three requests, each back off to one try in 5 to 10 s.
	if limit := 4 * (6 + int(time.Since(began)/(5*time.Second))); requests > limit {
		t.Errorf("%d requests in the outage, want at most %d", requests, limit)
	}
	t.Logf("%d requests in the outage", requests)
}

func TestWithItsOutputBlockedTheAgentStillTaints(t *testing.T) {
	h, n, a := setUp(t, quick)
	read, write, err := os.Pipe()
	rig.Must(t, err)
	defer read.Close()
	defer write.Close()
	fd := int(write.Fd())
	rig.Must(t, syscall.SetNonblock(fd, true))
	for err == nil {
		_, err = syscall.Write(fd, []byte{0})
	}
	rig.Must(t, syscall.SetNonblock(fd, false))

	a.Output = write
	a.Launch()
	for range 2 {
		starve(h)
		n.Await(noSchedule)
		heal(h)
		n.Await()
	}
	a.Stop()
}
