package metrics

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/taintd/taintd/probes"
)

// A Carryover says which counts an earlier agent of this boot may have exported. Those
// that probes take from the kernel go on across a restart, and must not rise a second time.
type Carryover struct {
	// Known has the checks whose counts have been looked at.
	Known map[string]bool
	// Series has an entry for each series that an earlier agent may have exported, by the key
	// that CountersOf gives it. With 0 the series goes on. With more it starts again, less that much.
	Series map[string]float64
}

// CountersOf returns a finding's counters, by a key for each series.
func CountersOf(f probes.Finding) map[string]probes.Sample {
	counters := map[string]probes.Sample{}
	for _, sample := range samplesOf(f) {
		if isCounter(sample.Name) {
			counters[seriesKey(prefix+sample.Name, sample.Labels)] = sample
		}
	}
	return counters
}

func seriesKey(name string, labels map[string]string) string {
	parts := []string{name}
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		parts = append(parts, label, labels[label])
	}
	return strings.Join(parts, "\x00")
}

// A gatherer gathers the metrics of one request at a time.
//
// increase() sees only what a counter has gained between two scrapes, so it misses
// the value that a series starts with. Yet a series often starts with the fault that
// it counts. So a scraper gets each of taintd's counters as 0 the first time.
type gatherer struct {
	snapshot func() *Snapshot
	now      func() time.Time

	mu       sync.Mutex
	registry *prometheus.Registry
	own      *collector
	visits   visits
	// firstScraped is when a scraper first got each series of a counter.
	firstScraped map[string]time.Time
}

// gather returns the metrics, with each counter as 0 that is new to a scraper. Other clients
// get every value as it is. With an error it still returns all that could be gathered.
func (g *gatherer) gather(r *http.Request) ([]*dto.MetricFamily, error) {
	snapshot := g.snapshot()
	g.mu.Lock()
	defer g.mu.Unlock()
	families, err := g.registry.Gather()
	families = append(families, g.own.collect(snapshot)...)
	slices.SortFunc(families, func(a, b *dto.MetricFamily) int { return strings.Compare(a.GetName(), b.GetName()) })
	if ScraperOf(r) == "" {
		return families, err
	}

	now := g.now()
	shownUpTo := g.visits.record(r, now)
	withheld := withheldSeries(snapshot)
	for _, family := range families {
		if family.GetType() != dto.MetricType_COUNTER || !strings.HasPrefix(family.GetName(), prefix) {
			continue
		}
		var shown []*dto.Metric
		for _, metric := range family.Metric {
			key := seriesKey(family.GetName(), labelsOf(metric))
			if withheld[key] {
				continue
			}
			if _, scraped := g.firstScraped[key]; !scraped {
				g.firstScraped[key] = now
			}
			subtracted, wasExported := snapshot.Carryover.Series[key]
			goesOn := wasExported && subtracted == 0
			var value float64
			if goesOn || !g.firstScraped[key].After(shownUpTo) {
				value = max(metric.GetCounter().GetValue()-subtracted, 0)
			}
			shown = append(shown, &dto.Metric{Label: metric.Label, Counter: &dto.Counter{Value: &value}})
		}
		family.Metric = shown
	}
	return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool { return len(family.Metric) == 0 }), err
}

// withheldSeries returns the series that may or may not go on from an earlier agent.
// Scrapers get none of them until that is known.
func withheldSeries(s *Snapshot) map[string]bool {
	withheld := map[string]bool{}
	for _, finding := range s.Status.Findings {
		if s.Carryover.Known[finding.Check] {
			continue
		}
		for key, counter := range CountersOf(finding) {
			// A check that cannot measure may say 0 for a count that it has yet to read.
			withheld[key] = counter.Value > 0 || finding.Status == probes.Unknown
		}
	}
	return withheld
}

func labelsOf(metric *dto.Metric) map[string]string {
	labels := map[string]string{}
	for _, pair := range metric.Label {
		labels[pair.GetName()] = pair.GetValue()
	}
	return labels
}
