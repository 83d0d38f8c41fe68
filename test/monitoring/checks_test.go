package monitoring

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/catalog"
)

// queriedMetrics returns the agent's metrics that the dashboard's panels use, without their prefix.
func queriedMetrics(t *testing.T) map[string]bool {
	t.Helper()
	metricName := regexp.MustCompile(`\btaintd_(\w+)`)
	queried := map[string]bool{}
	for _, panel := range readDashboard(t).allPanels() {
		for _, target := range panel.Targets {
			for _, match := range metricName.FindAllStringSubmatch(target.Expr, -1) {
				queried[match[1]] = true
			}
		}
	}
	return queried
}

func TestEachCheckOfTheNetworkAndTheKernelHasAPanel(t *testing.T) {
	queried := queriedMetrics(t)
	checks := 0
	for _, spec := range catalog.Checks() {
		if !strings.HasPrefix(spec.Name, "network.") && !strings.HasPrefix(spec.Name, "kernel.") {
			continue
		}
		checks++
		metrics := slices.Sorted(maps.Keys(spec.Values))
		if !slices.ContainsFunc(metrics, func(metric string) bool { return queried[metric] }) {
			t.Errorf("no panel shows a metric of %s, whose metrics are %q", spec.Name, metrics)
		}
	}
	if checks == 0 {
		t.Error("the catalog has no such check")
	}
}
