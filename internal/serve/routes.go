// Package serve is the agent's HTTP server. It shows what the agent tells it,
// and decides nothing.
package serve

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/prometheus/common/expfmt"

	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/serve/metrics"
	"github.com/taintd/taintd/internal/text"
)

// Agent is what the routes ask of the agent.
type Agent interface {
	// CheckAlive returns an error if the agent should be restarted.
	CheckAlive() error
	// Problems returns what keeps the agent from being ready.
	Problems() []string
	Status() report.Status
}

// Routes serves /metrics, /healthz, /readyz and /status.
func Routes(agent Agent, metricsHandler http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", newSharedRoute(metricsHandler, metricsVariant))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		var problems []string
		if err := agent.CheckAlive(); err != nil {
			problems = append(problems, err.Error())
		}
		answerProbe(w, problems)
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		answerProbe(w, agent.Problems())
	})
	status := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		// The write fails only if the client has gone.
		_ = text.WriteJSON(w, agent.Status())
	})
	mux.Handle("GET /status", newSharedRoute(status, func(*http.Request) string { return "" }))
	return mux
}

// metricsVariant returns all of a request that its answer depends on: the format,
// the names of the metrics if it asks for only some, and which scraper has sent it.
func metricsVariant(r *http.Request) string {
	format := expfmt.NegotiateAccept(r.Header, expfmt.DefaultAcceptedFormats()...)
	return fmt.Sprintf("%s %q %q", format, r.URL.Query()["name[]"], metrics.ScraperOf(r))
}

// answerProbe answers the kubelet: 200 and "ok", or 503 and the problems.
func answerProbe(w http.ResponseWriter, problems []string) {
	if len(problems) > 0 {
		http.Error(w, text.Plain(strings.Join(problems, "; ")), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
