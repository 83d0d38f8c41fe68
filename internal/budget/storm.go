package budget

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/taintd/taintd/internal/policy"
)

const (
	// largePool is the number of slots from which their list costs the server more than a write does.
	largePool = 200
	// With seekersPerSlot, every Node looks for a free slot while more than a fifth of them are free.
	seekersPerSlot = 5
)

// TakeInStorm is Take for a time when the API server is overloaded. Most Nodes then find
// the pool full, and to list thousands of slots for each would be most of the server's
// work. So a first try may be refused with no list. A later one always makes it.
func (h *Holder) TakeInStorm(ctx context.Context, r Request, effect Effect, refusals int) (*Refusal, error) {
	try := h.newAttempt(r, effect, refusals)
	// A higher rank needs the list, to find a slot that it can claim.
	try.sparesList = try.guess && try.limit >= largePool && r.Rank <= policy.RankOther
	refusal, err := h.take(ctx, try)
	if !h.recheckAt.IsZero() {
		// The next check that the slots still exist can wait for the storm to pass.
		h.recheckAt = h.recheckAt.Add(h.timing.Recheck)
	}
	return refusal, err
}

// refuseIfLikelyFull is called when the index that was guessed is taken. It returns a Refusal
// if there are also about enough Leases to fill the pool, though not all of them need be its slots.
func (h *Holder) refuseIfLikelyFull(ctx context.Context, try attempt) (*Refusal, error) {
	leases, _, err := countAll(ctx, h.api.leases("GET"))
	if err != nil {
		return nil, fmt.Errorf("count the Leases: %w", err)
	}
	// The fewer slots are free, the fewer Nodes look for them, so that they seldom race.
	free := try.limit - leases
	if rand.N(try.limit) < free*seekersPerSlot {
		return nil, nil
	}
	return &Refusal{
		Reason:     Exhausted,
		Message:    fmt.Sprintf("the budget allows %s on %d of the pool's nodes, and about as many have it", try.effect, try.limit),
		RetryAfter: h.timing.retryDelay(try, h.size.nodes, try.limit),
		Slots:      try.limit,
	}, nil
}
