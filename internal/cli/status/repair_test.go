package status

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/cli/agents"
	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/repair"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// nodeWith returns the Node n. Unless taintValue is empty, it has a taint for a fault of a GPU.
func nodeWith(t *testing.T, status *repair.Status, taintValue string) *corev1.Node {
	t.Helper()
	node := &corev1.Node{}
	node.Name = "n"
	state := nodestate.State{Summary: &nodestate.Summary{Budget: budget.Default(), Repair: status}}
	if taintValue != "" {
		node.Spec.Taints = []corev1.Taint{{Key: "taintd.io/gpu", Value: taintValue, Effect: corev1.TaintEffectNoSchedule}}
		state.Repair.Episode = &repair.Episode{Causes: []repair.Cause{{Check: "gpu.xid", Subject: "0000:3b:00.0", Reason: "XidNeedsReboot"}}}
	}
	annotation, err := state.Encode()
	if err != nil {
		t.Fatal(err)
	}
	node.Annotations = map[string]string{nodestate.StateAnnotation: annotation}
	return node
}

// reportOf returns the report for a whole cluster, and its table with the padding taken out.
func reportOf(nodes []*corev1.Node, slots ...budget.Effect) (Report, string) {
	var leases apiclient.Leases
	for _, effect := range slots {
		slot := apiclient.Slot{Slot: budget.Slot{Name: "its-slot", Node: "n", Effect: effect}, Stored: apiclient.Lease{Name: "its-slot", Namespace: "agents"}}
		leases.Slots = append(leases.Slots, slot)
	}
	views := nodestate.ParseAll(nodes...)
	report := New(views, nodestate.Prefixes{}, agents.Pods{}, false, noon)
	report.SetProgram("taintd")
	report.AddBudget(views, views, leases.Slots)
	report.AddSlots(views, views, leases, noon)
	return report, strings.Join(strings.Fields(report.Table(noon, false)), " ")
}

func TestEachStageOfRepairIsTold(t *testing.T) {
	before := noon.Add(-20 * time.Minute)
	for name, test := range map[string]struct {
		status     repair.Status
		taintValue string
		slots      []budget.Effect
		notReady   bool
		want       []string
		absent     string
	}{
		"waiting for a slot": {
			status:     repair.Status{Stage: repair.Tainted, Since: before, Reason: repair.BudgetExhausted, Strikes: 1, StrikeLimit: 3},
			taintValue: "XidNeedsReboot",
			want:       []string{"n tainted 20m 1 of 3 BudgetExhausted", "(all) 1 Repair 0 1 (5%) 1"},
			absent:     "under repair",
		},
		"a blocked drain": {
			status: repair.Status{Stage: repair.Draining, Reason: repair.DrainBlocked, HoldsSlot: true, Drain: &repair.Progress{
				Left: 7, Blocked: 2, Pods: []repair.RemainingPod{{Name: "shop/db-0", Reason: "DisruptionBudget", Message: "db\x1b[2J allows none"}},
			}},
			taintValue: "XidNeedsReboot",
			slots:      []budget.Effect{budget.Repair},
			want: []string{
				"1 under repair, 0 quarantined", `n shop/db-0 DisruptionBudget db\x1b[2J allows none`, "n and 6 more", "pods left: 7, of them blocked: 2",
				"(all) 1 Repair 1 1 (5%) 0", "The repair slots of (all) are held by n.",
			},
			absent: "\x1b",
		},
		"down for its reboot": {
			status:     repair.Status{Stage: repair.Repairing, Reason: repair.Rebooting, Until: noon.Add(25 * time.Minute), HoldsSlot: true},
			taintValue: "XidNeedsReboot",
			slots:      []budget.Effect{budget.NoSchedule, budget.Repair},
			notReady:   true,
			want:       []string{"stays during the repair", "Rebooting up to 25m more"},
			absent:     "To free",
		},
		"never back from its reboot": {
			status:     repair.Status{Stage: repair.Repairing, Reason: repair.Rebooting, Since: before.Add(-repair.RebootTimeout), HoldsSlot: true},
			taintValue: "XidNeedsReboot",
			slots:      []budget.Effect{budget.Repair, budget.NoSchedule},
			notReady:   true,
			want: []string{
				"no agent has come back from the reboot, which is overdue by 20m",
				"n NoSchedule - - the Node is not Ready n Repair - - the Node is not Ready",
				"leave its taints on, run: kubectl delete lease -n agents its-slot",
			},
			absent: "1 quarantined",
		},
		"verifying": {
			status:     repair.Status{Stage: repair.Verifying, Reason: repair.Running, Message: "dcgm runs"},
			taintValue: repair.VerifyingValue,
			want:       []string{"goes once verified gpu.xid 0000:3b:00.0 had the fault XidNeedsReboot", "Running dcgm runs"},
			absent:     "does not say",
		},
		"quarantined": {
			status:     repair.Status{Stage: repair.Quarantined, Reason: repair.TooManyStrikes, Strikes: 3, StrikeLimit: 3},
			taintValue: repair.QuarantinedValue,
			want:       []string{"0 under repair, 1 quarantined", "stays until clear", "3 of 3 TooManyStrikes", "run: taintd clear n"},
			absent:     "measured healthy",
		},
		"cooling down with no taint": {
			status: repair.Status{Stage: repair.InService, Reason: repair.CoolingDown, Until: noon.Add(time.Hour), Strikes: 1, StrikeLimit: 3},
			slots:  []budget.Effect{budget.Repair},
			want:   []string{"0 tainted", "n in-service - 1 of 3 CoolingDown up to 60m more"},
			absent: "STUCK",
		},
	} {
		node := nodeWith(t, &test.status, test.taintValue)
		if test.notReady {
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		}
		_, table := reportOf([]*corev1.Node{node}, test.slots...)
		for _, want := range test.want {
			if !strings.Contains(table, want) {
				t.Errorf("%s: %q is not in\n%s", name, want, table)
			}
		}
		if strings.Contains(table, test.absent) {
			t.Errorf("%s: %q is in\n%s", name, test.absent, table)
		}
	}
}

func TestAnAgentThatDoesNotDrainHasNoSayInTheRepairBudget(t *testing.T) {
	released := &corev1.Node{}
	released.Annotations = map[string]string{
		nodestate.StateAnnotation: `{"version":1,"outlook":{"budget":{"noSchedule":"33%","noExecute":"10%"}}}`,
	}
	if _, table := reportOf([]*corev1.Node{released}); strings.Contains(table, "Repair") {
		t.Errorf("a repair budget is in\n%s", table)
	}
	report, table := reportOf([]*corev1.Node{released, released, nodeWith(t, nil, "")})
	if !strings.Contains(table, "(all) 3 Repair 0 1 (5%) 0") || len(report.Warnings) > 0 {
		t.Errorf("got the warnings %q and\n%s", report.Warnings, table)
	}
}
