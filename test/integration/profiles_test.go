package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/status"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

const (
	gpuMissing = "taintd.io/gpu=GPUMissing:NoSchedule"
	// eightGPUs expects GPUs of the Nodes with the label gpus=8.
	eightGPUs = "policy: {clearAfter: 0s}\nchecks: {gpu: {for: 0s}, memory: {for: 0s}}\n" +
		"profiles:\n- {name: eight, selector: gpus=8, gpu: {expected: 8}}\n"
)

func setLabel(n *rig.Node, key, value string) {
	n.Edit(func(n *corev1.Node) { n.Labels[key] = value })
}

func TestOneFileServesPoolsOfUnlikeNodes(t *testing.T) {
	t.Parallel()
	const config = `policy: {clearAfter: 0s}
checks: {gpu: {for: 0s}, memory: {for: 0s}}
budget: {poolLabel: pool, noSchedule: 2}
profiles:
- name: h100
  selector: pool=mixed-gpu
  gpu: {expected: 8}
  budget: {noSchedule: 1}
`
	nodes := map[string][]*rig.Node{}
	hosts := map[string][]*hosttest.Host{}
	var agents []*rig.Agent
	for _, pool := range []string{"mixed-gpu", "mixed-cpu"} {
		for i := range 3 {
			n := plane.FutureNode(t, fmt.Sprintf("%s-%d", pool, i))
			n.Register()
			setLabel(n, "pool", pool)
			h := hosttest.New(t)
			if pool == "mixed-gpu" {
				h.GPUs(7)
				h.Driver(hosttest.R580)
				h.Answer(hosttest.NVML{Count: 7})
			}
			nodes[pool] = append(nodes[pool], n)
			hosts[pool] = append(hosts[pool], h)
			agents = append(agents, n.NewAgent(h.Root, config).Start())
		}
	}
	// awaitPool waits until every Node of a pool is tainted, and so many of them with NoSchedule.
	awaitPool := func(pool, taint string, closed int) {
		t.Helper()
		want := slices.Concat(slices.Repeat([]string{taint + ":NoSchedule"}, closed), slices.Repeat([]string{taint + ":PreferNoSchedule"}, 3-closed))
		rig.Await(t, "the taints of "+pool, strings.Join(want, " "), func() string {
			var taints []string
			for _, n := range nodes[pool] {
				taints = append(taints, rig.Taints(n.Get()))
			}
			slices.Sort(taints)
			return strings.Join(taints, " ")
		})
	}

	awaitPool("mixed-gpu", "taintd.io/gpu=GPUMissing", 1)
	for _, a := range agents {
		a.Ready().Rounds("memory.available", 1)
	}
	for i, n := range nodes["mixed-cpu"] {
		n.WantHistory("")
		starve(hosts["mixed-cpu"][i])
	}
	awaitPool("mixed-cpu", "taintd.io/memory=LowMemory", 2)

	// No other Node has had NoSchedule, even for a moment.
	for pool, limit := range map[string]int{"mixed-gpu": 1, "mixed-cpu": 2} {
		closed := 0
		for _, n := range nodes[pool] {
			if slices.ContainsFunc(n.History(), func(c rig.Change) bool { return strings.Contains(c.Taints, ":NoSchedule") }) {
				closed++
			}
		}
		if closed != limit {
			t.Errorf("%d Nodes of %s have had NoSchedule, want %d", closed, pool, limit)
		}
	}

	statusArgs := []string{"status", "--kubeconfig", plane.Kubeconfig, "--selector", "pool in (mixed-gpu,mixed-cpu)"}
	table, _ := taintd(t, statusArgs...)
	rig.Contains(t, strings.Join(strings.Fields(table), " "),
		"none 3 mixed-cpu-0, mixed-cpu-1, mixed-cpu-2", "h100 3 mixed-gpu-0, mixed-gpu-1, mixed-gpu-2",
		"pool=mixed-gpu 3 NoSchedule 1 1 ", "pool=mixed-cpu 3 NoSchedule 2 2 ")
	output, _ := taintd(t, append(statusArgs, "-o", "json")...)
	var report status.Report
	rig.Must(t, json.Unmarshal([]byte(output), &report))
	for _, n := range report.Nodes {
		if slices.Equal(n.Profiles, []string{"h100"}) != strings.HasPrefix(n.Name, "mixed-gpu") {
			t.Errorf("%s has the profiles %q", n.Name, n.Profiles)
		}
	}
	if len(report.Nodes) != 6 || len(report.Profiles) != 2 {
		t.Errorf("status has %d Nodes, and the profiles %+v", len(report.Nodes), report.Profiles)
	}
}

func TestALabelChangesTheProfilesAndARestartDoesNot(t *testing.T) {
	_, n, a := setUp(t, eightGPUs)
	proxy := n.NewProxy()
	a.Use(proxy.Config)
	a.Start().Ready()
	setLabel(n, "gpus", "8")
	n.Await(gpuMissing)
	a.AwaitLog(`changes="profiles: none -> eight; gpu.expected: 0 -> 8"`)

	// With no labels the GPUs are not judged, and so are not found healthy.
	a.Kill()
	proxy.SetDown(true)
	a.Start()
	if findings := a.Status().Findings; slices.ContainsFunc(findings, func(f probes.Finding) bool { return f.Check == "gpu.presence" }) {
		t.Errorf("with no labels it has the findings %+v", findings)
	}
	proxy.SetDown(false)
	a.Ready().Rounds("memory.available", 2)
	if got := a.Status().Profiles; !slices.Equal(got, []string{"eight"}) {
		t.Errorf("/status has the profiles %q", got)
	}
	n.WantHistory("", gpuMissing)

	a.Configure(eightGPUs + "- {name: typo, selector: never, gpu: {expcted: 4}}")
	a.AwaitMetric("taintd_config_last_reload_successful", "0")
	setLabel(n, "gpus", "none")
	n.Await()
	rig.Await(t, "the stored profiles", 0, func() int {
		state, err := nodestate.ReadState(n.Get())
		rig.Must(t, err)
		return len(state.Summary.Profiles)
	})
	rig.Contains(t, a.Status().ConfigError, "profiles[1].gpu.expcted")
}

func TestNoProgramRunsThatTheNodesProfileTurnsOff(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	config := fmt.Sprintf(`custom:
- {name: general, exec: [/bin/touch, %[1]s/general], interval: 1s}
- {name: special, exec: [/bin/touch, %[1]s/special]}
profiles: [{name: all, selector: pool, checks: {special: {enabled: false}}}]`, dir)
	n := plane.FutureNode(t, "")
	a := n.NewAgent("/", onlyCustom()+config).Start()
	a.Rounds("general", 1)
	n.Register()
	a.Ready().Rounds("general", 1)
	if _, err := os.Stat(filepath.Join(dir, "special")); err == nil {
		t.Error("the program has run")
	}
}

func TestAPatchThatWasDecidedUnderOtherLabelsDoesNotLand(t *testing.T) {
	t.Parallel()
	for label, want := range map[string]string{"spared": "", "other": noSchedule} {
		t.Run(label, func(t *testing.T) {
			h, n, a := setUp(t, quick+"profiles: [{name: spared, selector: spared, mode: observe}]")
			proxy := n.NewProxy()
			a.Use(proxy.Config)
			a.Start().Ready()

			held := make(chan struct{})
			goOn := make(chan struct{})
			answered := make(chan struct{})
			proxy.Once("PATCH node", rig.Fate{
				Hold: func() {
					close(held)
					select {
					case <-goOn:
					case <-t.Context().Done():
					}
				},
				After: func() { close(answered) },
			})
			starve(h)
			rig.Receive(t, "the patch", held)
			// The agent is gone, so that nothing but the patch's own tests can stop it.
			a.Kill()
			setLabel(n, label, "yes")
			close(goOn)
			rig.Receive(t, "the answer", answered)
			if got := rig.Taints(n.Get()); got != want {
				t.Errorf("the Node has %q, want %q", got, want)
			}
		})
	}
}

func TestLabelsOnTheCommandLine(t *testing.T) {
	h, _, a := setUp(t, eightGPUs)
	config := file(t, eightGPUs)
	check := []string{"check", "--host-root", h.Root, "--config", config}
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{append(check, "--labels", "zone=a, gpus=8"), 2, gpuMissing},
		{append(check, "--labels", "gpus=4", "--labels", "zone="), 0, ""},
		{check, 0, "warning: the file has profiles"},
		{append(check, "--labels", "gpus"), 64, `"gpus" is not a label`},
		{append(check, "--labels", "gpus!=8"), 64, "is not a label"},
		{append(check, "--labels", "gpus=8,gpus=4"), 64, "two values"},
		{[]string{"config", "print", config, "--labels", "gpus=8"}, 0, "# Profiles applied: eight\n"},
		{[]string{"config", "print", config, "--labels", "gpus=8"}, 0, "expected: 8\n"},
		{[]string{"config", "print", config, "--labels", ""}, 0, "# Profiles applied: none\n# Profiles left out: eight\n"},
		{[]string{"config", "validate", file(t, eightGPUs+"- {name: a, selector: 'a in b'}")}, 64, "taintd.yaml:5: profiles[1].selector"},
		{[]string{"run", "--labels", "gpus=8"}, 64, "--labels needs --standalone"},
	} {
		output, code := taintd(t, c.args...)
		if code != c.code || !strings.Contains(output, c.want) {
			t.Errorf("%q exits %d, want %d and %q:\n%s", c.args, code, c.code, c.want, output)
		}
	}

	a.Args = []string{"--standalone", "--labels", "gpus=8"}
	a.Start().AwaitMetric(`taintd_taint{effect="NoSchedule",group="gpu",reason="GPUMissing",state="wanted"}`, "1")
}
