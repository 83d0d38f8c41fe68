package node

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/text"
)

// maxLoggedPause is how many bytes of an operator's pause annotation are logged.
const maxLoggedPause = 400

// announce logs each change that a written plan has made, and queues an Event for it.
func (w *Writer) announce(p Plan) {
	w.announceDrill(p)
	w.announceTaints(p)
	w.announceRefusal(p)
	if p.Cleared {
		request := p.Node.Annotations[nodestate.ClearAnnotation]
		w.events.add(p.Node, corev1.EventTypeNormal, "Cleared", "Cleared by an operator: "+request)
	}
	w.announcePause(p)
	w.announceRepair(p)
}

func (w *Writer) announceTaints(p Plan) {
	before := p.Ownership.Taints(p.Node)
	after := p.wantedTaints()
	for _, added := range taintsNotIn(after, before) {
		planned, found := p.plannedTaint(added)
		// A taint that only changes its value, as to Verifying, would otherwise count as flapping.
		isNew := !slices.ContainsFunc(before, func(old corev1.Taint) bool { return old.MatchTaint(&added) })
		if found && !planned.Drill && (isNew || p.takesOverFromDrill(planned)) {
			w.Counters.TaintAdded(planned)
		}
		w.Log.Warn("taint added", "taint", added.ToString(), "cause", planned.Message)
		w.events.add(p.Node, corev1.EventTypeWarning, "TaintAdded", fmt.Sprintf("Added %s: %s", added.ToString(), planned.Message))
	}
	for _, removed := range taintsNotIn(before, after) {
		w.Log.Info("taint removed", "taint", removed.ToString())
		w.events.add(p.Node, corev1.EventTypeNormal, "TaintRemoved", "Removed "+removed.ToString())
	}
}

// plannedTaint returns the entry of the plan that a taint on the Node came from.
func (p Plan) plannedTaint(taint corev1.Taint) (policy.Taint, bool) {
	for _, planned := range p.Taints {
		if p.Ownership.Key(planned.Group) == taint.Key && planned.Effect == policy.Effect(taint.Effect) {
			return planned, true
		}
	}
	return policy.Taint{}, false
}

// announceRefusal says nothing if the Node has been waiting for the same reason.
func (w *Writer) announceRefusal(p Plan) {
	r := p.refusal
	if r == nil {
		return
	}
	if reported, found := p.Stored.ReportedWait(r.Effect); found && reported.Reason == r.Reason && reported.Drill == r.Drill {
		return
	}
	w.Log.Warn("held back by the budget", "effect", r.Effect, "reason", r.Reason, "drill", r.Drill, "detail", r.answer.Message)
	message := fmt.Sprintf("%s is held back (%s): %s", r.Effect, r.Reason, r.answer.Message)
	if r.Drill {
		message = "The drill's " + message
	}
	w.events.add(p.Node, corev1.EventTypeWarning, "TaintHeldBack", message)
}

func (w *Writer) announcePause(p Plan) {
	wasPaused := p.Stored.ReportsPause()
	if p.Paused && !wasPaused {
		request := p.Node.Annotations[nodestate.PauseAnnotation]
		w.Log.Warn("paused", "request", text.Cut(request, maxLoggedPause))
		message := "Paused by an operator"
		// A malformed annotation pauses too, so its error does not matter here.
		if pause, _ := nodestate.ReadPause(p.Node.Annotations); pause != nil {
			message += " " + pause.Describe()
		}
		w.events.add(p.Node, corev1.EventTypeNormal, "Paused", message)
	}
	if wasPaused && !p.Paused {
		w.Log.Info("resumed")
		w.events.add(p.Node, corev1.EventTypeNormal, "Resumed", "The pause has ended")
	}
}
