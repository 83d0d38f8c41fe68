package policy

import (
	"maps"
	"slices"
	"time"

	"github.com/taintd/taintd/probes"
)

// blindLimit is how long NoExecute outlasts the evidence for it.
const blindLimit = 10 * time.Minute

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
	Group  string
	Reason string
	Effect Effect
	// Message is that of the finding behind the taint.
	Message string
}

// Has reports whether taints hold the given effect for a group.
func Has(taints []Taint, group string, effect Effect) bool {
	return slices.ContainsFunc(taints, func(t Taint) bool { return t.Group == group && t.Effect == effect })
}

// taints decides each group by its worst tracks.
func taints(cfg Config, prev map[string]Group, all []standing, in Input) (map[string]Group, []Taint) {
	worst := map[string][]standing{}
	for _, s := range all {
		if s.Held < probes.Warning || (s.Held == probes.Warning && !cfg.TaintOnWarning) {
			continue
		}
		name := GroupOf(s.Check)
		switch peers := worst[name]; {
		case len(peers) == 0 || s.Held > peers[0].Held:
			worst[name] = []standing{s}
		case s.Held == peers[0].Held:
			worst[name] = append(peers, s)
		}
	}

	groups := map[string]Group{}
	var result []Taint
	for _, name := range slices.Sorted(maps.Keys(worst)) {
		peers, g := worst[name], prev[name]
		lead := peers[max(slices.IndexFunc(peers, func(s standing) bool { return s.Reason == g.Reason }), 0)]
		g.Reason = lead.Reason
		taint := Taint{Group: name, Reason: g.Reason, Effect: NoSchedule, Message: lead.Check + " " + lead.Subject}
		if lead.finding.Status >= probes.Warning {
			taint.Message += ": " + lead.finding.Message
		}

		applied := Has(in.Applied, name, NoSchedule)
		// A group that was held back rises only on what is seen now, not on a
		// fault that is waiting out clearAfter, or has gone out of sight.
		stale := !applied && Has(in.Applied, name, PreferNoSchedule) && !slices.ContainsFunc(all, func(s standing) bool {
			return GroupOf(s.Check) == name && s.Held >= probes.Critical && s.finding.Status >= probes.Critical
		})
		if lead.Held == probes.Warning || stale {
			g, taint.Effect = Group{Reason: g.Reason}, PreferNoSchedule
		} else {
			g.NoScheduleSince = since(g.NoScheduleSince, lead.Held == probes.Fatal && applied && !in.Paused, in.Now)
			g.Evicting = lead.Held == probes.Fatal && evicts(cfg, g, peers, Has(in.Applied, name, NoExecute), in)
		}
		groups[name], result = g, append(result, taint)
		if g.Evicting {
			taint.Effect = NoExecute
			result = append(result, taint)
		}
	}
	return groups, result
}

func mayEvict(cfg Config, in Input) bool {
	return cfg.EvictAfter != Never && !in.Paused && (!in.ControlPlane || cfg.EvictControlPlane)
}

// evicts asks more of a new eviction than of one that is under way.
func evicts(cfg Config, g Group, fatal []standing, applied bool, in Input) bool {
	if g.Evicting && applied {
		return mayEvict(cfg, in) && slices.ContainsFunc(fatal, func(s standing) bool { return s.BlindSince == 0 || in.Now-s.BlindSince < blindLimit })
	}
	at := evictsAt(cfg, g, fatal, in)
	return at != 0 && in.Now >= at
}

// evictsAt returns when the evidence of this moment would start an eviction, or 0.
func evictsAt(cfg Config, g Group, tracks []standing, in Input) (at time.Duration) {
	for _, s := range tracks {
		// A check that only observes has no NoSchedule to time, and gets no further than Wanted.
		timed := g.NoScheduleSince != 0 || s.rule.Observe
		if !mayEvict(cfg, in) || !timed || s.Held != probes.Fatal || !s.current || s.finding.Status != probes.Fatal {
			continue
		}
		if due := max(s.FatalSince, g.NoScheduleSince) + cfg.EvictAfter; at == 0 || due < at {
			at = due
		}
	}
	return at
}
