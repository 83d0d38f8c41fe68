package budget

import (
	"testing"
	"time"

	"github.com/taintd/taintd/internal/policy"
)

func holding(noSchedule, noExecute int) poolSlots {
	slots := poolSlots{holders: map[string]string{}}
	for i := range noSchedule {
		slots.holders[slotName(NoSchedule, allNodes, i)] = "other"
	}
	for i := range noExecute {
		slots.holders[slotName(NoExecute, allNodes, i)] = "other"
	}
	return slots
}

func TestWhoIsRefused(t *testing.T) {
	// By default 4 of 10 Nodes may have NoSchedule, and 1 may have NoExecute.
	for name, c := range map[string]struct {
		nodes  int
		others poolSlots
		effect Effect
		want   string
	}{
		"the last NoSchedule":         {10, holding(3, 1), NoSchedule, ""},
		"one NoSchedule too many":     {10, holding(4, 0), NoSchedule, Exhausted},
		"the first NoExecute":         {10, holding(3, 0), NoExecute, ""},
		"one NoExecute too many":      {10, holding(2, 1), NoExecute, Exhausted},
		"NoExecute in a storm":        {10, holding(4, 0), NoExecute, StormBrake},
		"NoExecute in a pool of one":  {1, holding(1, 0), NoExecute, ""},
		"NoSchedule in a pool of one": {1, holding(0, 0), NoSchedule, ""},
	} {
		try := attempt{request: Request{Config: Default()}, effect: c.effect}
		// With no rank and no pause, judge makes no request.
		refusal, err := (&Holder{timing: DefaultTiming()}).judge(t.Context(), try, c.nodes, c.others)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if refusal != nil {
			got = refusal.Reason
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheDelayGrowsWithRefusalsAndWithThePool(t *testing.T) {
	for _, c := range []struct {
		slots, refusals int
		longest         time.Duration
	}{
		{0, 0, 8 * time.Second}, {0, 1, 16 * time.Second}, {0, 2, 32 * time.Second}, {0, 1000, 32 * time.Second},
		{1000, 0, 33 * time.Second}, {1000, 2, 132 * time.Second},
	} {
		for range 50 {
			if got := DefaultTiming().retryDelay(attempt{refusals: c.refusals}, 5000, c.slots); got < c.longest/2 || got > c.longest {
				t.Fatalf("with %d slots and %d refusals it is %s, want %s to %s", c.slots, c.refusals, got, c.longest/2, c.longest)
			}
		}
	}
}

func TestAFaultThatCanClaimAsksOftenOnlyInASmallPool(t *testing.T) {
	timing := DefaultTiming()
	try := attempt{request: Request{Config: Default(), Rank: policy.RankFatal}, effect: NoSchedule, refusals: 50}
	for name, c := range map[string]struct {
		draw    func() time.Duration
		longest time.Duration
	}{
		"of 10 Nodes":           {func() time.Duration { return timing.retryDelay(try, 10, 4) }, 8650 * time.Millisecond},
		"of 5,000 and 10 slots": {func() time.Duration { return timing.retryDelay(try, 5000, 10) }, 33 * time.Second},
		"that is not counted":   {func() time.Duration { return timing.retryDelay(try, 0, 10) }, 33 * time.Second},
		"of 5,000 in a pause":   {func() time.Duration { return timing.pausedRefusal(try, 5000, FleetPause{}).RetryAfter }, 197 * time.Second},
	} {
		for range 50 {
			if got := c.draw(); got < c.longest/2 || got > c.longest {
				t.Fatalf("in a pool %s it is %s, want %s to %s", name, got, c.longest/2, c.longest)
			}
		}
	}
}

func TestOnlyAYoungClaimOfANodeWithNoSlotIsLive(t *testing.T) {
	claimed := slotName(NoSchedule, allNodes, 0)
	for name, c := range map[string]struct {
		claimant, age string
		live          bool
	}{
		"young":                       {"waiter", "19s", true},
		"old":                         {"waiter", "20s", false},
		"days old":                    {"waiter", "3d2h", false},
		"from a server that is ahead": {"waiter", "<invalid>", true},
		"served":                      {"holder", "1s", false},
	} {
		pool := parsePool(wholePool(allNodes), &table{Rows: []tableRow{
			{Cells: [3]string{claimOfSlot(claimed), c.claimant, c.age}},
			{Cells: [3]string{slotName(NoSchedule, allNodes, 1), "holder", "1h"}},
		}})
		pool.reserveClaimed("another", DefaultTiming().ClaimLife)
		if pool.isHeld(claimed) != c.live {
			t.Errorf("a claim that is %s keeps its slot: %t", name, !c.live)
		}
	}
}

func TestFreeIndexFindsTheLastOne(t *testing.T) {
	if got := holding(9, 10).freeIndex(NoSchedule, 10); got != 9 {
		t.Errorf("got %d", got)
	}
}
