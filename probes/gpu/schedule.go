package gpu

import (
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/nvidia"
)

const (
	// pollInterval is the regular time between two polls.
	pollInterval = 30 * time.Second
	// nonPersistentPollInterval replaces it if a GPU is not in persistence mode.
	// Each poll then initialises that GPU again, which takes seconds.
	nonPersistentPollInterval = 5 * time.Minute
	// noGPUPollInterval replaces it on a host that has gpu.library set, and no GPU.
	noGPUPollInterval = time.Hour
	// minPollInterval is the least time from the start of one poll to a poll that
	// the kernel log triggers.
	minPollInterval = time.Second
	// taintHeadStart is the time from a line that taints the node to the poll that it
	// triggers. To start the child takes milliseconds of the agent's one processor.
	taintHeadStart = 100 * time.Millisecond
	// firstRetryDelay follows the first poll that fails, as when the driver is not
	// there yet. The delay doubles with each further failure.
	firstRetryDelay = 2 * time.Second
)

// A schedule decides when the next poll is due. Its times are on the boot clock.
type schedule struct {
	// startedAt is when the latest poll started, or 0 before the first.
	startedAt time.Duration
	// endedAt is when the latest poll ended.
	endedAt time.Duration
	// delay is the time from endedAt to the next poll.
	delay time.Duration
	// interval is the regular delay for this host, which follows a poll that works.
	interval time.Duration
	// retryDelay is the delay that followed the latest poll if it failed, or else 0.
	retryDelay time.Duration
	// lastPollHung keeps the kernel log from bringing the next poll forward. NVML
	// then stays closed for the whole delay, so that a stuck GPU can be reset.
	lastPollHung bool

	// logPosition is the position up to which the kernel log has been examined.
	logPosition uint64
	// triggered is true if a kernel line has called for a poll that has not started yet.
	triggered bool
	// triggeredFor is the earliest time for that poll.
	triggeredFor time.Duration
	// triggeredAt has when each sort of line last triggered a poll.
	triggeredAt map[seriesKey]time.Duration
}

// nextPollAt returns when the next poll is due, which may be in the past.
func (s *schedule) nextPollAt() time.Duration {
	if s.triggered && !s.lastPollHung {
		return max(s.triggeredFor, s.startedAt+minPollInterval)
	}
	return s.endedAt + s.delay
}

// reset makes the next poll due, and forgets earlier failures.
func (s *schedule) reset() {
	s.delay = 0
	s.retryDelay = 0
	s.lastPollHung = false
}

// shortenDelay cuts the delay before the next poll to pollInterval, if it is longer.
func (s *schedule) shortenDelay() {
	s.limitDelay(pollInterval)
}

func (s *schedule) limitDelay(limit time.Duration) {
	s.delay = min(s.delay, limit)
}

func (s *schedule) onPollStarted(now time.Duration) {
	s.startedAt = now
	s.triggered = false
}

// onPollEnded sets the delay before the next poll.
func (s *schedule) onPollEnded(p *poll, now time.Duration, busHasGPUs bool) {
	s.endedAt = now
	s.lastPollHung = p.hung
	s.interval = regularInterval(p.answer.GPUs, busHasGPUs)

	// A poll that hung is not retried early, for the reason given at lastPollHung.
	succeeded := p.err == nil && len(p.answer.GPUs) > 0
	if succeeded || p.hung {
		s.retryDelay = 0
		s.delay = s.interval
		return
	}
	if s.retryDelay == 0 {
		s.retryDelay = firstRetryDelay
	} else {
		s.retryDelay = min(2*s.retryDelay, s.interval)
	}
	s.delay = s.retryDelay
}

// regularInterval returns the time between polls that suits the GPUs of an answer.
func regularInterval(gpus []*nvidia.GPU, busHasGPUs bool) time.Duration {
	for _, gpu := range gpus {
		working := gpu != nil && gpu.Code == nvidia.Success
		if working && !gpu.Persistent {
			return nonPersistentPollInterval
		}
	}
	if !busHasGPUs && len(gpus) == 0 {
		return noGPUPollInterval
	}
	return pollInterval
}

// triggerFromLog examines the new lines in the kernel log, and brings the next poll
// forward if one of them calls for it. It reports whether one did.
func (s *schedule) triggerFromLog(log *kmsg.Log, settings check.GPUSettings, now time.Duration) bool {
	previousPosition := s.logPosition
	s.logPosition = log.Position()
	if s.logPosition == previousPosition {
		return false
	}

	triggered := false
	for _, tally := range log.Tallies(kindPrefix) {
		key := parseSeriesKey(tally)
		isNew := tally.Last > previousPosition
		if !isNew || key.kind == kindUUID || key.kind == kindSXidDetail {
			continue
		}
		if s.startedAt == 0 {
			// The first poll is about to start anyway.
			return true
		}
		if s.tryTrigger(key, settings, now) {
			triggered = true
		}
	}
	return triggered
}

// tryTrigger brings the next poll forward for a new line, and reports whether it
// did. An application can cause Xids without end, so each sort of line triggers at
// most one poll in an interval.
func (s *schedule) tryTrigger(key seriesKey, settings check.GPUSettings, now time.Duration) bool {
	interval := pollInterval
	if key.isError() && key.rule(settings).Class == check.XidIgnore {
		// Harmless lines are limited further. They keep to the host's own interval,
		// all GPUs count as one, and so do all the codes that are not in the table.
		interval = max(interval, s.interval)
		key.address = ""
		if !key.inTable() {
			key.code = 0
		}
	}

	if last, ok := s.triggeredAt[key]; ok && now-last < interval {
		return false
	}
	if s.triggeredAt == nil {
		s.triggeredAt = map[seriesKey]time.Duration{}
	}
	s.triggeredAt[key] = now
	if !s.triggered && key.taintsAtOnce(settings) {
		s.triggeredFor = now + taintHeadStart
	}
	s.triggered = true
	return true
}
