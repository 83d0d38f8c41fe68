package node

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
)

// budgetedEffects are those that need a slot, weakest first.
var budgetedEffects = []policy.Effect{policy.NoSchedule, policy.NoExecute}

func (p Plan) request() budget.Request {
	return budget.Request{
		Node:      p.Node.Name,
		UID:       p.Node.UID,
		Pool:      p.Budget.Pool(p.Node.Labels),
		Config:    p.Budget,
		Rank:      p.Rank,
		KeepsSlot: p.KeepsSlot,
	}
}

// effects returns those effects of the plan that need a slot.
func (p Plan) effects() []budget.Effect {
	var effects []budget.Effect
	for _, effect := range budgetedEffects {
		if hasEffect(p.Taints, effect) {
			effects = append(effects, budget.Effect(effect))
		}
	}
	return effects
}

// standingEffects returns those effects of the plan that need a slot, and that the Node has already.
func (p Plan) standingEffects() []budget.Effect {
	applied := p.applied()
	return slices.DeleteFunc(p.effects(), func(effect budget.Effect) bool { return !hasEffect(applied, policy.Effect(effect)) })
}

// effectsToKeep returns the effects whose slots a version of the Node may not
// give back. A condition that could not be set to False can still get the node
// replaced, so it keeps the NoSchedule slot.
func (p Plan) effectsToKeep(n *corev1.Node) []budget.Effect {
	effects := p.effects()
	if len(effects) == 0 && hasTrueCondition(n) {
		return []budget.Effect{budget.NoSchedule}
	}
	return effects
}

// newEffect returns the effect that the plan needs a new slot for, or "". If
// there are two, it returns the weaker.
func (p Plan) newEffect() policy.Effect {
	applied := p.applied()
	for _, effect := range budgetedEffects {
		if hasEffect(p.Taints, effect) && !hasEffect(applied, effect) {
			return effect
		}
	}
	return ""
}

// heldBack returns the plan with the next weaker taints in place of an effect that
// has no slot. why is nil if the budget has not answered yet.
func (p Plan) heldBack(why *refusal) Plan {
	effect := p.newEffect()
	if why != nil && why.givesWay {
		effect = policy.NoSchedule
	}
	if effect == policy.NoSchedule {
		p.heldGroups = groupsWithNoSchedule(p.Taints)
	}
	p.Taints = policy.Downgrade(p.Taints, effect)
	p.refusal = why

	// The startup gate keeps pods off a sick Node just as NoSchedule would. So it
	// opens if the pool is full, but not while the Node may yet get a slot. A drill never holds it.
	poolIsFull := why != nil && why.Reason == budget.Exhausted && !why.answer.Temporary && !why.answer.MayHaveRoom
	if effect != policy.NoExecute && !poolIsFull && p.Rank != policy.RankDrill {
		p.OpenGate = false
	}
	return p
}

// strongTaintsNotIn returns those NoSchedule and NoExecute taints that others lacks.
func strongTaintsNotIn(taints, others []policy.Taint) []policy.Taint {
	var missing []policy.Taint
	for _, taint := range taints {
		if taint.Effect != policy.PreferNoSchedule && !policy.Has(others, taint.Group, taint.Effect) {
			missing = append(missing, taint)
		}
	}
	return missing
}

func hasEffect(taints []policy.Taint, effect policy.Effect) bool {
	return slices.ContainsFunc(taints, func(t policy.Taint) bool { return t.Effect == effect })
}

func hasTrueCondition(n *corev1.Node) bool {
	for _, condition := range n.Status.Conditions {
		if condition.Status == corev1.ConditionTrue && nodestate.IsOwnCondition(condition.Type) {
			return true
		}
	}
	return false
}
