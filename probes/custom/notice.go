package custom

import (
	"context"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// maxLookback is the age of the oldest line from before a check's start that still gets
// an Event. It is well within the hour for which the API server keeps Events by
// default, so the server still has the line's Event if an earlier agent recorded one.
const maxLookback = 10 * time.Minute

// asEventCheck turns a check that measures into one that only gives notice of its faults.
func asEventCheck(spec check.Spec) check.Spec {
	newProbe := spec.New
	spec.New = func(env check.Env) probes.Probe {
		return &faultCounter{
			measure: newProbe(env),
			notice:  probes.Notice{Started: env.Now()},
		}
	}
	return spec
}

// A faultCounter counts the times that another probe's fault begins.
type faultCounter struct {
	measure probes.Probe
	notice  probes.Notice
}

// Probe implements probes.Probe.
func (c *faultCounter) Probe(ctx context.Context) []probes.Finding {
	// Every custom check has one subject.
	finding := c.measure.Probe(ctx)[0]
	switch {
	case finding.Status >= probes.Warning:
		if !c.notice.Active {
			c.notice.Count++
		}
		c.notice.Active = true
		c.notice.Reason = finding.Reason
		c.notice.Message = finding.Message
		finding.Status = probes.OK
	case finding.Status != probes.Unknown:
		c.notice.Active = false
	}

	// While the probe is blind no fault is shown. The counter still remembers it, so
	// that it does not count the same fault again afterwards.
	notice := c.notice
	if finding.Status == probes.Unknown {
		notice.Active = false
	}
	finding.Notice = &notice
	return []probes.Finding{finding}
}

// A lineCounter counts the kernel log lines that match a pattern.
type lineCounter struct {
	env        check.Env
	definition check.Definition
	notice     probes.Notice
	// hasReadPast is true once the log has been searched up to the present, and seen
	// is how many lines had matched by the last call.
	hasReadPast bool
	seen        int64
}

func newLineCounter(env check.Env, d check.Definition) *lineCounter {
	return &lineCounter{
		env:        env,
		definition: d,
		notice: probes.Notice{
			Started: env.Now(),
			Reason:  faultReason(d, defaultKernelLogReason),
		},
	}
}

// Probe implements probes.Probe.
func (c *lineCounter) Probe(context.Context) []probes.Finding {
	d := c.definition
	lines, finding, readable := matchingLines(c.env, d)
	if !readable {
		return singleFinding(d.KernelLog, finding)
	}

	now := c.env.Now()
	inWindow := countSince(lines.Events, now-d.Window)
	c.notice.Active = inWindow >= d.Count
	if c.notice.Active {
		c.addNewLines(lines, now)
		finding = check.Finding(probes.OK, c.notice.Reason, "%d in the last %s: %s", inWindow, units.FormatDuration(d.Window), lines.Text)
	}
	c.hasReadPast = true
	c.seen = lines.Total

	finding.Notice = new(c.notice)
	return singleFinding(d.KernelLog, finding)
}

// addNewLines updates the notice with the lines that are new. Those from before the
// start are not counted, since an earlier agent may have counted them.
func (c *lineCounter) addNewLines(lines kmsg.Matches, now time.Duration) {
	isNews := lines.Total > c.seen
	if c.hasReadPast {
		c.notice.Count += lines.Total - c.seen
	} else {
		c.notice.Past = countSince(lines.Events, now-maxLookback)
		isNews = c.notice.Past > 0
	}
	if isNews {
		c.notice.Position = lines.Last()
		c.notice.Message = lines.Text
	}
}

// countSince counts the events that came after a time.
func countSince(events []probes.Event, since time.Duration) int64 {
	var count int64
	for _, event := range events {
		if event.At > since {
			count += event.Count
		}
	}
	return count
}
