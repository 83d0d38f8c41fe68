package budget

import (
	"context"
	"fmt"
	"math/rand/v2"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/kube"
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

// TakeInStorm is Take for a time when the API server is overloaded. It reads
// only a sample of a large pool, so it may miss a slot that is free.
//
// A worse fault does not give up when a request is refused, as a lesser one does. So it
// gets its slot first. To claim it later takes a dozen requests, by two Nodes.
func (h *Holder) TakeInStorm(ctx context.Context, r Request, effect Effect, refusals int) (*Refusal, error) {
	try := h.newAttempt(r, effect, refusals)
	try.inStorm = true
	if try.isForWorseFault() {
		try.via = h.api.persistent()
	}
	refusal, err := h.take(ctx, try)
	if kube.IsOverload(err) && effect == NoSchedule && len(h.ownLiveClaims(r)) > 0 {
		// The delay after a failure could outlast the claim, and another Node would get the slot.
		return h.awaitingHandover(try), nil
	}
	return refusal, err
}

func (h *Holder) take(ctx context.Context, try attempt) (*Refusal, error) {
	if refusal, err := h.refuseUnclaimableDrill(ctx, try); refusal != nil || err != nil {
		return refusal, err
	}
	slot, refusal, err := h.writeSlot(ctx, try, try.mayGuess())
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		// The guess was wrong, or the Node's own slot has changed or gone since it was read.
		slot, refusal, err = h.writeSlot(ctx, try, false)
	}
	if refusal != nil || err != nil {
		return refusal, err
	}
	return h.confirm(ctx, try, slot)
}

// writeSlot renews the slot that the Node has, or else creates one.
func (h *Holder) writeSlot(ctx context.Context, try attempt, guess bool) (Slot, *Refusal, error) {
	if !h.knowsSlots(try.request) {
		if err := h.listIfNeeded(ctx, try.request); err != nil {
			return Slot{}, nil, err
		}
	}
	if own, found := h.slotInPool(try.request, try.effect); found {
		slot, err := h.renew(ctx, try.via, try.request, own)
		return slot, nil, err
	}
	if guess {
		slot, err := h.createAtGuess(ctx, try)
		return slot, nil, err
	}
	return h.createIfRoom(ctx, try)
}

// createAtGuess creates a slot at a random index. In a small cluster it counts the Nodes
// meanwhile, since the next step needs that count whether or not the guess is right.
func (h *Holder) createAtGuess(ctx context.Context, try attempt) (Slot, error) {
	index := rand.N(try.limit)
	if h.clusterNodes > smallCluster {
		return h.create(ctx, try.via, try.request, try.effect, index)
	}
	count := h.startNodeCount(ctx, try.via, try.request, try.began)
	slot, err := h.create(ctx, try.via, try.request, try.effect, index)
	// The Holder remembers the count. If it has failed, the next step counts again.
	_, _ = count.wait()
	return slot, err
}

// createIfRoom reads the pool, and creates a slot at an index that is free.
func (h *Holder) createIfRoom(ctx context.Context, try attempt) (Slot, *Refusal, error) {
	r := try.request
	limit := h.lastKnownLimit(r, try.effect)
	query := poolQuery{
		version:       anyVersion,
		countedAfter:  try.began,
		sample:        try.maySample(),
		findOwnerless: drawSweep(try.refusals, limit),
	}
	// The first refusal rests on a fresh count of the Nodes. Later ones may reuse it for a while, as may all in a storm.
	if try.refusals > 0 || try.inStorm {
		query.countedAfter = try.began.Add(-2 * h.timing.longestDelay(limit))
	}
	pool, nodes, err := h.readPool(ctx, try, query)
	if err != nil {
		return Slot{}, nil, err
	}
	if err := h.sweep(ctx, pool); err != nil {
		return Slot{}, nil, err
	}
	h.noteOwnSlot(try, pool)
	refusal, err := h.judge(ctx, try, nodes, pool)
	if refusal != nil && refusal.Reason == Exhausted && try.mayClaim() {
		refusal, err = h.claimLesserSlots(ctx, try, nodes, pool, *refusal)
	}
	if refusal != nil || err != nil {
		return Slot{}, refusal, err
	}

	if h.mustLeaveRoom(try, pool) {
		return Slot{}, h.timing.leftForWorse(try, nodes, pool), nil
	}

	index := pool.freeIndex(try.effect, r.Config.Limit(try.effect).Of(nodes))
	slot, err := h.create(ctx, try.via, r, try.effect, index)
	if apierrors.IsAlreadyExists(err) {
		return Slot{}, h.timing.lostRace(try, "other nodes took the free slots first"), nil
	}
	return slot, nil, err
}

// mustLeaveRoom reports whether a lesser fault in a storm sees that a worse one waits for a slot. That
// Node would only have to claim this slot too. Where there is a drill, a claim may be that of a lesser fault.
func (h *Holder) mustLeaveRoom(try attempt, pool poolSlots) bool {
	if !try.inStorm || try.effect != NoSchedule || try.isForWorseFault() || pool.mayHaveDrill() {
		return false
	}
	return pool.hasLiveClaimOfOthers(try.request.Node, h.claimLife(try.request))
}

// confirm counts the pool once the Node's slot is written, and refuses that slot
// if it is one too many. A free index proves nothing, since slots from the time
// of a higher limit may have any index.
func (h *Holder) confirm(ctx context.Context, try attempt, slot Slot) (*Refusal, error) {
	// To give up now would leave the slot unused.
	try.via = h.api.persistent()
	pool, nodes, err := h.readPool(ctx, try, poolQuery{version: slot.lease.ResourceVersion, countedAfter: try.began, sample: true})
	if err != nil {
		return nil, err
	}
	if !pool.isHeld(slot.Name) {
		h.forget(slot)
		return nil, fmt.Errorf("the Lease %s was deleted as soon as it was written", slot.Name)
	}
	if claim := pool.claims[slot.Name]; claim.isLive(h.claimLife(try.request)) {
		return h.timing.lostRace(try, "the slot is kept for "+claim.node+", which has a worse fault"), nil
	}

	delete(pool.holders, slot.Name)
	h.noteOwnSlot(try, pool)
	refusal, err := h.judge(ctx, try, nodes, pool)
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
func (h *Holder) judge(ctx context.Context, try attempt, nodes int, others poolSlots) (*Refusal, error) {
	pause, err := h.pauseInForce(ctx, try.via, others)
	if err != nil {
		return nil, err
	}
	if pause != nil {
		return h.timing.pausedRefusal(try, nodes, *pause), nil
	}

	others.reserveClaimed(try.request.Node, h.claimLife(try.request))
	if refusal := h.timing.refuseIfFull(try, nodes, others); refusal != nil {
		return refusal, nil
	}
	return h.checkBrake(ctx, try, nodes, others)
}
