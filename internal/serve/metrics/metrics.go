// Package metrics shows the agent's latest Snapshot to Prometheus, and decides
// nothing. Every label comes from the configuration, the list of checks or the
// devices beneath watched directories, so the number of series is bounded.
package metrics

import (
	"maps"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/runner"
)

// prefix starts the name of every metric of taintd's own.
const prefix = "taintd_"

// A Snapshot is the agent at one moment.
type Snapshot struct {
	Status report.Status
	// Wanted has the taints that the findings call for.
	Wanted []policy.Taint
	// Planned has those that the agent means to write.
	Planned []policy.Taint
	// Applied has those that the Node has.
	Applied []policy.Taint
	Runs    []runner.Run
	// EventChecks are the custom checks that only record Events.
	EventChecks []EventCheck
	// Carryover is about the counters that findings carry.
	Carryover Carryover
	// Pool is the Node's, as `taintd status` names it. It is empty until the Node has been read.
	Pool string
	// GPUHealth says of each GPU whether it is healthy. One that cannot be judged is left out.
	GPUHealth map[string]bool

	// Enforcing is true if the mode is enforce and this agent writes to the Node.
	Enforcing bool
	// Yielded is true while a younger agent has the Node.
	Yielded bool
	// Locked is true if the executable is locked in memory.
	Locked bool
	// LogReadable and LogLost are about the kernel log.
	LogReadable bool
	LogLost     uint64
}

// Options is what Handler needs.
type Options struct {
	// Checks have the help text of the values that their findings carry.
	Checks   []check.Spec
	Counters *Counters
	// Snapshot is called at each scrape.
	Snapshot func() *Snapshot
	// TokenExpiry is nil unless the agent renews its own token.
	TokenExpiry func() time.Time
}

// Handler serves the metrics.
func Handler(o Options) http.Handler {
	return newHandler(o, time.Now)
}

func newHandler(o Options, now func() time.Time) http.Handler {
	own := &collector{tokenExpiry: o.TokenExpiry, help: map[string]string{}}
	for _, spec := range o.Checks {
		maps.Copy(own.help, spec.Values)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		o.Counters.actions,
		o.Counters.apiErrors,
		o.Counters.drills,
		o.Counters.reloads,
		o.Counters.taintsAdded,
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	g := &gatherer{snapshot: o.Snapshot, now: now, registry: registry, own: own, visits: visits{}, firstScraped: map[string]time.Time{}}
	options := promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError,
		// Compression would keep more memory than the whole answer takes.
		DisableCompression: true,
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		gather := func() ([]*dto.MetricFamily, error) { return g.gather(r) }
		promhttp.HandlerFor(prometheus.GathererFunc(gather), options).ServeHTTP(w, r)
	})
}
