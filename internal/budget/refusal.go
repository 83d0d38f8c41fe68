package budget

import (
	"fmt"
	"time"

	"github.com/taintd/taintd/internal/backoff"
)

// These are the reasons for which a Node is held back.
const (
	// Exhausted means that the pool's slots for the effect are all held.
	Exhausted = "BudgetExhausted"
	// StormBrake means that so many Nodes are sick that none may begin to evict or to repair.
	StormBrake = "StormBrake"
	// FleetPaused means that an operator has stopped every new slot.
	FleetPaused = "FleetPaused"
	// PolicyOutdated means that a drill gets no slot, since the admission policy would let no real fault claim it.
	PolicyOutdated = "PolicyOutdated"
	// Unreadable means that a request failed. If the budget cannot be read, the answer is no.
	Unreadable = "BudgetUnreadable"
)

const (
	// delayPerSlot lengthens the delay in a large pool, where each try reads a long list.
	delayPerSlot = 25 * time.Millisecond
	// The delay doubles with each refusal in a row, this many times.
	maxDoublings = 2
	// raceSpeedUp is how much sooner a Node asks again if it has only lost a race.
	raceSpeedUp = 8
)

// A Refusal says why a Node gets no slot.
type Refusal struct {
	Reason  string
	Message string
	// RetryAfter is the time to wait before asking again.
	RetryAfter time.Duration
	// Temporary is true if the Node may well get a slot on its next try: it has
	// lost a race, or has claimed a slot.
	Temporary bool
	// MayHaveRoom is true if the pool has not been seen to be full, though the next try is not soon.
	MayHaveRoom bool
	// Slots is how many the pool has, where they are used up or the fleet is paused.
	Slots int
	// GiveWayFor is set if the Node is to give up a slot that it has. If it has not managed that in this time, it keeps the slot.
	GiveWayFor time.Duration
}

// refuseIfFull returns a Refusal if a pool of so many nodes has no room for one more slot beside the others.
func (t Timing) refuseIfFull(try attempt, nodes int, others poolSlots) *Refusal {
	held := others.count(try.effect)
	limit := try.request.Config.Limit(try.effect).Of(nodes)
	if held < limit {
		return nil
	}
	refusal := &Refusal{Reason: Exhausted, RetryAfter: t.retryDelay(try, nodes, others.size()), Slots: limit}
	switch {
	case try.effect == Repair:
		refusal.Message = fmt.Sprintf("the budget allows %d of the pool's nodes to be in repair or its cooldown, and %d are", limit, held)
	case try.effect == NoSchedule && others.isSample():
		refusal.Message = fmt.Sprintf("the budget allows %s on %d of the pool's nodes, and as many seem to have it", try.effect, limit)
		refusal.MayHaveRoom = true
	default:
		refusal.Message = fmt.Sprintf("the budget allows %s on %d of the pool's nodes, and %d have it", try.effect, limit, held)
	}
	return refusal
}

// leftForWorse returns the refusal of a lesser fault that leaves a free slot to a worse one.
func (t Timing) leftForWorse(try attempt, nodes int, pool poolSlots) *Refusal {
	return &Refusal{
		Reason:      Exhausted,
		Message:     "the free slots are left to worse faults while the API server is overloaded",
		RetryAfter:  t.retryDelay(try, nodes, pool.size()),
		MayHaveRoom: true,
		Slots:       try.limit,
	}
}

// lostRace returns the refusal of a Node that was too late for a slot or a claim.
func (t Timing) lostRace(try attempt, message string) *Refusal {
	delay := t.Wait / raceSpeedUp
	// All who wait may want the same last slots, so the size of the pool counts. For a worse fault it does so only in a storm.
	switch {
	case !try.isForWorseFault():
		delay += doubled(poolDelay(try.limit), try.refusals)
	case try.inStorm:
		delay += poolDelay(try.limit)
	}
	return &Refusal{Reason: Exhausted, Message: message, RetryAfter: backoff.Jitter(delay), Temporary: true}
}

// retryDelay returns how long a Node that is refused waits, in a pool of so many
// nodes and slots. nodes is 0 if they have not been counted.
func (t Timing) retryDelay(try attempt, nodes, slots int) time.Duration {
	wait := doubled(t.Wait, try.refusals)
	if try.isForWorseFault() && nodes > 0 {
		// A lesser fault may take a slot at any time, and should not keep it for long.
		// But in a large pool, thousands of Nodes may be asking. A drill is too rare to ask more often for.
		wait = min(wait, t.Wait+poolDelay(nodes))
	}
	return backoff.Jitter(wait + doubled(poolDelay(slots), try.refusals))
}

// pausedRefusal returns the refusal while the fleet is paused. The pool is then
// often empty, but as many Nodes ask as if it were full.
func (t Timing) pausedRefusal(try attempt, nodes int, pause FleetPause) *Refusal {
	slots := min(try.request.Config.NoSchedule.Of(nodes), nodes)
	delay := backoff.Jitter(doubled(t.Wait+poolDelay(slots), try.refusals))
	return &Refusal{Reason: FleetPaused, Message: pause.describe(), RetryAfter: delay, Slots: slots}
}

func (t Timing) longestDelay(slots int) time.Duration {
	return doubled(t.Wait+poolDelay(slots), maxDoublings)
}

func poolDelay(slots int) time.Duration {
	return time.Duration(slots) * delayPerSlot
}

// doubled returns a delay as it is after so many refusals in a row.
func doubled(delay time.Duration, refusals int) time.Duration {
	return delay << min(refusals, maxDoublings)
}
