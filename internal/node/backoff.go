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
)

// Backoff spreads out retries, so that a fleet does not return all at once to
// an API server that has just come back. The zero value is ready.
type Backoff struct{ pause time.Duration }

// Next returns the time to wait after one more failure.
func (b *Backoff) Next() time.Duration {
	b.pause = min(max(2*b.pause, firstPause), lastPause)
	return b.pause/2 + rand.N(b.pause/2)
}

// After is Next, but goes straight to the longest pause for a server that is overloaded.
func (b *Backoff) After(err error) time.Duration {
	if apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || errors.Is(err, context.DeadlineExceeded) {
		b.pause = lastPause
	}
	return b.Next()
}

func (b *Backoff) wait(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(b.Next()):
		return true
	}
}
