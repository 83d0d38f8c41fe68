package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/nodestate"
)

// budgetEffects are the effects that need a slot, in the order in which a report has them.
var budgetEffects = []budget.Effect{budget.NoSchedule, budget.NoExecute, budget.Repair}

// A Usage is the budget of one effect in one pool, and who uses it.
type Usage struct {
	// Pool is a label selector. It is empty for the whole cluster.
	Pool budget.Pool `json:"pool"`
	// Nodes is the size of the pool.
	Nodes  int           `json:"nodes"`
	Effect budget.Effect `json:"effect"`
	// Configured is the count or share that Limit follows from. Both are
	// missing for slots of a pool that no agent is in any more.
	Configured string `json:"configured,omitempty"`
	Limit      *int   `json:"limit,omitempty"`
	Used       int    `json:"used"`
	// Holders names the Nodes that hold a slot.
	Holders []string `json:"holders"`
	// Waiting names the Nodes that wait for one.
	Waiting []string `json:"waiting"`
}

// A pool is what the agents and the slots tell of one pool.
type pool struct {
	// agentsWith counts the agents that have each limit of an effect. There is more
	// than one limit while a change of configuration rolls out.
	agentsWith map[budget.Effect]map[budget.Limit]int
	holders    map[budget.Effect][]string
	waiting    map[budget.Effect][]string
	// hasSelectedNode is true if a selected Node is in the pool, or holds a slot of it.
	hasSelectedNode bool
}

type pools map[budget.Pool]*pool

// ensure returns the named pool, which it adds if it is new.
func (all pools) ensure(name budget.Pool) *pool {
	if all[name] == nil {
		all[name] = &pool{
			agentsWith: map[budget.Effect]map[budget.Limit]int{},
			holders:    map[budget.Effect][]string{},
			waiting:    map[budget.Effect][]string{},
		}
	}
	return all[name]
}

// AddBudget adds the pools that the selected Nodes are in, or hold slots of. A
// share is of the whole pool, so it needs all of the cluster's Nodes.
func (r *Report) AddBudget(selected, allNodes []nodestate.View, slots []apiclient.Slot) {
	found := findPools(selected, allNodes, slots)
	// For the whole cluster, a pool is shown even if its slots are all of Nodes that are gone.
	wholeCluster := len(selected) == len(allNodes)
	for _, name := range slices.Sorted(maps.Keys(found)) {
		p := found[name]
		if !wholeCluster && !p.hasSelectedNode {
			continue
		}
		size := poolSize(name, allNodes)
		for _, effect := range budgetEffects {
			usage := p.usage(name, size, effect)
			// A pool in which no agent drains has no repair budget to show.
			if effect != budget.Repair || usage.Limit != nil || usage.Used > 0 {
				r.Budget = append(r.Budget, usage)
			}
		}
		if p.hasDifferentLimits() {
			warning := fmt.Sprintf("the agents of the pool %s have different budgets; the commonest is shown", poolName(name))
			r.Warnings = append(r.Warnings, warning)
		}
	}
}

// findPools returns every pool that an agent is in, or that has a slot.
func findPools(selected, allNodes []nodestate.View, slots []apiclient.Slot) pools {
	isSelected := map[string]bool{}
	for _, node := range selected {
		isSelected[node.Name] = true
	}
	found := pools{}
	for _, node := range allNodes {
		summary := node.State.Summary
		if summary == nil {
			continue
		}
		p := found.ensure(summary.Budget.Pool(node.Labels))
		p.addAgent(node.Name, summary)
		if isSelected[node.Name] {
			p.hasSelectedNode = true
		}
	}
	for _, slot := range slots {
		p := found.ensure(slot.Pool)
		p.holders[slot.Effect] = append(p.holders[slot.Effect], slot.Node)
		if isSelected[slot.Node] {
			p.hasSelectedNode = true
		}
	}
	return found
}

// addAgent records an agent's limits, and what it waits for.
func (p *pool) addAgent(nodeName string, summary *nodestate.Summary) {
	for _, wait := range summary.Waiting {
		effect := budget.Effect(wait.Effect)
		p.waiting[effect] = append(p.waiting[effect], nodeName)
	}
	waitsForRepair := waitsForRepairSlot(summary.Repair)
	if waitsForRepair {
		p.waiting[budget.Repair] = append(p.waiting[budget.Repair], nodeName)
	}
	for _, effect := range budgetEffects {
		limit := summary.Budget.Limit(effect)
		// An agent that does not drain records a repair limit of 0, and never asks for a slot.
		if effect == budget.Repair && limit == (budget.Limit{}) && !waitsForRepair {
			continue
		}
		if p.agentsWith[effect] == nil {
			p.agentsWith[effect] = map[budget.Limit]int{}
		}
		p.agentsWith[effect][limit]++
	}
}

func (p *pool) hasDifferentLimits() bool {
	for _, limits := range p.agentsWith {
		if len(limits) > 1 {
			return true
		}
	}
	return false
}

func (p *pool) usage(name budget.Pool, size int, effect budget.Effect) Usage {
	usage := Usage{
		Pool:    name,
		Nodes:   size,
		Effect:  effect,
		Used:    len(p.holders[effect]),
		Holders: append([]string{}, p.holders[effect]...),
		Waiting: append([]string{}, p.waiting[effect]...),
	}
	slices.Sort(usage.Holders)
	if len(p.agentsWith[effect]) > 0 {
		limit := p.commonestLimit(size, effect)
		usage.Configured = limit.String()
		usage.Limit = new(limit.Of(size))
	}
	return usage
}

// commonestLimit returns the limit that most of the pool's agents have. In a
// tie it returns the one that allows the effect on more Nodes.
func (p *pool) commonestLimit(size int, effect budget.Effect) budget.Limit {
	agentsWith := p.agentsWith[effect]
	return slices.MaxFunc(slices.Collect(maps.Keys(agentsWith)), func(a, b budget.Limit) int {
		return cmp.Or(
			cmp.Compare(agentsWith[a], agentsWith[b]),
			cmp.Compare(a.Of(size), b.Of(size)),
			// Of 1 and 10% in a pool of ten, the same one is shown each time.
			cmp.Compare(a.String(), b.String()),
		)
	})
}

// poolSize counts a pool's Nodes. It counts those with no agent too, as the agents do.
func poolSize(name budget.Pool, allNodes []nodestate.View) int {
	selector, err := labels.Parse(string(name))
	if err != nil {
		return 0
	}
	size := 0
	for _, node := range allNodes {
		if selector.Matches(labels.Set(node.Labels)) {
			size++
		}
	}
	return size
}

// poolName returns a pool's name as a table shows it.
func poolName(name budget.Pool) string {
	if name == "" {
		return "(all)"
	}
	return string(name)
}
