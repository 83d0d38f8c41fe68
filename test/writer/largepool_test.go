package writer

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	largePoolSlots = 200
	sectionSize    = 50
	countedAsFull  = "the budget allows NoSchedule on 200 of the pool's nodes, and 200 have it"
	seemsFull      = "the budget allows NoSchedule on 200 of the pool's nodes, and as many seem to have it"
)

// A pool has slots of Nodes that run no agent, and one more Node that asks.
type pool struct {
	*host
	holder *budget.Holder
	asking budget.Request
}

func newPool(t *testing.T, limit int) *pool {
	h := newHost(t, "a")
	p := &pool{host: h, holder: h.newHolder(), asking: h.request()}
	p.asking.Config.NoSchedule = budget.Limit{Value: float64(limit)}
	return p
}

// newFullPool returns a pool whose slots are all held by faults of one rank.
func newFullPool(t *testing.T, limit int, rank policy.Rank) *pool {
	p := newPool(t, limit)
	for index := range limit {
		createLease(t, p.slot(index, rank))
	}
	awaitLeaseCache(t)
	return p
}

// slot returns the Lease that an agent of this version writes.
func (p *pool) slot(index int, rank policy.Rank) *coordinationv1.Lease {
	lease := budget.NewLease(budget.NoSchedule, p.asking.Pool, index, "other", "other")
	lease.Labels["taintd.io/rank"] = budget.RankName(rank)
	lease.Labels["taintd.io/section"] = strconv.Itoa(index / sectionSize)
	return lease
}

func (p *pool) free(slot string) {
	p.t.Helper()
	rig.Must(p.t, plane.Client.Delete().AbsPath(fleet.Leases, slot).Do(p.t.Context()).Error())
	awaitLeaseCache(p.t)
}

// claimed returns the slots that the Node has claimed.
func (p *pool) claimed() []string {
	p.t.Helper()
	own := plane.Client.Get().AbsPath(fleet.Leases).Param("labelSelector", "taintd.io/node-uid=claim-"+string(p.asking.UID))
	claims, err := kube.Decode[coordinationv1.LeaseList](own.Do(p.t.Context()))
	rig.Must(p.t, err)
	var slots []string
	for _, claim := range claims.Items {
		slots = append(slots, budget.ClaimOf(&claim).Slot)
	}
	return slots
}

// messageOf returns the message of a refusal, or "" if the Node has got a slot.
func (p *pool) messageOf(refusal *budget.Refusal, err error) string {
	p.t.Helper()
	rig.Must(p.t, err)
	if refusal == nil {
		return ""
	}
	return refusal.Message
}

func (p *pool) ask(rank policy.Rank, effect budget.Effect, refusals int) string {
	p.t.Helper()
	p.asking.Rank = rank
	return p.messageOf(p.holder.Take(p.t.Context(), p.asking, effect, refusals))
}

func (p *pool) askInStorm(rank policy.Rank, refusals int) string {
	p.t.Helper()
	p.asking.Rank = rank
	return p.messageOf(p.holder.TakeInStorm(p.t.Context(), p.asking, budget.NoSchedule, refusals))
}

func TestALesserFaultSeldomListsAWholeLargePool(t *testing.T) {
	t.Parallel()
	p := newFullPool(t, largePoolSlots, policy.RankOther)
	rig.Contains(t, p.askInStorm(policy.RankOther, 0), seemsFull)
	p.wantRequests("in a storm", "LIST leases")
	for refusals := 1; refusals < 4; refusals++ {
		rig.Contains(t, p.ask(policy.RankOther, budget.NoSchedule, refusals), seemsFull)
		p.wantRequests("a later try", "LIST leases")
	}
	rig.Contains(t, p.ask(policy.RankOther, budget.NoSchedule, 4), countedAsFull)
	p.wantRequests("the fourth try", "LIST leases")
}

// It runs alone, since the pause holds for every pool.
func TestASampleShowsTheFleetsPause(t *testing.T) {
	p := newFullPool(t, largePoolSlots, policy.RankOther)
	rig.Contains(t, p.ask(policy.RankOther, budget.NoSchedule, 1), seemsFull)
	createLease(t, budget.FleetPause{}.Lease())
	defer p.free(budget.FleetPauseName)
	awaitLeaseCache(t)
	rig.Contains(t, p.ask(policy.RankOther, budget.NoSchedule, 2), "an operator has paused the fleet")
}

func TestAWorseFaultFindsTheOnlyFreeSlotOfALargePool(t *testing.T) {
	t.Parallel()
	p := newFullPool(t, largePoolSlots, policy.RankOther)
	p.free(p.slot(123, policy.RankOther).Name)
	if refused := p.ask(policy.RankFatal, budget.NoSchedule, 1); refused != "" {
		t.Fatalf("a slot is free, but %s", refused)
	}
	p.wantRequests("outside a storm", "LIST leases", "POST lease", "LIST leases")
}

func TestInAStormAClaimantFindsTheSlotThatItHasClaimed(t *testing.T) {
	t.Parallel()
	p := newFullPool(t, largePoolSlots, policy.RankOther)
	rig.Contains(t, p.askInStorm(policy.RankFatal, 0), "has claimed")
	p.skipRequests()

	t.Log("In a storm the holder has longer to answer, so no second slot is claimed.")
	p.clock.Step(2 * budget.DefaultTiming().Handover)
	rig.Contains(t, p.askInStorm(policy.RankFatal, 2), "has claimed")
	p.wantRequests("while the holder has its slot", "LIST leases")

	claimed := p.claimed()
	if len(claimed) != 1 {
		t.Fatalf("the Node has claimed %q", claimed)
	}
	p.free(claimed[0])
	if refused := p.askInStorm(policy.RankFatal, 3); refused != "" {
		t.Fatalf("the slot is free, but %s", refused)
	}
	p.wantRequests("once the holder has given way", "LIST leases", "POST lease", "LIST leases")
}

func TestInAStormAClaimantThatIsRefusedAsksAgainInTime(t *testing.T) {
	t.Parallel()
	p := newFullPool(t, largePoolSlots, policy.RankOther)
	rig.Contains(t, p.askInStorm(policy.RankFatal, 0), "has claimed")

	overloaded, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	refusal, err := p.holder.TakeInStorm(overloaded, p.asking, budget.NoSchedule, 1)
	if err != nil || !refusal.Temporary || refusal.RetryAfter > 15*time.Second {
		t.Errorf("while the claim lives the answer is %+v, %v", refusal, err)
	}
	p.clock.Step(100 * time.Second)
	if _, err := p.holder.TakeInStorm(overloaded, p.asking, budget.NoSchedule, 2); err == nil {
		t.Error("after the claim the failure is still hidden")
	}
}

func TestInAStormALesserFaultLeavesAFreeSlotToAWorseOne(t *testing.T) {
	t.Parallel()
	p := newPool(t, 2)
	held := p.slot(0, policy.RankOther)
	createLease(t, held)
	claimant := newHost(t, "claimant").request()
	claimant.Rank = policy.RankFatal
	createLease(t, budget.NewClaimLease(held.Name, claimant))
	awaitLeaseCache(t)

	rig.Contains(t, p.askInStorm(policy.RankOther, 1), "left to worse faults")
	if refused := p.ask(policy.RankOther, budget.NoSchedule, 2); refused != "" {
		t.Errorf("the storm is over and a slot is free, but %s", refused)
	}
}

func TestTheGateStaysShutWhileOnlyASampleIsFull(t *testing.T) {
	t.Parallel()
	newFullPool(t, largePoolSlots, policy.RankOther)
	h := newHost(t, "gated")
	rig.Must(t, plane.EditNode(t.Context(), h.name, func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "taintd.io/unverified", Effect: corev1.TaintEffectNoSchedule}}
	}))
	d := h.startWriter()
	d.edit = func(p *node.Plan) {
		p.Rank = policy.RankOther
		p.OpenGate = true
		p.Budget.NoSchedule = budget.Limit{Value: largePoolSlots}
	}
	d.proxy.Once("POST lease", rig.Fate{Busy: true})
	d.want(policy.NoSchedule)
	d.driveUntil("the overload", hasProblem)
	d.writer.RetryNow()
	d.driveUntil("the weaker taint", func(node.Status) bool { return strings.Contains(rig.Taints(d.node()), diskPreferred) })
	rig.Contains(t, rig.Taints(d.node()), gate)

	d.driveUntil("the whole list opens the gate", func(node.Status) bool {
		d.clock.Step(5 * time.Second)
		return rig.Taints(d.node()) == diskPreferred
	})
}

func TestAWorseFaultThatLosesTheLastFreeSlotSoonClaimsOne(t *testing.T) {
	t.Parallel()
	p := newFullPool(t, largePoolSlots, policy.RankOther)
	last := p.slot(0, policy.RankOther)
	p.free(last.Name)
	p.proxy.Once("POST lease", rig.Fate{Hold: func() { createLease(t, last) }})
	p.asking.Rank = policy.RankFatal
	refusal, err := p.holder.Take(t.Context(), p.asking, budget.NoSchedule, 3)
	if err != nil || refusal == nil || refusal.RetryAfter > time.Second {
		t.Fatalf("the lost race gave %+v, %v", refusal, err)
	}
	awaitLeaseCache(t)
	rig.Contains(t, p.ask(policy.RankFatal, budget.NoSchedule, 4), "has claimed")
}

func TestARestartedHolderCountsItsPoolBeforeItJudgesAClaim(t *testing.T) {
	t.Parallel()
	h := newHost(t, "holder")
	request := h.request()
	request.Rank = policy.RankOther
	request.Config.NoSchedule = budget.Limit{Share: true, Value: 33}
	slot := budget.NewLease(budget.NoSchedule, request.Pool, 0, request.Node, request.UID)
	createLease(t, slot)
	claimant := newHost(t, "claimant").request()
	claimant.Rank = policy.RankFatal
	createLease(t, budget.NewClaimLease(slot.Name, claimant))
	awaitLeaseCache(t)

	refusal, err := h.newHolder().AnswerClaim(t.Context(), request)
	if err != nil || refusal == nil || refusal.GiveWayFor <= 0 {
		t.Fatalf("the holder's answer is %+v, %v", refusal, err)
	}
	h.wantRequests("the answer", "GET claim", "LIST leases", "LIST nodes", "GET pause")
}

func TestInAStormADrillOfALargePoolIsClaimedFirst(t *testing.T) {
	t.Parallel()
	p := newFullPool(t, largePoolSlots, policy.RankOther)
	drill := p.slot(1_000_000_000, policy.RankDrill)
	createLease(t, drill)
	p.free(p.slot(0, policy.RankOther).Name)
	rig.Contains(t, p.askInStorm(policy.RankFatal, 0), "has claimed")
	if claimed := p.claimed(); len(claimed) != 1 || claimed[0] != drill.Name {
		t.Errorf("the Node has claimed %q", claimed)
	}
}

func TestTheStormBrakeOfALargePoolGoesByAllItsSlots(t *testing.T) {
	t.Parallel()
	p := newFullPool(t, largePoolSlots, policy.RankFatal)
	rig.Contains(t, p.ask(policy.RankFatal, budget.NoExecute, 0), "all 200 NoSchedule slots of the pool are held")

	p.free(p.slot(0, policy.RankFatal).Name)
	createLease(t, p.slot(0, policy.RankOther))
	awaitLeaseCache(t)
	// Three samples in four hide the lesser fault.
	for range 5 {
		if refused := p.ask(policy.RankFatal, budget.NoExecute, 0); refused != "" {
			t.Fatalf("a lesser fault has a slot, but %s", refused)
		}
	}
}

// It runs alone, since a Lease of another test would bring the server's cache up to etcd's version.
func TestARepairReadsTheBrakeWhileNoLeaseChanges(t *testing.T) {
	p := newFullPool(t, largePoolSlots, policy.RankFatal)
	p.asking.Rank = policy.RankRemedy
	client, err := kube.NewClient(p.config)
	rig.Must(t, err)
	repairs := budget.NewRepairHolder(client, rig.Namespace, budget.DefaultTiming(), p.clock)
	// The server renews a Lease of its own every 10 s, which can help only one of the rounds.
	for round := range 2 {
		rig.Must(t, plane.CreateNode(t.Context(), cluster.NewNode(fmt.Sprint("no-lease-changes-", round))))
		refused := p.messageOf(repairs.ReadBrake(t.Context(), p.asking))
		rig.Contains(t, refused, "all 200 NoSchedule slots of the pool are held")
	}
}

func TestNodesThatRaceBySamplesStayWithinTheLimit(t *testing.T) {
	for name, firstIndex := range map[string]int{"BelowTheLimit": 0, "FromAHigherLimit": 30} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPool(t, largePoolSlots)
			// Every tenth index is free, and every third slot is as the release af68b53 writes it.
			held := 0
			for index := firstIndex; index < firstIndex+largePoolSlots; index++ {
				if index%10 == 0 {
					continue
				}
				lease := p.slot(index, policy.RankOther)
				if index%3 == 0 {
					lease = budget.NewLease(budget.NoSchedule, p.asking.Pool, index, "other", "other")
				}
				createLease(t, lease)
				held++
			}
			awaitLeaseCache(t)

			granted := p.race(40)
			if granted == 0 || held+granted > largePoolSlots {
				t.Errorf("%d Nodes got a slot beside the %d that had one", granted, held)
			}
		})
	}
}

// race has many Nodes ask at once, as in a storm. Since they may all lose, those that
// do then ask once more, one at a time. It returns how many got a slot.
func (p *pool) race(nodes int) int {
	var granted atomic.Int64
	var tries []func()
	for i := range nodes {
		request := p.asking
		request.Node = fmt.Sprint(p.name, "-", i)
		request.UID = types.UID(fmt.Sprint(p.asking.UID, "-", i))
		request.Rank = policy.RankOther
		holder := budget.NewHolder(plane.Client, rig.Namespace, budget.DefaultTiming(), clock.RealClock{})
		hasSlot := false
		tries = append(tries, func() {
			if hasSlot {
				return
			}
			refusal, err := holder.TakeInStorm(p.t.Context(), request, budget.NoSchedule, 0)
			if refusal != nil {
				err = holder.Release(p.t.Context(), holder.Spare(request, nil))
			} else if err == nil {
				hasSlot = true
				granted.Add(1)
			}
			if err != nil {
				p.t.Error(err)
			}
		})
	}

	var racers sync.WaitGroup
	for _, try := range tries {
		racers.Go(try)
	}
	racers.Wait()
	for _, try := range tries {
		awaitLeaseCache(p.t)
		try()
	}
	return int(granted.Load())
}
