package budget

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/policy"
)

// smallCluster is the most Nodes that may each send two requests at once. In a storm
// of more, the second would only add to those that the server refuses.
const smallCluster = 250

// Take gets the Node a slot that is within the limit. It returns a Refusal if
// there is none, and neither that nor an error if the Node may have the effect.
// refusals is how many the Node has had in a row.
//
// If the pool is full and a lesser fault has a slot, Take claims that slot. It
// returns a Refusal then too, and a later call gets the slot.
//
// Whatever the outcome, a slot may be left over for Spare to find.
func (h *Holder) Take(ctx context.Context, r Request, effect Effect, refusals int) (*Refusal, error) {
	return h.take(ctx, h.newAttempt(r, effect, refusals))
}

func (h *Holder) newAttempt(r Request, effect Effect, refusals int) attempt {
	try := attempt{
		request:  r,
		effect:   effect,
		refusals: refusals,
		began:    h.clock.Now(),
		via:      h.api,
		limit:    h.lastKnownLimit(r, effect),
	}
	// A guess saves a round trip. It is safe because the pool is counted afterwards.
	// A drill makes none, since its index would be free in a full pool too.
	try.guess = try.limit > 0 && effect == NoSchedule && refusals == 0 && r.Rank != policy.RankDrill
	if try.guess {
		try.index = rand.N(try.limit)
	}
	return try
}

func (h *Holder) take(ctx context.Context, try attempt) (*Refusal, error) {
	refusal, err := h.writeAndConfirm(ctx, h.withShortcut(try))
	if err == nil {
		h.lastRefusal = refusal
	}
	return refusal, err
}

func (h *Holder) writeAndConfirm(ctx context.Context, try attempt) (*Refusal, error) {
	if refusal, err := h.refuseUnclaimableDrill(ctx, try); refusal != nil || err != nil {
		return refusal, err
	}
	slot, refusal, err := h.writeSlot(ctx, try)
	if try.ifTaken != nil && apierrors.IsAlreadyExists(err) {
		return try.ifTaken, nil
	}
	if try.sparesList && apierrors.IsAlreadyExists(err) {
		if refusal, err := h.refuseIfLikelyFull(ctx, try); refusal != nil || err != nil {
			return refusal, err
		}
	}
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		// The guess was wrong, or the Node's own slot has changed or gone since it was read.
		try.guess = false
		slot, refusal, err = h.writeSlot(ctx, try)
	}
	if refusal != nil || err != nil {
		return refusal, err
	}
	return h.confirm(ctx, try, slot)
}

// An attempt is one call of Take.
type attempt struct {
	request  Request
	effect   Effect
	refusals int
	began    time.Time
	// via makes the attempt's requests.
	via api
	// limit is the last one known when the attempt began.
	limit int
	// guess creates a slot at index, without reading which are free.
	guess bool
	index int
	// ifTaken is the answer to a wrong guess. If it is nil, the pool is read then.
	ifTaken *Refusal
	// sparesList lets a wrong guess end in a refusal, with no list of the pool.
	sparesList bool
	// inStorm is true while the API server is overloaded.
	inStorm bool
}

// mayClaim reports whether there is a lower rank, whose slot the attempt could claim.
func (try attempt) mayClaim() bool {
	return try.effect == NoSchedule && len(namesBelow(try.request.Rank)) > 0
}

// writeSlot renews the slot that the Node has, or else creates one.
func (h *Holder) writeSlot(ctx context.Context, try attempt) (Slot, *Refusal, error) {
	if !h.knowsSlots(try.request) {
		if err := h.listIfNeeded(ctx, try.request); err != nil {
			return Slot{}, nil, err
		}
	}
	if own, found := h.slotInPool(try.request, try.effect); found {
		slot, err := h.renew(ctx, try.via, try.request, own)
		return slot, nil, err
	}
	if try.guess {
		slot, err := h.createAtGuess(ctx, try)
		return slot, nil, err
	}
	return h.createIfRoom(ctx, try)
}

// createAtGuess creates a slot at the guessed index. In a small cluster it counts the Nodes
// meanwhile, since the next step needs that count whether or not the guess is right.
func (h *Holder) createAtGuess(ctx context.Context, try attempt) (Slot, error) {
	if h.clusterNodes > smallCluster {
		return h.create(ctx, try.via, try.request, try.effect, try.index)
	}
	count := h.startNodeCount(ctx, try.via, try.request, try.began)
	slot, err := h.create(ctx, try.via, try.request, try.effect, try.index)
	// The Holder remembers the count. If it has failed, the next step counts again.
	_, _ = count.wait()
	return slot, err
}

// createIfRoom reads the pool, and creates a slot at an index that is free.
func (h *Holder) createIfRoom(ctx context.Context, try attempt) (Slot, *Refusal, error) {
	r := try.request
	limit := h.lastKnownLimit(r, try.effect)

	// The first refusal rests on a fresh count of the Nodes. Later ones may reuse it for a while, as may all in a storm.
	countedAfter := try.began
	if try.refusals > 0 || try.inStorm {
		countedAfter = countedAfter.Add(-2 * h.timing.longestDelay(limit))
	}
	count := h.startNodeCount(ctx, try.via, r, countedAfter)
	pool, err := h.listAndSweep(ctx, try.via, r.Pool, drawSweep(try.refusals, limit))
	nodes, countErr := count.wait()
	if err != nil {
		return Slot{}, nil, err
	}
	if countErr != nil {
		return Slot{}, nil, countErr
	}
	h.noteOwnSlot(try, pool)
	refusal, err := h.judge(ctx, try.via, try, nodes, pool)
	if refusal != nil && refusal.Reason == Exhausted && try.mayClaim() {
		refusal, err = h.claimLesserSlots(ctx, try, nodes, pool, *refusal)
	}
	if refusal != nil || err != nil {
		return Slot{}, refusal, err
	}

	index := pool.freeIndex(try.effect, r.Config.Limit(try.effect).Of(nodes))
	slot, err := h.create(ctx, try.via, r, try.effect, index)
	if apierrors.IsAlreadyExists(err) {
		refusal, err = h.onFreeSlotTaken(ctx, try, nodes, pool)
		return Slot{}, refusal, err
	}
	return slot, nil, err
}

// confirm counts the pool once the Node's slot is written, and refuses that slot
// if it is one too many. A free index proves nothing, since slots from the time
// of a higher limit may have any index.
func (h *Holder) confirm(ctx context.Context, try attempt, slot Slot) (*Refusal, error) {
	// To give up now would leave the slot unused.
	retrying := h.api.persistent()
	count := h.startNodeCount(ctx, retrying, try.request, try.began)
	pool, err := retrying.listPool(ctx, try.request.Pool, slot.lease.ResourceVersion, metav1.IncludeNone)
	nodes, countErr := count.wait()
	if err != nil {
		return nil, err
	}
	if countErr != nil {
		return nil, countErr
	}
	if !pool.isHeld(slot.Name) {
		h.forget(slot)
		return nil, fmt.Errorf("the Lease %s was deleted as soon as it was written", slot.Name)
	}
	if claim := pool.claims[slot.Name]; claim.isLive(h.timing.ClaimLife) {
		return h.timing.lostRace(try, "the slot is kept for "+claim.node+", which has a worse fault"), nil
	}

	delete(pool.holders, slot.Name)
	h.noteOwnSlot(try, pool)
	refusal, err := h.judge(ctx, retrying, try, nodes, pool)
	if refusal != nil && refusal.Reason == Exhausted {
		// Some of the slots that were counted may be given back, as this one will be.
		lostRace := h.timing.lostRace(try, refusal.Message)
		return h.claimInPlaceOf(ctx, try, slot, nodes, pool, *lostRace)
	}
	if refusal == nil && err == nil {
		h.settleClaims(try.request, pool)
	}
	return refusal, err
}

// noteOwnSlot has the Node's slots listed again if one of those taken for others' is its own.
// A second agent leaves such a slot if it dies before its first write of the Node.
func (h *Holder) noteOwnSlot(try attempt, others poolSlots) {
	if others.hasSlotOf(try.request.Node, try.effect) {
		h.stale = true
	}
}

// judge returns why the Node may not have a slot beside the others of its pool, or nil if it may.
func (h *Holder) judge(ctx context.Context, via api, try attempt, nodes int, others poolSlots) (*Refusal, error) {
	pause, err := h.pauseInForce(ctx, via, others)
	if err != nil {
		return nil, err
	}
	if pause != nil {
		return h.timing.pausedRefusal(try, nodes, *pause), nil
	}

	others.reserveClaimed(try.request.Node, h.timing.ClaimLife)
	refusal := h.timing.refusalFor(try, nodes, others)
	if refusal == nil || refusal.Reason != StormBrake {
		return refusal, nil
	}
	others.lesser, err = countLesserSlots(ctx, via, try.request, others)
	if err != nil {
		return nil, err
	}
	return h.timing.refusalFor(try, nodes, others), nil
}
