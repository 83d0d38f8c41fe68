package writer

import (
	"encoding/json"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	largePoolSlots = 200
	countedAsFull  = "the budget allows NoSchedule on 200 of the pool's nodes, and 200 have it"
)

// A largePool has all its slots held by lesser faults, and one more Node that asks.
type largePool struct {
	*host
	holder *budget.Holder
	asking budget.Request
}

func newLargePool(t *testing.T) *largePool {
	h := newHost(t, "a")
	pool := &largePool{host: h, holder: h.newHolder(), asking: h.request()}
	pool.asking.Config.NoSchedule = budget.Limit{Value: largePoolSlots}
	for index := range largePoolSlots {
		lease := budget.NewLease(budget.NoSchedule, pool.asking.Pool, index, "other", "other")
		lease.Labels["taintd.io/rank"] = budget.RankName(policy.RankOther)
		body, err := json.Marshal(lease)
		rig.Must(t, err)
		rig.Must(t, plane.Client.Post().AbsPath(fleet.Leases).Body(body).Do(t.Context()).Error())
	}
	awaitLeaseCache(t)
	return pool
}

// askInStorm returns the message of the refusal, or "" if the Node has got a slot.
func (p *largePool) askInStorm(rank policy.Rank, refusals int) string {
	p.t.Helper()
	p.asking.Rank = rank
	refusal, err := p.holder.TakeInStorm(p.t.Context(), p.asking, budget.NoSchedule, refusals)
	rig.Must(p.t, err)
	if refusal == nil {
		return ""
	}
	return refusal.Message
}

func TestALesserFaultSeldomListsALargePool(t *testing.T) {
	t.Parallel()
	pool := newLargePool(t)
	rig.Contains(t, pool.askInStorm(policy.RankOther, 0), "as many seem to have it")
	pool.skipRequests()
	for refusals := 1; refusals < 4; refusals++ {
		rig.Contains(t, pool.askInStorm(policy.RankOther, refusals), "as many seem to have it")
		pool.wantRequests("a guess", "POST lease")
	}
	rig.Contains(t, pool.askInStorm(policy.RankOther, 4), countedAsFull)
	pool.wantRequests("the fourth try", "LIST leases")
}

func TestAClaimantInALargePoolAsksForOnlyItsSlot(t *testing.T) {
	t.Parallel()
	pool := newLargePool(t)
	rig.Contains(t, pool.askInStorm(policy.RankFatal, 0), "has claimed")
	pool.skipRequests()

	t.Log("In a storm the holder has longer to answer, so no second slot is claimed.")
	pool.clock.Step(2 * budget.DefaultTiming().Handover)
	rig.Contains(t, pool.askInStorm(policy.RankFatal, 1), "has claimed")
	pool.wantRequests("while the holder has its slot", "POST lease")

	ownClaims := plane.Client.Get().AbsPath(fleet.Leases).Param("labelSelector", "taintd.io/node-uid=claim-"+string(pool.asking.UID))
	claims, err := kube.Decode[coordinationv1.LeaseList](ownClaims.Do(t.Context()))
	rig.Must(t, err)
	if len(claims.Items) != 1 {
		t.Fatalf("the Node has %d claims", len(claims.Items))
	}
	claimed := budget.ClaimOf(&claims.Items[0]).Slot
	rig.Must(t, plane.Client.Delete().AbsPath(fleet.Leases, claimed).Do(t.Context()).Error())
	if refused := pool.askInStorm(policy.RankFatal, 2); refused != "" {
		t.Fatalf("the slot is free, but %s", refused)
	}
	pool.wantRequests("once the holder has given way", "POST lease", "LIST leases")
}

func TestAWorseFaultThatLosesTheLastFreeSlotOfALargePoolClaimsOne(t *testing.T) {
	t.Parallel()
	pool := newLargePool(t)
	last := budget.NewLease(budget.NoSchedule, pool.asking.Pool, 0, "other", "other")
	rig.Must(t, plane.Client.Delete().AbsPath(fleet.Leases, last.Name).Do(t.Context()).Error())
	awaitLeaseCache(t)
	rival, err := json.Marshal(last)
	rig.Must(t, err)
	pool.proxy.Once("POST lease", rig.Fate{Hold: func() {
		if err := plane.Client.Post().AbsPath(fleet.Leases).Body(rival).Do(t.Context()).Error(); err != nil {
			t.Error(err)
		}
	}})
	rig.Contains(t, pool.askInStorm(policy.RankFatal, 1), "has claimed")
}
