package budget

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NeedsSync reports whether Reconcile has work to do for a Node with these effects.
func (h *Holder) NeedsSync(r Request, effects []Effect) bool {
	mustRead := !h.knowsSlots(r) || h.isDue(h.relistAt) || h.isDue(h.recheckAt)
	mustWrite := !h.coversExactly(r, effects) || h.showsOldRank(r, effects) || len(h.spareClaims(r)) > 0
	return mustRead || mustWrite
}

// SyncTimes returns the times at which NeedsSync becomes true by itself. A time
// that is not set is zero.
func (h *Holder) SyncTimes() []time.Time {
	return []time.Time{h.relistAt, h.recheckAt}
}

// Reconcile gives the Node one slot in its pool for each effect that it has
// already. No limit applies: the taint stays in any case, and a taint that is
// not counted would let yet another Node in. It also keeps the slot's rank up to
// date, and withdraws the claims that the Node has no use for.
func (h *Holder) Reconcile(ctx context.Context, r Request, effects []Effect) error {
	if !h.coversExactly(r, effects) {
		// Another agent may have added the taint, and taken its slot.
		h.stale = true
	}
	if err := h.listIfNeeded(ctx, r); err != nil {
		return err
	}
	if h.isDue(h.recheckAt) {
		if err := h.recheck(ctx); err != nil {
			return err
		}
	}
	for _, effect := range effects {
		if err := h.reconcileEffect(ctx, r, effect); err != nil {
			return err
		}
	}
	return h.withdrawSpareClaims(ctx, r)
}

// showsOldRank reports whether the Node keeps a NoSchedule slot that shows another rank than its own.
func (h *Holder) showsOldRank(r Request, effects []Effect) bool {
	slot, found := h.slotInPool(r, NoSchedule)
	if !found || !slices.Contains(effects, NoSchedule) {
		return false
	}
	return slot.Rank != r.rankFor(NoSchedule) || r.hidesDrill(slot)
}

// coversExactly reports whether the Node has exactly one slot for each effect.
func (h *Holder) coversExactly(r Request, effects []Effect) bool {
	for _, effect := range effects {
		if !h.hasExactlyOne(r, effect) {
			return false
		}
	}
	return true
}

// hasExactlyOne reports whether the Node has one slot for an effect, and that in its present pool.
func (h *Holder) hasExactlyOne(r Request, effect Effect) bool {
	candidates := h.candidates(r, effect)
	return len(candidates) == 1 && candidates[0].Pool == r.Pool
}

// recheck reads each slot, and forgets those that are gone or belong to another Node.
func (h *Holder) recheck(ctx context.Context) error {
	for _, old := range slices.Clone(h.slots) {
		lease, err := h.api.get(ctx, old.Name)
		switch {
		case apierrors.IsNotFound(err):
			h.forget(old.Slot)
		case err != nil:
			// A slot that was read before this one has put the next check off.
			h.recheckAt = h.clock.Now()
			return fmt.Errorf("read Lease %s: %w", old.Name, err)
		case SlotOf(lease).NodeUID != old.NodeUID:
			h.forget(old.Slot)
		default:
			h.remember(SlotOf(lease))
		}
	}
	return nil
}

func (h *Holder) reconcileEffect(ctx context.Context, r Request, effect Effect) error {
	slot, found := h.slotInPool(r, effect)
	if !found || r.hidesDrill(slot) {
		return h.createIgnoringLimit(ctx, r, effect)
	}
	if h.hasExactlyOne(r, effect) && slot.Rank == r.rankFor(effect) {
		return nil
	}
	// Renewing this one makes any others spare.
	_, err := h.renew(ctx, h.api, r, slot)
	return err
}

func (h *Holder) createIgnoringLimit(ctx context.Context, r Request, effect Effect) error {
	pool, err := h.api.listPool(ctx, wholePool(r.Pool), anyVersion, metav1.IncludeNone)
	if err != nil {
		return err
	}
	indexes := max(h.lastKnownLimit(r, effect), pool.count(effect)+1)
	_, err = h.create(ctx, h.api, r, effect, pool.freeIndex(effect, indexes))
	return err
}
