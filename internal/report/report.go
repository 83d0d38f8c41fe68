// Package report is what `taintd check` prints and /status serves. Its JSON
// only ever gains fields.
package report

import (
	"github.com/taintd/taintd/internal/drill"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/probes"
)

// Report is the findings, and the taints that they lead to.
type Report struct {
	// Status is the worst among the findings that are not advisory.
	Status   probes.Status    `json:"status"`
	Findings []probes.Finding `json:"findings"`
	Taints   []Taint          `json:"taints"`
	// Observed are the taints that only observe mode holds back.
	Observed []Taint `json:"observed"`
	// Information is what `taintd check` found on the root filesystem of a host that has
	// no directory to watch. It counts for neither Status nor the taints.
	Information []probes.Finding `json:"information,omitempty"`
}

// A Taint has the key, value and effect that it would have on a Node.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect string `json:"effect"`
	// Drill is true for the taint of a drill.
	Drill bool `json:"drill,omitempty"`
}

func (t Taint) String() string { return t.Key + "=" + t.Value + ":" + t.Effect }

// Status is the Report of a running agent.
type Status struct {
	Report
	// Applied are the agent's taints as last seen on the Node.
	Applied []Taint `json:"applied"`
	Node    string  `json:"node"`
	Version string  `json:"version"`
	Mode    string  `json:"mode"`
	// Profiles names the profiles that apply to the Node, in their order.
	Profiles []string `json:"profiles"`
	// Writes is false with --dry-run or --standalone, and after yielding.
	Writes bool `json:"writes"`
	Ready  bool `json:"ready"`
	// Problems are what keeps the agent from being ready.
	Problems []string `json:"problems"`
	// Waiting has each effect that the budget holds back.
	Waiting []nodestate.Wait `json:"waiting"`
	// Next has what is coming for each tainted group, if anything is.
	Next []nodestate.Next `json:"next"`
	// Repair is where the Node is on its way from a fault back to service.
	Repair repair.Status `json:"repair"`
	// Drill is nil unless one runs.
	Drill *drill.Status `json:"drill,omitempty"`
	// Pause is nil unless the Node is paused.
	Pause *nodestate.Pause `json:"pause,omitempty"`
	// ConfigError is why the file's present content is not in force.
	ConfigError string `json:"configError,omitempty"`
}

// New makes the Report of a verdict.
func New(verdict policy.Verdict, prefix string) Report {
	// The lists are never nil, so that they are [] in JSON.
	r := Report{
		Status:   probes.OK,
		Findings: append([]probes.Finding{}, verdict.Findings...),
		Taints:   []Taint{},
		Observed: []Taint{},
	}
	for _, f := range r.Findings {
		if !f.Advisory {
			r.Status = max(r.Status, f.Status)
		}
	}
	for _, t := range verdict.Taints {
		r.Taints = append(r.Taints, newTaint(t, prefix))
	}
	for _, t := range verdict.Wanted {
		if !policy.Has(verdict.Taints, t.Group, t.Effect) {
			r.Observed = append(r.Observed, newTaint(t, prefix))
		}
	}
	return r
}

func newTaint(t policy.Taint, prefix string) Taint {
	return Taint{Key: prefix + t.Group, Value: t.Reason, Effect: string(t.Effect), Drill: t.Drill}
}

// ExitCode returns the code that a monitoring plugin would exit with.
func (r Report) ExitCode() int {
	switch r.Status {
	case probes.Warning:
		return 1
	case probes.Critical, probes.Fatal:
		return 2
	case probes.Unknown:
		return 3
	default:
		return 0
	}
}
