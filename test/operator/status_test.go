package operator

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/control"
	"github.com/taintd/taintd/internal/cli/status"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

func awaitStatus(t *testing.T, node, words string) {
	t.Helper()
	read := func() string { return strings.Join(strings.Fields(succeed(t, "status", node).out), " ") }
	rig.AwaitText(t, "status", read, words)
}

func TestStatusTellsWhyWhatNextAndWhoWaits(t *testing.T) {
	t.Parallel()
	config := fatal("evictAfter: 1h, clearAfter: 2h") + "budget: {noSchedule: 25%, noExecute: 1, poolLabel: team}\n"
	newNode(t, "rack-bare", "rack", corev1.Taint{Key: "dedicated", Effect: "NoSchedule"})
	well := newNode(t, "rack-well", "rack")
	well.NewAgent(hosttest.New(t).Root, config).Start().Ready()
	h, first, _ := sick(t, "rack-first", "rack", config)
	first.Await(noSchedule)
	_, second, _ := sick(t, "rack-second", "rack", config)
	second.Await(prefer)
	awaitStatus(t, second.Name, "NoSchedule waits for the budget")
	awaitStatus(t, first.Name, "memory.available host: ")
	awaitStatus(t, well.Name, "no fault")

	rig.Contains(t, table(t, "status", "-l", "team=rack"), "4 Nodes: 2 tainted, 1 waiting for the budget, 0 paused, 1 with no agent",
		"rack-first "+noSchedule, " evict in 5", "team=rack 4 NoSchedule 1 1 (25%) 1\n", "team=rack 4 NoExecute 0 1 0\n", "rack-second NoSchedule ", " BudgetExhausted\n")
	rig.Contains(t, table(t, "status", "rack-well", "rack-bare"), "rack-well - - - no fault", "rack-bare - - - no agent has reported")
	rig.Contains(t, succeed(t, "status", "--all").out, "rack-well")
	equal(t, "Nodes listed", len(ask[status.Report](t, "status", "-l", "team=rack").Nodes), 2)

	r := ask[status.Report](t, "status", "node/"+first.Name)
	n, usage := r.Nodes[0], r.Budget[0]
	equal(t, "the budget", fmt.Sprint(len(r.Budget), usage.Nodes, usage.Holders, usage.Waiting), "2 4 [rack-first] [rack-second]")
	equal(t, "since", n.Taints[0].TimeAdded.Unix(), first.Get().Spec.Taints[0].TimeAdded.Unix())
	if wait := n.Next[0].At.Sub(n.Taints[0].TimeAdded.Time); n.Next[0].Action != policy.Evict || (wait-time.Hour).Abs() > time.Minute {
		t.Errorf("next is %+v, %s after the taint", n.Next, wait)
	}

	heal(h)
	awaitStatus(t, first.Name, "clear in 11")
}

func TestPauseAndResume(t *testing.T) {
	t.Parallel()
	_, n, _ := sick(t, "paused", "paused", fatal("evictAfter: 1s"))
	bystander := newNode(t, "paused-not", "paused-not")
	n.Await(noSchedule, noExecute)

	rig.Contains(t, table(t, "pause", n.Name, "--for", "2h", "--reason", "swapping a DIMM"), "paused paused NoExecute goes")
	n.Await(noSchedule)
	awaitStatus(t, n.Name, "acknowledged swapping a DIMM")
	rig.Contains(t, table(t, "status", n.Name), "1 paused")
	// The end of a pause is rounded, so for a moment 120m are left.
	awaitStatus(t, n.Name, "paused NoExecute in 11")

	succeed(t, "pause", "-l", "team=paused", "--release")
	n.Await()
	rig.Contains(t, table(t, "status", n.Name), "paused - - paused memory.available", "paused every taint on resume")
	equal(t, "the other Node's annotations", len(bystander.Get().Annotations), 0)

	r := ask[control.Report](t, "resume", n.Name, bystander.Name)
	equal(t, "results", fmt.Sprint(r.Nodes[0].Result, " ", r.Nodes[1].Result), "resumed unchanged")
	n.Await(noSchedule, noExecute)

	// Plain kubectl does the same, and a pause with an end ends by itself.
	kubectl(t, "annotate", "node", n.Name, "taintd.io/pause=true")
	n.Await(noSchedule)
	succeed(t, "pause", n.Name, "--for", "2s")
	n.Await(noSchedule, noExecute)
	equal(t, "paused Nodes", ask[status.Report](t, "status", n.Name).Counts.Paused, 0)

	rig.Contains(t, succeed(t, "pause", bystander.Name).complaints, "warning: paused-not: no agent has reported")
	bystander.Edit(func(n *corev1.Node) { n.Annotations["taintd.io/state"] = `{"version":1}` })
	rig.Contains(t, succeed(t, "pause", bystander.Name).complaints, "too old to know of pauses")
}
