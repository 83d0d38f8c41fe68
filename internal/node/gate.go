package node

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/taintd/taintd/tainter"
)

// retryGateAfter is how long the startup gate stays shut after the server has refused its removal.
const retryGateAfter = 10 * time.Second

// A gateRefusal is the server's refusal to remove a gate that the configuration names, as
// when the admission policy lacks that key. The zero value is no refusal.
type gateRefusal struct {
	err     error
	retryAt time.Time
}

// namedGatesToOpen returns the keys of the gates that the plan removes from its Node,
// and that the admission policy must name.
func (p Plan) namedGatesToOpen() []string {
	var keys []string
	for _, taint := range p.Node.Spec.Taints {
		if p.OpenGate && p.Ownership.IsNamedGate(taint.Key) {
			keys = append(keys, taint.Key)
		}
	}
	return keys
}

// withRefusedGateShut keeps a refused gate shut until it is time to try again. It
// forgets a refusal that no longer matters.
func (w *Writer) withRefusedGateShut(p Plan, now time.Time) Plan {
	if len(p.namedGatesToOpen()) == 0 {
		w.gateRefusal = gateRefusal{}
	}
	if now.Before(w.gateRefusal.retryAt) {
		p.OpenGate = false
	}
	return p
}

// tryOpeningGate asks the API server, with a write that stores nothing, whether the
// configured gate may be removed. If not, it returns a plan that leaves the gate,
// so that the refusal holds up no taint.
func (w *Writer) tryOpeningGate(ctx context.Context, p Plan) Plan {
	keys := p.namedGatesToOpen()
	if len(keys) == 0 {
		return p
	}
	err := w.tryChange(ctx, p, tainter.Change{Owns: p.Ownership.IsNamedGate})
	if !isRejected(err) {
		// Any other failure is left for the real write to meet and report.
		return p
	}
	const advice = "set the chart's startupTaint, or add it to startupTaints in the admission policy"
	w.gateRefusal = gateRefusal{
		err:     fmt.Errorf("cannot remove the startup gate %s; %s: %w", strings.Join(keys, ", "), advice, err),
		retryAt: w.Clock.Now().Add(retryGateAfter),
	}
	p.OpenGate = false
	return p
}
