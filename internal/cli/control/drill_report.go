package control

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/drill"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/internal/units"
)

// A DrillResult is what has come of a drill. It is one of these, or a drill.Hold.
type DrillResult string

// These are the results.
const (
	DrillTainted DrillResult = "tainted"
	// DrillWaiting means that the budget holds the taint back.
	DrillWaiting DrillResult = "waiting"
	// DrillStarted means that the agent has the drill, and has not written its taint yet.
	DrillStarted DrillResult = "started"
	// DrillEnded means that the drill was over by the time that the Node was read.
	DrillEnded DrillResult = "ended"
)

// A DrillReport is what `drill` prints. Its JSON only ever gains fields.
type DrillReport struct {
	Node    string      `json:"node"`
	Check   string      `json:"check"`
	Seconds int32       `json:"seconds"`
	Result  DrillResult `json:"result"`
	// Detail is for people.
	Detail string `json:"detail"`
	// Until is by the Node's clock. It is zero once the drill has ended.
	Until time.Time `json:"until,omitzero"`
}

// waitPhrases says why a drill gets no slot, by the reason of its wait.
var waitPhrases = map[string]string{
	budget.Exhausted:      "no NoSchedule slot of the pool is free",
	budget.FleetPaused:    "the fleet is paused",
	budget.Unreadable:     "the agent cannot read the budget",
	budget.PolicyOutdated: "the admission policy is of an earlier release; apply this version's manifest or chart",
}

// newDrillReport describes a Node that has the answer to the request.
func newDrillReport(view nodestate.View, request drill.Request) DrillReport {
	report := DrillReport{Node: view.Name, Check: request.Check, Seconds: request.Seconds}
	running := view.State.ReportedDrill()
	if running == nil || running.ID != request.ID {
		report.Result = DrillEnded
		report.Detail = "It has ended already."
		return report
	}
	report.Until = running.Until
	report.Result, report.Detail = describeDrill(view, *running)
	return report
}

func describeDrill(view nodestate.View, running drill.Status) (DrillResult, string) {
	held := DrillResult(running.Hold)
	switch running.Hold {
	case drill.Observed:
		return held, "The check is in observe mode, so the drill adds no taint. It shows in Events and metrics, and sets off no alert."
	case drill.Paused:
		return held, "The Node is paused, so the drill adds no taint unless the pause ends first."
	case drill.Outranked:
		return held, fmt.Sprintf("The Node has a real fault of %s, which comes first, so the drill adds no taint while that lasts.", policy.GroupOf(running.Check))
	}
	if taint, found := drillTaint(view); found {
		return DrillTainted, fmt.Sprintf("The Node has %s, and takes no new pods. None is evicted.", taint.ToString())
	}
	if wait, found := view.State.ReportedWait(policy.NoSchedule); found {
		return DrillWaiting, fmt.Sprintf("The budget holds its taint back (%s): %s.", wait.Reason, waitPhrases[wait.Reason])
	}
	return DrillStarted, "The agent has not written its taint yet."
}

// Table returns the report as text for a terminal. program is how the operator calls the commands.
func (r DrillReport) Table(program string) string {
	var page text.Page
	page.Line(fmt.Sprintf("A drill of %s has started on %s.", r.Check, r.Node))
	page.Line(r.Detail)
	if r.Result == DrillEnded {
		return page.String()
	}
	ending := fmt.Sprintf("It ends by itself after %s.", units.FormatDuration(time.Duration(r.Seconds)*time.Second))
	if r.Seconds > 1 {
		// `clear` would end it too, but also forgets the check's real faults and strikes.
		ending += fmt.Sprintf(" To end it sooner: %s drill %s %s --for 1s", program, r.Node, r.Check)
	}
	page.Line(ending)
	return page.String()
}

// drillTaint returns the Node's taint for a drill, if it has one.
func drillTaint(view nodestate.View) (corev1.Taint, bool) {
	isOfDrill := func(taint corev1.Taint) bool {
		group, recorded := view.State.Keys[taint.Key]
		return recorded && group == view.State.DrillGroup && taint.Value == drill.Value && taint.Effect == corev1.TaintEffectNoSchedule
	}
	at := slices.IndexFunc(view.Spec.Taints, isOfDrill)
	if at < 0 {
		return corev1.Taint{}, false
	}
	return view.Spec.Taints[at], true
}
