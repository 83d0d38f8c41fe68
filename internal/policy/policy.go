// Package policy turns findings into taints. It is pure: it does no I/O, reads
// no clock and changes none of its arguments.
package policy

import (
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/probes"
)

// Never is the EvictAfter that turns eviction off.
const Never time.Duration = -1

// Config is the operator's part of the policy.
type Config struct {
	// Default applies to a check that has no entry in Checks.
	Default           Rule
	Checks            map[string]Rule
	EvictAfter        time.Duration
	EvictControlPlane bool
	TaintOnWarning    bool
}

// A Rule says how one check's findings count.
type Rule struct {
	Observe         bool
	For, ClearAfter time.Duration
	// MaxStatus caps the status. The zero value sets no cap.
	MaxStatus probes.Status
	// Evict treats critical as fatal.
	Evict bool
}

func (c Config) rule(check string) Rule {
	if rule, ok := c.Checks[check]; ok {
		return rule
	}
	return c.Default
}

// Input is the world at one moment.
type Input struct {
	Boot string
	// Now is on the boot clock, and greater than 0.
	Now      time.Duration
	Findings []probes.Finding
	// Applied are the agent's taints as last seen on the Node.
	Applied      []Taint
	ControlPlane bool
	// Paused ends eviction, and stops its clock.
	Paused bool
}

// Verdict is what should be done about it.
type Verdict struct {
	// Findings are the input's, with evidence, evict and maxStatus applied.
	Findings []probes.Finding
	// Taints are those that the Node should carry.
	Taints []Taint
	// Wanted are those that it would carry if no check were in observe mode.
	Wanted []Taint
	// Next has what is coming for the groups in Taints.
	Next []Next
	// Reported is true once every check has reported.
	Reported bool
	// Settled is true when, in addition, no delay hides a coming NoSchedule.
	Settled bool
}

// GroupOf returns the part of a check's name before the dot.
func GroupOf(check string) string {
	group, _, _ := strings.Cut(check, ".")
	return group
}

// Step moves the state forward to in.Now.
func Step(cfg Config, prev State, in Input) (State, Verdict) {
	state := prev.on(in.Boot)
	unseen := map[trackKey]Track{}
	for _, t := range state.Tracks {
		unseen[t.key()] = t
	}

	verdict := Verdict{Reported: true}
	var all []standing
	for _, f := range in.Findings {
		key := trackKey{f.Check, f.Subject}
		t := unseen[key]
		delete(unseen, key)
		t.Check, t.Subject = f.Check, f.Subject
		s := follow(t, f, cfg.rule(f.Check), in.Now)
		all = append(all, s)
		verdict.Findings = append(verdict.Findings, s.finding)
		verdict.Reported = verdict.Reported && !notReported(f)
	}
	for _, t := range state.Tracks {
		if _, ok := unseen[t.key()]; !ok || (t.inherited() && !stillInherited(t, all, in.Applied)) {
			continue
		}
		f := standIn(t, in.Findings)
		if f.Status == probes.OK {
			t.Holds, t.LoweredAt = nil, 0
		}
		all = append(all, follow(t, f, cfg.rule(t.Check), in.Now))
	}
	slices.SortFunc(all, func(a, b standing) int { return compareTracks(a.Track, b.Track) })

	state.Tracks = nil
	verdict.Settled = verdict.Reported
	for _, s := range all {
		if !s.empty() {
			state.Tracks = append(state.Tracks, s.Track)
		}
		if !s.rule.Observe && s.finding.Status >= probes.Critical && s.Held < probes.Critical {
			verdict.Settled = false
		}
	}
	enforced := slices.DeleteFunc(slices.Clone(all), func(s standing) bool { return s.rule.Observe })
	_, verdict.Wanted = taints(cfg, state.Groups, all, in)
	state.Groups, verdict.Taints = taints(cfg, state.Groups, enforced, in)
	verdict.Next = forecast(cfg, state.Groups, verdict.Taints, enforced, in)
	return state, verdict
}

// standIn gives a finding to a track that has none. What is no longer watched
// counts as ok, unless its check may yet speak of it.
func standIn(t Track, findings []probes.Finding) probes.Finding {
	result := probes.Finding{Check: t.Check, Subject: t.Subject, Status: probes.OK}
	for _, f := range findings {
		covers := f.Check == t.Check && (f.Subject == "" || notReported(f))
		if t.inherited() {
			covers = GroupOf(f.Check) == t.Check
		}
		if covers && f.Status == probes.Unknown && !notReported(result) {
			result.Status, result.Reason = f.Status, f.Reason
		}
	}
	return result
}

func notReported(f probes.Finding) bool {
	return f.Status == probes.Unknown && f.Reason == probes.NotReported
}

// Preview returns what findings would lead to once every delay has passed.
func Preview(cfg Config, findings []probes.Finding, now time.Duration) Verdict {
	in := Input{Now: now, Findings: slices.Clone(findings)}
	for i := range in.Findings {
		in.Findings[i].AtOnce = true
	}
	cfg.EvictAfter = min(cfg.EvictAfter, 0)
	state, first := Step(cfg, State{}, in)
	in.Applied = first.Wanted
	_, verdict := Step(cfg, state, in)
	return verdict
}
