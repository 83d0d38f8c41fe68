package fleet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

// rankedStage is stage with no eviction. Its claimants are patient, so that a
// slow machine does not make them claim a second slot.
func rankedStage(t *testing.T, nodes int, limits string) *scene {
	t.Helper()
	t.Parallel()
	s := newScene(t)
	s.Timing.Handover = 8 * time.Second
	for range nodes {
		s.add(s.pool, neverEvicting(limits))
	}
	s.awaitReady()
	return s
}

// awaitRanks waits until the NoSchedule slots are just these, as in "0:other 1:fatal".
func (s *scene) awaitRanks(want string) {
	s.t.Helper()
	rig.Await(s.t, "the ranks", want, func() string {
		var held []string
		for _, slot := range s.Slots() {
			if slot.Effect == budget.NoSchedule {
				held = append(held, strings.TrimPrefix(slot.Node, s.pool+".")+":"+budget.RankName(slot.Rank))
			}
		}
		return strings.Join(held, " ")
	})
}

// claimFor makes a claim on a slot in the name of a Node whose agent knows nothing of it.
func (s *scene) claimFor(i int, rank policy.Rank, slot *budget.Slot) {
	s.t.Helper()
	n, err := plane.Node(s.t.Context(), s.hosts[i].Name)
	rig.Must(s.t, err)
	body, err := json.Marshal(budget.NewClaimLease(slot.Name, budget.Request{Node: n.Name, UID: n.UID, Pool: slot.Pool, Rank: rank}))
	rig.Must(s.t, err)
	rig.Must(s.t, plane.Client.Post().AbsPath(fleet.Leases).SetHeader("Content-Type", "application/json").Body(body).Do(s.t.Context()).Error())
}

func (s *scene) awaitRequest(kind string) {
	s.t.Helper()
	rig.Await(s.t, "the request "+kind, true, func() bool { return slices.Contains(s.Proxy.Requests(), kind) })
}

func (s *scene) events(i int) string {
	s.t.Helper()
	events, err := plane.Events(s.t.Context(), s.hosts[i].Name)
	rig.Must(s.t, err)
	var all strings.Builder
	for _, event := range events {
		fmt.Fprintln(&all, event.Reason, event.Message)
	}
	return all.String()
}

func TestAWorseFaultGetsTheSlotOfTheLeast(t *testing.T) {
	s := rankedStage(t, 5, "noSchedule: 2")
	s.set(0, probes.Critical, closed)
	s.hosts[1].Set(fleet.GPU, probes.Critical)
	s.await(1, closed)
	s.awaitRanks("0:other 1:remedy")
	// An equal rank takes nothing away, and this waiter does not get the slot that is given up.
	s.set(2, probes.Critical, preferred)

	s.set(3, probes.Fatal, closed)
	s.awaitRanks("1:remedy 3:fatal")
	s.await(0, preferred)
	s.awaitWaiting(0, "NoSchedule BudgetExhausted")
	rig.Await(t, "the Event", true, func() bool { return strings.Contains(s.events(0), "has given its slot to "+s.hosts[3].Name) })
	if events := s.events(2); strings.Contains(events, ":NoSchedule") {
		t.Errorf("the lesser waiter had the slot:\n%s", events)
	}

	s.set(4, probes.Fatal, closed)
	s.awaitRanks("3:fatal 4:fatal")
	s.awaitClaimants("")

	// The one with a remedy comes back first, and lesser faults can use all that is left.
	s.set(3, probes.OK, "")
	s.awaitRanks("1:remedy 4:fatal")
	s.hosts[1].Set(fleet.GPU, probes.OK)
	s.set(4, probes.OK, "")
	s.awaitRanks("0:other 2:other")
	s.finish(2, 0)
}

func TestASlotsRankFollowsItsFault(t *testing.T) {
	s := rankedStage(t, 2, "noSchedule: 1")
	s.set(0, probes.Fatal, closed)
	s.hosts[1].Set(fleet.GPU, probes.Critical)
	s.await(1, preferred)
	s.awaitRanks("0:fatal")
	s.hosts[0].Set(fleet.Memory, probes.Critical)
	s.awaitRanks("1:remedy")
	s.hosts[0].Set(fleet.Memory, probes.Fatal)
	s.awaitRanks("0:fatal")
	s.finish(1, 0)
}

func TestAfterTheLimitFellAWorseFaultStillGetsIn(t *testing.T) {
	s := rankedStage(t, 4, "noSchedule: 3")
	for i := range 3 {
		s.set(i, probes.Critical, closed)
	}
	for _, a := range s.agents {
		a.Reload(neverEvicting("noSchedule: 1"))
	}
	s.set(3, probes.Fatal, closed)
	s.awaitRanks("3:fatal")
	s.finish(3, 0)
}

func TestHoldersWithAHigherLimitGiveWayOnce(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	// The claims are counted, and three holders must answer before the claimant tries a fourth.
	s.Timing.Handover = 30 * time.Second
	s.Timing.ClaimLife = 90 * time.Second
	for range 4 {
		s.add(s.pool, neverEvicting("noSchedule: 4"))
	}
	s.add(s.pool, neverEvicting("noSchedule: 2"))
	s.awaitReady()
	for i := range 4 {
		s.set(i, probes.Critical, closed)
	}
	s.set(4, probes.Fatal, closed)
	rig.Await(t, "Nodes with NoSchedule", 4, func() int { return s.Count(s.pool, budget.NoSchedule) })
	if claims := s.count("POST claim"); claims != 3 {
		t.Errorf("%d claims were made, want the 3 that bring the pool under the claimant's limit", claims)
	}
	s.finish(4, 0)
}

func TestNobodyGivesWayForAClaimThatCouldNotBeServed(t *testing.T) {
	s := rankedStage(t, 3, "noSchedule: 2")
	s.set(0, probes.Critical, closed)
	s.set(1, probes.Fatal, closed)
	s.agents[2].Reload(neverEvicting("noSchedule: 1"))
	s.set(2, probes.Fatal, preferred)
	lists := s.count("LIST leases")
	rig.Await(t, "further tries", true, func() bool { return s.count("LIST leases") > lists+6 })
	if claims := s.count("POST claim"); claims > 0 {
		t.Errorf("%d claims were made", claims)
	}
	s.finish(2, 0)
}

func (s *scene) count(kind string) int {
	return len(slices.DeleteFunc(s.Proxy.Requests(), func(other string) bool { return other != kind }))
}

func TestADeadHolderIsMarkedAndPassedOver(t *testing.T) {
	s := rankedStage(t, 3, "noSchedule: 2")
	s.set(0, probes.Critical, closed)
	s.hosts[1].Set(fleet.GPU, probes.Critical)
	s.await(1, closed)
	s.awaitRanks("0:other 1:remedy")
	s.agents[0].Kill()

	s.set(2, probes.Fatal, closed)
	s.awaitRanks("0:other 2:fatal")
	s.awaitClaimants("2")

	// Back again, it removes the mark, and does not give way to a Node that has a slot.
	s.hosts[1].Set(fleet.GPU, probes.OK)
	s.await(1, "")
	s.agents[0] = s.hosts[0].Start(neverEvicting("noSchedule: 2"))
	s.awaitClaimants("")
	if events := s.events(0); strings.Contains(events, "TaintRemoved") {
		t.Errorf("the holder gave way:\n%s", events)
	}
	s.finish(2, 0)
}

func TestADeadClaimantStrandsNothing(t *testing.T) {
	s := rankedStage(t, 2, "noSchedule: 1")
	s.set(0, probes.Critical, closed)
	s.Proxy.Once("POST claim", rig.Fate{Mute: true, After: s.agents[1].Kill})
	s.hosts[1].Set(fleet.Memory, probes.Fatal)
	s.await(0, preferred)
	s.await(0, closed)
	s.awaitClaimants("")
	s.agents[1] = s.hosts[1].Start(neverEvicting("noSchedule: 1"))
	s.finish(1, 0)
}

func TestAClaimantThatIsRestartedWithdrawsItsClaim(t *testing.T) {
	s := rankedStage(t, 2, "noSchedule: 1")
	s.set(0, probes.Critical, closed)
	s.agents[0].Kill()
	s.set(1, probes.Fatal, preferred)
	s.awaitClaimants("1")
	s.agents[1].Kill()
	s.hosts[1].Set(fleet.Memory, probes.OK)
	s.agents[1] = s.hosts[1].Start(neverEvicting("noSchedule: 1"))
	s.awaitClaimants("")
}

func TestAClaimOfNoHigherRankIsDeleted(t *testing.T) {
	s := rankedStage(t, 2, "noSchedule: 1")
	s.hosts[0].Set(fleet.GPU, probes.Critical)
	s.await(0, closed)
	s.awaitRanks("0:remedy")
	s.agents[1].Kill()
	for i, rank := range []policy.Rank{policy.NoRank, policy.RankOther, policy.RankRemedy} {
		s.claimFor(1, rank, s.Slots()[0])
		rig.Await(t, "deleted claims", i+1, func() int { return s.count("DELETE claim") })
		s.CatchUp()
		s.awaitClaimants("")
	}
	if events := s.events(0); strings.Contains(events, "TaintRemoved") {
		t.Errorf("the holder gave way:\n%s", events)
	}
	s.finish(1, 0)
}

func TestTheStormBrakeLeavesOutLesserFaults(t *testing.T) {
	s := stage(t, 2, "noSchedule: 2, noExecute: 1")
	s.set(0, probes.Critical, closed)
	s.set(1, probes.Fatal, evicting)
	s.finish(2, 1)
}

func TestTheStormBrakeCountsASlotThatWouldNotBeGivenUp(t *testing.T) {
	for name, makeStubborn := range map[string]func(*scene){
		"NoRank": func(s *scene) {
			noRank := []byte(`{"metadata":{"labels":{"taintd.io/rank":null}}}`)
			rig.Must(s.t, plane.Client.Patch(types.MergePatchType).AbsPath(fleet.Leases, s.Slots()[0].Name).Body(noRank).Do(s.t.Context()).Error())
		},
		"Unanswered": func(s *scene) {
			s.set(2, probes.Fatal, preferred)
			s.awaitClaimants("2")
		},
	} {
		t.Run(name, func(t *testing.T) {
			const limits = "noSchedule: 2, noExecute: 1"
			s := rankedStage(t, 3, limits)
			s.set(0, probes.Critical, closed)
			s.set(1, probes.Fatal, closed)
			s.awaitRanks("0:other 1:fatal")
			s.agents[0].Kill()
			makeStubborn(s)
			s.agents[1].Reload(configWith(limits))
			s.awaitWaiting(1, "NoExecute StormBrake")
		})
	}
}
