package budget

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/policy"
)

// firstDrillIndex is the lowest index that the slot of a drill has. The list of a pool
// shows no ranks, but it shows names. So a fault that waits needs no further request to
// see that there is no drill. The limit does not rest on indexes, but on the count.
const firstDrillIndex = 1_000_000_000

// newDrillIndex returns an index that no other slot is likely to have.
func newDrillIndex() int {
	return firstDrillIndex + rand.N(firstDrillIndex)
}

func hasDrillIndex(slot string) bool {
	return indexOf(slot) >= firstDrillIndex
}

// mayHaveDrill is false if no drill has a slot. A slot keeps its name when a real fault takes it over.
func (p poolSlots) mayHaveDrill() bool {
	for name := range p.holders {
		if hasDrillIndex(name) {
			return true
		}
	}
	return false
}

// hidesDrill reports whether a slot is now that of a drill, and its name does not say so.
// That happens when a drill outlasts a fault of its Node.
func (r Request) hidesDrill(slot Slot) bool {
	return r.rankFor(slot.Effect) == policy.RankDrill && !hasDrillIndex(slot.Name)
}

// claimInPlaceOf is for a slot that is one too many, in a pool where a drill may have
// one. A fault's guess finds an index free there, since a drill takes none of those.
// So that the fault need not wait for its next try, it claims a slot at once.
//
// The Node's own slot must go first, since nobody obeys the claim of a Node that has
// one. That needs no fence: the slot is new, so no patch rests on it.
func (h *Holder) claimInPlaceOf(ctx context.Context, try attempt, slot Slot, nodes int, others poolSlots, refusal Refusal) (*Refusal, error) {
	isNew := slot.lease.ResourceVersion == h.created[slot.Effect]
	if !isNew || !try.mayClaim() || !others.mayHaveDrill() {
		return &refusal, nil
	}
	if err := h.Release(ctx, []Slot{slot}); err != nil {
		return nil, err
	}
	return h.claimLesserSlots(ctx, try, nodes, others, refusal)
}

// CheckStandingDrill returns a Refusal if the Node's NoSchedule is only that of a drill,
// and must go because no fault could claim its slot. A drill that outlasts a fault has its
// taint without a call of Take, and the admission policy may be rolled back under any drill.
func (h *Holder) CheckStandingDrill(ctx context.Context, r Request, effects []Effect) (*Refusal, error) {
	if !slices.Contains(effects, NoSchedule) {
		return nil, nil
	}
	return h.refuseUnclaimableDrill(ctx, attempt{request: r, effect: NoSchedule})
}

// refuseUnclaimableDrill returns a Refusal for a drill where claims are refused. Its
// slot could keep a real fault waiting there, and would count toward the storm brake.
func (h *Holder) refuseUnclaimableDrill(ctx context.Context, try attempt) (*Refusal, error) {
	r := try.request
	if r.Rank != policy.RankDrill {
		return nil, nil
	}
	err := h.api.createDryRun(ctx, NewClaimLease(slotName(NoSchedule, r.Pool, 0), r))
	if apierrors.IsForbidden(err) {
		return &Refusal{
			Reason:     PolicyOutdated,
			Message:    "a real fault could not claim the slot of a drill; apply this version's manifest or chart",
			RetryAfter: h.timing.retryDelay(try, 0, 0),
			GiveWayFor: h.timing.ClaimLife,
		}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("try out a claim: %w", err)
	}
	return nil, nil
}
