package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/check/groups"
	"github.com/taintd/taintd/internal/testing/rig"
)

// onlyCustom turns off the built-in checks, for an agent whose host root is the
// test machine's. A captured tree has no shell, and entering it would need root.
func onlyCustom() string {
	return "policy: {clearAfter: 0s}\nchecks: {" + strings.Join(groups.CheckNames(), ": {enabled: false}, ") + ": {enabled: false}}\n"
}

// newPlugin returns a program, and a function that gives it a body.
func newPlugin(t *testing.T) (path string, write func(body string)) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "plugin")
	// The body is read by the shell, since a program that is being written cannot run.
	rig.Must(t, os.WriteFile(path, []byte("#!/bin/sh\n. \"$0.body\"\n"), 0o700))
	return path, func(body string) {
		rig.Must(t, os.WriteFile(path+".new", []byte(body), 0o600))
		rig.Must(t, os.Rename(path+".new", path+".body"))
	}
}

// detect does what another detector would.
func detect(t *testing.T, n *rig.Node, c corev1.NodeCondition) {
	t.Helper()
	condition, err := json.Marshal(c)
	rig.Must(t, err)
	rig.Must(t, plane.Client.Patch(types.StrategicMergePatchType).Resource("nodes").Name(n.Name).SubResource("status").
		Body(fmt.Appendf(nil, `{"status":{"conditions":[%s]}}`, condition)).Do(t.Context()).Error())
}

func TestAPluginTaintsAndItsOutputStaysText(t *testing.T) {
	t.Parallel()
	const taint, escaped = "taintd.io/ntp=ClockAdrift:NoSchedule", `adrift\x1b[2J\a\r\n\u009b\u202e\xff end`
	plugin, write := newPlugin(t)
	write("exit 0")
	n := plane.NewNode(t)
	a := n.NewAgent("/", onlyCustom()+"custom: [{name: ntp, exec: ["+plugin+"], reason: ClockAdrift, interval: 1s, timeout: 1m}]").Start().Ready()

	write(`printf 'adrift\033[2J\007\r\n\302\233\342\200\256\377 end'; exit 1`)
	n.Await(taint)
	a.AwaitMetric(`taintd_check_status{check="ntp",status="critical",subject="`+plugin+`"}`, "1")
	a.AwaitMetric(`taintd_taint{effect="NoSchedule",group="ntp",reason="ClockAdrift",state="applied"}`, "1")
	rig.Await(t, "the condition", corev1.ConditionTrue, func() corev1.ConditionStatus { return n.Condition("taintd.io/ntp-unhealthy").Status })
	n.AwaitEvents("TaintAdded")
	table, code := taintd(t, "check", "--config", a.Config)
	if code != 2 {
		t.Errorf("taintd check exits %d", code)
	}
	_, metrics := a.Get("/metrics")
	for where, shown := range map[string]string{
		"taintd check": table, "the Event": n.Events(), "the condition": n.Condition("taintd.io/ntp-unhealthy").Message,
		"/status": a.Status().Findings[0].Message, "the log": a.Log(), "/metrics": metrics,
	} {
		if strings.ContainsFunc(shown, func(r rune) bool { return r == unicode.ReplacementChar || (r != '\n' && !unicode.IsGraphic(r)) }) {
			t.Errorf("%s has a raw character: %q", where, shown)
		}
		if has := strings.Contains(strings.ReplaceAll(shown, `\\`, `\`), escaped); has == (where == "/metrics") {
			t.Errorf("that %s has the output is %t: %s", where, has, shown)
		}
	}

	// Neither a plugin with no verdict nor a restart lifts the taint.
	write("exit 2")
	a.AwaitFinding("ntp", plugin, "unknown NoVerdict")
	a.Kill()
	a.Start().Ready()
	write("exit 0")
	n.Await()
	n.WantHistory("", taint, "")
}

func TestAKilledAgentLeavesNoPluginBehind(t *testing.T) {
	t.Parallel()
	plugin, write := newPlugin(t)
	write(`sleep 600 & echo $! >"$0.pid"; wait`)
	marker, n := file(t, ""), plane.NewNode(t)
	a := n.NewAgent("/", onlyCustom()+"custom: [{name: slow, exec: ["+plugin+"], timeout: 10m}, {name: marked, file: "+marker+"}]").Start()
	n.Await("taintd.io/marked=FileExists:NoSchedule") // which does not wait for the plugin

	var pid []byte
	rig.Await(t, "the plugin's child", true, func() bool { pid, _ = os.ReadFile(plugin + ".pid"); return len(pid) > 0 })
	a.Kill()
	rig.Await(t, "its end", true, func() bool { _, err := os.Stat("/proc/" + strings.TrimSpace(string(pid))); return err != nil })
}

func TestAFileAndAKernelLineTaintAndClear(t *testing.T) {
	const marked, nic = "taintd.io/maintenance=FileExists:PreferNoSchedule", "taintd.io/nic=KernelMessage:NoSchedule"
	h, n, a := setUp(t, quick+`custom:
- {name: maintenance, file: /etc/taintd/maintenance, status: warning, interval: 1s}
- {name: nic, kernelLog: 'NETDEV WATCHDOG: .* timed out', count: 2}`)
	h.Log("NETDEV WATCHDOG: eth0 (ixgbe): transmit queue 3 timed out")
	a.Start().Ready()
	h.Write("etc/taintd/maintenance", "")
	n.Await(marked)
	h.Remove("etc/taintd")
	n.Await()

	h.Log("NETDEV WATCHDOG: eth0 (ixgbe): transmit queue 1 timed out")
	n.Await(nic)
	n.Edit(func(n *corev1.Node) { n.Annotations["taintd.io/clear"] = "nic" })
	n.Await()
	a.Kill()
	a.Start().Ready()
	n.WantHistory("", marked, "", nic, "")
}

func TestAnotherDetectorsConditionBecomesATaint(t *testing.T) {
	const taint = "taintd.io/deadlock=TaskHungDocker:"
	_, n, a := setUp(t, "policy: {clearAfter: 0s, evictAfter: 1s}\ncustom: [{name: deadlock, nodeCondition: KernelDeadlock, status: fatal}]")
	proxy := n.NewProxy()
	a.Use(proxy.Config)
	a.Start().Ready()
	detect(t, n, corev1.NodeCondition{Type: "KernelDeadlock", Status: corev1.ConditionTrue, Reason: "task hung: docker"})
	n.Await(taint+"NoSchedule", taint+"NoExecute")

	// If the outage cut off the answer to the last write, the agent would not know of its eviction.
	rig.Await(t, "the taints that the agent has seen", 2, func() int { return len(a.Status().Applied) })
	proxy.SetDown(true)
	a.AwaitFinding("deadlock", "KernelDeadlock", "unknown NodeUnreadable")
	proxy.SetDown(false)
	a.AwaitFinding("deadlock", "KernelDeadlock", "fatal TaskHungDocker")
	detect(t, n, corev1.NodeCondition{Type: "KernelDeadlock", Status: corev1.ConditionFalse})
	n.Await()
	n.WantHistory("", taint+"NoSchedule", taint+"NoExecute "+taint+"NoSchedule", "")
}

func TestCustomChecksKeepToTheBudget(t *testing.T) {
	h, n, a := setUp(t, "budget: {noSchedule: 0}\ncustom: [{name: marked, file: /marker}]")
	h.Write("marker", "")
	a.Start().Ready()
	n.Await("taintd.io/marked=FileExists:PreferNoSchedule")
	a.AwaitMetric(`taintd_budget_waiting{effect="NoSchedule"}`, "1")
}

func TestCustomChecksComeAndGoWithoutABlink(t *testing.T) {
	const marked, nic = "taintd.io/marked=FileExists:NoSchedule", "taintd.io/nic=KernelMessage:NoSchedule"
	h, n, a := setUp(t, quick+"custom: [{name: marked, file: /a}]")
	h.Write("a", "")
	h.Write("b", "")
	h.Log("eth0: link down")
	a.Start()
	n.Await(marked)
	starve(h)
	n.Await(marked, noSchedule)

	a.Configure(quick + "custom: [{name: nic, kernelLog: 'eth0: link down'}, {name: marked, file: /b}, {name: trying, file: /a, mode: observe}]")
	n.Await(marked, noSchedule, nic)
	a.AwaitFinding("trying", "/a", "critical FileExists")
	a.AwaitFinding("marked", "/b", "critical FileExists")

	a.Configure(quick + "custom: [{name: nic, kernelLog: 'eth1: link down'}, {name: marked, file: /b}]")
	n.Await(marked, noSchedule)
	// Not even together with a new prefix does a removed check strand its taint.
	const autoscaler = "status-taint.cluster-autoscaler.kubernetes.io/taintd-"
	a.Configure(quick + "taintPrefix: " + autoscaler)
	moved := strings.Replace(noSchedule, "taintd.io/", autoscaler, 1)
	n.Await(moved)
	rig.Await(t, "the condition", "", func() corev1.NodeConditionType { return n.Condition("taintd.io/marked-unhealthy").Type })
	both := marked + " " + noSchedule
	n.WantHistory("", marked, both, both+" "+nic, both, moved)
}
