package budget

import (
	"context"
	"math/rand/v2"

	"github.com/taintd/taintd/internal/policy"
)

const (
	// largePool is the number of slots from which their list costs the server more than a write does.
	largePool = 200
	// listEvery is how many tries of a lesser fault in a large pool share one list.
	listEvery = 4
)

// withShortcut turns a later try in a large pool into a guess, where that will do. The lists
// of thousands of Nodes that wait would otherwise be more than the server can make.
func (h *Holder) withShortcut(try attempt) attempt {
	if try.effect != NoSchedule || try.limit < largePool || try.refusals == 0 {
		return try
	}

	// A Node that needs one slot to come free knows its index.
	claims := h.claimsMadeWithin(try.request, h.timing.handoverTime(try))
	if len(claims) == 1 && !hasDrillIndex(claims[0].Slot) {
		try.guess = true
		try.index = indexOf(claims[0].Slot)
		try.ifTaken = h.awaitingHandover(try)
		return try
	}

	// The guesses of many Nodes find a free slot as soon as a list would. One that waits alone needs the list.
	last := h.lastRefusal
	wasFull := last != nil && last.Reason == Exhausted && !last.Temporary
	if wasFull && try.request.Rank == policy.RankOther && try.refusals%listEvery != 0 {
		again := *last
		again.RetryAfter = h.timing.retryDelay(try, h.size.nodes, try.limit)
		try.guess = true
		try.index = rand.N(try.limit)
		try.ifTaken = &again
	}
	return try
}

// onFreeSlotTaken answers a Node that was too late for a slot which its list showed as free.
// In a large pool that is nearly full, hundreds race for each such slot, and the losers wait
// for minutes. So there a worse fault claims a slot, as it would in a pool that is full.
func (h *Holder) onFreeSlotTaken(ctx context.Context, try attempt, nodes int, pool poolSlots) (*Refusal, error) {
	lost := h.timing.lostRace(try, "other nodes took the free slots first")
	nearlyFull := try.limit >= largePool && pool.count(NoSchedule) >= try.limit*9/10
	if !nearlyFull || try.effect != NoSchedule || try.request.Rank <= policy.RankOther {
		return lost, nil
	}
	return h.claimLesserSlots(ctx, try, nodes, pool, *lost)
}
