package budget

import (
	"context"
	"fmt"

	"github.com/taintd/taintd/internal/policy"
)

// TakeInStorm is Take for a time when the API server is overloaded. Most Nodes then find
// the pool full, and to list thousands of slots for each would be most of the server's
// work. So a first try may be refused with no list.
//
// A worse fault does not give up when a request is refused, as a lesser one does. So it
// gets its slot first. To claim it later takes a dozen requests, by two Nodes, in 20 s.
func (h *Holder) TakeInStorm(ctx context.Context, r Request, effect Effect, refusals int) (*Refusal, error) {
	try := h.newAttempt(r, effect, refusals)
	isWorse := r.Rank > policy.RankOther
	if isWorse && effect == NoSchedule {
		try.via = h.api.persistent()
	}
	// A worse fault needs the list, to find a slot that it can claim.
	try.sparesList = try.guess && try.limit >= largePool && !isWorse
	try.inStorm = true
	return h.take(ctx, try)
}

// refuseIfLikelyFull is called when the index that was guessed is taken. It returns a Refusal
// if there are also enough Leases to fill the pool, though not all of them need be its slots.
func (h *Holder) refuseIfLikelyFull(ctx context.Context, try attempt) (*Refusal, error) {
	leases, _, err := countAll(ctx, h.api.leases("GET"))
	if err != nil {
		return nil, fmt.Errorf("count the Leases: %w", err)
	}
	if leases < try.limit {
		return nil, nil
	}
	return &Refusal{
		Reason:     Exhausted,
		Message:    fmt.Sprintf("the budget allows %s on %d of the pool's nodes, and as many seem to have it", try.effect, try.limit),
		RetryAfter: h.timing.retryDelay(try, h.size.nodes, try.limit),
		Slots:      try.limit,
	}, nil
}
