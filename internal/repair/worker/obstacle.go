package worker

import (
	"context"
	"errors"
	"time"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/repair/drain"
)

// failurePace lets the delays of a repair outgrow those of the taints, which go first.
var failurePace = kube.Pace{First: time.Second, Longest: time.Minute, FirstOverload: 20 * time.Second, LongestOverload: 320 * time.Second}

// An obstacle is why an order is not carried out.
type obstacle struct {
	reason     repair.Reason
	message    string
	retryAfter time.Duration
}

func (o *obstacle) Error() string {
	return o.message
}

var errPodsLeft = &obstacle{reason: repair.PodsLeft, message: "pods are left on the node"}

// withObstacle returns the result with what an error says about why the order was not carried out.
func (w *Worker) withObstacle(ctx context.Context, result repair.Result, err error) repair.Result {
	known, isKnown := errors.AsType[*obstacle](err)
	switch {
	case err == nil:
		w.failures = kube.RetryDelays{}
		return result
	case ctx.Err() != nil:
		known = &obstacle{reason: repair.Withdrawn, message: "the fault or the configuration changed, or the node was paused"}
	case errors.Is(err, budget.ErrNoSlot):
		known = &obstacle{reason: repair.SlotLost, message: budget.ErrNoSlot.Error()}
	case !isKnown:
		w.Counters.RequestFailed(Operation)
		known = &obstacle{reason: repair.RequestFailed, message: err.Error(), retryAfter: w.failures.Next(failurePace, err)}
		if errors.Is(err, drain.ErrMissingRights) {
			known.reason = repair.MissingRights
		}
	}
	result.Obstacle = known.reason
	result.Message = known.message
	result.RetryAfter = max(result.RetryAfter, known.retryAfter)
	return result
}
