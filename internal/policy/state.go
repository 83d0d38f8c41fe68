package policy

import (
	"maps"
	"slices"
	"time"

	"github.com/taintd/taintd/probes"
)

// State is all that the policy remembers. It is stored on the Node, so its
// JSON is a released format. Every time in it is on the boot clock of Boot,
// and 0 means not set.
type State struct {
	// Boot is the ID of the boot that the times and positions belong to.
	Boot string `json:"boot"`
	// Tracks are sorted by check and subject. A track with nothing to remember is left out.
	Tracks []Track `json:"tracks,omitempty"`
	// Groups has the groups that should be tainted, by name.
	Groups map[string]Group `json:"groups,omitempty"`
}

// A Track follows one subject of one check.
type Track struct {
	// Check is the check's name.
	Check string `json:"check"`
	// Subject is what the check measured, such as a path or a device.
	Subject string `json:"subject,omitempty"`
	// Held is the status that counts, once delays are taken into account:
	// Warning or worse, or zero.
	Held probes.Status `json:"held,omitempty"`
	// Reason is that of the latest finding that was at least as bad as Held.
	Reason string `json:"reason,omitempty"`
	// Message is for the operator's commands. It is that of the first finding with this
	// status and reason, since each change is a write.
	Message string `json:"message,omitempty"`
	// Remedy is that of the same finding, before Rule.Remedy is applied.
	Remedy probes.Remedy `json:"remedy,omitempty"`
	// Parts is the hardware that the held fault is about, as last known.
	Parts []probes.Part `json:"parts,omitempty"`
	// ConfiguredRemedy is Rule.Remedy while a fault is held. Each step sets it anew.
	// It is stored for the operator's commands, which do not have the configuration.
	ConfiguredRemedy probes.Remedy `json:"configuredRemedy,omitempty"`
	// Crossed has the timers of the delays, for warning, critical and fatal. Each
	// is the time since which the finding has been on the other side of that
	// status from Held.
	Crossed [3]time.Duration `json:"crossed,omitzero"`
	// FatalSince is when Held became fatal.
	FatalSince time.Duration `json:"fatalSince,omitempty"`
	// BlindSince is the time since which Held has been fatal with no current
	// measurement behind it.
	BlindSince time.Duration `json:"blindSince,omitempty"`
	// LoweredAt is when Held last fell, unless it has risen since.
	LoweredAt time.Duration `json:"loweredAt,omitempty"`
	// Flaps counts the times in a row that the fault returned soon after Held fell.
	Flaps int `json:"flaps,omitempty"`
	// Holds are the windows and latches that are in force.
	Holds []Hold `json:"holds,omitempty"`
	// Cleared has, by source, the position up to which an operator dismissed
	// the evidence, so that a replay of the kernel log cannot revive it.
	Cleared map[string]uint64 `json:"cleared,omitempty"`
	// ClearedAt is the time of an operator's clear, until the subject has been measured
	// again. Events from before it that only then come to light are dismissed too.
	ClearedAt time.Duration `json:"clearedAt,omitempty"`
	// Memo is what the probe asked to have remembered about the subject.
	Memo string `json:"memo,omitempty"`
	// Observed is true if Held dates from observe mode, and so is behind no taint.
	Observed bool `json:"observed,omitempty"`

	// confirmed is true once a finding has shown Held under the configuration in
	// force. It is not stored, since the next agent may have another configuration.
	confirmed bool
}

// A Hold is a window or a latch. It keeps the status that some evidence gave
// after the evidence itself is gone, as when the kernel log wraps while the
// agent restarts.
type Hold struct {
	// Source names the evidence within its finding.
	Source string `json:"source"`
	// Position is that of the oldest event that was needed to reach the threshold.
	Position uint64 `json:"position"`
	// First is the position of the source's first event, if a latch was set by a later one.
	First uint64 `json:"first,omitempty"`
	// Status is what the finding is raised to.
	Status probes.Status `json:"status"`
	// Reason replaces that of a finding that the hold raises.
	Reason string `json:"reason"`
	// Message replaces that of a finding that the hold raises.
	Message string `json:"message"`
	// Remedy replaces that of a finding that the hold raises.
	Remedy probes.Remedy `json:"remedy,omitempty"`
	// Parts is the hardware that the events were about.
	Parts []probes.Part `json:"parts,omitempty"`
	// Until is when the window ends. A latch has none.
	Until time.Duration `json:"until,omitempty"`
	// Threshold is the count that was reached within Window. A latch has none.
	Threshold int64 `json:"threshold,omitempty"`
	// Window is the length of the window that the events were counted in. A latch has none.
	Window time.Duration `json:"window,omitempty"`
	// EarlierBoot marks a latch that was set before the latest reboot. Its
	// Position cannot be compared with those of this boot.
	EarlierBoot bool `json:"earlierBoot,omitempty"`
}

// Group is the state of one taint key.
type Group struct {
	// Reason is the value of the taint.
	Reason string `json:"reason,omitempty"`
	// NoScheduleSince is the eviction clock. It runs while the group is fatal
	// and its NoSchedule is seen on the Node.
	NoScheduleSince time.Duration `json:"noScheduleSince,omitempty"`
	// Evicting is true while the group should have NoExecute.
	Evicting bool `json:"evicting,omitempty"`
}

// A trackKey identifies a track, and the finding that belongs to it.
type trackKey struct {
	check   string
	subject string
}

func keyOf(finding probes.Finding) trackKey {
	return trackKey{check: finding.Check, subject: finding.Subject}
}

func (t Track) key() trackKey {
	return trackKey{check: t.Check, subject: t.Subject}
}

// empty reports whether the track has nothing worth storing.
func (t Track) empty() bool {
	hasTimers := t.Crossed != [3]time.Duration{} || t.LoweredAt != 0
	hasEvidence := len(t.Holds) > 0 || len(t.Cleared) > 0 || t.ClearedAt != 0
	return t.Held == 0 && !hasTimers && !hasEvidence && t.Memo == ""
}

// IsBusy reports whether the state can change as time passes, with no new finding. A
// lasting fault cannot, unless it is fatal and so has the timers of eviction.
func (s State) IsBusy() bool {
	return slices.ContainsFunc(s.Tracks, func(t Track) bool {
		hasWindow := slices.ContainsFunc(t.Holds, func(hold Hold) bool { return !hold.isLatch() })
		return t.Crossed != [3]time.Duration{} || hasWindow || t.Held == probes.Fatal
	})
}

// isLatch reports whether the hold has no end in time.
func (h Hold) isLatch() bool {
	return h.Until == 0
}

// Recall returns what a probe asked to have remembered about a subject, and
// the reason of the fault that counts against it, if one does.
func (s State) Recall(check, subject string) (memo, held string) {
	for _, track := range s.Tracks {
		if track.Check == check && track.Subject == subject {
			return track.Memo, track.Reason
		}
	}
	return "", ""
}

// copyForBoot returns a deep copy of s that is valid in the given boot. After a
// reboot the held statuses stay, but every timer and every position starts again.
func (s State) copyForBoot(boot string) State {
	next := State{
		Boot:   boot,
		Tracks: slices.Clone(s.Tracks),
		Groups: map[string]Group{},
	}
	maps.Copy(next.Groups, s.Groups)
	for i := range next.Tracks {
		track := &next.Tracks[i]
		track.Holds = slices.Clone(track.Holds)
		track.Cleared = maps.Clone(track.Cleared)
	}
	if s.Boot == boot {
		return next
	}

	for i := range next.Tracks {
		next.Tracks[i].resetAfterReboot()
	}
	for name, group := range next.Groups {
		group.NoScheduleSince = 0
		next.Groups[name] = group
	}
	return next
}

// resetAfterReboot drops all but the held fault, the memo and the latches.
func (t *Track) resetAfterReboot() {
	latches := slices.DeleteFunc(t.Holds, func(hold Hold) bool {
		return !hold.isLatch()
	})
	for i := range latches {
		latches[i].EarlierBoot = true
	}
	*t = Track{
		Check:   t.Check,
		Subject: t.Subject,
		Held:    t.Held,
		Reason:  t.Reason,
		Message: t.Message,
		Remedy:  t.Remedy,
		Parts:   t.Parts,
		Memo:    t.Memo,
		Holds:   latches,

		Observed: t.Observed,
	}
}
