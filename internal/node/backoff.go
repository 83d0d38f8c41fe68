package node

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	firstPause = 250 * time.Millisecond
	lastPause  = 10 * time.Second
)

// Backoff spreads out retries, so that a fleet does not return all at once to
// an API server that has just come back. The zero value is ready.
type Backoff struct{ pause time.Duration }

// Next returns the time to wait after one more failure.
func (b *Backoff) Next() time.Duration {
	b.pause = min(max(2*b.pause, firstPause), lastPause)
	return b.pause/2 + rand.N(b.pause/2)
}

func (b *Backoff) wait(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(b.Next()):
		return true
	}
}
