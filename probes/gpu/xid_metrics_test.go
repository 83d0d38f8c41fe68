package gpu

import (
	"slices"
	"testing"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/probes"
)

func TestTheCodesThatCanTaintFollowTheRulesAndKeepNoCount(t *testing.T) {
	var counter xidCounter
	values := func(samples []probes.Sample, code string) []float64 {
		var found []float64
		for _, sample := range samples {
			if sample.Labels["code"] == code {
				found = append(found, sample.Value)
			}
		}
		return found
	}
	counted := codeSample(xidsMetric, "48")
	counted.Value = 2
	changed := check.GPUSettings{Xids: map[int]check.XidRule{
		31: firstLineRule(check.XidReset),
		48: firstLineRule(check.XidIgnore),
		79: firstLineRule(check.XidReplace),
	}}
	for _, step := range []struct {
		name     string
		samples  []probes.Sample
		settings check.GPUSettings
		code     string
		want     []float64
	}{
		{name: "a GPU with the Xid", samples: []probes.Sample{counted}, code: "48", want: []float64{2}},
		{name: "its sibling", code: "48", want: []float64{0}},
		{name: "a harmless code", code: "31"},
		{name: "that code with a rule", settings: changed, code: "31", want: []float64{0}},
		{name: "a code that is now ignored", settings: changed, code: "48"},
		{name: "a listed code with a rule", settings: changed, code: "79", want: []float64{0}},
	} {
		got := values(counter.withFaultCodes(step.samples, step.settings), step.code)
		if !slices.Equal(got, step.want) {
			t.Errorf("%s: got the values %v, want %v", step.name, got, step.want)
		}
	}
}
