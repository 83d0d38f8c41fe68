package policy

import (
	"time"

	"github.com/taintd/taintd/probes"
)

const (
	// A fault that returns within flapMemory of clearing has flapped. Each flap
	// doubles clearAfter, up to maxFlaps times.
	flapMemory = 30 * time.Minute
	maxFlaps   = 4
)

// standing is a track together with what is known of it right now.
type standing struct {
	Track
	rule    Rule
	finding probes.Finding
	// measured is the status before evidence and rules.
	measured probes.Status
	// current is false when the status rests on nothing measured in this step.
	current bool
}

// follow takes one finding through the chain: observed, adjusted, long enough,
// still held.
func follow(t Track, f probes.Finding, rule Rule, now time.Duration) standing {
	measured, blind, waiting := f.Status, f.Status == probes.Unknown, notReported(f)
	if !blind {
		t.Memo = f.Memo
	}
	f, current := t.weigh(f, now)

	if rule.Evict && f.Status == probes.Critical {
		f.Status = probes.Fatal
	}
	for _, limit := range []probes.Status{rule.MaxStatus, f.MaxStatus} {
		if limit == 0 {
			continue
		}
		if f.Status >= probes.Warning {
			f.Status = min(f.Status, limit)
		}
		t.Held = min(t.Held, limit)
	}

	switch {
	case waiting:
		// The timers carry on across a restart, but nothing happens on their word alone.
	case blind && f.Status < max(t.Held, probes.Warning):
		t.Crossed = [3]time.Duration{}
	default:
		t.debounce(f, rule, now)
	}
	if t.Held < probes.Warning {
		t.Held, t.Reason = 0, ""
	}
	t.FatalSince = since(t.FatalSince, t.Held == probes.Fatal, now)
	t.BlindSince = since(t.BlindSince, t.Held == probes.Fatal && !current, now)
	return standing{Track: t, rule: rule, finding: f, measured: measured, current: current}
}

// since keeps the time at which a condition became true.
func since(start time.Duration, condition bool, now time.Duration) time.Duration {
	switch {
	case !condition:
		return 0
	case start == 0 || start > now:
		return now
	}
	return start
}

func (t *Track) clearAfter(rule Rule) time.Duration {
	return rule.ClearAfter << min(max(t.Flaps, 0), maxFlaps)
}

// debounce times each of warning, critical and fatal by itself, so that a
// finding which wavers between two of them still counts as the lower.
func (t *Track) debounce(f probes.Finding, rule Rule, now time.Duration) {
	crossed := func(level probes.Status) *time.Duration { return &t.Crossed[level-probes.Warning] }
	before, clearAfter := t.Held, t.clearAfter(rule)

	for level := probes.Warning; level <= probes.Fatal; level++ {
		start := crossed(level)
		*start = since(*start, (f.Status >= level) != (before >= level), now)
		if level > before && *start != 0 && (f.AtOnce || now-*start >= rule.For) {
			t.Held, *start = level, 0
		}
	}
	for t.Held >= probes.Warning && *crossed(t.Held) != 0 && now-*crossed(t.Held) >= clearAfter {
		*crossed(t.Held) = 0
		t.Held--
		t.LoweredAt = now
	}

	if t.Held > before && t.LoweredAt != 0 {
		if now-t.LoweredAt <= flapMemory {
			t.Flaps = min(t.Flaps+1, maxFlaps)
		} else {
			t.Flaps = 0
		}
		t.LoweredAt = 0
	}
	if f.Status >= max(t.Held, probes.Warning) {
		t.Reason = f.Reason
	}
}
