package policy

import (
	"slices"

	"github.com/taintd/taintd/probes"
)

// inheritedSubject marks a track that stands for a taint whose state was lost.
// Its check is the group's name.
const inheritedSubject = "(inherited)"

func (t Track) inherited() bool { return t.Subject == inheritedSubject }

// Inherit accounts for applied taints that stored state does not explain, as
// when the annotation was deleted. They stay until their whole group is
// measured healthy, or a finding takes their place.
func Inherit(stored State, applied []Taint) State {
	state := stored.on(stored.Boot)
	status := map[Effect]probes.Status{PreferNoSchedule: probes.Warning, NoSchedule: probes.Critical, NoExecute: probes.Fatal}
	for _, taint := range applied {
		held := status[taint.Effect]
		if slices.ContainsFunc(state.Tracks, func(t Track) bool { return GroupOf(t.Check) == taint.Group && t.Held >= held }) {
			continue
		}
		track := Track{Check: taint.Group, Subject: inheritedSubject, Held: held, Reason: taint.Reason}
		state.Tracks = append(slices.DeleteFunc(state.Tracks, func(t Track) bool { return t.key() == track.key() }), track)
		state.Groups[taint.Group] = Group{Reason: taint.Reason, Evicting: taint.Effect == NoExecute}
	}
	return state
}

// stillInherited is false once a finding explains the taint, or somebody has
// removed it: with no finding behind it, it must not come back.
func stillInherited(t Track, others []standing, applied []Taint) bool {
	return t.Held >= probes.Warning &&
		slices.ContainsFunc(applied, func(taint Taint) bool { return taint.Group == t.Check }) &&
		!slices.ContainsFunc(others, func(s standing) bool { return GroupOf(s.Check) == t.Check && s.Held >= t.Held })
}
