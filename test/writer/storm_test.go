package writer

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestAfterAnOverloadTheTaintGoesFirstAndEventsWait(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	d.proxy.Once("POST lease", rig.Fate{Busy: true})
	d.want(policy.NoSchedule)
	d.driveUntil("the overload", func(s node.Status) bool { return len(s.Problems) > 0 })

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

func TestInAStormOnlyALesserFaultsFirstTryDoesWithoutTheList(t *testing.T) {
	t.Parallel()
	const slots = 200
	h := newHost(t, "a")
	holder := h.newHolder()
	request := h.request()
	request.Config.NoSchedule = budget.Limit{Value: slots}
	for index := range slots {
		lease, err := json.Marshal(budget.NewLease(budget.NoSchedule, request.Pool, index, "other", "other"))
		rig.Must(t, err)
		rig.Must(t, plane.Client.Post().AbsPath(fleet.Leases).Body(lease).Do(t.Context()).Error())
	}
	wantRefusal := func(rank policy.Rank, refusals int, want string) {
		t.Helper()
		request.Rank = rank
		refusal, err := holder.TakeInStorm(t.Context(), request, budget.NoSchedule, refusals)
		rig.Must(t, err)
		if refusal == nil || refusal.Message != want {
			t.Fatalf("rank %d, after %d refusals: got %+v, want %q", rank, refusals, refusal, want)
		}
	}

	const counted = "the budget allows NoSchedule on 200 of the pool's nodes, and 200 have it"
	wantRefusal(policy.RankOther, 0, "the budget allows NoSchedule on 200 of the pool's nodes, and as many seem to have it")
	wantRefusal(policy.RankOther, 2, counted)
	wantRefusal(policy.RankFatal, 0, counted)
}
