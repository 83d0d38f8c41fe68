package node

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	// firstRoundDelay lets the server work off the requests that it has accepted.
	firstRoundDelay = 5 * time.Second
	// turnLength lets about 70 Nodes a second take their turn, which even a small API server can serve.
	turnLength = 14 * time.Millisecond
)

// stormTurns spreads an agent's requests out when much of the fleet fails at once. The
// API server then refuses most agents as too many. Were they all to try again within
// seconds, it would refuse them again, and often after half of their work was done.
//
// So there are two rounds, whose length grows with the cluster, and an agent draws a
// turn in each. The first round is for slots and taints. The second is for what can
// wait: Events, the reason of a False condition, and asking again for a slot.
type stormTurns struct {
	clock clock.PassiveClock

	mu sync.Mutex
	// clusterNodes is 0 until the Nodes have been counted.
	clusterNodes int
	// first and second are the agent's turns. They are zero before the first storm.
	first  time.Time
	second time.Time
}

func (t *stormTurns) setClusterNodes(nodes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clusterNodes = nodes
}

// draw is called when the server refuses a request as one too many. It does nothing
// if the agent has its turns for this storm already.
func (t *stormTurns) draw() {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	if t.clusterNodes == 0 || now.Before(t.second) {
		return
	}
	start := now.Add(firstRoundDelay)
	round := time.Duration(t.clusterNodes) * turnLength
	t.first = start.Add(rand.N(round))
	// Half a round between the two is for agents that were refused in their first turn.
	t.second = start.Add(round + round/2 + rand.N(2*round))
}

func (t *stormTurns) firstTurn() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.first
}

func (t *stormTurns) secondTurn() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.second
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
