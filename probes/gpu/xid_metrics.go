package gpu

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/probes"
)

// These are the counters of gpu.xid.
const (
	xidsMetric  = "gpu_xids_total"
	sxidsMetric = "gpu_sxids_total"
)

// maxUnlistedLabels bounds the codes outside xidTable that get a label of their own.
const maxUnlistedLabels = 32

// withFaultCodes returns a GPU's samples with one for each Xid that can taint. So Prometheus has
// the series before the fault, and sees it rise even if only the next agent is scraped.
func withFaultCodes(samples []probes.Sample, settings check.GPUSettings) []probes.Sample {
	codes := slices.Concat(slices.Collect(maps.Keys(xidTable)), slices.Collect(maps.Keys(settings.Xids)))
	slices.Sort(codes)
	for _, code := range codes {
		// Unlike kindXid, this kind gets a code's rule even if only its fatal lines count.
		key := seriesKey{kind: kindFatalXid, code: code}
		if key.rule(settings).Class != check.XidIgnore {
			samples = addToSample(samples, codeSample(xidsMetric, strconv.Itoa(code)))
		}
	}
	return samples
}

// An xidCounter turns the tallies of the kernel log into metrics, with a bounded
// number of label values.
type xidCounter struct {
	// labelled has the codes outside xidTable that have a label of their own.
	labelled map[xidLabel]bool
}

// An xidLabel is one code of one metric.
type xidLabel struct {
	// metric is the name of the metric.
	metric string
	// code is the Xid or SXid.
	code int
}

// count returns the number of a device's lines for each code, as metrics. It also
// returns a summary, which is the message for as long as the device is healthy.
func (c *xidCounter) count(tallies []kmsg.Tally, settings check.GPUSettings) (samples []probes.Sample, summary string) {
	var total int64
	for _, tally := range tallies {
		key := parseSeriesKey(tally)
		reportsCode := key.code != 0 && key.kind != kindSXidDetail && key.kind != kindFellOffBus
		if !reportsCode {
			continue
		}
		metric := xidsMetric
		if key.isSXid() {
			metric = sxidsMetric
		}
		sample := codeSample(metric, c.assignLabel(metric, key, settings))
		sample.Value = float64(tally.Total)
		sample.Source = key.source()
		samples = addToSample(samples, sample)
		total += tally.Total
	}
	if total == 0 {
		return nil, "no Xid in this boot"
	}

	var codes []string
	for _, sample := range samples {
		codes = append(codes, sample.Labels["code"])
	}
	summary = fmt.Sprintf("%d lines in this boot call for nothing now (codes %s)", total, strings.Join(codes, ", "))
	return samples, summary
}

// assignLabel returns the value of the label "code" for a series. A code that is
// neither in xidTable nor in a rule gets one of its own while there is room, and "other" after that.
func (c *xidCounter) assignLabel(metric string, key seriesKey, settings check.GPUSettings) string {
	label := xidLabel{metric: metric, code: key.code}
	isListed := key.inTable() || (!key.isSXid() && key.rule(settings).Class != check.XidIgnore)
	if !isListed && !c.labelled[label] {
		if len(c.labelled) >= maxUnlistedLabels {
			return "other"
		}
		c.labelled[label] = true
	}
	return strconv.Itoa(key.code)
}

// codeSample returns the series of a metric and a code, at 0.
func codeSample(metric, code string) probes.Sample {
	return probes.Sample{Name: metric, Labels: map[string]string{"code": code}}
}

// addToSample adds a sample's value to the one of the same metric and code. It appends the sample if there is none yet.
func addToSample(samples []probes.Sample, added probes.Sample) []probes.Sample {
	for i, sample := range samples {
		if sample.Name == added.Name && sample.Labels["code"] == added.Labels["code"] {
			samples[i].Value += added.Value
			return samples
		}
	}
	return append(samples, added)
}
