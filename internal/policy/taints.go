package policy

import (
	"maps"
	"slices"

	"github.com/taintd/taintd/probes"
)

// Effect is a Kubernetes taint effect.
type Effect string

// The three effects, weakest first.
const (
	PreferNoSchedule Effect = "PreferNoSchedule"
	NoSchedule       Effect = "NoSchedule"
	NoExecute        Effect = "NoExecute"
)

// A Taint is one effect on one group's key.
type Taint struct {
	// Group ends the taint's key.
	Group string
	// Reason is the taint's value.
	Reason string
	// Effect is the taint's effect.
	Effect Effect
	// Message is that of the finding behind the taint.
	Message string
	// Drill is true for the taint of a drill, which no finding is behind. The policy never sets it.
	Drill bool
}

// Has reports whether taints hold the given effect for a group.
func Has(taints []Taint, group string, effect Effect) bool {
	for _, taint := range taints {
		if taint.Group == group && taint.Effect == effect {
			return true
		}
	}
	return false
}

// decideTaints returns the new state of each group that should be tainted, and
// the taints, sorted by group. The worst tracks of a group decide for it.
func decideTaints(cfg Config, prev map[string]Group, tracks []trackStatus, in Input) (map[string]Group, []Taint) {
	worstByGroup := map[string][]trackStatus{}
	for _, track := range tracks {
		if track.Held >= cfg.lowestTaintedStatus() || track.downgraded {
			name := GroupOf(track.Check)
			worstByGroup[name] = keepWorst(worstByGroup[name], track)
		}
	}

	groups := map[string]Group{}
	var taints []Taint
	for _, name := range slices.Sorted(maps.Keys(worstByGroup)) {
		worst := worstByGroup[name]
		cause := chooseCause(worst, prev[name].Reason)
		group := Group{Reason: cause.Reason}
		taint := Taint{
			Group:   name,
			Reason:  cause.Reason,
			Effect:  NoSchedule,
			Message: cause.taintMessage(),
		}

		if cause.Held == probes.Warning || staysDowngraded(name, tracks, in.Applied) {
			taint.Effect = PreferNoSchedule
		} else if cause.Held == probes.Fatal {
			clockRuns := Has(in.Applied, name, NoSchedule) && !in.Paused
			group.NoScheduleSince = trueSince(prev[name].NoScheduleSince, clockRuns, in.Now)
			underWay := prev[name].Evicting && Has(in.Applied, name, NoExecute)
			group.Evicting = shouldEvict(cfg, group, worst, underWay, in)
		}

		groups[name] = group
		taints = append(taints, taint)
		if group.Evicting {
			taint.Effect = NoExecute
			taints = append(taints, taint)
		}
	}
	return groups, taints
}

// lowestTaintedStatus returns the mildest held status that gives a taint.
func (c Config) lowestTaintedStatus() probes.Status {
	if c.TaintOnWarning {
		return probes.Warning
	}
	return probes.Critical
}

// keepWorst takes tracks that share a held status, and one more track. It
// returns those among them all that have the worst held status.
func keepWorst(worst []trackStatus, track trackStatus) []trackStatus {
	if len(worst) == 0 || track.Held > worst[0].Held {
		return []trackStatus{track}
	}
	if track.Held == worst[0].Held {
		return append(worst, track)
	}
	return worst
}

// chooseCause returns the track that gives the taint its value and message. It
// prefers one with the previous reason, so that the value stays while its fault lasts.
func chooseCause(worst []trackStatus, previousReason string) trackStatus {
	for _, track := range worst {
		if track.Reason == previousReason {
			return track
		}
	}
	return worst[0]
}

// taintMessage names the check and the subject, and adds the finding's message while the
// finding is the fault that is held, or else the stored one. It ends with the remedy.
func (s trackStatus) taintMessage() string {
	message := s.Check + " " + s.Subject
	switch {
	case s.isShownBy(s.finding):
		message += ": " + s.finding.Message
	case s.Message != "":
		message += ": found earlier: " + s.Message
	}
	return WithRemedyNote(message, s.HeldRemedy())
}

// staysDowngraded reports whether a group that has only PreferNoSchedule on the
// Node must not rise to NoSchedule. It rises only on a fault that is seen in this
// step, and not on one that is waiting out clearAfter or cannot be measured.
func staysDowngraded(group string, tracks []trackStatus, applied []Taint) bool {
	if Has(applied, group, NoSchedule) || !Has(applied, group, PreferNoSchedule) {
		return false
	}
	for _, track := range tracks {
		seenCritical := track.Held >= probes.Critical && track.finding.Status >= probes.Critical
		if seenCritical && GroupOf(track.Check) == group {
			return false
		}
	}
	return true
}
