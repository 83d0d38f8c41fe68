package budget

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// checkBrake returns a Refusal if the storm brake is on for the attempt. It makes requests
// only if the brake would hold with every NoSchedule slot counted.
func (h *Holder) checkBrake(ctx context.Context, try attempt, nodes int, pool poolSlots) (*Refusal, error) {
	if h.timing.stormBrake(try, nodes, pool, 0) == nil {
		return nil, nil
	}
	lesser, err := countLesserSlots(ctx, try.via, try.request, pool)
	if err != nil {
		return nil, err
	}
	refusal := h.timing.stormBrake(try, nodes, pool, lesser)
	if refusal == nil || !pool.isSample() {
		return refusal, nil
	}

	// The sections that the sample hides may have a free slot, or that of a lesser fault.
	whole, err := try.via.listPool(ctx, wholePool(pool.pool), pool.version, metav1.IncludeNone)
	if err != nil {
		return nil, err
	}
	whole.reserveClaimed(try.request.Node, h.claimLife(try.request))
	return h.checkBrake(ctx, try, nodes, whole)
}

// stormBrake returns a Refusal if so many Nodes fail together that evicting their pods is
// unlikely to help. A pool in which all of them could have the effect anyway has no brake.
// lesser is how many NoSchedule slots are left out.
func (t Timing) stormBrake(try attempt, nodes int, others poolSlots, lesser int) *Refusal {
	config := try.request.Config
	sick := others.count(NoSchedule) - lesser
	storm := sick >= config.NoSchedule.Of(nodes) && sick > config.Limit(try.effect).Of(nodes)
	if try.effect == NoSchedule || !storm {
		return nil
	}
	message := fmt.Sprintf("all %d NoSchedule slots of the pool are held, which points to a bad check or a shared cause", sick)
	return &Refusal{Reason: StormBrake, Message: message, RetryAfter: t.retryDelay(try, nodes, others.size())}
}

// countLesserSlots counts the NoSchedule slots that a fault of the Node's rank could claim.
func countLesserSlots(ctx context.Context, via api, r Request, pool poolSlots) (int, error) {
	ranks := namesBelow(r.Rank)
	if len(ranks) == 0 {
		return 0, nil
	}
	lesser, err := listClaimable(ctx, via, r, pool, ranks...)
	if err != nil || len(lesser) == 0 {
		return 0, err
	}
	// Where claims are refused, no holder gives way, however many worse faults wait.
	err = via.createDryRun(ctx, NewClaimLease(lesser[0], r))
	if apierrors.IsForbidden(err) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("try out a claim: %w", err)
	}
	return len(lesser), nil
}
