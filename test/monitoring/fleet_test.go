//go:build e2e

package monitoring

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/bcrypt"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
)

// A fleet has a node in each state that a rule or a panel tells apart. The one
// named "full" probes a real filesystem, and is scraped as a pod is, over TLS.
type fleet struct {
	prometheus
	members map[string]member
	ballast string
	// The API server is behind these for "unwritable" and "no-budget".
	unwritable, noBudget *rig.Proxy
}

func newFleet(t *testing.T) *fleet {
	const oneSlot = "budget: {noSchedule: 1}\n"
	f := &fleet{members: map[string]member{"equipped": newEquipped(t, "equipped")}}
	for name, config := range map[string]string{
		"waiting": oneSlot, "observing": "mode: observe", "one-observing": "checks: {memory.ecc: {mode: observe}}",
		"evicting": "policy: {evictAfter: 0s}\nchecks: {memory.ecc: {evict: true}}", "dry-run": "checks: {memory.ecc: {evict: true}}",
		"paused": "", "drilled": "", "unwritable": "", "no-budget": "",
	} {
		f.members[name] = newMember(t, name, config)
	}
	f.addRepairers(t)
	f.members["dry-run"].agent.Args = []string{"--dry-run"}
	f.unwritable, f.noBudget = f.members["unwritable"].node.NewProxy(), f.members["no-budget"].node.NewProxy()
	f.members["unwritable"].agent.Use(f.unwritable.Config)
	f.members["no-budget"].agent.Use(f.noBudget.Config)

	gone := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(gone.Close)
	plain := []string{fmt.Sprintf("{targets: [%q], labels: {instance: down}}", gone.Listener.Addr())}
	for name, m := range f.members {
		plain = append(plain, fmt.Sprintf("{targets: [%q], labels: {instance: %s}}", m.agent.Start().Address, name))
	}

	dir, full := t.TempDir(), plane.FutureNode(t, "node-a")
	full.Register()
	a := full.NewAgent("/", oneSlot+fmt.Sprintf("policy: {clearAfter: 1s, evictAfter: 1h}\nchecks: {disk.space: {evict: true}}\ndisk: {discover: false, paths: [%q]}", dir))
	onOwnTmpfs(a, dir)
	certificate := a.Protect(bcrypt.MinCost)
	f.ballast = fmt.Sprintf("/proc/%d/root%s/ballast", a.Start().Process.Pid, dir)

	f.prometheus = startPrometheus(t, fmt.Sprintf(`
- job_name: taintd
  static_configs: [%s]
- job_name: pods
  scheme: https
  tls_config: {ca_file: %q}
  basic_auth: {username: prometheus, password: %q}
  static_configs: [{targets: [%q], labels: {job: taintd, instance: full, node: node-a, namespace: taintd, pod: taintd-x}}]
`, strings.Join(plain, ", "), certificate, rig.WebPassword, a.Address))
	rig.Await(t, "ready agents", fmt.Sprint(len(f.members)+1), func() string { return f.instances(t, "sum(taintd_ready)") })
	return f
}

// addRepairers adds the nodes whose repairs need a person. None of them has a reset or a reboot.
func (f *fleet) addRepairers(t *testing.T) {
	const drain = "repair: {drain: {enabled: true, after: 0s}}\n"
	for name, config := range map[string]string{
		"blocked":        drain,
		"lost":           drain,
		"no-repair-slot": drain + "budget: {poolLabel: " + cluster.PoolLabel + ", repair: 0}\n",
		"quarantined":    "repair: {quarantine: {strikes: 1}}\n",
	} {
		f.members[name] = newMember(t, name, config)
	}
	for _, name := range []string{"blocked", "lost"} {
		pod := cluster.NewPod("on-"+name, name, corev1.Toleration{Key: "taintd.io/memory", Operator: corev1.TolerationOpExists})
		pod.Spec.NodeName = name
		rig.Must(t, plane.CreatePod(t.Context(), pod))
	}
}

// sicken gives each captured host its trouble.
func (f *fleet) sicken() {
	drop := func(word string) func(rig.Request) rig.Fate {
		return func(r rig.Request) rig.Fate { return rig.Fate{Drop: strings.Contains(r.Kind, word)} }
	}
	f.unwritable.SetRule(drop("PATCH"))
	f.noBudget.SetRule(drop("lease"))
	paused := f.members["paused"]
	paused.node.Edit(func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, nodestate.PauseAnnotation, "true") })
	paused.agent.AwaitMetric("taintd_paused", "1")
	for name, m := range f.members {
		if name != "drilled" {
			m.poison()
		}
	}
	paused.agent.Configure("mode: sometimes")
	paused.host.Write("proc/meminfo", "")

	// A taint that is removed by hand comes back, which is the quickest way to flap.
	flapping := f.members["equipped"]
	for n := 1; ; n++ {
		flapping.agent.AwaitMetric(`taintd_taints_added_total{effect="NoSchedule",group="memory"}`, fmt.Sprint(n))
		if n == 4 {
			break
		}
		flapping.node.Edit(func(n *corev1.Node) { n.Spec.Taints = nil })
	}
}

// wantRules runs each rule's expression, which does not wait for its `for`.
func (f *fleet) wantRules(t *testing.T, want map[string]string) {
	t.Helper()
	all := rules(t)
	rig.Await(t, "the rules that hold", fmt.Sprint(want), func() string {
		got := map[string]string{}
		for _, r := range all {
			if instances := f.instances(t, r.Expr); instances != "" {
				got[r.Alert] = instances
			}
		}
		return fmt.Sprint(got)
	})
}

func TestAFleetUnderPrometheus(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.wantRules(t, map[string]string{"TaintdAgentDown": "down", "TaintdAdvisoryFault": "equipped"})

	if err := os.WriteFile(f.ballast, make([]byte, 9<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("fill the tmpfs: %v", err)
	}
	tainted := func() string { return f.firing(t, "TaintdNodeTainted", "full") }
	rig.Await(t, "the alert", "node-a takes no new pods: disk is LowSpace.", tainted)

	drill := loopback.Command(t.Context(), plane.Binary, "drill", "drilled", "gpu.xid", "--for", "1h", "--kubeconfig", plane.Kubeconfig)
	rig.Must(t, bounded.Run(drill))
	rig.Await(t, "the drill's alert", "drilled", func() string { return f.instances(t, `ALERTS{alertname="TaintdNodeTainted", drill="true"}`) })

	f.sicken()
	rig.Await(t, "the holders of repair slots", "blocked lost", func() string { return f.instances(t, "taintd_repair_slot == 1") })
	rig.Await(t, "a drain that Prometheus has seen", "lost", func() string {
		return f.instances(t, `taintd_repair_reason{instance="lost", reason="DrainBlocked"}`)
	})
	// This node is gone with its slot, as if it had not come back from a reboot. Only the alert about repairs may tell of it.
	f.members["lost"].agent.Kill()
	delete(f.members, "lost")
	f.wantRules(t, map[string]string{
		"TaintdNodeTainted":     "blocked drilled equipped evicting full no-repair-slot quarantined",
		"TaintdEvictionPending": "full",
		"TaintdNodeEvicting":    "evicting",
		"TaintdNodeHeldBack":    "waiting",
		"TaintdBudgetExhausted": "1",
		"TaintdAdvisoryFault":   "equipped",
		"TaintdNodeFlapping":    "equipped",
		"TaintdPausedTooLong":   "paused",
		"TaintdTaintNotApplied": "no-budget unwritable",
		"TaintdCheckBlind":      "paused",
		"TaintdAgentDown":       "down",
		"TaintdAgentNotReady":   "no-budget unwritable",
		"TaintdBadReload":       "paused",

		"TaintdDrainBlocked":          "blocked",
		"TaintdRepairNotFinished":     "lost",
		"TaintdNodeQuarantined":       "quarantined",
		"TaintdRepairBudgetExhausted": "1",
	})
	t.Run("each metric that is named exists", f.namedMetricsExist)
	t.Run("each panel has data", func(t *testing.T) { f.panelsHaveData(t, "equipped") })
	t.Run("a pool narrows the panels", func(t *testing.T) { f.aPoolNarrowsThePanels(t, "equipped") })
	t.Run("promtool accepts the metrics", f.metricsPassLint)

	rig.Must(t, os.Remove(f.ballast))
	rig.Await(t, "the alert after the repair", "", tainted)

	// Of two agents that die, one has held slots.
	f.members["observing"].agent.Kill()
	f.members["evicting"].agent.Kill()
	all := rules(t)
	deadHolders := all[slices.IndexFunc(all, func(r rule) bool { return r.Alert == "TaintdDeadNodeHoldsSlots" })]
	rig.Await(t, "the agents that are down", "down evicting lost observing", func() string { return f.instances(t, "up == 0") })
	rig.Await(t, "the dead nodes with slots", "evicting", func() string { return f.instances(t, deadHolders.Expr) })
}
