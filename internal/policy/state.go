package policy

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/taintd/taintd/probes"
)

// State is all that the policy remembers. It is stored on the Node, so its
// JSON is a released format. Every time in it is on the boot clock of Boot,
// and 0 means not set.
type State struct {
	Boot   string           `json:"boot"`
	Tracks []Track          `json:"tracks,omitempty"`
	Groups map[string]Group `json:"groups,omitempty"`
}

// A Track follows one subject of one check.
type Track struct {
	Check   string `json:"check"`
	Subject string `json:"subject,omitempty"`
	// Held is the status that counts, once delays are taken into account:
	// Warning or worse, or zero.
	Held   probes.Status `json:"held,omitempty"`
	Reason string        `json:"reason,omitempty"`
	// Crossed has, for warning, critical and fatal, the time since which the
	// finding has been on the other side of that status from Held.
	Crossed    [3]time.Duration `json:"crossed,omitzero"`
	FatalSince time.Duration    `json:"fatalSince,omitempty"`
	BlindSince time.Duration    `json:"blindSince,omitempty"`
	LoweredAt  time.Duration    `json:"loweredAt,omitempty"`
	Flaps      int              `json:"flaps,omitempty"`
	Holds      []Hold           `json:"holds,omitempty"`
	// Cleared has, by source, the position up to which an operator dismissed
	// the evidence, so that a replay of the kernel log cannot revive it.
	Cleared map[string]uint64 `json:"cleared,omitempty"`
	Memo    string            `json:"memo,omitempty"`
}

// A Hold keeps the verdict on some evidence after the evidence itself is gone,
// as when the kernel log wraps while the agent restarts.
type Hold struct {
	Source   string        `json:"source"`
	Position uint64        `json:"position"`
	Status   probes.Status `json:"status"`
	Reason   string        `json:"reason"`
	Message  string        `json:"message"`
	// Until is when the window ends. A latch has none.
	Until time.Duration `json:"until,omitempty"`
	// Threshold and Window are those that a counted hold was reached by.
	Threshold   int64         `json:"threshold,omitempty"`
	Window      time.Duration `json:"window,omitempty"`
	EarlierBoot bool          `json:"earlierBoot,omitempty"`
}

// Group is the state of one taint key.
type Group struct {
	Reason string `json:"reason,omitempty"`
	// NoScheduleSince is the eviction clock. It runs while the group is fatal
	// and its NoSchedule is seen on the Node.
	NoScheduleSince time.Duration `json:"noScheduleSince,omitempty"`
	Evicting        bool          `json:"evicting,omitempty"`
}

type trackKey struct{ check, subject string }

func (t Track) key() trackKey { return trackKey{t.Check, t.Subject} }

func (t Track) empty() bool {
	return t.Held == 0 && t.Crossed == [3]time.Duration{} && t.LoweredAt == 0 &&
		len(t.Holds) == 0 && len(t.Cleared) == 0 && t.Memo == ""
}

func compareTracks(a, b Track) int {
	return cmp.Or(cmp.Compare(a.Check, b.Check), cmp.Compare(a.Subject, b.Subject))
}

// Recall returns what a probe asked to have remembered about a subject, and
// the reason of the fault that counts against it, if one does.
func (s State) Recall(check, subject string) (memo, held string) {
	for _, t := range s.Tracks {
		if t.Check == check && t.Subject == subject {
			return t.Memo, t.Reason
		}
	}
	return "", ""
}

// on returns a copy of s that is valid in the given boot. After a reboot the
// verdicts stand, but every timer and every position starts again.
func (s State) on(boot string) State {
	next := State{Boot: boot, Tracks: slices.Clone(s.Tracks), Groups: map[string]Group{}}
	maps.Copy(next.Groups, s.Groups)
	for i := range next.Tracks {
		t := &next.Tracks[i]
		t.Holds, t.Cleared = slices.Clone(t.Holds), maps.Clone(t.Cleared)
		if s.Boot == boot {
			continue
		}
		latches := slices.DeleteFunc(t.Holds, func(h Hold) bool { return h.Until != 0 })
		for j := range latches {
			latches[j].EarlierBoot = true
		}
		*t = Track{Check: t.Check, Subject: t.Subject, Held: t.Held, Reason: t.Reason, Memo: t.Memo, Holds: latches}
	}
	if s.Boot != boot {
		for name, g := range next.Groups {
			g.NoScheduleSince = 0
			next.Groups[name] = g
		}
	}
	return next
}
