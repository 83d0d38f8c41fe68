package kernel

import (
	"errors"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/probes"
)

// sameStallGap is how near in time two reports must be to count as one stall, when
// nothing else is known of them. By default RCU repeats itself every 63 s.
const sameStallGap = 75 * time.Second

// maxLineDelay is how long after a rise of the counters its line may still be on its way.
const maxLineDelay = 5 * time.Second

// readStallReports returns how many times the kernel has reported a stall in this boot,
// as far as it keeps count. One stall may have many reports.
func readStallReports(root string) (uint64, error) {
	lockups, lockupErr := readFlaggedCounter(root, "sys/kernel/softlockup_count", flagSoftLockup)
	rcuStalls, rcuErr := readCounter(root, "sys/kernel/rcu_stall_count")
	return lockups + rcuStalls, errors.Join(lockupErr, rcuErr)
}

// lostStalls finds the stalls whose lines a flood overwrote before they were read. It
// goes by a rise of the kernel's counters that no line explains. Their first reading
// proves nothing, since it does not say when the stalls were.
type lostStalls struct {
	hasReading bool
	// reports is the latest reading of the counters.
	reports uint64
	// roseAt is when the counters last rose, or 0.
	roseAt time.Duration
	// beganAt is the time of a stall's first rise while its line is awaited, or 0.
	beganAt time.Duration

	events []probes.Event
	// isOngoing is true if the latest rise belongs to the latest of events.
	isOngoing bool
	// total counts the stalls that the log's own count lacks.
	total int64
}

// loggedStalls are the reports of stalls that have been read from the kernel log.
type loggedStalls struct {
	// first has the first report of each stall.
	first []probes.Event
	// all has every report.
	all []probes.Event
	// end is the position of the log's latest line.
	end uint64
}

// update takes a reading of the counters.
func (l *lostStalls) update(reports uint64, logged loggedStalls, now time.Duration) {
	if l.beganAt != 0 && now-l.beganAt >= maxLineDelay {
		if !hasReportNear(logged.all, l.beganAt) {
			l.events = kmsg.Append(l.events, probes.Event{At: l.beganAt, Position: max(logged.end, 1), Count: 1})
			l.isOngoing = true
			l.total++
		}
		l.beganAt = 0
	}

	if l.hasReading && reports > l.reports {
		if l.roseAt == 0 || now-l.roseAt > sameStallGap {
			l.beganAt = now
			l.isOngoing = false
		}
		l.roseAt = now
	}
	l.reports = reports
	l.hasReading = true
}

// dropIfLogged drops the latest lost stall once a line in the log has reported it again.
func (l *lostStalls) dropIfLogged(logged loggedStalls) {
	if !l.isOngoing || !hasReportNear(logged.all, l.roseAt) {
		return
	}
	l.isOngoing = false
	l.events = l.events[:len(l.events)-1]
	if hasReportNear(logged.first, l.roseAt) {
		// The log has counted the stall as a new one.
		l.total--
	}
}

func hasReportNear(reports []probes.Event, at time.Duration) bool {
	return slices.ContainsFunc(reports, func(report probes.Event) bool {
		return (report.At - at).Abs() <= sameStallGap
	})
}
