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

// After returns the time to wait after one more failure. A server that is
// overloaded gets the longest pause at once.
func (b *Backoff) After(err error) time.Duration {
	b.pause = min(max(2*b.pause, firstPause), lastPause)
	if apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || errors.Is(err, context.DeadlineExceeded) {
		b.pause = lastPause
	}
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
