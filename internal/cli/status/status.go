// Package status tells, from Nodes, slots and the agent's pods, what the agents have done
// and will do. It makes no requests.
package status

import (
	"time"

	"github.com/taintd/taintd/internal/cli/agents"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/text"
)

// A Report is what `status` prints. Its JSON only ever gains fields.
type Report struct {
	Counts      Counts       `json:"counts"`
	Nodes       []Node       `json:"nodes"`
	Budget      []Usage      `json:"budget"`
	Slots       []Slot       `json:"slots"`
	FleetPauses []FleetPause `json:"fleetPauses"`
	Profiles    []ProfileSet `json:"profiles,omitempty"`
	Warnings    []string     `json:"warnings,omitempty"`

	// program is "taintd" or "kubectl taintd", for the commands that the table suggests.
	program string
}

// SetProgram says how the operator calls the commands, for those that the report suggests.
func (r *Report) SetProgram(program string) {
	r.program = program
}

// Counts counts the selected Nodes, whether or not the report lists them.
type Counts struct {
	Nodes   int `json:"nodes"`
	Tainted int `json:"tainted"`
	Waiting int `json:"waiting"`
	Paused  int `json:"paused"`
	NoAgent int `json:"noAgent"`
	// BadConfig and Crashing count such agents, whether or not they also count as NoAgent.
	BadConfig int `json:"badConfig"`
	Crashing  int `json:"crashing"`
	// WouldTaint counts the Nodes that only observe mode keeps a taint off.
	WouldTaint int `json:"wouldTaint"`
	// Drills counts the Nodes on which a drill runs. One that has its taint also counts as Tainted.
	Drills int `json:"drills"`
	// UnderRepair counts the Nodes that are draining, repairing or verifying.
	UnderRepair int `json:"underRepair"`
	Quarantined int `json:"quarantined"`
}

// New describes the Nodes. Those with nothing to tell are only counted, unless listAll is set.
func New(nodes []nodestate.View, prefixes nodestate.Prefixes, pods agents.Pods, listAll bool, now time.Time) Report {
	// Every list in the report starts empty, so that none is null in JSON.
	report := Report{Nodes: []Node{}, Budget: []Usage{}, Slots: []Slot{}, FleetPauses: []FleetPause{}}
	var problems nodeGroups[string]
	var all []Node
	for _, node := range nodes {
		described, nodeProblems := describeNode(prefixes.Confirm(node), pods, now)
		for _, problem := range nodeProblems {
			problems.add(problem, node.Name)
		}
		report.Counts.add(described)
		all = append(all, described)
		if listAll || described.needsAttention() {
			// A history is large, so it is read only for a Node that is listed.
			if episode, found := node.LastEpisode(); found {
				described.LastEpisode = &episode
			}
			report.Nodes = append(report.Nodes, described)
		}
	}
	report.Profiles = profileSets(all)
	for _, problem := range problems.keys {
		report.Warnings = append(report.Warnings, text.Some(problems.names[problem])+": "+problem)
	}
	return report
}

func (c *Counts) add(node Node) {
	c.Nodes++
	if len(node.Taints) > 0 {
		c.Tainted++
	}
	if len(node.Waiting) > 0 {
		c.Waiting++
	}
	if node.Pause != nil {
		c.Paused++
	}
	if !node.Reported {
		c.NoAgent++
	}
	if node.Agent.Has(agents.BadConfig) {
		c.BadConfig++
	}
	if node.Agent.Has(agents.Crashing) {
		c.Crashing++
	}
	if len(node.WouldTaint) > 0 {
		c.WouldTaint++
	}
	if node.Drill != nil {
		c.Drills++
	}
	if node.isUnderRepair() {
		c.UnderRepair++
	}
	if node.stage() == repair.Quarantined {
		c.Quarantined++
	}
}

// nodeGroups gathers the names of Nodes that have something in common, so that
// they can share a line.
type nodeGroups[K comparable] struct {
	// keys are in the order in which they were first added.
	keys  []K
	names map[K][]string
}

func (g *nodeGroups[K]) add(key K, nodeName string) {
	if g.names == nil {
		g.names = map[K][]string{}
	}
	if len(g.names[key]) == 0 {
		g.keys = append(g.keys, key)
	}
	g.names[key] = append(g.names[key], nodeName)
}
