package writer

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
)

// driveUntil answers the Writer with plans until a condition holds.
func (d *driver) driveUntil(what string, holds func(node.Status) bool) {
	d.t.Helper()
	rig.Await(d.t, what, true, func() bool {
		status := d.writer.Status()
		d.submit(status)
		return holds(status)
	})
}

// driveWithin is driveUntil with a clock that moves on in steps, until a limit has passed.
func (d *driver) driveWithin(limit, step time.Duration, what string, holds func(node.Status) bool) {
	d.t.Helper()
	began := d.clock.Now()
	d.driveUntil(what, func(status node.Status) bool {
		if d.clock.Since(began) < limit {
			d.clock.Step(step)
		}
		return holds(status)
	})
}

func (d *driver) hasSent(kind string) func(node.Status) bool {
	return func(node.Status) bool { return slices.Contains(d.proxy.Requests()[d.seen:], kind) }
}

// wantRanked plans the disk's NoSchedule for a fault of a rank.
func (d *driver) wantRanked(rank policy.Rank) {
	d.edit = func(p *node.Plan) {
		p.Rank = rank
		p.OpenGate = true
	}
	d.want(policy.NoSchedule)
}

func TestWithNoStateASlotOutlastsEveryPatchOnItsWay(t *testing.T) {
	t.Parallel()
	h := newHost(t, "a")
	const filler = "other.invalid/filler"
	rig.Must(t, plane.EditNode(t.Context(), h.name, func(n *corev1.Node) {
		n.Annotations = map[string]string{filler: strings.Repeat("x", validation.TotalAnnotationSizeLimitB-len(filler))}
	}))
	d := h.launchWriter()
	d.want(policy.NoSchedule)
	d.awaitTaints(diskClosed)
	d.want()
	d.awaitTaints("")
	d.driveUntil("the start", func(s node.Status) bool { return s.Started })

	d.passTime(budget.DefaultTiming().RelistAfter - time.Second)
	// By now the slot is due to be read again, which shows that the writer has had its turn.
	d.driveUntil("the slot is read", d.hasSent("GET lease"))
	if d.hasSent("DELETE lease")(node.Status{}) {
		t.Fatal("the slot was given back early")
	}
	d.passTime(time.Second)
	d.driveUntil("the slot is given back", d.hasSent("DELETE lease"))
}

func TestAnAgentThatHasYieldedLeavesTheSlotOfTheOther(t *testing.T) {
	t.Parallel()
	h := newHost(t, "a")
	younger := h.takeSlot()
	awaitSlotInCache(t, h)
	older := h.newHolder()
	if seen, own := older.Spare(h.request(), nil), older.SpareOfOwn(h.request(), nil); len(seen) != 1 || len(own) != 0 {
		t.Errorf("the older agent sees %d slots, and would give back %d", len(seen), len(own))
	}
	if own := younger.SpareOfOwn(h.request(), nil); len(own) != 1 {
		t.Errorf("the agent that created the slot would give back %d", len(own))
	}
}

func TestTheGateStaysShutWhileAClaimLives(t *testing.T) {
	t.Parallel()
	holder := newHost(t, "holder")
	request := holder.request()
	lease := budget.NewLease(budget.NoSchedule, request.Pool, 0, request.Node, request.UID)
	lease.Labels["taintd.io/rank"] = "other"
	createLease(t, lease)
	awaitSlotInCache(t, holder)

	h := newHost(t, "a")
	rig.Must(t, plane.EditNode(t.Context(), h.name, func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "taintd.io/unverified", Effect: corev1.TaintEffectNoSchedule}}
	}))
	d := h.startWriter()
	d.wantRanked(policy.RankFatal)
	d.awaitTaints(diskPreferred + " " + gate)

	claimed := d.clock.Now()
	d.driveUntil("the gate opens", func(node.Status) bool {
		if rig.Taints(d.node()) == diskPreferred {
			return true
		}
		d.clock.Step(time.Second)
		return false
	})
	if waited := d.clock.Since(claimed); waited < budget.DefaultTiming().ClaimLife {
		t.Errorf("the gate opened %s after the claim", waited)
	}
}

func TestAHolderThatCannotGiveWayInTimeKeepsItsTaint(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	d.wantRanked(policy.RankOther)
	d.awaitTaints(diskClosed)
	d.driveUntil("the watch", d.hasSent("WATCH claim"))

	d.proxy.SetRule(func(r rig.Request) rig.Fate { return rig.Fate{Drop: strings.HasPrefix(r.Kind, "PATCH")} })
	claimant := newHost(t, "claimant").request()
	claimant.Rank = policy.RankFatal
	claim := budget.NewClaimLease(budget.NewLease(budget.NoSchedule, claimant.Pool, 0, "", "").Name, claimant)
	createLease(t, claim)
	d.driveUntil("the failure", func(s node.Status) bool { return len(s.Waiting) == 1 && len(s.Problems) > 0 })

	rig.Must(t, plane.Client.Delete().AbsPath(fleet.Leases, claim.Name).Do(t.Context()).Error())
	d.passTime(budget.DefaultTiming().ClaimLife)
	d.driveUntil("the holder stays", func(s node.Status) bool { return len(s.Waiting) == 0 && len(s.Problems) == 0 })
	if got := rig.Taints(d.node()); got != diskClosed {
		t.Errorf("the taints are %s", got)
	}
}

func createLease(t *testing.T, lease *coordinationv1.Lease) {
	t.Helper()
	body, err := json.Marshal(lease)
	rig.Must(t, err)
	rig.Must(t, plane.Client.Post().AbsPath(fleet.Leases).SetHeader("Content-Type", "application/json").Body(body).Do(t.Context()).Error())
}

func TestAFaultThatGrowsWorseKeepsTheSlotThatItIsTaking(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	letThrough := d.hang(isAboutLeases)
	d.wantRanked(policy.RankOther)
	d.awaitRequest("POST lease")
	d.wantRanked(policy.RankFatal)
	letThrough()
	d.awaitTaints(diskClosed)
	d.awaitRequest("PUT lease")
	d.wantRequests("a rank that rises", "POST lease", "LIST leases", "PATCH node", "PATCH status", "PUT lease")
}

// awaitLeaseCache waits until the API server's cache has every write of a Lease so far.
// It writes one more, in another namespace, and lists at that version.
func awaitLeaseCache(t *testing.T) {
	t.Helper()
	const path = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
	body := []byte(`{"metadata": {"generateName": "marker-"}}`)
	create := plane.Client.Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body(body)
	marker, err := kube.Decode[coordinationv1.Lease](create.Do(t.Context()))
	rig.Must(t, err)
	list := plane.Client.Get().AbsPath(path).Param("resourceVersion", marker.ResourceVersion)
	rig.Must(t, list.Do(t.Context()).Error())
}

// A second agent leaves such a slot if it dies before its first write of the Node.
func TestASlotThatTheWriterNeverSawGoesAfterTheFault(t *testing.T) {
	t.Parallel()
	relistAfter := budget.DefaultTiming().RelistAfter
	d := newHost(t, "a").startWriter()
	d.passTime(relistAfter)
	d.driveUntil("the second list of the start", d.hasSent("LIST leases"))
	d.wantRanked(policy.RankOther)
	d.driveUntil("the taint", hasTaint(diskClosed))

	request := d.request()
	unseen, err := json.Marshal(budget.NewLease(budget.NoSchedule, request.Pool, 1, request.Node, request.UID))
	rig.Must(t, err)
	rig.Must(t, plane.Client.Post().AbsPath(fleet.Leases).Body(unseen).Do(t.Context()).Error())
	rig.Await(t, "the slots in the server's cache", 2, func() int { return len(d.newHolder().Spare(request, nil)) })
	d.edit = nil
	d.want()
	d.driveUntil("the known slot is given back", d.hasSent("DELETE lease"))

	d.skipRequests()
	d.clock.Step(relistAfter)
	d.driveUntil("the other slot is given back", d.hasSent("DELETE lease"))
}
