package status

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
)

func TestWhichSlotsAreStuck(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	const cleanup = "kubectl cordon holder && kubectl taintd cleanup -n agents holder"
	for name, test := range map[string]struct {
		nodeName string
		ready    corev1.ConditionStatus
		boot     string
		claimAge time.Duration

		stuck StuckCause
		free  string
	}{
		"a live holder":                 {nodeName: "holder", ready: corev1.ConditionTrue},
		"a claim that may be answered":  {nodeName: "holder", ready: corev1.ConditionTrue, claimAge: 20 * time.Second},
		"a claim on an earlier holder":  {nodeName: "holder", ready: corev1.ConditionTrue, claimAge: 2 * time.Hour},
		"a claim that was not answered": {nodeName: "holder", ready: corev1.ConditionTrue, claimAge: 21 * time.Second, stuck: ClaimUnanswered, free: cleanup},
		"a kubelet that has failed":     {nodeName: "holder", ready: corev1.ConditionFalse, stuck: NodeNotReady, free: cleanup},
		"an unreachable Node":           {nodeName: "holder", ready: corev1.ConditionUnknown, stuck: NodeNotReady, free: cleanup},
		"a reboot with no agent":        {nodeName: "holder", ready: corev1.ConditionTrue, boot: "later", stuck: NoAgent, free: cleanup},
		"a Node that is gone":           {nodeName: "another", ready: corev1.ConditionTrue, stuck: NodeGone, free: "kubectl delete lease -n agents slot"},
	} {
		node := &corev1.Node{}
		node.Name = test.nodeName
		node.Annotations = map[string]string{nodestate.StateAnnotation: `{"version":1,"boot":"this"}`}
		node.Status.NodeInfo.BootID = test.boot
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: test.ready}}
		leases := apiclient.Leases{Slots: []apiclient.Slot{{
			Slot:   budget.Slot{Name: "slot", Node: "holder", Effect: budget.NoSchedule, Rank: policy.RankOther},
			Stored: apiclient.Lease{Namespace: "agents", Created: now.Add(-time.Hour)},
		}}}
		if test.claimAge > 0 {
			leases.Claims = []apiclient.Claim{{
				Claim:  budget.Claim{Slot: "slot", Node: "waiter", Rank: policy.RankFatal},
				Stored: apiclient.Lease{Namespace: "agents", Created: now.Add(-test.claimAge)},
			}}
		}

		var report Report
		nodes := nodestate.ParseAll(node)
		report.SetProgram("kubectl taintd")
		report.AddSlots(nodes, nodes, leases, now)
		if slot := report.Slots[0]; slot.Stuck != test.stuck || slot.Free != test.free {
			t.Errorf("%s: got %+v", name, slot)
		}
		table := report.Table(now, false)
		if strings.Contains(table, "A dead node keeps its slots") != (test.stuck != "") || !strings.Contains(table, test.free) {
			t.Errorf("%s: the table is\n%s", name, table)
		}
	}
}

// A claim can land just as the holder's fault turns fatal, or its repair begins.
// Its agent then no longer watches for claims, and rightly keeps the slot.
func TestAClaimOnASlotThatIsNeverGivenUpDoesNotMakeItStuck(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	node := &corev1.Node{}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	holder := nodestate.Parse(node)
	for rank, want := range map[policy.Rank]StuckCause{
		policy.NoRank:     "",
		policy.RankDrill:  ClaimUnanswered,
		policy.RankRemedy: ClaimUnanswered,
		policy.RankFatal:  "",
	} {
		slot := Slot{Effect: budget.NoSchedule, Rank: budget.RankName(rank), Claim: &Claim{Since: now.Add(-time.Minute)}}
		if got := whyStuck(slot, &holder, budget.DefaultTiming().ClaimLife, now); got != want {
			t.Errorf("a slot of the rank %q is stuck with %q, want %q", slot.Rank, got, want)
		}
	}
}
