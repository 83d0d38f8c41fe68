package agent

import (
	"maps"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
)

// plan returns the verdict as the Node should get it.
func (a *Agent) plan(now moment) node.Plan {
	if a.node == nil {
		return node.Plan{Attempts: a.writerStatus.Attempts}
	}
	taints := a.plannedWithDrill()
	rank := a.rankOf(taints)
	pausedGroups := a.pausedGroups(a.plannedTaints())
	// The gate stays shut on a fault that a pause hides, unless the operator has released the Node.
	pauseHidesFault := len(pausedGroups) > 0 && !a.pause.Release
	return node.Plan{
		Node:         a.node,
		Stored:       a.stored.state,
		Attempts:     a.writerStatus.Attempts,
		Ownership:    a.ownership(),
		Taints:       taints,
		Rank:         rank,
		KeepsSlot:    a.repair.decision.KeepsSlot && rank != policy.RankDrill,
		OpenGate:     a.verdict.Settled && !pauseHidesFault,
		Budget:       a.Config.BudgetInForce(),
		CustomGroups: a.customGroups,
		AllReported:  a.verdict.Reported,
		Paused:       a.pause != nil,
		PausedGroups: pausedGroups,
		Yielded:      a.handover.yielded,
		Cleared:      a.clearDone != "",
		Resumed:      a.hasExpiredPause(now),
		Agent:        a.Self,
		State:        a.state,
		Repair:       a.repair.state,
		RepairStatus: a.repairSummary(),
		Mode:         string(a.Config.Mode),
		Observed:     a.Config.ObservedChecks(),
		EvictionOff:  a.Config.EvictionOff(),
		Notes:        a.notes(now),
		Next:         a.upcoming(),
		EndedEpisode: a.repair.lastEnded,

		GroupedChecks:  a.Config.GroupedChecks(),
		SelectorLabels: a.Config.SelectorLabels(),
		Profiles:       a.Config.Profiles,

		Drill:         a.drill.state,
		DrillStatus:   a.drillStatus(),
		AnsweredDrill: a.answeredDrillRequest(),
	}
}

// rankOf returns the rank under which the Node holds or asks for a slot.
func (a *Agent) rankOf(planned []policy.Taint) policy.Rank {
	rank := policy.NoRank
	for _, taint := range planned {
		if taint.Drill {
			rank = policy.RankDrill
		} else if taint.Effect == policy.NoSchedule {
			return a.verdict.Rank
		}
	}
	return rank
}

// ownership tells this agent's taints from those of others.
func (a *Agent) ownership() nodestate.Ownership {
	recorded := maps.Clone(a.stored.state.Keys)
	for _, key := range a.writerStatus.ForeignKeys {
		delete(recorded, key)
	}
	return nodestate.Ownership{
		Prefix:      a.Config.TaintPrefix,
		Gate:        a.Config.StartupTaint,
		FormerGates: a.Config.FormerStartupTaints,
		Recorded:    recorded,
		Custom:      a.pastCustomGroups,
	}
}

// appliedTaints returns this agent's taints as last seen on the Node. It leaves out
// that of a drill, which no decision about a real fault may rest on.
func (a *Agent) appliedTaints() []policy.Taint {
	return slices.DeleteFunc(a.taintsOnNode(), func(taint policy.Taint) bool { return taint.Drill })
}

// plannedTaints returns the verdict's taints, less what a pause holds back.
func (a *Agent) plannedTaints() []policy.Taint {
	if a.pause == nil {
		return a.verdict.Taints
	}
	if a.pause.Release {
		return nil
	}
	return policy.WhilePaused(a.verdict.Taints, a.appliedTaints())
}

// pausedGroups returns the groups whose NoSchedule a pause keeps off the Node.
func (a *Agent) pausedGroups(planned []policy.Taint) []string {
	if a.pause == nil {
		return nil
	}
	var groups []string
	for _, taint := range a.verdict.Taints {
		if taint.Effect == policy.NoSchedule && !policy.Has(planned, taint.Group, taint.Effect) {
			groups = append(groups, taint.Group)
		}
	}
	return groups
}

// upcoming returns the changes that the verdict foresees, with their times on the wall clock.
func (a *Agent) upcoming() []nodestate.Next {
	var upcoming []nodestate.Next
	for _, next := range a.verdict.Next {
		at := a.bootTime.Add(next.At).Round(time.Second)
		upcoming = append(upcoming, nodestate.Next{Group: next.Group, Action: next.Action, At: at})
	}
	return upcoming
}
