package node

import (
	"time"

	"github.com/taintd/taintd/internal/backoff"
	"github.com/taintd/taintd/internal/kube"
)

const (
	firstDelay   = 250 * time.Millisecond
	longestDelay = 10 * time.Second
	// longestOverloadDelay lets thousands of agents get under a small server's capacity.
	longestOverloadDelay = 160 * time.Second
)

// retryDelays spreads out retries, so that a fleet does not return all at once
// to an API server that has just come back. The zero value is ready for use.
type retryDelays struct {
	backoff backoff.Backoff
}

// next returns the time to wait after one more failure. For a server that is
// overloaded, the delays start where the others end.
func (r *retryDelays) next(err error) time.Duration {
	allowed := backoff.Jittered(firstDelay, longestDelay)
	if kube.IsOverload(err) {
		allowed = backoff.Jittered(longestDelay, longestOverloadDelay)
	}
	// The delay goes on from where it has grown to, within the range for this error.
	grown := min(r.backoff.Duration, allowed.Cap)
	allowed.Duration = max(allowed.Duration, grown)
	r.backoff = allowed
	// The next error may allow a longer delay, so the limit is applied only then.
	r.backoff.Cap = 0
	return r.backoff.Step()
}

// A retry is how one kind of request has been going. The zero value has had no failure.
type retry struct {
	// err is from the last try.
	err error
	// failures counts the tries that have failed in a row.
	failures int
	// at is the earliest time for the next try.
	at     time.Time
	delays retryDelays
}

func (r *retry) isDue(now time.Time) bool {
	return !now.Before(r.at)
}

// record takes the outcome of a try.
func (r *retry) record(now time.Time, err error) {
	if err == nil {
		r.reset()
		return
	}
	r.err = err
	r.failures++
	r.at = now.Add(r.delays.next(err))
}

// postponeTo keeps the next try from coming before a time. That wait has
// spread the tries out already, so the delays after it start again from the shortest.
func (r *retry) postponeTo(at time.Time) {
	if at.After(r.at) {
		r.at = at
		r.delays = retryDelays{}
	}
}

// skipDelay lets the next try come now. If it fails too, the delays go on growing.
func (r *retry) skipDelay() {
	r.at = time.Time{}
}

func (r *retry) reset() {
	*r = retry{}
}
