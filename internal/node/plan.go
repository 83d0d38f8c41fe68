package node

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/drill"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/tainter"
)

// errOutdated ends an attempt that needs a new plan: either the Node changed in a
// way that the verdict depends on, or a weaker plan interrupted it.
var errOutdated = errors.New("the Node changed since the verdict")

// A Plan says what one version of the Node should carry. Nothing that it refers
// to may be changed once it is submitted.
type Plan struct {
	// Node is the version that the verdict was reached on. With none, nothing is written.
	Node *corev1.Node
	// Stored is the state that this version has.
	Stored nodestate.State
	// Attempts is copied from the last Status that the agent has taken in. The
	// Writer acts only on a plan that knows of all its attempts.
	Attempts uint64

	Ownership nodestate.Ownership
	Taints    []policy.Taint
	// Rank is that of the worst fault, or NoRank if Taints has no NoSchedule.
	Rank policy.Rank
	// KeepsSlot keeps the Node from giving its slot to a worse fault.
	KeepsSlot bool
	// OpenGate removes the startup gate.
	OpenGate bool
	// Budget limits the taints.
	Budget budget.Config
	// CustomGroups get a condition each, beside the groups that are always on.
	CustomGroups []string
	// GroupedChecks is only stored, in the summary.
	GroupedChecks []string
	// SelectorLabels are the keys of the labels that choose the Node's profiles.
	SelectorLabels []string

	// AllReported is true once every check has reported.
	AllReported bool
	// Paused is true while an operator's pause is in force. Taints allows for it already.
	Paused bool
	// PausedGroups are those whose NoSchedule the pause keeps off the Node.
	PausedGroups []string
	// Yielded is true while a younger agent has the Node. The Writer then only
	// gives back slots that the Node has no use for.
	Yielded bool
	// Cleared removes the operator's request to clear, which the agent has carried out.
	Cleared bool
	// Resumed removes a pause whose time is up.
	Resumed bool
	// AnsweredDrill is the request for a drill to remove from the Node, or "".
	AnsweredDrill string

	// Agent, State, Repair and Drill are stored, for the next agent to carry on from.
	Agent  nodestate.AgentID
	State  policy.State
	Repair repair.State
	Drill  drill.State
	// The fields from here to Next are only stored, in the summary.
	RepairStatus *repair.Status
	DrillStatus  *drill.Status
	Mode         string
	Profiles     []string
	Observed     []string
	EvictionOff  bool
	Notes        nodestate.Notes
	Next         []nodestate.Next

	// EndedEpisode is the last that has ended, if any. Its last actions are in no
	// state, and still get their Events.
	EndedEpisode *repair.Episode

	// refusal is set by the Writer, in its copy, if the budget holds back an effect.
	refusal *refusal
	// heldGroups is set by the Writer, in its copy, to the groups whose NoSchedule has no slot.
	heldGroups []string
	// fence is set by the Writer, in its copy, before it gives back a slot.
	fence string
	// extent is set by the Writer, in its copy, after the server has refused a write.
	extent extent
	// foreignKeys is set by the Writer, in its copy, from its Status.
	foreignKeys []string
}

// wantedTaints returns the taints of the agent's that the Node should carry.
func (p Plan) wantedTaints() []corev1.Taint {
	var wanted []corev1.Taint
	for _, t := range p.Taints {
		wanted = append(wanted, corev1.Taint{Key: p.Ownership.Key(t.Group), Value: t.Reason, Effect: corev1.TaintEffect(t.Effect)})
	}
	if p.OpenGate {
		return wanted
	}
	for _, t := range p.Node.Spec.Taints {
		if p.Ownership.IsGate(t.Key) {
			wanted = append(wanted, t)
		}
	}
	return wanted
}

// applied returns the taints that the agent has on the plan's Node for its groups.
func (p Plan) applied() []policy.Taint {
	return p.Ownership.Applied(p.Node)
}

// taintsAreOn reports whether a Node has exactly the wanted taints of the agent's.
func (p Plan) taintsAreOn(n *corev1.Node) bool {
	return sameTaints(p.wantedTaints(), p.Ownership.Taints(n))
}

// waiting returns the effect that the budget holds back, if any, in the form that is stored.
func (p Plan) waiting() []nodestate.Wait {
	if p.refusal == nil {
		return nil
	}
	return []nodestate.Wait{p.refusal.Wait}
}

// state returns what is to be stored.
func (p Plan) state() nodestate.State {
	state := nodestate.State{
		Agent: p.Agent,
		Keys:  map[string]string{},
		Fence: p.Stored.Fence,
		Summary: &nodestate.Summary{
			Mode:         p.Mode,
			Profiles:     p.Profiles,
			Observed:     p.Observed,
			EvictionOff:  p.EvictionOff,
			Prefix:       p.Ownership.Prefix,
			StartupTaint: p.Ownership.GateToRecord(p.Node, p.Stored),
			Budget:       p.Budget,
			Paused:       p.Paused,
			Custom:       p.CustomGroups,
			Grouped:      p.GroupedChecks,
			Next:         p.Next,
			Waiting:      p.waiting(),
			Repair:       p.RepairStatus,
			Drill:        p.DrillStatus,
			Notes:        p.Notes,
		},
		Repair:     p.Repair,
		Drill:      p.Drill,
		DrillGroup: p.drillGroup(),
		State:      p.State,
	}
	if p.fence != "" {
		state.Fence = p.fence
	}
	// A taint that the agent may not remove may still be its own, of a former prefix that
	// the admission policy lacks. Its record stays, so that the next agent can try again.
	for _, t := range p.Node.Spec.Taints {
		group, recorded := p.Stored.Keys[t.Key]
		if recorded && t.TimeAdded != nil && strings.HasSuffix(t.Key, group) && slices.Contains(p.foreignKeys, t.Key) {
			state.Keys[t.Key] = group
		}
	}
	for _, t := range p.Taints {
		state.Keys[p.Ownership.Key(t.Group)] = t.Group
	}
	return state
}

// isUrgent reports whether the plan changes taints, answers an operator, or stores what a repair waits for.
func (p Plan) isUrgent() bool {
	answersOperator := p.Cleared || p.Resumed || p.Paused != p.Stored.ReportsPause()
	if answersOperator || !p.taintsAreOn(p.Node) {
		return true
	}
	return p.Repair.Serial != p.Stored.Repair.Serial && p.changesState()
}

func (p Plan) changesState() bool {
	// A state that cannot be encoded counts as changed, so that the write reports the error.
	encoded, _, err := p.encodeState(p.Node)
	return err != nil || (encoded != "" && encoded != p.Node.Annotations[nodestate.StateAnnotation])
}

// changeFor returns the plan as the tainter takes it, for a version of the Node.
func (p Plan) changeFor(n *corev1.Node) (tainter.Change, error) {
	if !p.holdsFor(n) {
		return tainter.Change{}, errOutdated
	}
	encoded, _, err := p.encodeState(n)
	if err != nil {
		return tainter.Change{}, err
	}
	change := tainter.Change{Owns: p.Ownership.Owns, Taints: p.wantedTaints(), Redated: p.redatedTaints(), Annotations: map[string]string{}}
	// With no state there is no fence, so the write stays conditional on the Node's version.
	if encoded != "" {
		change.Annotations[nodestate.StateAnnotation] = encoded
		change.Basis = p.basis()
	}
	if p.Cleared {
		change.Annotations[nodestate.ClearAnnotation] = ""
	}
	if p.Resumed {
		change.Annotations[nodestate.PauseAnnotation] = ""
	}
	return change, nil
}

// basis names the annotations and labels that the verdict depends on.
func (p Plan) basis() *tainter.Basis {
	basis := &tainter.Basis{
		Annotations: []string{nodestate.StateAnnotation, nodestate.ClearAnnotation, nodestate.PauseAnnotation},
		Labels:      slices.Concat(nodestate.ControlPlaneLabels(), p.SelectorLabels),
	}
	if p.Budget.PoolLabel != "" {
		basis.Labels = append(basis.Labels, p.Budget.PoolLabel)
	}
	return basis
}

// holdsFor reports whether a newer version of the Node differs from the plan's
// in nothing that the verdict depends on.
func (p Plan) holdsFor(n *corev1.Node) bool {
	basis := p.basis()
	return n.UID == p.Node.UID &&
		nodestate.SameValues(basis.Annotations, n.Annotations, p.Node.Annotations) &&
		nodestate.SameValues(basis.Labels, n.Labels, p.Node.Labels) &&
		sameTaints(p.Ownership.Taints(n), p.Ownership.Taints(p.Node))
}

// taintsNotIn returns those of taints that others lacks, by key, value and effect.
func taintsNotIn(taints, others []corev1.Taint) []corev1.Taint {
	var missing []corev1.Taint
	for _, taint := range taints {
		isSame := func(other corev1.Taint) bool { return taint.MatchTaint(&other) && taint.Value == other.Value }
		if !slices.ContainsFunc(others, isSame) {
			missing = append(missing, taint)
		}
	}
	return missing
}

func sameTaints(a, b []corev1.Taint) bool {
	return len(a) == len(b) && len(taintsNotIn(a, b)) == 0
}
