package node

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/taintd/taintd/internal/policy"
)

func TestALargeFleetSpreadsItsTurnsOverTwoRounds(t *testing.T) {
	const nodes = 5000
	const earlyPartEnds = 47 * time.Second
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	early := 0
	for range nodes {
		turns := stormTurns{clock: clocktesting.NewFakePassiveClock(start), clusterNodes: nodes}
		turns.draw()
		fatal := turns.firstTurn(policy.RankFatal).Sub(start)
		remedy := turns.firstTurn(policy.RankRemedy).Sub(start)
		lesser := turns.firstTurn(policy.RankOther).Sub(start)
		second := turns.secondTurn().Sub(start)
		if fatal < 5*time.Second || fatal >= 26*time.Second || remedy >= earlyPartEnds || lesser >= 75*time.Second {
			t.Fatalf("the first turns come after %s, %s and %s", fatal, remedy, lesser)
		}
		if fatal > remedy || remedy > lesser {
			t.Fatalf("a worse fault comes later: after %s, %s and %s", fatal, remedy, lesser)
		}
		if second < 110*time.Second || second >= 250*time.Second {
			t.Fatalf("the second turn comes after %s", second)
		}
		if lesser < earlyPartEnds {
			early++
		}
	}
	if early < 1400 || early > 1900 {
		t.Errorf("%d of %d lesser faults have their turn in the early part, want about a third", early, nodes)
	}
}

func TestAnAgentThatIsRefusedInItsTurnGetsNoOther(t *testing.T) {
	clock := clocktesting.NewFakePassiveClock(time.Now())
	turns := stormTurns{clock: clock, clusterNodes: 5000}
	turns.draw()
	first := turns.firstTurn(policy.RankOther)
	clock.SetTime(first)
	turns.draw()
	if again := turns.firstTurn(policy.RankOther); !again.Equal(first) {
		t.Errorf("the turn has moved by %s", again.Sub(first))
	}
}

func TestAClusterOfUnknownSizeHasNoTurns(t *testing.T) {
	turns := stormTurns{clock: clocktesting.NewFakePassiveClock(time.Now())}
	turns.draw()
	if turns.inStorm() {
		t.Errorf("the agent waits until %s", turns.secondTurn())
	}
}
