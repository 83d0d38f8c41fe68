package status

import (
	"time"

	"github.com/taintd/taintd/internal/cli/agents"
	"github.com/taintd/taintd/internal/text"
)

// hasAgentRow reports whether the Node is in the table of agents. One that has never
// had an agent is only counted, since it may not be meant to have one.
func (n Node) hasAgentRow() bool {
	return n.Agent != nil && n.Agent.Cause != agents.NotReported
}

// agentCells are the cells that the Nodes of one row in the table of agents share.
type agentCells struct {
	agent   string
	message string
}

// agentRows lets Nodes with the same trouble share a row, since one bad file reaches them all.
func (r Report) agentRows(now time.Time) [][]string {
	var troubled nodeGroups[agentCells]
	earliest := map[agentCells]time.Time{}
	for _, node := range r.Nodes {
		if !node.hasAgentRow() {
			continue
		}
		cells := agentCells{agent: describeAgent(node.Agent), message: node.Agent.Message}
		troubled.add(cells, node.Name)
		since := node.Agent.Since
		if !since.IsZero() && (earliest[cells].IsZero() || since.Before(earliest[cells])) {
			earliest[cells] = since
		}
	}
	var rows [][]string
	for _, cells := range troubled.keys {
		rows = append(rows, []string{text.Some(troubled.names[cells]), cells.agent, age(earliest[cells], now), cells.message})
	}
	return rows
}

// describeAgent returns the cell of the column AGENT.
func describeAgent(trouble *agents.Trouble) string {
	switch {
	case trouble.IsAbsent():
		return "no agent"
	case trouble.Cause == agents.BadConfig:
		return "bad file"
	}
	return "crashing"
}
