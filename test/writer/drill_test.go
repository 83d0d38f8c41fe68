package writer

import (
	"testing"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/rig"
)

// A rankedHost asks for the pool's one NoSchedule slot under a rank.
type rankedHost struct {
	*host
	holder *budget.Holder
	rank   policy.Rank
}

func newRankedHost(t *testing.T, name string, rank policy.Rank) *rankedHost {
	h := newHost(t, name)
	return &rankedHost{host: h, holder: h.newHolder(), rank: rank}
}

func (h *rankedHost) request() budget.Request {
	request := h.host.request()
	request.Rank = h.rank
	return request
}

func (h *rankedHost) take(refusals int) *budget.Refusal {
	h.t.Helper()
	refusal, err := h.holder.Take(h.t.Context(), h.request(), budget.NoSchedule, refusals)
	rig.Must(h.t, err)
	return refusal
}

func (h *rankedHost) mustTake() {
	h.t.Helper()
	if refusal := h.take(0); refusal != nil {
		h.t.Fatalf("%s has no slot: %+v", h.name, refusal)
	}
}

// release gives back the slots that the Node has no use for, if it has only these effects.
func (h *rankedHost) release(effects []budget.Effect) {
	h.t.Helper()
	rig.Must(h.t, h.holder.Release(h.t.Context(), h.holder.Spare(h.request(), effects)))
}

func TestAWaitingFaultLooksForNoDrillWhereThereIsNone(t *testing.T) {
	t.Parallel()
	holding := newRankedHost(t, "holding", policy.RankOther)
	holding.mustTake()
	awaitSlotInCache(t, holding.host)
	waiting := newRankedHost(t, "waiting", policy.RankOther)
	waiting.take(0)

	waiting.skipRequests()
	if refusal := waiting.take(2); refusal == nil || refusal.Reason != budget.Exhausted {
		t.Fatalf("the refusal is %+v", refusal)
	}
	waiting.wantRequests("a retry", "LIST leases")
}

func TestAFaultClaimsTheSlotOfADrillOnItsFirstTry(t *testing.T) {
	t.Parallel()
	for name, firstRank := range map[string]policy.Rank{"drill": policy.RankDrill, "outlasting": policy.RankOther} {
		t.Run(name, func(t *testing.T) {
			// A drill that outlasts a fault of its Node has that fault's slot at first.
			drilled := newRankedHost(t, "drilled", firstRank)
			drilled.mustTake()
			drilled.rank = policy.RankDrill
			rig.Must(t, drilled.holder.Reconcile(t.Context(), drilled.request(), noSchedule))
			drilled.release(noSchedule)
			if drilled.holder.NeedsSync(drilled.request(), noSchedule) {
				t.Error("the drill's slot has not settled")
			}
			rig.Await(t, "the drill's slot in the cache", true, func() bool {
				slots := drilled.newHolder().Spare(drilled.request(), nil)
				return len(slots) == 1 && slots[0].Rank == policy.RankDrill
			})

			sick := newRankedHost(t, "sick", policy.RankOther)
			if sick.take(0) == nil {
				t.Fatal("the fault has a slot beyond the budget")
			}
			givesWay, err := drilled.holder.AnswerClaim(t.Context(), drilled.request())
			if givesWay == nil || err != nil {
				t.Fatalf("the drill does not give way: %v", err)
			}
			drilled.release(nil)
			rig.Await(t, "the fault has the slot", true, func() bool { return sick.take(1) == nil })
			if drilled.take(1) == nil {
				t.Error("the drill has a slot beyond the budget")
			}
		})
	}
}
