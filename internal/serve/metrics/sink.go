package metrics

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// A sink takes the series of one scrape, and sorts them into families.
//
// A prometheus.Collector is not used for them. It describes, hashes and copies each
// series anew, which for hundreds of series is the largest cost of an idle agent.
type sink struct {
	// byName has the families, by their names without the prefix.
	byName map[string]*dto.MetricFamily
	// pairs has each label once, since most are shared by many series.
	pairs map[label]*dto.LabelPair
}

type label struct {
	name  string
	value string
}

func newSink() *sink {
	return &sink{
		byName: map[string]*dto.MetricFamily{},
		pairs:  map[label]*dto.LabelPair{},
	}
}

func (s *sink) counter(name, help string, value float64, labels prometheus.Labels) {
	s.add(dto.MetricType_COUNTER, name, help, &dto.Metric{Counter: &dto.Counter{Value: &value}}, labels)
}

func (s *sink) gauge(name, help string, value float64, labels prometheus.Labels) {
	s.add(dto.MetricType_GAUGE, name, help, &dto.Metric{Gauge: &dto.Gauge{Value: &value}}, labels)
}

func (s *sink) flag(name, help string, set bool) {
	s.gauge(name, help, oneIf(set), nil)
}

// add leaves out a series whose labels are not UTF-8, since Prometheus would refuse the whole scrape.
func (s *sink) add(kind dto.MetricType, name, help string, series *dto.Metric, labels prometheus.Labels) {
	series.Label = make([]*dto.LabelPair, 0, len(labels))
	for labelName, value := range labels {
		if !utf8.ValidString(value) {
			return
		}
		series.Label = append(series.Label, s.pair(label{name: labelName, value: value}))
	}
	slices.SortFunc(series.Label, compareLabels)

	family := s.byName[name]
	if family == nil {
		family = &dto.MetricFamily{Name: new(prefix + name), Help: new(help), Type: new(kind)}
		s.byName[name] = family
	}
	family.Metric = append(family.Metric, series)
}

func (s *sink) pair(l label) *dto.LabelPair {
	pair := s.pairs[l]
	if pair == nil {
		pair = &dto.LabelPair{Name: new(l.name), Value: new(l.value)}
		s.pairs[l] = pair
	}
	return pair
}

// families returns the families in no order, each with its series sorted. Of series with
// the same labels, only the first that was added is kept.
func (s *sink) families() []*dto.MetricFamily {
	for _, family := range s.byName {
		slices.SortStableFunc(family.Metric, compareSeries)
		family.Metric = slices.CompactFunc(family.Metric, func(a, b *dto.Metric) bool { return compareSeries(a, b) == 0 })
	}
	return slices.Collect(maps.Values(s.byName))
}

func compareSeries(a, b *dto.Metric) int {
	return slices.CompareFunc(a.Label, b.Label, compareLabels)
}

func compareLabels(a, b *dto.LabelPair) int {
	if a == b {
		return 0
	}
	return cmp.Or(strings.Compare(a.GetName(), b.GetName()), strings.Compare(a.GetValue(), b.GetValue()))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
