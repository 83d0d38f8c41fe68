package node

import (
	"math/rand/v2"
	"sync"
	"time"
)

// turnLength lets about 80 Nodes a second ask for a slot, which even a small API server can serve.
const turnLength = 12 * time.Millisecond

// stormTurns spreads an agent's requests out when much of the fleet fails at once. The
// API server then refuses most agents as too many. Were they all to try again within
// seconds, it would refuse them again, and often after half of their work was done.
//
// So there are two rounds, each as long as the cluster is large, and an agent draws a
// turn in each. The first round is for slots and taints. The second is for what can
// wait: Events, and asking again for a slot that was refused.
type stormTurns struct {
	mu sync.Mutex
	// second is the agent's turn in the second round. It is zero before the first storm.
	second time.Time
}

// draw is called when the server has refused to give a slot because it is overloaded.
// It returns how long after the start of the first round the agent's turn comes. That
// is 0 if the agent has had its turn in this storm.
func (t *stormTurns) draw(start time.Time, clusterNodes int) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if clusterNodes == 0 || start.Before(t.second) {
		return 0
	}
	round := time.Duration(clusterNodes) * turnLength
	t.second = start.Add(round + rand.N(round))
	return rand.N(round)
}

// secondTurn returns the time before which requests that can wait are not sent.
func (t *stormTurns) secondTurn() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.second
}
