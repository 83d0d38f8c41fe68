package status

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/agents"
	"github.com/taintd/taintd/internal/drill"
	"github.com/taintd/taintd/internal/history"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/probes"
)

// A Node is what one agent has left on its Node.
type Node struct {
	Name string `json:"name"`
	// Reported is false if no agent has written state since the Node last booted, or
	// if that agent is known to have gone.
	Reported bool `json:"reported"`
	// Agent is nil unless something is known to be wrong with the agent.
	Agent *agents.Trouble `json:"agent,omitempty"`
	// Mode is empty if the state does not tell.
	Mode   string  `json:"mode,omitempty"`
	Taints []Taint `json:"taints"`
	// WouldTaint has the taints that only observe mode keeps off the Node.
	WouldTaint []Taint `json:"wouldTaint"`
	// Profiles names those that apply to the Node, in their order.
	Profiles []string `json:"profiles,omitempty"`
	// Findings has the worst first.
	Findings []Finding        `json:"findings"`
	Next     []nodestate.Next `json:"next"`
	Waiting  []nodestate.Wait `json:"waiting"`
	Pause    *Pause           `json:"pause,omitempty"`
	// Repair is nil while there is nothing to tell of a repair, a slot or a strike.
	Repair *repair.Status `json:"repair,omitempty"`
	// Drill is nil unless one runs.
	Drill *drill.Status `json:"drill,omitempty"`
	// LastEpisode is the latest in the Node's history, or nil.
	LastEpisode *history.Episode `json:"lastEpisode,omitempty"`

	// repairState says which groups' taints a repair holds.
	repairState repair.State
	// hasSummary is false if the agent is too old to say what comes next.
	hasSummary bool
}

// A Taint is one of the agent's taints, with its cause.
type Taint struct {
	corev1.Taint
	// Group is empty for the startup gate.
	Group string `json:"group,omitempty"`
	Why   string `json:"why"`
	// Drill is true if the taint is for a drill, and not for a fault.
	Drill bool `json:"drill,omitempty"`
}

// A Finding is a fault that counts, whether or not it has led to a taint.
type Finding struct {
	Check   string        `json:"check"`
	Subject string        `json:"subject,omitempty"`
	Status  probes.Status `json:"status"`
	Reason  string        `json:"reason"`
	// Remedy is empty if the fault has none, or if the agent is too old to say.
	Remedy probes.Remedy `json:"remedy,omitempty"`
	// Parts is the hardware that the fault is about, as last known.
	Parts []probes.Part `json:"parts,omitempty"`
	// Message has the figures of when the fault began. An earlier release may not have stored it.
	Message string `json:"message,omitempty"`
	// Latched is true if the fault counts until it is repaired or cleared.
	Latched bool `json:"latched,omitempty"`
}

// A Pause is an operator's pause of one Node.
type Pause struct {
	nodestate.Pause
	// Acknowledged is true once the agent has seen the pause.
	Acknowledged bool `json:"acknowledged"`
}

// describeNode describes one Node. The problems are those of annotations that cannot be read or believed.
func describeNode(view nodestate.View, pods agents.Pods, now time.Time) (node Node, problems []string) {
	trouble := agents.Diagnose(view, pods)
	node = Node{
		Name:     view.Name,
		Reported: !trouble.IsAbsent(),
		Agent:    trouble,
		Taints:   []Taint{},
		Findings: findingsIn(view),
		Next:     []nodestate.Next{},
		Waiting:  []nodestate.Wait{},
		Repair:   view.RepairStatus(),
		Drill:    view.State.ReportedDrill(),

		repairState: view.State.Repair,
	}
	if view.StateErr != nil {
		problems = append(problems, view.StateErr.Error())
	}
	for _, key := range view.Unconfirmed {
		problems = append(problems, "the state records the taint "+key+", which is left out: it is not confirmed as the agent's")
	}
	if summary := view.State.Summary; summary != nil {
		node.hasSummary = true
		node.Mode = summary.Mode
		node.Profiles = summary.Profiles
		node.Next = append(node.Next, summary.Next...)
		node.Waiting = append(node.Waiting, summary.Waiting...)
	}

	// A malformed pause comes with an error, and still counts.
	pause, err := nodestate.ReadPause(view.Annotations)
	if err != nil {
		problems = append(problems, err.Error())
	}
	if pause != nil && !pause.Expired(now) {
		node.Pause = &Pause{Pause: *pause, Acknowledged: view.State.ReportsPause()}
	}

	for _, taint := range view.Taints() {
		group, _ := view.Group(taint.Key)
		if view.IsDrill(taint) {
			node.Taints = append(node.Taints, Taint{Taint: taint, Group: group, Why: node.whyDrilled(), Drill: true})
			continue
		}
		why := whyTainted(view, group, taint.Value, node.findingsOf(group))
		node.Taints = append(node.Taints, Taint{Taint: taint, Group: group, Why: why})
	}
	node.WouldTaint = node.observedTaints(view)
	return node, problems
}

// findingsIn returns a finding for each track that counts as a fault, worst first.
func findingsIn(view nodestate.View) []Finding {
	findings := []Finding{}
	for _, track := range view.State.Tracks {
		if track.Held < probes.Warning {
			continue
		}
		finding := newFinding(track)
		if finding.Message == "" {
			finding.Message = messageFromCondition(view, finding)
		}
		findings = append(findings, finding)
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Compare(b.Status, a.Status)
	})
	return findings
}

func newFinding(track policy.Track) Finding {
	finding := Finding{
		Check:   track.Check,
		Subject: track.Subject,
		Status:  track.Held,
		Reason:  track.Reason,
		Remedy:  track.HeldRemedy(),
		Parts:   track.Parts,
		Message: track.Message,
	}
	for _, hold := range track.Holds {
		// A hold with no end is a latch.
		if hold.Until == 0 {
			finding.Latched = true
		}
		if hold.Reason == track.Reason {
			finding.Message = hold.Message
		}
	}
	return finding
}

// needsAttention reports whether there is anything to tell of the Node.
func (n Node) needsAttention() bool {
	hasFault := len(n.Taints) > 0 || len(n.Waiting) > 0 || len(n.Findings) > 0
	return hasFault || n.Drill != nil || n.Pause != nil || n.Repair != nil || n.hasAgentRow()
}

// findingsOf returns the findings of one group, worst first.
func (n Node) findingsOf(group string) []Finding {
	var findings []Finding
	for _, finding := range n.Findings {
		if policy.GroupOf(finding.Check) == group {
			findings = append(findings, finding)
		}
	}
	return findings
}
