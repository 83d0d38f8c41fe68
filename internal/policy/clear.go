package policy

import (
	"slices"
	"time"

	"github.com/taintd/taintd/probes"
)

// Clear applies an operator's statement that the named checks or groups are
// repaired; no names means all. It drops their latches, windows, memos and
// delays. A fault that is still measured stays.
func Clear(cfg Config, prev State, in Input, names []string) State {
	state := prev.copyForBoot(in.Boot)
	state.followMovedChecks(cfg, in.Findings)
	for i := range state.Tracks {
		track := &state.Tracks[i]
		if IsNamed(track.Check, names) {
			track.clear(findingFor(*track, in.Findings), cfg.rule(track.Check))
			track.ClearedAt = in.Now
		}
	}
	return state
}

// IsNamed reports whether a request to clear covers a check, by its name or by its group's. No names means all.
func IsNamed(check string, names []string) bool {
	return len(names) == 0 || slices.Contains(names, check) || slices.Contains(names, GroupOf(check))
}

// findingFor returns the track's finding, or the zero value if it has none.
func findingFor(track Track, findings []probes.Finding) probes.Finding {
	for _, finding := range findings {
		if keyOf(finding) == track.key() {
			return finding
		}
	}
	return probes.Finding{}
}

// clear dismisses all the evidence so far, and lowers the held status to what
// the finding measures.
func (t *Track) clear(finding probes.Finding, rule Rule) {
	for _, hold := range t.Holds {
		if !hold.EarlierBoot {
			t.dismiss(hold.Source, hold.Position)
		}
	}
	for _, evidence := range finding.Evidence {
		t.dismissEvents(evidence)
	}

	t.Held = min(t.Held, rule.withEvict(finding.Status))
	*t = Track{
		Check:      t.Check,
		Subject:    t.Subject,
		Held:       t.Held,
		Reason:     t.Reason,
		Message:    t.Message,
		Remedy:     t.Remedy,
		Parts:      t.Parts,
		FatalSince: t.FatalSince,
		Cleared:    t.Cleared,
	}
}

// dismissEvents records that none of the evidence's present events count.
func (t *Track) dismissEvents(evidence probes.Evidence) {
	if len(evidence.Events) > 0 {
		newest := evidence.Events[len(evidence.Events)-1]
		t.dismiss(evidence.Source, newest.Position)
	}
}

// finishClear dismisses the events from before a clear that the clear did not see, as
// when the kernel log was unreadable. A finding that is not unknown has them all.
func (t *Track) finishClear(finding probes.Finding) {
	if t.ClearedAt == 0 {
		return
	}
	for _, evidence := range finding.Evidence {
		for _, event := range evidence.Events {
			if happenedBefore(event, t.ClearedAt) {
				t.dismiss(evidence.Source, event.Position)
			}
		}
	}
	if finding.Status != probes.Unknown {
		t.ClearedAt = 0
	}
}

// happenedBefore is false for an event whose time is not known.
func happenedBefore(event probes.Event, moment time.Duration) bool {
	return event.At != 0 && event.At < moment
}

// dismiss records that the source's events up to position do not count.
func (t *Track) dismiss(source string, position uint64) {
	if position == 0 {
		// The latch of a measured fault has no events.
		return
	}
	if t.Cleared == nil {
		t.Cleared = map[string]uint64{}
	}
	t.Cleared[source] = max(t.Cleared[source], position)
}
