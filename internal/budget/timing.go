package budget

import "time"

// Timing sets the delays of a Holder.
type Timing struct {
	// Wait is how long a Node waits after its first refusal. It doubles twice.
	Wait time.Duration
	// Recheck is the longest time for which a slot is believed to exist without being read.
	// It is longer in a cluster of more than a thousand Nodes.
	Recheck time.Duration
	// RelistAfter is how long a request that got no answer may still take effect.
	RelistAfter time.Duration
	// Fallback is how long a Node waits for the budget's answer before it takes the weaker taint.
	Fallback time.Duration
	// Handover is how long a Node waits for a slot that it has claimed, before it claims another.
	// It waits less for each later one.
	Handover time.Duration
	// ClaimLife is how long a claim is obeyed in a pool that is not large.
	ClaimLife time.Duration
}

// DefaultTiming allows for the API server's own time-out of one minute.
func DefaultTiming() Timing {
	return Timing{
		Wait:        8 * time.Second,
		Recheck:     time.Minute,
		RelistAfter: 75 * time.Second,
		Fallback:    3 * time.Second,
		Handover:    3 * time.Second,
		ClaimLife:   20 * time.Second,
	}
}

// largeClaimLifeFactor is how many times longer a claim lives in a large pool. A handover is a dozen
// requests by two Nodes, and in a storm each of them waits in the server's queue for seconds.
// The life must stay under two minutes, after which the server gives a Lease's age less exactly.
const largeClaimLifeFactor = 5

// ClaimLifeIn returns how long a claim is obeyed in a pool of so many NoSchedule slots.
func (t Timing) ClaimLifeIn(slots int) time.Duration {
	if slots >= largePool {
		return t.ClaimLife * largeClaimLifeFactor
	}
	return t.ClaimLife
}

// recheckIn returns Recheck for a cluster of so many Nodes. The reads of thousands
// of holders would otherwise take much of a server that a storm has overloaded.
func (t Timing) recheckIn(nodes int) time.Duration {
	return max(t.Recheck, t.Recheck*time.Duration(nodes)/1000)
}
