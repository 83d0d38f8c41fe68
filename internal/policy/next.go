package policy

import (
	"slices"
	"time"

	"github.com/taintd/taintd/probes"
)

// An Action is a change of a group's taints.
type Action string

// The actions.
const (
	Evict Action = "evict"
	// Ease leaves a weaker taint, and Lift leaves none.
	Ease Action = "ease"
	Lift Action = "clear"
)

// Next is a change that will come if the findings stay as they are.
type Next struct {
	Group  string
	Action Action
	// At is on the boot clock.
	At time.Duration
}

// forecast returns the first change of each tainted group that has one coming.
func forecast(cfg Config, groups map[string]Group, taints []Taint, all []standing, in Input) []Next {
	var coming []Next
	for _, t := range taints {
		if t.Effect == NoExecute {
			continue
		}
		tracks := slices.DeleteFunc(slices.Clone(all), func(s standing) bool { return GroupOf(s.Check) != t.Group })
		level, lowest := probes.Warning, probes.Critical
		if cfg.TaintOnWarning {
			lowest = probes.Warning
		}
		g := groups[t.Group]
		if g.Evicting {
			level = probes.Fatal
		} else if t.Effect == NoSchedule {
			level = probes.Critical
		}

		next := Next{Group: t.Group, Action: Ease, At: fallsBelow(tracks, level)}
		if gone := fallsBelow(tracks, lowest); gone != 0 && gone <= next.At {
			next.Action = Lift
		}
		if at := evictsAt(cfg, g, tracks, in); at != 0 && !g.Evicting && (next.At == 0 || at < next.At) {
			next.Action, next.At = Evict, at
		}
		if next.At != 0 {
			coming = append(coming, next)
		}
	}
	return coming
}

// fallsBelow returns when no track will count as level any more, or 0.
func fallsBelow(tracks []standing, level probes.Status) (at time.Duration) {
	for _, s := range tracks {
		if s.Held < level {
			continue
		}
		better := s.Crossed[level-probes.Warning]
		if better == 0 {
			better = s.windowEnds(level)
		}
		if better == 0 {
			return 0
		}
		at = max(at, better+s.clearAfter(s.rule))
	}
	return at
}

// windowEnds returns when counted events stop giving level, or 0 if something else gives it.
func (s standing) windowEnds(level probes.Status) (at time.Duration) {
	if s.rule.Evict {
		level = min(level, probes.Critical)
	}
	if s.measured >= level || s.measured == probes.Unknown {
		return 0
	}
	for _, h := range s.Holds {
		if h.Status >= level && h.Until == 0 {
			return 0
		} else if h.Status >= level {
			at = max(at, h.Until)
		}
	}
	return at
}
