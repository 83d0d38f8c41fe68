package node

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestALargeFleetSpreadsItsTurnsOverTwoRounds(t *testing.T) {
	const nodes = 5000
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	inFirstHalf := 0
	for range nodes {
		clock := clocktesting.NewFakePassiveClock(start)
		turns := stormTurns{clock: clock, clusterNodes: nodes}
		turns.draw()
		first := turns.firstTurn().Sub(start)
		second := turns.secondTurn().Sub(start)
		if first < 5*time.Second || first >= 75*time.Second || second < 110*time.Second || second >= 250*time.Second {
			t.Fatalf("the turns come after %s and %s", first, second)
		}
		if first < 40*time.Second {
			inFirstHalf++
		}

		clock.SetTime(start.Add(first))
		turns.draw()
		if again := turns.firstTurn().Sub(start); again != first {
			t.Fatalf("an agent that is refused in its turn after %s gets another, after %s", first, again)
		}
	}
	if inFirstHalf < 2000 || inFirstHalf > 3000 {
		t.Errorf("%d of %d agents have their turn in the first half of the round", inFirstHalf, nodes)
	}
}

func TestAClusterOfUnknownSizeHasNoTurns(t *testing.T) {
	turns := stormTurns{clock: clocktesting.NewFakePassiveClock(time.Now())}
	turns.draw()
	if turns.inStorm() {
		t.Errorf("the agent waits until %s", turns.secondTurn())
	}
}
