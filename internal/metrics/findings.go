package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/taintd/taintd/probes"
)

// findings sends the status and the measured values of each.
func (m *Metrics) findings(out sink, findings []probes.Finding) {
	for _, f := range findings {
		for status := probes.Skipped; status <= probes.Fatal; status++ {
			out.gauge("check_status", "1 for the present status of a check's subject, 0 for the others.", oneIf(status == f.Status),
				prometheus.Labels{"check": f.Check, "subject": f.Subject, "status": status.String()})
		}
		for name, value := range f.Values {
			out.gauge(name, m.values[name], value, prometheus.Labels{"subject": f.Subject})
		}
	}
}
