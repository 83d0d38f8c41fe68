package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// holdSlack is how far a stored window may lag the real one. It keeps a storm
// of errors from becoming a storm of writes to the Node.
const holdSlack = 30 * time.Second

// weigh applies windows and latches. It returns the finding as the evidence
// leaves it, and whether that rests on something seen in this step.
func (t *Track) weigh(f probes.Finding, now time.Duration) (probes.Finding, bool) {
	current := f.Status != probes.Unknown
	t.Holds = slices.DeleteFunc(t.Holds, func(h Hold) bool { return h.Until != 0 && h.Until <= now })

	for _, e := range f.Evidence {
		done := max(e.Repaired, t.Cleared[e.Source])
		t.Holds = slices.DeleteFunc(t.Holds, func(h Hold) bool {
			reconfigured := h.Until != 0 && (h.Window != e.Window || h.Threshold != threshold(e, h.Status))
			return h.Source == e.Source && !h.EarlierBoot && (h.Position <= done || reconfigured)
		})
		for _, h := range count(e, done, now) {
			t.hold(h)
			if h.Status > f.Status || (h.Status == f.Status && h.Until == 0) {
				f.Status, f.Reason, f.Message = h.Status, h.Reason, h.Message
				current = true
			}
		}
	}

	if f.Status <= probes.OK {
		t.Holds = slices.DeleteFunc(t.Holds, func(h Hold) bool { return h.EarlierBoot })
	}
	for _, h := range t.Holds {
		if h.Status > f.Status {
			f.Status, f.Reason, f.Message = h.Status, h.Reason, h.Message
			current = current && !h.EarlierBoot
		}
	}
	return f, current
}

func threshold(e probes.Evidence, status probes.Status) int64 {
	if status == probes.Warning {
		return e.Warning
	}
	return e.Critical
}

// count returns a hold for each status that the events after position done reach.
func count(e probes.Evidence, done uint64, now time.Duration) []Hold {
	live := slices.DeleteFunc(slices.Clone(e.Events), func(event probes.Event) bool {
		return event.Position <= done || (e.Window != 0 && now-event.At >= e.Window)
	})
	var holds []Hold
	for _, status := range []probes.Status{probes.Warning, probes.Critical} {
		threshold := threshold(e, status)
		if threshold <= 0 {
			continue
		}
		h := Hold{Source: e.Source, Status: status, Reason: e.Reason, Message: e.Message}
		var total int64
		for _, event := range slices.Backward(live) {
			// The status lasts as long as the event that completes the count.
			if total += event.Count; total >= threshold && h.Position == 0 {
				h.Position = event.Position
				if e.Window != 0 {
					h.Until, h.Threshold, h.Window = event.At+e.Window, threshold, e.Window
				}
			}
		}
		if total < threshold {
			continue
		}
		if e.Window != 0 {
			h.Message = fmt.Sprintf("%d in the last %s: %s", total, units.FormatDuration(e.Window), e.Message)
		}
		holds = append(holds, h)
	}
	return holds
}

func (t *Track) hold(h Hold) {
	i := slices.IndexFunc(t.Holds, func(old Hold) bool { return old.Source == h.Source && old.Status == h.Status })
	switch {
	case i < 0:
		t.Holds = append(t.Holds, h)
	case t.Holds[i].EarlierBoot || (h.Until-t.Holds[i].Until).Abs() >= holdSlack:
		t.Holds[i] = h
	}
}

// Clear is an operator's word that the named checks or groups are repaired; no
// names means all. It drops their latches, windows, memos and delays. A fault
// that is still measured stays.
func Clear(cfg Config, prev State, in Input, names []string) State {
	state := prev.on(in.Boot)
	for i := range state.Tracks {
		t := &state.Tracks[i]
		if len(names) > 0 && !slices.Contains(names, t.Check) && !slices.Contains(names, GroupOf(t.Check)) {
			continue
		}
		var measured probes.Finding
		if j := slices.IndexFunc(in.Findings, func(f probes.Finding) bool { return t.key() == trackKey{f.Check, f.Subject} }); j >= 0 {
			measured = in.Findings[j]
		}
		for _, h := range t.Holds {
			if !h.EarlierBoot {
				t.dismiss(h.Source, h.Position)
			}
		}
		for _, e := range measured.Evidence {
			if len(e.Events) > 0 {
				t.dismiss(e.Source, e.Events[len(e.Events)-1].Position)
			}
		}
		if measured.Status == probes.Critical && cfg.rule(t.Check).Evict {
			measured.Status = probes.Fatal
		}
		*t = Track{
			Check: t.Check, Subject: t.Subject, Cleared: t.Cleared,
			Held: min(t.Held, measured.Status), Reason: t.Reason, FatalSince: t.FatalSince,
		}
	}
	return state
}

func (t *Track) dismiss(source string, position uint64) {
	if t.Cleared == nil {
		t.Cleared = map[string]uint64{}
	}
	t.Cleared[source] = max(t.Cleared[source], position)
}
