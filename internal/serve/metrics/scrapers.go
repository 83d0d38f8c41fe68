package metrics

import (
	"context"
	"maps"
	"net"
	"net/http"
	"time"
)

// timeoutHeader is sent with each scrape by Prometheus, and by the collectors that follow it.
const timeoutHeader = "X-Prometheus-Scrape-Timeout-Seconds"

const (
	// longestInterval is how long a scraper is waited for. By default Prometheus takes an older sample for gone.
	longestInterval = 5 * time.Minute
	// maxVisits bounds the connections that are remembered.
	maxVisits = 256
	// maxTimeoutLength is how much of timeoutHeader is kept.
	maxTimeoutLength = 32
)

// ScraperOf names the scraper that has sent a request, by its address and its time-out. It returns "" for any other client.
func ScraperOf(r *http.Request) string {
	timeout := r.Header.Get(timeoutHeader)
	if timeout == "" {
		return ""
	}
	// An address that has no port gives "".
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host + " " + timeout[:min(len(timeout), maxTimeoutLength)]
}

// abandonedKey is the key under which a request's context has the argument of WithConnection.
type abandonedKey struct{}

// WithConnection returns the context for a connection's requests. Once isAbandoned returns true,
// as when a scrape has timed out, no counter waits for a further scrape over that connection.
func WithConnection(ctx context.Context, isAbandoned func() bool) context.Context {
	return context.WithValue(ctx, abandonedKey{}, isAbandoned)
}

// A connection is one of a scraper's. Several scrapers can have one name, as behind NAT, but each keeps its own connection.
type connection struct {
	scraper string
	address string
}

// A visit is the latest scrape over a connection.
type visit struct {
	at time.Time
	// shownUpTo is what record returned for it.
	shownUpTo time.Time
	// isAbandoned is nil if the server does not tell.
	isAbandoned func() bool
}

// visits has the scrapes of the last longestInterval.
type visits map[connection]visit

// record notes a scrape. It returns the time up to which a series must have appeared for the scraper
// to get its value: each connection of that scraper has then had the series as 0. The time
// never goes back, since a count that fell to 0 again would be counted twice.
func (v visits) record(r *http.Request, now time.Time) time.Time {
	c := connection{scraper: ScraperOf(r), address: r.RemoteAddr}
	shownUpTo := now.Add(-longestInterval)
	maps.DeleteFunc(v, func(_ connection, old visit) bool { return old.at.Before(shownUpTo) })

	// For a new connection this is the zero time.
	previous, isKnown := v[c]
	hadByAll := previous.at
	for other, last := range v {
		if other.scraper != c.scraper {
			continue
		}
		isAwaited := last.isAbandoned == nil || !last.isAbandoned()
		if isAwaited && last.at.Before(hadByAll) {
			hadByAll = last.at
		}
		if last.shownUpTo.After(shownUpTo) {
			shownUpTo = last.shownUpTo
		}
	}
	if hadByAll.After(shownUpTo) {
		shownUpTo = hadByAll
	}
	if isKnown || len(v) < maxVisits {
		isAbandoned, _ := r.Context().Value(abandonedKey{}).(func() bool)
		v[c] = visit{at: now, shownUpTo: shownUpTo, isAbandoned: isAbandoned}
	}
	return shownUpTo
}
