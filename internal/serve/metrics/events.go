package metrics

import "github.com/prometheus/client_golang/prometheus"

// An EventCheck is a custom check with the status "event".
type EventCheck struct {
	Check string
	// Total counts its occurrences since the agent started.
	Total int64
	// Active is true while its trouble lasts.
	Active bool
}

// collectEventChecks sends a counter for every such check, also one that has seen nothing yet.
func collectEventChecks(out *sink, checks []EventCheck) {
	for _, c := range checks {
		labels := prometheus.Labels{"check": c.Check}
		const totalHelp = "Occurrences that a custom check with the status event has seen."
		out.counter("check_events_total", totalHelp, float64(c.Total), labels)
		out.gauge("check_event_active", "1 while the trouble that such a check looks for lasts.", oneIf(c.Active), labels)
	}
}
