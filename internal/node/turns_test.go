package node

import (
	"testing"
	"time"
)

func TestALargeFleetSpreadsItsTurnsOverTwoRounds(t *testing.T) {
	const nodes = 5000
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	inFirstHalf := 0
	for range nodes {
		var turns stormTurns
		first := turns.draw(start, nodes)
		second := turns.secondTurn().Sub(start)
		if first >= time.Minute || second < time.Minute || second >= 2*time.Minute {
			t.Fatalf("the turns come after %s and %s, want one in each of two minutes", first, second)
		}
		if again := turns.draw(start.Add(first), nodes); again != 0 {
			t.Fatalf("an agent that is refused in its turn waits for another, %s later", again)
		}
		if first < 30*time.Second {
			inFirstHalf++
		}
	}
	if inFirstHalf < 2000 || inFirstHalf > 3000 {
		t.Errorf("%d of %d agents have their turn in the first half of the round", inFirstHalf, nodes)
	}
}

func TestAClusterOfUnknownSizeHasNoTurns(t *testing.T) {
	var turns stormTurns
	if wait := turns.draw(time.Now(), 0); wait != 0 || !turns.secondTurn().IsZero() {
		t.Errorf("the agent waits for %s, and its Events until %s", wait, turns.secondTurn())
	}
}
