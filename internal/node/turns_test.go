package node

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/taintd/taintd/internal/policy"
)

func TestALargeFleetSpreadsItsTurnsOverTwoRounds(t *testing.T) {
	const nodes = 5000
	const earlyPartEnds = 53 * time.Second
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	early := 0
	for range nodes {
		turns := stormTurns{clock: clocktesting.NewFakePassiveClock(start), clusterNodes: nodes}
		turns.draw()
		fatal := turns.firstTurn(policy.RankFatal).Sub(start)
		remedy := turns.firstTurn(policy.RankRemedy).Sub(start)
		lesser := turns.firstTurn(policy.RankOther).Sub(start)
		second := turns.secondTurn().Sub(start)
		if fatal < 17*time.Second || fatal >= 35*time.Second || remedy >= earlyPartEnds || lesser >= 77*time.Second {
			t.Fatalf("the first turns come after %s, %s and %s", fatal, remedy, lesser)
		}
		if fatal > remedy || remedy > lesser {
			t.Fatalf("a worse fault comes later: after %s, %s and %s", fatal, remedy, lesser)
		}
		if second < 137*time.Second || second >= 497*time.Second {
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

func TestAnOverloadIsOverTwoRoundsAfterTheLastRefusal(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	turns := stormTurns{clock: clock, clusterNodes: 5000}
	if turns.isOverloaded() {
		t.Error("the server counts as overloaded before any refusal")
	}
	for range 2 {
		turns.draw()
		clock.Step(124 * time.Second)
		if !turns.isOverloaded() {
			t.Error("the overload is over early")
		}
	}
	clock.Step(time.Second)
	if turns.isOverloaded() {
		t.Error("the overload is not over")
	}
}
