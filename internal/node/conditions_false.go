package node

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/policy"
)

// These are the reasons of a condition that is False. The budget has one for all its
// refusals but the fleet's pause, so that a change between them costs no write.
const (
	reasonNotTainted  = "NotTainted"
	reasonPaused      = "Paused"
	reasonFleetPaused = "FleetPaused"
	reasonBudget      = "HeldBackByBudget"
)

// When a pool with stormSlots or more is full, many Nodes have failed together. Those
// that are held back then wait for stormDelay before they spend a request on a reason.
const (
	stormSlots = 20
	stormDelay = time.Minute
)

// explainFalse gives a group's False condition another reason, if only a pause or the
// budget keeps it from being True. have is the condition on the Node.
func (p Plan) explainFalse(want *corev1.NodeCondition, have corev1.NodeCondition, group string, now time.Time) {
	fault := "taintd has found a fault of " + group + ", and has no NoSchedule taint for it because "
	if slices.Contains(p.PausedGroups, group) {
		want.Reason = reasonPaused
		want.Message = fault + "this node is paused"
		return
	}
	if !slices.Contains(p.heldGroups, group) {
		return
	}
	switch {
	case have.Status == corev1.ConditionFalse && !p.refusal.isWorthAWrite(now):
		want.Reason = have.Reason
		want.Message = have.Message
	case p.refusal != nil && p.refusal.Reason == budget.FleetPaused:
		want.Reason = reasonFleetPaused
		want.Message = fault + "the fleet is paused"
	default:
		want.Reason = reasonBudget
		want.Message = fault + "the budget has no slot for this node"
	}
}

// isWorthAWrite reports whether the refusal is to be told in a write of the conditions
// that is made for it alone. r is nil while the budget has not answered.
func (r *refusal) isWorthAWrite(now time.Time) bool {
	if r == nil || now.Before(r.secondTurn) {
		return false
	}
	mayBeStorm := r.answer.Temporary || r.answer.Slots >= stormSlots || r.Reason == budget.Unreadable
	return !mayBeStorm || now.Sub(r.Since) >= stormDelay
}

// groupsWithNoSchedule leaves out a drill, which no condition tells of.
func groupsWithNoSchedule(taints []policy.Taint) []string {
	var groups []string
	for _, taint := range taints {
		if taint.Effect == policy.NoSchedule && !taint.Drill {
			groups = append(groups, taint.Group)
		}
	}
	return groups
}
