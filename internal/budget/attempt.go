package budget

import (
	"time"

	"github.com/taintd/taintd/internal/policy"
)

// listEvery is how many tries of a lesser fault in a large pool share one list of the whole.
const listEvery = 4

// An attempt is one try at a slot.
type attempt struct {
	request Request
	effect  Effect
	// refusals is how many the Node has had in a row.
	refusals int
	began    time.Time
	// via makes the attempt's requests.
	via api
	// limit is the last one known when the attempt began.
	limit int
	// inStorm is true while the API server is overloaded.
	inStorm bool
}

func (h *Holder) newAttempt(r Request, effect Effect, refusals int) attempt {
	return attempt{
		request:  r,
		effect:   effect,
		refusals: refusals,
		began:    h.clock.Now(),
		via:      h.api,
		limit:    h.lastKnownLimit(r, effect),
	}
}

// inLargeStorm reports whether the API server is overloaded, and the pool large.
func (try attempt) inLargeStorm() bool {
	return try.inStorm && try.limit >= largePool
}

// mayGuess reports whether to create a slot without reading which are free. That saves a round
// trip, and is safe because the pool is counted afterwards. A drill makes no guess, since its index
// would be free in a full pool too. In a large storm most guesses are wrong, and cost more than a sample.
func (try attempt) mayGuess() bool {
	isFirst := try.effect == NoSchedule && try.refusals == 0
	return isFirst && try.limit > 0 && try.request.Rank != policy.RankDrill && !try.inLargeStorm()
}

// maySample reports whether the search for a free slot may go by a sample. For other effects
// than NoSchedule a sample misses none. The samples of many Nodes find a free slot as soon
// as the whole list would, but a Node that waits alone needs that list now and then.
func (try attempt) maySample() bool {
	if try.effect != NoSchedule || try.inStorm {
		return true
	}
	return !try.isForWorseFault() && try.refusals%listEvery != 0
}

// mayClaim reports whether there is a lower rank, whose slot the attempt could claim.
func (try attempt) mayClaim() bool {
	return try.effect == NoSchedule && len(namesBelow(try.request.Rank)) > 0
}

// isForWorseFault reports whether the attempt could claim the slot of a real fault.
func (try attempt) isForWorseFault() bool {
	return try.effect == NoSchedule && try.request.Rank > policy.RankOther
}
