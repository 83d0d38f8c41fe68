package kernel

import (
	"errors"
	"fmt"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/probes"
)

const crashesMetric = "kernel_crashes_total"

const (
	// crashInterval is only for the kernel's counters, since a line wakes the probe at once.
	crashInterval = 30 * time.Second
	// maxCountDelay is how long after a crash's line the rise of its counter may be read.
	// The kernel logs a crash first, and counts it afterwards.
	maxCountDelay = 2 * crashInterval
)

// crashCheck describes kernel.crash, which finds a kernel that runs on after it has failed.
func crashCheck() check.Spec {
	return check.Spec{
		Name:  "kernel.crash",
		Kind:  check.Latched,
		Every: crashInterval,
		Eager: true,
		Rules: crashRules(),
		Values: map[string]string{
			crashesMetric: "Failures that the kernel has survived in this boot, by kind: oops, bad_page or hard_lockup.",
		},
		Manual: check.Manual{
			Reads: "The kernel log. For lines that have left it, the flag D in `/proc/sys/kernel/tainted`, and `oops_count` and " +
				"`hardlockup_count` in `/sys/kernel`. A warning, an out-of-tree module and a program's own crash [do not count](kernel.md#crashes).",
			Reasons: []check.Reason{
				{
					Name:   "KernelOops",
					Status: "critical",
					Remedy: probes.RemedyReboot,
					When:   "the kernel had an oops or hit a `BUG()` in this boot",
				},
				{
					Name:   "HardLockup",
					Status: "critical",
					Remedy: probes.RemedyReboot,
					When:   "a CPU stopped taking interrupts in this boot",
				},
				{
					Name:   "BadPage",
					Status: "critical",
					Remedy: probes.RemedyReboot,
					When:   "the kernel logged `BUG: Bad page`, so its records of memory are corrupt",
				},
			},
			Clears: "After a reboot, or with `taintd clear`.",
			Action: "Save the kernel log with `taintd capture`, and reboot. If it happens again, the call trace names the driver to update.",
		},
		New: func(env check.Env) probes.Probe {
			return check.OfHost(func() probes.Finding {
				return measureCrashes(env)
			})
		},
	}
}

// A crashKind is one way in which the kernel can fail and run on.
type crashKind struct {
	// label is the value of the metric's label "kind".
	label   string
	logKind string
	reason  string
	// what says what has happened, for the message.
	what string
	// counted is what the kernel's own counter says, or 0 if it has none.
	counted uint64
	// countRepeats is true if the counter rises again and again during one failure.
	countRepeats bool
}

// readCrashKinds returns the kinds with their counters, and the error of any that
// cannot be read. Of several faults, the last kind gives the reason.
func readCrashKinds(root string) ([]crashKind, error) {
	oopses, oopsErr := readFlaggedCounter(root, "sys/kernel/oops_count", flagDied)
	lockups, lockupErr := readCounter(root, "sys/kernel/hardlockup_count")
	kinds := []crashKind{
		{
			label:   "bad_page",
			logKind: kindBadPage,
			reason:  "BadPage",
			what:    "the kernel's records of memory are corrupt",
		},
		{
			label:        "hard_lockup",
			logKind:      kindHardLockup,
			reason:       "HardLockup",
			what:         "a CPU has locked up",
			counted:      lockups,
			countRepeats: true,
		},
		{
			label:   "oops",
			logKind: kindOops,
			reason:  "KernelOops",
			what:    "the kernel has had an oops",
			counted: oopses,
		},
	}
	return kinds, errors.Join(oopsErr, lockupErr)
}

// measureCrashes returns a finding with this boot's crashes as its evidence, which the
// policy latches. A source that cannot be read does not hide what the others show.
func measureCrashes(env check.Env) probes.Finding {
	logErr := env.Log.Err()
	if errors.Is(logErr, kmsg.ErrReplaying) {
		return check.Waiting()
	}
	kinds, countersErr := readCrashKinds(env.Root)

	var evidence []probes.Evidence
	var samples []probes.Sample
	var total uint64
	for _, kind := range kinds {
		count := kind.count(env.Log)
		total += count
		sample := kindSample(crashesMetric, kind.label, count)
		for _, e := range kind.evidence(env.Log, env.Now()) {
			evidence = append(evidence, e)
			sample.Source = e.Source
		}
		samples = append(samples, sample)
	}

	var finding probes.Finding
	switch {
	case logErr != nil:
		finding, _ = check.LogFailure(logErr)
	case countersErr != nil:
		finding = check.Unreadable(countersErr)
	case total > 0:
		finding = check.Healthy("no crash since the last one was cleared")
	default:
		finding = check.Healthy("no oops, BUG or hard lockup in this boot")
	}
	finding.Evidence = evidence
	if finding.Status != probes.Unknown {
		// Without one of its sources a count could fall, which would read as a reset.
		finding.Samples = samples
		finding.LogCounters = []string{crashesMetric}
	}
	return finding
}

// count returns the number of crashes in this boot. The log and the counter tell of
// the same ones, so they are not added.
func (k crashKind) count(log *kmsg.Log) uint64 {
	counted := k.counted
	if k.countRepeats {
		counted = min(counted, 1)
	}
	return max(counted, countLogged(log, k.logKind))
}

// evidence returns what the counter and the log show. The counter is given even while
// the log has the line. `taintd clear` then dismisses both, and the counter does not
// bring the fault back once the line has gone. The log comes last, so it gives the message.
func (k crashKind) evidence(log *kmsg.Log, now time.Duration) []probes.Evidence {
	lines := log.Series(k.logKind, "")
	var line probes.Event
	if len(lines.Events) > 0 {
		line = lines.Events[len(lines.Events)-1]
	}

	var evidence []probes.Evidence
	if k.counted > 0 {
		count := probes.Event{Position: k.counted, Count: 1}
		if now-line.At < maxCountDelay {
			// With the time of its line, the count is dismissed by a clear that came between the two.
			count.At = line.At
		}
		evidence = append(evidence, k.latch("count", []probes.Event{count}, "the kernel has counted it, but its lines are not in the log"))
	}
	if line.Position > 0 {
		evidence = append(evidence, k.latch("log", lines.Events, "kernel: "+lines.Text))
	}
	return evidence
}

// latch returns evidence of a critical fault. Each new crash raises the position, and
// so latches again after an operator has cleared the fault.
func (k crashKind) latch(source string, events []probes.Event, detail string) probes.Evidence {
	return probes.Evidence{
		Source:   k.label + "-" + source,
		Reason:   k.reason,
		Message:  fmt.Sprintf("%s; reboot the node (%s)", k.what, detail),
		Events:   events,
		Critical: 1,
	}
}
