package kernel

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

const (
	stallsMetric    = "kernel_stalls_total"
	hungTasksMetric = "kernel_hung_tasks_total"
)

// stallsCheck describes kernel.stalls, which counts the times that a CPU was stuck in the kernel.
func stallsCheck() check.Spec {
	return check.Spec{
		Name:  "kernel.stalls",
		Kind:  check.Counted,
		Every: 10 * time.Second,
		Eager: true,
		Rules: stallRules(),
		Thresholds: []check.Threshold{
			{
				Key:     "warning",
				Kind:    units.Count,
				Default: "3",
				Meaning: "this many stalls in the window, or one long stall; 0 is never",
			},
			{
				Key:     "critical",
				Kind:    units.Count,
				Default: "0",
				Meaning: "this many stalls in the window; 0 is never",
			},
			{
				Key:     "window",
				Kind:    units.Duration,
				Default: "10m",
				Meaning: "how long a stall counts",
			},
		},
		Values: map[string]string{
			stallsMetric:    "Soft lockups and RCU stalls in this boot's kernel log. All reports of one stall count once.",
			hungTasksMetric: "Reports of a hung task in this boot. They are no fault of the node's.",
		},
		Manual: check.Manual{
			Reads: "The kernel log, for soft lockups and RCU stalls. All reports of one stall [count once](kernel.md#stalls). " +
				"If a flood overwrites lines, a rise of `softlockup_count` or `rcu_stall_count` in `/sys/kernel` stands in for them. " +
				"Hung tasks are only counted in a metric, because a pod's own volume can cause them.",
			Reasons: []check.Reason{
				{
					Name:   "CPUStalls",
					Status: "warning, critical",
					Remedy: probes.RemedyNone,
					When:   "the window holds enough stalls",
				},
				{
					Name:   "LongStall",
					Status: "warning",
					Remedy: probes.RemedyNone,
					When:   "the kernel has kept reporting one stall for " + units.FormatDuration(longStall),
				},
			},
			Clears: "As the stalls leave the window.",
			Action: "Read the call traces in the kernel log, which name the code that was stuck. On a virtual machine, also look for an overloaded hypervisor.",
		},
		New: func(env check.Env) probes.Probe {
			// The agent does not start if the boot ID cannot be read.
			bootID, _ := boot.ID(env.Root)
			p := &stallProbe{env: env, bootID: bootID, started: env.Now()}
			return check.OfHost(p.measure)
		},
	}
}

// A stallProbe holds what kernel.stalls keeps from one probe to the next.
type stallProbe struct {
	env     check.Env
	bootID  string
	started time.Duration
	lost    lostStalls
	// repeat is the report that findRepeat has found, or the zero value.
	repeat probes.Event
	// total is the value of the metric.
	total int64
}

// measure returns a finding with the stalls as its evidence. The policy counts
// them, and turns the finding into a fault.
func (p *stallProbe) measure() probes.Finding {
	env := p.env
	if finding, unreadable := env.LogBlind(); unreadable {
		return finding
	}
	reports, reportsErr := readStallReports(env.Root)
	hungTasks, hungErr := readCounter(env.Root, "proc/sys/kernel/hung_task_detect_count")

	// The count is read before the series, so it has no line that was not compared with the other sources.
	loggedCount := countLogged(env.Log, kindStall)
	stalls := env.Log.Series(kindStall, "")
	long := env.Log.Series(kindLongStall, "")
	logged := loggedStalls{
		first: stalls.Events,
		all:   slices.Concat(stalls.Events, long.Events, env.Log.Series(kindStallRepeat, "").Events),
		end:   env.Log.Position(),
	}
	if reportsErr == nil {
		p.lost.update(reports, logged, env.Now())
	}
	p.lost.dropIfLogged(logged)
	events := p.withRemembered(stalls.Events)
	p.updateTotal(loggedCount)

	window := env.Limit("window").Duration
	var finding probes.Finding
	if err := errors.Join(reportsErr, hungErr); err != nil {
		finding = check.Unreadable(err)
	} else {
		finding = tooFewStalls(len(events) > 0, reports > 0, window)
		finding.Values = map[string]float64{
			stallsMetric: float64(p.total),
			// The kernel logs only the first ten hung tasks, unless it is told otherwise.
			hungTasksMetric: float64(max(hungTasks, countLogged(env.Log, kindHungTask))),
		}
		finding.LogCounters = []string{stallsMetric, hungTasksMetric}
	}

	finding.Memo = formatStallMemo(p.bootID, events, env.Now()-window)

	detail := "their lines were overwritten"
	if stalls.Text != "" {
		detail = "kernel: " + stalls.Text
	}
	warning := env.Limit("warning").Count
	finding.Evidence = []probes.Evidence{
		{
			Source:   "log",
			Reason:   "CPUStalls",
			Message:  "stalls of a CPU; read the call traces in the kernel log (" + detail + ")",
			Events:   events,
			Warning:  warning,
			Critical: env.Limit("critical").Count,
			Window:   window,
		},
		{
			Source:  "long",
			Reason:  "LongStall",
			Message: "reports of a stall that has lasted over " + units.FormatDuration(longStall) + "; read its call trace (kernel: " + long.Text + ")",
			Events:  long.Events,
			Warning: min(warning, 1),
			Window:  window,
		},
	}
	return finding
}

// withRemembered returns each stall once: those that an earlier agent has stored, and those that this one has seen.
func (p *stallProbe) withRemembered(logged []probes.Event) []probes.Event {
	byPosition := func(a, b probes.Event) int { return cmp.Compare(a.Position, b.Position) }
	seen := slices.Concat(logged, p.lost.events)
	slices.SortStableFunc(seen, byPosition)

	remembered := parseStallMemo(p.env.Memo(check.Host), p.bootID, p.started)
	if repeat, found := findRepeat(remembered, seen); found {
		p.repeat = repeat
	}
	// A remembered stall keeps its stored time, so that a restart does not change the memo.
	seen = slices.DeleteFunc(seen, func(stall probes.Event) bool {
		return stall == p.repeat || spans(remembered, stall)
	})
	all := slices.Concat(remembered, seen)
	slices.SortStableFunc(all, byPosition)
	return all
}

// updateTotal sets the value of the metric, which never falls.
func (p *stallProbe) updateTotal(loggedCount uint64) {
	total := int64(loggedCount) + p.lost.total
	// A report from before the start is part of the count that the agent starts from.
	if p.repeat.At > p.started {
		total--
	}
	p.total = max(p.total, total)
}

// tooFewStalls returns the finding for as long as the evidence makes no fault.
func tooFewStalls(hasEvents, hasCounted bool, window time.Duration) probes.Finding {
	switch {
	case hasEvents:
		return check.Healthy("too few stalls in the last %s to count", units.FormatDuration(window))
	case hasCounted:
		return check.Healthy("the kernel has counted a stall in this boot, but the log no longer says when")
	default:
		return check.Healthy("no soft lockups or RCU stalls")
	}
}
