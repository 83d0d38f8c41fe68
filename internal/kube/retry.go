package kube

import (
	"time"

	"github.com/taintd/taintd/internal/backoff"
)

// A Pace gives the range of the delays after requests that fail, and the longer
// range for an API server that is overloaded.
type Pace struct {
	First           time.Duration
	Longest         time.Duration
	FirstOverload   time.Duration
	LongestOverload time.Duration
}

// RetryDelays spreads out retries, so that a fleet does not return all at once to an
// API server that has just come back. The zero value starts from the shortest delay.
type RetryDelays struct {
	backoff backoff.Backoff
}

// Next returns the time to wait after one more failure.
func (r *RetryDelays) Next(pace Pace, err error) time.Duration {
	allowed := backoff.Jittered(pace.First, pace.Longest)
	if IsOverload(err) {
		allowed = backoff.Jittered(pace.FirstOverload, pace.LongestOverload)
	}
	// The delay goes on from where it has grown to, within the range for this error.
	grown := min(r.backoff.Duration, allowed.Cap)
	allowed.Duration = max(allowed.Duration, grown)
	r.backoff = allowed
	// The next error may allow a longer delay, so the limit is applied only then.
	r.backoff.Cap = 0
	return r.backoff.Step()
}
