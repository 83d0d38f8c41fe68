package node

import (
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
)

// retryPace has the delays for an overloaded server start where the others end. The
// longest lets thousands of agents get under a small server's capacity.
var retryPace = kube.Pace{
	First:           250 * time.Millisecond,
	Longest:         10 * time.Second,
	FirstOverload:   10 * time.Second,
	LongestOverload: 160 * time.Second,
}

// A retry is how one kind of request has been going. The zero value has had no failure.
type retry struct {
	// err is from the last try.
	err error
	// failures counts the tries that have failed in a row.
	failures int
	// at is the earliest time for the next try.
	at     time.Time
	delays kube.RetryDelays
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
	r.at = now.Add(r.delays.Next(retryPace, err))
}

// postponeTo keeps the next try from coming before a time. That wait has
// spread the tries out already, so the delays after it start again from the shortest.
func (r *retry) postponeTo(at time.Time) {
	if at.After(r.at) {
		r.at = at
		r.delays = kube.RetryDelays{}
	}
}

// skipDelay lets the next try come now. If it fails too, the delays go on growing.
func (r *retry) skipDelay() {
	r.at = time.Time{}
}

func (r *retry) reset() {
	*r = retry{}
}

// withoutRetries returns a configuration whose clients do not send a request again when a busy
// server invites that. Thousands of agents that did so would keep the server's queues full, and
// each Writer would meanwhile answer no claim. The Writer has its own delays.
func withoutRetries(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return noRetryTransport{next} })
	return config
}

// A noRetryTransport removes the header by which client-go would try again.
type noRetryTransport struct {
	next http.RoundTripper
}

func (t noRetryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Header.Del("Retry-After")
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t noRetryTransport) WrappedRoundTripper() http.RoundTripper {
	return t.next
}
