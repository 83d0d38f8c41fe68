package writer

import (
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestAfterAnOverloadTheTaintGoesFirstAndEventsWait(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	d.proxy.Once("POST lease", rig.Fate{Busy: true})
	d.want(policy.NoSchedule)
	d.driveUntil("the overload", hasProblem)

	// RetryNow ends the wait for the first turn, and leaves the clock before the second.
	d.writer.RetryNow()
	d.driveUntil("the taint", hasTaint(diskClosed))
	rig.Await(t, "the Event waits on the clock", true, func() bool { return d.clock.Waiters() >= 2 })
	if slices.Contains(d.proxy.Requests(), "POST events") {
		t.Error("the Event was sent before the agent's second turn")
	}
	d.clock.Step(time.Minute)
	d.awaitRequest("POST events")
}

// refuseSlots answers each request to create a slot as an overloaded server does.
func (h *host) refuseSlots() {
	h.proxy.SetRule(func(r rig.Request) rig.Fate { return rig.Fate{Busy: r.Kind == "POST lease"} })
}

func hasProblem(s node.Status) bool {
	return len(s.Problems) > 0
}

func TestLeasesThatHangAfterAnOverloadDelayOnlyTheSlot(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	d.refuseSlots()
	d.want(policy.NoSchedule)
	d.driveUntil("the overload", hasProblem)

	letThrough := d.hang(isAboutLeases)
	d.skipRequests()
	d.writer.RetryNow()
	d.awaitRequest("POST lease")
	// The clock stays before the agent's second turn.
	d.passTime(budget.DefaultTiming().Fallback)
	d.awaitRequest("GET node")
	d.awaitWeakerTaint()
	letThrough()
	d.awaitTaints(diskClosed)
}

func TestAServerThatRefusesOnlyLeasesGetsTheWeakerTaint(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	d.refuseSlots()
	d.want(policy.NoSchedule)
	began := d.clock.Now()
	d.driveUntil("the weaker taint", func(s node.Status) bool {
		if d.clock.HasWaiters() && d.clock.Since(began) < time.Minute {
			d.clock.Step(500 * time.Millisecond)
		}
		return hasTaint(diskPreferred)(s)
	})
}

func TestAFaultThatGrowsWorseDoesNotWaitForTheTurnOfALesserOne(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	d.proxy.Once("POST lease", rig.Fate{Busy: true})
	d.wantRanked(policy.RankOther)
	d.driveUntil("the overload", hasProblem)
	d.wantRequests("the lesser fault", "POST lease")

	// The clock stands still.
	d.wantRanked(policy.RankFatal)
	d.driveUntil("the taint", hasTaint(diskClosed))
}

func TestATaintThatABusyServerRefusesKeepsItsSlot(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	d.proxy.Once("PATCH node", rig.Fate{Busy: true})
	d.want(policy.NoSchedule)
	d.awaitRequest("PATCH node")
	d.passTime(2 * time.Second)
	d.awaitTaints(diskClosed)
	d.wantRequests("a refused patch", "POST lease", "LIST leases", "PATCH node", "PATCH node", "PATCH status")
}

func TestAWeakerTaintThatABusyServerRefusesIsNotSentAgainAtOnce(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	d.proxy.Once("PATCH node", rig.Fate{Busy: true})
	d.want(policy.PreferNoSchedule)
	d.driveUntil("the overload", hasProblem)
	d.wantRequests("while the clock stands still", "PATCH node")
}

func TestAnOverloadLeavesTheReasonOfANodeThatWaits(t *testing.T) {
	t.Parallel()
	newFullPool(t, 1, policy.RankOther)
	d := newHost(t, "waiter").startWriter()
	d.want(policy.NoSchedule)
	d.awaitTaints(diskPreferred)

	d.proxy.Once("LIST leases", rig.Fate{Busy: true})
	d.passTime(9 * time.Second)
	d.driveUntil("the overload", hasProblem)
	if waiting := d.writer.Status().Waiting; len(waiting) != 1 || waiting[0].Reason != budget.Exhausted {
		t.Errorf("the writer waits for %+v", waiting)
	}
}

func TestInAStormALesserFaultGivesUpWhereAWorseOnePersists(t *testing.T) {
	t.Parallel()
	h := newHost(t, "a")
	holder := h.newHolder()
	request := h.request()

	request.Rank = policy.RankOther
	h.proxy.Once("POST lease", rig.Fate{Busy: true})
	if _, err := holder.TakeInStorm(t.Context(), request, budget.NoSchedule, 0); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("the lesser fault got the error %v", err)
	}
	h.wantRequests("a lesser fault", "POST lease")

	request.Rank = policy.RankRemedy
	h.proxy.Once("POST lease", rig.Fate{Busy: true})
	if refusal, err := holder.TakeInStorm(t.Context(), request, budget.NoSchedule, 0); refusal != nil || err != nil {
		t.Fatalf("the worse fault has no slot: %+v, %v", refusal, err)
	}
	h.wantRequests("a worse fault", "POST lease", "POST lease", "LIST leases")
}
