package budget

import (
	"context"
	"fmt"
	"math/rand/v2"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// `kubectl delete node --cascade=orphan` leaves a Node's slots behind with no
// owner. Nodes that wait for a slot sweep those up. That needs a longer list, so
// not every try does it.
const (
	// A Node sweeps on its second try, and then on one try in sweepEvery.
	sweepEvery = 3
	// In a pool of more slots than this, only a share of the Nodes sweep.
	largestPoolAllSweep = 100
)

// drawSweep decides whether a try also searches for ownerless slots.
func drawSweep(refusals, limit int) bool {
	return refusals%sweepEvery == 1 && rand.N(limit+1) <= largestPoolAllSweep
}

// sweep frees the slots of a list whose Node is gone.
func (h *Holder) sweep(ctx context.Context, pool poolSlots) error {
	for _, name := range pool.ownerless {
		orphan, err := h.removeIfOrphan(ctx, name)
		if orphan {
			delete(pool.holders, name)
		}
		// Another Node may be sweeping the same slot.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return fmt.Errorf("free the ownerless Lease %s: %w", name, err)
		}
	}
	return nil
}

// removeIfOrphan deletes a slot if it has no owner and its Node is gone, and reports whether that was so.
func (h *Holder) removeIfOrphan(ctx context.Context, name string) (orphan bool, err error) {
	lease, err := h.api.get(ctx, name)
	if err != nil {
		return false, err
	}
	slot := SlotOf(lease)
	if len(lease.OwnerReferences) > 0 || slot.Node == "" {
		return false, nil
	}
	exists, err := h.api.nodeExists(ctx, slot.Node, slot.NodeUID)
	if exists || err != nil {
		return false, err
	}
	return true, h.api.remove(ctx, lease)
}
