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

// An xidCounter turns the tallies of the kernel log into metrics, with a bounded
// number of label values.
type xidCounter struct {
	// labelled has the codes outside xidTable that have a label of their own.
	labelled map[xidLabel]bool
	// faultCodes has a sample at 0 for each Xid that can taint under the rules in
	// faultRules. The findings share it, so it is replaced and never changed.
	faultCodes []probes.Sample
	faultRules map[int]check.XidRule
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

// withFaultCodes returns a GPU's samples with one for each Xid that can taint. So Prometheus has
// the series before the fault, and sees it rise even if only the next agent is scraped.
func (c *xidCounter) withFaultCodes(samples []probes.Sample, settings check.GPUSettings) []probes.Sample {
	if c.faultCodes == nil || !maps.Equal(c.faultRules, settings.Xids) {
		c.faultCodes = faultCodeSamples(settings)
		c.faultRules = maps.Clone(settings.Xids)
	}
	if len(samples) == 0 {
		return c.faultCodes
	}
	counted := samples
	for _, zero := range c.faultCodes {
		if indexOfSeries(counted, zero) < 0 {
			samples = append(samples, zero)
		}
	}
	return samples
}

// faultCodeSamples returns a sample at 0 for each Xid that can taint.
func faultCodeSamples(settings check.GPUSettings) []probes.Sample {
	codes := slices.Concat(slices.Collect(maps.Keys(xidTable)), slices.Collect(maps.Keys(settings.Xids)))
	slices.Sort(codes)
	var samples []probes.Sample
	for _, code := range slices.Compact(codes) {
		// Unlike kindXid, this kind gets a code's rule even if only its fatal lines count.
		key := seriesKey{kind: kindFatalXid, code: code}
		if key.rule(settings).Class != check.XidIgnore {
			samples = append(samples, codeSample(xidsMetric, strconv.Itoa(code)))
		}
	}
	return samples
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
	i := indexOfSeries(samples, added)
	if i < 0 {
		return append(samples, added)
	}
	samples[i].Value += added.Value
	return samples
}

// indexOfSeries finds the sample that has the metric and the code of another. It returns -1 for none.
func indexOfSeries(samples []probes.Sample, other probes.Sample) int {
	return slices.IndexFunc(samples, func(sample probes.Sample) bool {
		return sample.Name == other.Name && sample.Labels["code"] == other.Labels["code"]
	})
}
