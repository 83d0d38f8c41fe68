package agent

import (
	"slices"
	"time"

	"github.com/taintd/taintd/internal/drill"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
)

// drillLoop is where the Node's drill stands.
type drillLoop struct {
	state drill.State
	// annotation is the one on the Node. request is the same, decoded, or the zero value.
	annotation string
	request    drill.Request
	malformed  bool
	// staleAnnotation is the one that the Node had when this agent took over.
	staleAnnotation string
}

// isBusy reports whether a drill runs, or a request waits for the time at which it may start.
func (d *drillLoop) isBusy() bool {
	requestWaits := d.request.ID != "" && d.request.ID != d.state.Answer.ID
	return d.state.Running != nil || requestWaits
}

// inheritDrill takes over the drill of the stored state.
func (a *Agent) inheritDrill() {
	a.drill.state = a.stored.state.Drill
	a.drill.staleAnnotation = a.node.Annotations[nodestate.DrillAnnotation]
}

// decideDrill starts and ends drills. It leaves the verdict as it is.
func (a *Agent) decideDrill(now moment) {
	input := drill.Input{
		Boot:      a.BootID,
		Now:       now.sinceBoot,
		Stored:    a.stored.state.Drill.Running,
		CheckName: a.Config.CheckDrill,
	}
	if a.node != nil && a.writes() {
		a.readDrillRequest()
		input.Request = a.drill.request
		input.Stale = a.drill.annotation == a.drill.staleAnnotation
	}
	before := a.drill.state.Running
	a.drill.state = drill.Step(a.drill.state, input)
	if running := a.drill.state.Running; running != nil && running != before {
		a.Counters.DrillStarted()
	}
}

func (a *Agent) readDrillRequest() {
	d := &a.drill
	annotation := a.node.Annotations[nodestate.DrillAnnotation]
	if annotation == d.annotation {
		return
	}
	d.annotation = annotation
	request, err := drill.ParseRequest(annotation)
	d.request = request
	malformed := err != nil && annotation != ""
	if malformed && !d.malformed {
		a.Log.Warn("the request for a drill is malformed, and is ignored; use `taintd drill`", "annotation", nodestate.DrillAnnotation, "error", err)
	}
	d.malformed = malformed
}

// answeredDrillRequest returns the annotation on the Node if the answer to it is stored, or "".
func (a *Agent) answeredDrillRequest() string {
	if a.drill.request.ID == "" || a.drill.request.ID != a.stored.state.Drill.Answer.ID {
		return ""
	}
	return a.drill.annotation
}

// drillHold returns why the drill that runs does not ask for its taint, or "".
func (a *Agent) drillHold(running drill.Drill) drill.Hold {
	hasTaint := slices.ContainsFunc(a.taintsOnNode(), func(taint policy.Taint) bool {
		return taint.Drill && taint.Group == running.Group()
	})
	switch {
	case a.policy.Observes(running.Check):
		return drill.Observed
	case policy.Has(a.plannedTaints(), running.Group(), policy.NoSchedule):
		return drill.Outranked
	case a.pause != nil && (a.pause.Release || !hasTaint):
		return drill.Paused
	default:
		return ""
	}
}

// plannedWithDrill returns the planned taints of real faults, and that of a drill.
func (a *Agent) plannedWithDrill() []policy.Taint {
	running := a.drill.state.Running
	if running == nil || a.drillHold(*running) != "" {
		return a.plannedTaints()
	}
	return running.LayOver(a.plannedTaints())
}

// verdictWithDrill returns the verdict as it is shown. Nothing is decided by it.
func (a *Agent) verdictWithDrill() policy.Verdict {
	verdict := a.verdict
	running := a.drill.state.Running
	if running == nil {
		return verdict
	}
	verdict.Wanted = running.LayOver(verdict.Wanted)
	if !a.policy.Observes(running.Check) {
		verdict.Taints = running.LayOver(verdict.Taints)
	}
	return verdict
}

// drillStatus returns nil unless a drill runs.
func (a *Agent) drillStatus() *drill.Status {
	running := a.drill.state.Running
	if running == nil {
		return nil
	}
	return &drill.Status{
		ID:    running.ID,
		Check: running.Check,
		Until: a.bootTime.Add(running.Until).Round(time.Second),
		Hold:  a.drillHold(*running),
	}
}

// taintsOnNode returns this agent's taints as last seen on the Node, with that of a drill marked.
func (a *Agent) taintsOnNode() []policy.Taint {
	if a.node == nil {
		return nil
	}
	taints := a.ownership().Applied(a.node)
	for i, taint := range taints {
		taints[i].Drill = a.stored.state.IsDrill(a.node, taint)
	}
	return taints
}
