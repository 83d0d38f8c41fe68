package status

import (
	"testing"
	"time"

	"github.com/taintd/taintd/internal/cli/agents"
)

func TestASharedRowOfAgentsHasTheEarliestTimeThatIsKnown(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	var report Report
	for _, since := range []time.Time{now.Add(-9 * time.Hour), {}, now.Add(-time.Minute), {}} {
		trouble := &agents.Trouble{Cause: agents.PodGone, Since: since, Message: "the pod is gone"}
		report.Nodes = append(report.Nodes, Node{Name: "a", Agent: trouble})
	}
	const sinceColumn = 2
	if rows := report.agentRows(now); len(rows) != 1 || rows[0][sinceColumn] != "9h" {
		t.Errorf("got %q, want one row that is 9h old", rows)
	}
}
