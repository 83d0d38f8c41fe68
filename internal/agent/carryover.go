package agent

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/runner"
	"github.com/taintd/taintd/internal/serve/metrics"
	"github.com/taintd/taintd/probes"
)

// justBooted is how long after a boot an agent that stores no state takes itself for the first.
const justBooted = 10 * time.Minute

// carryover finds out which counts an earlier agent of this boot has exported.
type carryover struct {
	metrics.Carryover
	// earlier is the state that this agent found on the Node at its start, or nil until then.
	earlier *policy.State
}

// findCarryover decides once for each check, when that has measured and the Node has been read.
func (a *Agent) findCarryover(now moment) {
	c := &a.carryover
	if c.earlier == nil && a.handover.loaded {
		c.earlier = new(a.stored.state.State)
	}
	storesState := a.Writer != nil
	if storesState && c.earlier == nil {
		return
	}
	checks := a.newlyMeasuredChecks()
	if len(checks) == 0 {
		return
	}

	// Snapshots share the maps, so those are replaced and not changed.
	next := metrics.Carryover{Known: checks, Series: map[string]float64{}}
	maps.Copy(next.Series, c.Series)
	isFirstAgent := now.sinceBoot < justBooted
	if storesState {
		isFirstAgent = c.earlier.Boot != a.BootID
	}
	for _, finding := range a.verdict.Findings {
		switch {
		case !checks[finding.Check]:
		case !isFirstAgent:
			maps.Copy(next.Series, a.exportedSeries(finding))
		case finding.Notice != nil:
			a.noticeLogs[finding.Check].total += finding.Notice.Past
		}
	}
	maps.Copy(next.Known, c.Known)
	c.Carryover = next
}

// newlyMeasuredChecks returns the checks that have reported in full for the first time. One that
// can measure nothing, as while the kernel log is unreadable, has yet to show its counts.
func (a *Agent) newlyMeasuredChecks() map[string]bool {
	checks := map[string]bool{}
	for _, finding := range a.verdict.Findings {
		if !a.carryover.Known[finding.Check] && finding.Status != probes.Unknown && !runner.IsStarting(finding) {
			checks[finding.Check] = true
		}
	}
	for _, finding := range a.verdict.Findings {
		if finding.Reason == probes.NotReported {
			delete(checks, finding.Check)
		}
	}
	return checks
}

// exportedSeries returns the entries of Carryover.Series for a finding.
//
// Once the kernel log has lost lines, a count of them may be lower than it was. Prometheus
// would take that for a reset, and count all of it again. So such a counter starts from 0.
func (a *Agent) exportedSeries(finding probes.Finding) map[string]float64 {
	series := map[string]float64{}
	for key, counter := range metrics.CountersOf(finding) {
		if counter.Value == 0 {
			continue
		}
		past := unknownPast
		if a.Writer != nil {
			past = pastOf(counter, finding, *a.carryover.earlier)
		}
		if past == neverSeen {
			continue
		}
		series[key] = 0
		if past != noLineLost && !a.KernelLog.Complete() && slices.Contains(finding.LogCounters, counter.Name) {
			series[key] = counter.Value
		}
	}
	return series
}

// A counterPast is what an earlier agent's latches prove about the events that a series counts.
type counterPast int

const (
	unknownPast counterPast = iota
	// neverSeen means that they all came while no agent ran.
	neverSeen
	// noLineLost means that the log still has the first that an earlier agent saw.
	noLineLost
)

// pastOf judges a series whose every event would set a latch, and so be stored.
func pastOf(counter probes.Sample, finding probes.Finding, earlier policy.State) counterPast {
	i := slices.IndexFunc(finding.Evidence, func(e probes.Evidence) bool { return e.Source == counter.Source })
	if i < 0 {
		return unknownPast
	}
	evidence := finding.Evidence[i]
	var count int64
	for _, event := range evidence.Events {
		count += event.Count
	}
	var track policy.Track
	for _, stored := range earlier.Tracks {
		if stored.Check == finding.Check && stored.Subject == finding.Subject {
			track = stored
		}
	}
	latchesAtOnce := evidence.Window == 0 && evidence.Critical == 1
	wasResolved := evidence.Repaired != 0 || track.Cleared[evidence.Source] != 0
	if !latchesAtOnce || wasResolved || float64(count) != counter.Value {
		return unknownPast
	}

	first := evidence.Events[0]
	for _, hold := range track.Holds {
		if hold.Source != evidence.Source || hold.EarlierBoot {
			continue
		}
		// An event with no time is a reading of the kernel's own count, and no line.
		if first.At != 0 && first.Position == cmp.Or(hold.First, hold.Position) {
			return noLineLost
		}
		return unknownPast
	}
	return neverSeen
}
