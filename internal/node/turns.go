package node

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/taintd/taintd/internal/policy"
)

const (
	// firstRoundDelay, and a fifth of a round, let the server work off the requests that it has accepted.
	firstRoundDelay = 5 * time.Second
	// turnLength lets about 80 Nodes a second take their turn, which even a small API server can serve.
	turnLength = 12 * time.Millisecond
	// secondRoundFactor is how much longer the second round is. It must leave most of the server
	// to claims and repairs, which fail halfway if each of their requests has to wait.
	secondRoundFactor = 6
)

// stormTurns spreads an agent's requests out when much of the fleet fails at once. The
// API server then refuses most agents as too many. Were they all to try again within
// seconds, it would refuse them again, and often after half of their work was done.
//
// So there are two rounds, whose length grows with the cluster, and an agent draws a
// turn in each. The first round is for slots and taints. The second is for what can
// wait: Events, the reason of a False condition, and asking again for a slot.
//
// The first round has an early part and a late one. A Node that gets a slot costs the
// server three times as much as one that finds the pool full. So the early part, in
// which the slots are taken, is the longer one, and has only as many lesser faults as
// the default budget has slots. Every worse fault has its turn in the early part.
type stormTurns struct {
	clock clock.PassiveClock

	mu sync.Mutex
	// clusterNodes is 0 until the Nodes have been counted.
	clusterNodes int
	// drawn is zero before the first storm.
	drawn turns
	// overloadedAt is when the server last refused a request or proved slow.
	overloadedAt time.Time
}

// turns are those of one agent in one storm.
type turns struct {
	// The turn in the first round depends on the rank of the Node's fault.
	fatal  time.Time
	remedy time.Time
	lesser time.Time

	second time.Time
}

// roundLength returns how long the first round lasts.
func roundLength(clusterNodes int) time.Duration {
	return time.Duration(clusterNodes) * turnLength
}

// drawTurns draws an agent's turns for a storm that it has noticed now.
func drawTurns(now time.Time, clusterNodes int) turns {
	round := roundLength(clusterNodes)
	start := now.Add(firstRoundDelay + round/5)
	earlyPart := round * 3 / 5
	early := rand.N(earlyPart)
	drawn := turns{
		fatal:  start.Add(early / 2),
		remedy: start.Add(early),
		lesser: start.Add(early),
		// The time between the two rounds is for agents that were refused in their first turn.
		second: start.Add(2*round + rand.N(secondRoundFactor*round)),
	}
	isLate := rand.N(3) > 0
	if isLate {
		drawn.lesser = start.Add(earlyPart + rand.N(round-earlyPart))
	}
	return drawn
}

func (t *stormTurns) setClusterNodes(nodes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clusterNodes = nodes
}

// draw is called when the server refuses a request as one too many, or proves slow as a
// whole. It draws nothing if the agent has its turns for this storm already.
func (t *stormTurns) draw() {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	t.overloadedAt = now
	if t.clusterNodes == 0 || now.Before(t.drawn.second) {
		return
	}
	t.drawn = drawTurns(now, t.clusterNodes)
}

func (t *stormTurns) firstTurn(rank policy.Rank) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch rank {
	case policy.RankFatal:
		return t.drawn.fatal
	case policy.RankRemedy:
		return t.drawn.remedy
	default:
		return t.drawn.lesser
	}
}

func (t *stormTurns) secondTurn() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.drawn.second
}

// isOverloaded reports whether the server has refused this agent within the time of two rounds. The
// second round is much longer, and a worse fault must not go by samples of its pool for all that time.
func (t *stormTurns) isOverloaded() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	round := roundLength(t.clusterNodes)
	return t.clock.Now().Before(t.overloadedAt.Add(firstRoundDelay + 2*round))
}

// inStorm reports whether the agent's second turn is still to come.
func (t *stormTurns) inStorm() bool {
	return t.clock.Now().Before(t.secondTurn())
}

func (t *stormTurns) wrap(next http.RoundTripper) http.RoundTripper {
	return overloadTransport{turns: t, next: next}
}

// An overloadTransport sees every refusal, also those after which client-go asks again by itself.
type overloadTransport struct {
	turns *stormTurns
	next  http.RoundTripper
}

func (t overloadTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusTooManyRequests {
		t.turns.draw()
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t overloadTransport) WrappedRoundTripper() http.RoundTripper {
	return t.next
}
