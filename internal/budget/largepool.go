package budget

import (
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
