package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
)

// drillGroup returns the group whose planned NoSchedule is that of a drill, or "".
func (p Plan) drillGroup() string {
	for _, taint := range p.Taints {
		if taint.Drill {
			return taint.Group
		}
	}
	return ""
}

// takesOverFromDrill reports whether a planned taint is for a real fault, and replaces that of a drill.
func (p Plan) takesOverFromDrill(planned policy.Taint) bool {
	return !planned.Drill && slices.ContainsFunc(p.applied(), func(applied policy.Taint) bool {
		return applied.Group == planned.Group && applied.Effect == planned.Effect && p.Stored.IsDrill(p.Node, applied)
	})
}

// redatedTaints returns those that take over from a drill. The drain and the
// history go by a taint's time, which must be that of the fault.
func (p Plan) redatedTaints() []corev1.Taint {
	var redated []corev1.Taint
	for _, planned := range p.Taints {
		if p.takesOverFromDrill(planned) {
			redated = append(redated, corev1.Taint{Key: p.Ownership.Key(planned.Group), Effect: corev1.TaintEffect(planned.Effect)})
		}
	}
	return redated
}

func (w *Writer) announceDrill(p Plan) {
	before := p.Stored.ReportedDrill()
	after := p.DrillStatus
	if before != nil && after != nil && before.ID == after.ID {
		return
	}
	if before != nil {
		w.Log.Info("drill ended", "check", before.Check)
		w.events.add(p.Node, corev1.EventTypeNormal, "DrillEnded", fmt.Sprintf("The drill of %s has ended", before.Check))
	}
	if after != nil {
		until := after.Until.Format(time.RFC3339)
		w.Log.Info("drill started", "check", after.Check, "until", until)
		message := fmt.Sprintf("An operator has started a drill of %s, which ends at %s", after.Check, until)
		w.events.add(p.Node, corev1.EventTypeNormal, "DrillStarted", message)
	}
}

// startToRemoveDrillRequest makes one try to take a request that has been answered
// off the Node. That is a write of its own, which nothing waits for, since the
// admission policy of an earlier release refuses it. A request that stays starts
// no second drill, and `taintd drill` removes it too.
func (w *Writer) startToRemoveDrillRequest(ctx context.Context, p Plan) {
	if p.AnsweredDrill == "" || p.AnsweredDrill == w.removedDrill {
		return
	}
	w.removedDrill = p.AnsweredDrill
	go func() {
		err := w.removeAnnotation(ctx, nodestate.DrillAnnotation, p.AnsweredDrill)
		if err != nil && !kube.PatchDidNotApply(err) && ctx.Err() == nil {
			w.Log.Warn("the request for a drill stays on the Node, which holds up nothing; if its removal is refused, "+
				"apply this version's manifest or chart", "error", err)
		}
	}()
}

// removeAnnotation fails unless the annotation still has the given value.
func (c *client) removeAnnotation(ctx context.Context, key, value string) error {
	path := kube.KeyPath(kube.AnnotationsPath, key)
	return c.patchOnce(ctx, kube.Test(path, value), kube.Remove(path))
}
