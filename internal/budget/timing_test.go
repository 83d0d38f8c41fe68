package budget

import (
	"testing"
	"time"
)

func TestClaimsLiveLongerInALargePool(t *testing.T) {
	for slots, want := range map[int]time.Duration{0: 20 * time.Second, 199: 20 * time.Second, 200: 100 * time.Second, 1650: 100 * time.Second} {
		if got := DefaultTiming().ClaimLifeIn(slots); got != want {
			t.Errorf("with %d slots a claim lives for %s, want %s", slots, got, want)
		}
	}
}

func TestSlotsAreReadLessOftenInALargeCluster(t *testing.T) {
	for nodes, want := range map[int]time.Duration{0: time.Minute, 1000: time.Minute, 5000: 5 * time.Minute} {
		if got := DefaultTiming().recheckIn(nodes); got != want {
			t.Errorf("with %d Nodes a slot is read after %s, want %s", nodes, got, want)
		}
	}
}
