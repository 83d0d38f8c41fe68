package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/drill"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

const drilled = "taintd.io/memory=Drill:NoSchedule"

// operate runs one of the operator's commands, and fails the test unless it exits with the given code.
func operate(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	output, code := taintd(t, append(args, "--kubeconfig", plane.Kubeconfig)...)
	if code != wantCode {
		t.Fatalf("%v exits with %d, want %d:\n%s", args, code, wantCode, output)
	}
	return output
}

func startDrill(t *testing.T, n *rig.Node, args ...string) string {
	t.Helper()
	return operate(t, 0, append([]string{"drill", n.Name, "memory.available", "--timeout", bounded.Timeout.String()}, args...)...)
}

func hasDrillRequest(n *rig.Node) bool {
	_, found := n.Get().Annotations[nodestate.DrillAnnotation]
	return found
}

func TestADrillIsSeenEverywhereAndHarmsNothing(t *testing.T) {
	_, n, a := setUp(t, "policy: {clearAfter: 1h, evictAfter: 0s}\n"+
		"checks: {memory.available: {evict: true, remedy: reboot}}\nrepair: {quarantine: {strikes: 1}}\n")
	a.Start().Ready()
	conditionBefore := n.Condition("MemoryUnhealthy")

	rig.Contains(t, startDrill(t, n), "The Node has "+drilled, "ends by itself after 5m")
	if got := rig.Taints(n.Get()); got != drilled || hasDrillRequest(n) {
		t.Errorf("when the command returns, the taints are %q, and the request is there: %v", got, hasDrillRequest(n))
	}
	n.AwaitEvents("DrillStarted")
	n.AwaitEvents("TaintAdded Added " + drilled + ": a drill of memory.available")
	a.AwaitMetric(`taintd_taint{drill="true",effect="NoSchedule",group="memory",reason="Drill",state="applied"}`, "1")
	a.AwaitMetric("taintd_drills_total", "1")
	a.AwaitMetric(`taintd_taints_added_total{effect="NoSchedule",group="memory"}`, "0")
	rig.Contains(t, operate(t, 0, "status", n.Name), drilled, "a drill of memory.available", "drill ends in ")

	a.Kill()
	a.Start().Ready().Rounds("memory.available", 2)
	status := a.Status()
	if status.Drill == nil || len(status.Applied) != 1 || !status.Applied[0].Drill || status.Repair.Strikes > 0 {
		t.Errorf("/status has %+v, %+v and %+v", status.Drill, status.Applied, status.Repair)
	}
	if condition := n.Condition("MemoryUnhealthy"); condition != conditionBefore {
		t.Errorf("the condition has become %+v", condition)
	}

	// A second drill takes the place of the first, and clearAfter does not keep its taint.
	startDrill(t, n, "--for", "1s")
	n.Await()
	n.WantHistory("", drilled, "")
	n.AwaitEvents("DrillEnded")
	if history := n.Get().Annotations[nodestate.HistoryAnnotation]; history != "" {
		t.Errorf("the history is %s", history)
	}
}

func TestARealFaultTakesOverFromADrill(t *testing.T) {
	h, n, a := setUp(t, quick)
	a.Start().Ready()
	startDrill(t, n)
	longAgo := metav1.NewTime(time.Now().Add(-30 * time.Minute))
	n.Edit(func(n *corev1.Node) { n.Spec.Taints[0].TimeAdded = &longAgo })

	starve(h)
	rig.Await(t, "the condition", "LowMemory", func() string { return n.Condition("MemoryUnhealthy").Reason })
	if added := n.Get().Spec.Taints[0].TimeAdded; time.Since(added.Time) > 15*time.Minute {
		t.Errorf("the fault's taint has the drill's time, %s", added)
	}
	a.AwaitMetric(`taintd_taints_added_total{effect="NoSchedule",group="memory"}`, "1")

	heal(h)
	n.Await(drilled)
	rig.Await(t, "the condition", corev1.ConditionFalse, func() corev1.ConditionStatus { return n.Condition("MemoryUnhealthy").Status })
	operate(t, 0, "clear", n.Name, "memory.available")
	n.WantHistory("", drilled, noSchedule, drilled, "")
}

// A drillPool is two Nodes that share a budget. One has the taint of a drill, and the other is healthy so far.
type drillPool struct {
	rehearsing *rig.Node
	agent      *rig.Agent
	other      *rig.Node
	otherHost  *hosttest.Host
}

func newDrillPool(t *testing.T, config, limits string) drillPool {
	config += "budget: {poolLabel: drill-pool, " + limits + "}"
	p := drillPool{otherHost: hosttest.New(t)}
	_, p.rehearsing, p.agent = setUp(t, config)
	p.other = plane.FutureNode(t, p.rehearsing.Name+"-other")
	p.other.Register()
	for _, n := range []*rig.Node{p.rehearsing, p.other} {
		n.Edit(func(n *corev1.Node) { n.Labels["drill-pool"] = p.rehearsing.Name })
	}
	p.agent.Start().Ready()
	p.other.NewAgent(p.otherHost.Root, config).Start().Ready()
	startDrill(t, p.rehearsing)
	p.rehearsing.Await(drilled)
	return p
}

func TestADrillGivesItsSlotToAnyRealFault(t *testing.T) {
	p := newDrillPool(t, quick, "noSchedule: 1")
	starve(p.otherHost)
	p.other.Await(noSchedule)
	p.rehearsing.Await()
	p.rehearsing.AwaitEvents("The drill's NoSchedule is held back (BudgetExhausted): this node has given its slot to " + p.other.Name)
	p.agent.AwaitMetric(`taintd_budget_waiting{drill="true",effect="NoSchedule"}`, "1")
	p.agent.AwaitMetric(`taintd_budget_waiting{effect="NoSchedule"}`, "0")
	if reason := p.rehearsing.Condition("MemoryUnhealthy").Reason; reason != "NotTainted" {
		t.Errorf("the condition's reason is %s", reason)
	}
}

func TestADrillDoesNotSetOffTheStormBrake(t *testing.T) {
	// Both NoSchedule slots will be held, which is more than the one for NoExecute.
	p := newDrillPool(t, evicting, "noSchedule: 2, noExecute: 1")
	starve(p.otherHost)
	p.other.Await(noSchedule, noExecute)
	p.rehearsing.WantHistory("", drilled)
}

func TestDrillSaysWhyThereIsNoTaint(t *testing.T) {
	for _, c := range []struct{ name, config, pause, want, inStatus string }{
		{"observing", "mode: observe", "false", "observe mode, so the drill adds no taint", "observe mode"},
		{"paused", "", "true", "The Node is paused", "paused"},
		{"held", "budget: {poolLabel: pool, noSchedule: 0}", "false", "The budget holds its taint back (BudgetExhausted)", "waits for the budget"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, n, a := setUp(t, c.config)
			n.Edit(func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, nodestate.PauseAnnotation, c.pause) })
			a.Start().Ready()
			rig.Contains(t, startDrill(t, n), c.want)
			rig.Contains(t, operate(t, 0, "status", n.Name), "a drill of memory.available", c.inStatus+"; drill ends in")
			n.WantHistory("")
		})
	}
}

func TestADrillThatDoesNotStart(t *testing.T) {
	_, n, a := setUp(t, "checks: {memory.oom: {enabled: false}}")
	rig.Contains(t, operate(t, 1, "drill", n.Name, "memory.available", "--timeout", "1s"), "no agent on Node "+n.Name+" answered within 1s")
	if hasDrillRequest(n) {
		t.Error("the request has not been withdrawn")
	}
	rig.Contains(t, operate(t, 64, "drill", n.Name, "memory.available", "--for", "61m"), "--for: a drill lasts at most 1h")
	rig.Contains(t, operate(t, 64, "drill", n.Name), "name a Node and a check")

	// The command that has left this request was killed long ago.
	forgotten := drill.Request{ID: "old", Check: "memory.available", Seconds: 300}
	n.Edit(func(n *corev1.Node) {
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, nodestate.DrillAnnotation, forgotten.Encode())
	})
	a.Start().Ready()
	rig.Await(t, "the agent has left the request", false, func() bool { return hasDrillRequest(n) })

	for check, want := range map[string]string{
		"memory.availible": `there is no check "memory.availible"; did you mean "memory.available"?`,
		"memory.oom":       "the check memory.oom is disabled; ",
	} {
		rig.Contains(t, operate(t, 64, "drill", n.Name, check, "--timeout", bounded.Timeout.String()), fmt.Sprintf("on Node %s %s", n.Name, want))
	}
	n.WantHistory("")
}

func TestADrillWaitsForAnAgentThatIsStarting(t *testing.T) {
	_, n, a := setUp(t, "")
	var output strings.Builder
	cmd := command(t, "drill", n.Name, "memory.available", "-o", "json", "--timeout", bounded.Timeout.String(), "--kubeconfig", plane.Kubeconfig)
	cmd.Stdout = &output
	rig.Must(t, cmd.Start())
	rig.Await(t, "the request", true, func() bool { return hasDrillRequest(n) })
	a.Start()
	rig.Must(t, bounded.Wait(cmd))
	rig.Contains(t, output.String(), `"result": "tainted"`)
}
