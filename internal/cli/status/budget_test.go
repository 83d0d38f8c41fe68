package status

import (
	"testing"

	"github.com/taintd/taintd/internal/budget"
)

func TestOfTwoLimitsThatComeToTheSameCountOneIsAlwaysShown(t *testing.T) {
	p := pools{}.ensure("")
	p.agentsWith[budget.NoSchedule] = map[budget.Limit]int{{Value: 1}: 5, {Share: true, Value: 10}: 5}
	// The order of a map changes from one loop to the next.
	for range 200 {
		if got := p.usage("", 10, budget.NoSchedule).Configured; got != "10%" {
			t.Fatalf("the limit is %s, want 10%%", got)
		}
	}
}
