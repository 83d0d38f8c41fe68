package node

import (
	"context"

	"github.com/taintd/taintd/internal/backoff"
	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/policy"
)

// A claimWatch follows the claims on the Node's NoSchedule slot. Only a Node that
// has such a slot for a fault that is not fatal has one.
type claimWatch struct {
	slot string
	// request is part of it because a new watch tells of the claim again, and
	// another request may need another answer.
	request budget.Request
	stop    context.CancelFunc
}

// followClaims starts or stops the watch, and takes in what it has seen.
func (w *Writer) followClaims(ctx context.Context, p Plan) {
	if !w.slots.isBusy() {
		slot, claimable := w.slots.holder.ClaimableSlot(p.request())
		givesWay := w.refusal != nil && w.refusal.givesWay
		if claimable && !givesWay && hasEffect(p.applied(), policy.NoSchedule) {
			w.startClaimWatch(ctx, slot, p.request())
		} else {
			w.stopClaimWatch()
		}
	}
	seen := w.mailbox.takeClaimSeen()
	w.claimed = w.claimWatch != nil && (w.claimed || seen)
}

func (w *Writer) startClaimWatch(ctx context.Context, slot string, request budget.Request) {
	if w.claimWatch != nil && w.claimWatch.slot == slot && w.claimWatch.request == request {
		return
	}
	w.stopClaimWatch()
	ctx, stop := context.WithCancel(ctx)
	w.claimWatch = &claimWatch{slot: slot, request: request, stop: stop}
	go w.watchClaims(ctx, slot)
}

func (w *Writer) stopClaimWatch() {
	if w.claimWatch != nil {
		w.claimWatch.stop()
		w.claimWatch = nil
	}
}

// watchClaims runs until ctx ends. Its failures do not make the agent unready,
// since the Node's own taints do not depend on it.
func (w *Writer) watchClaims(ctx context.Context, slot string) {
	var delays kube.RetryDelays
	warned := false
	for {
		began := w.Clock.Now()
		err := w.slots.holder.WatchClaims(ctx, slot, w.mailbox.putClaimSeen)
		if ctx.Err() != nil {
			return
		}
		if w.Clock.Since(began) > stableAfter {
			delays = kube.RetryDelays{}
		}
		delay := delays.Next(retryPace, err)
		if lacksRights(err) {
			// The role of an earlier release allows no watch.
			delay = backoff.Jitter(w.Timing.Recheck)
			if !warned {
				w.Log.Warn("this node cannot give its slot to a worse fault; apply this version's manifest or chart", "error", err)
				warned = true
			}
		} else if err != nil {
			w.Counters.RequestFailed(opSlots)
		}
		select {
		case <-ctx.Done():
			return
		case <-w.Clock.After(delay):
		}
	}
}
