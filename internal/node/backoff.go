package node

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	firstPause = 250 * time.Millisecond
	lastPause  = 10 * time.Second
	// lastBusyPause is long enough for thousands of agents to get under a small server's capacity.
	lastBusyPause = 160 * time.Second
)

// Backoff spreads out retries, so that a fleet does not return all at once to
// an API server that has just come back. The zero value is ready.
type Backoff struct{ pause time.Duration }

// After returns the time to wait after one more failure. For a server that is
// overloaded the pauses start where the others end.
func (b *Backoff) After(err error) time.Duration {
	first, last := firstPause, lastPause
	if apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || errors.Is(err, context.DeadlineExceeded) {
		first, last = lastPause, lastBusyPause
	}
	b.pause = min(max(2*b.pause, first), last)
	return b.pause/2 + rand.N(b.pause/2)
}

func (b *Backoff) wait(ctx context.Context, err error) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(b.After(err)):
		return true
	}
}
