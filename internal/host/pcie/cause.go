package pcie

import (
	"math"
	"time"

	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/probes"
)

// longestRecovery bounds the time from an error to the end of its recovery. The kernel
// waits a minute for a device to come back from a reset.
const longestRecovery = 90 * time.Second

// A Cause says what kind of error a recovery failed from, as one device sees it.
type Cause int

// The causes. Where the log has several, the last in this list counts.
const (
	// Unlogged means that the log has no such error, as when the firmware reports them.
	Unlogged Cause = iota
	// Elsewhere is an error of another device, beside the route.
	Elsewhere
	// NonFatal is an error on the route after which a device often works on.
	NonFatal
	// Fatal is an error that took down a link on the route. The device is lost.
	Fatal
)

// CauseOf returns the cause of a line of KindPortFailed or KindDeviceFailed.
func (r Route) CauseOf(log *kmsg.Log, failure probes.Event) Cause {
	recovered := r.lastRecoveryBefore(log, failure.Position)
	cause := Unlogged
	for _, tally := range log.Tallies(errorPrefix) {
		if tally.Last <= recovered {
			continue
		}
		for _, event := range log.Series(tally.Kind, tally.Device).Events {
			isBetween := recovered < event.Position && event.Position < failure.Position
			if isBetween && failure.At-event.At <= longestRecovery {
				cause = max(cause, r.causeFrom(tally))
			}
		}
	}
	return cause
}

func (r Route) causeFrom(tally kmsg.Tally) Cause {
	switch {
	case !r.carries(tally.Device):
		return Elsewhere
	case tally.Kind == KindFatal:
		return Fatal
	default:
		return NonFatal
	}
}

// HasErrors reports whether the log has an uncorrected error or a failed recovery on the route.
func (r Route) HasErrors(log *kmsg.Log) bool {
	for _, address := range r {
		for _, kind := range []string{KindFatal, KindNonFatal, KindPortFailed, KindDeviceFailed} {
			if log.Series(kind, address).Last() != 0 {
				return true
			}
		}
	}
	return false
}

// LastRecovery returns the position of the last successful recovery on the route, or 0.
func (r Route) LastRecovery(log *kmsg.Log) uint64 {
	return r.lastRecoveryBefore(log, math.MaxUint64)
}

// lastRecoveryBefore returns the position of the last successful recovery on the route
// before a position, or 0.
func (r Route) lastRecoveryBefore(log *kmsg.Log, position uint64) uint64 {
	var last uint64
	for _, address := range r {
		for _, event := range log.Series(KindRecovered, address).Events {
			if event.Position < position {
				last = max(last, event.Position)
			}
		}
	}
	return last
}
