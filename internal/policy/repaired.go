package policy

import (
	"slices"
	"time"

	"github.com/taintd/taintd/probes"
)

// Repaired applies a reset of one subject that ended well. In the group's checks,
// it dismisses the subject's evidence and holds whose remedy, as configured, is
// a reset. The held status then falls with no delay to what is left: the
// measurement, and the other holds. Memos and flaps are kept.
func Repaired(cfg Config, prev State, in Input, subject, group string) State {
	state := prev.copyForBoot(in.Boot)
	for i := range state.Tracks {
		track := &state.Tracks[i]
		if track.Subject == subject && GroupOf(track.Check) == group && !track.inherited() {
			track.afterReset(cfg, findingFor(*track, in.Findings), in.Now)
		}
	}
	return state
}

func (t *Track) afterReset(cfg Config, finding probes.Finding, now time.Duration) {
	rule := cfg.rule(t.Check)
	remedies := cfg.Remedies[t.Check]
	needsReset := func(reason string, named probes.Remedy) bool {
		return remedyThatCounts(remedies.of(reason, named), rule.Remedy) == probes.RemedyReset
	}

	var kept []Hold
	heldByDismissed := false
	for _, hold := range t.Holds {
		if !needsReset(hold.Reason, hold.Remedy) {
			kept = append(kept, hold)
			continue
		}
		heldByDismissed = heldByDismissed || hold.Reason == t.Reason
		if !hold.EarlierBoot {
			t.dismiss(hold.Source, hold.Position)
		}
	}
	t.Holds = kept

	for _, evidence := range finding.Evidence {
		behindKeptHold := slices.ContainsFunc(kept, func(hold Hold) bool {
			return hold.Source == evidence.Source && !hold.EarlierBoot
		})
		if !behindKeptHold && needsReset(evidence.Reason, evidence.Remedy) {
			t.dismissEvents(evidence)
		}
	}

	// A fault that was measured ends only with a measurement.
	measured := finding.Status != probes.Unknown && finding.Check != ""
	if needsReset(t.Reason, t.Remedy) && (heldByDismissed || measured) {
		t.lowerToWhatIsLeft(withOwnRemedy(finding, remedies), rule, now)
	}
}

// lowerToWhatIsLeft lowers the held fault to the worst of the finding and the holds.
func (t *Track) lowerToWhatIsLeft(left probes.Finding, rule Rule, now time.Duration) {
	for _, hold := range t.Holds {
		if hold.outweighs(left) {
			hold.applyTo(&left)
		}
	}
	left.Status = rule.withEvict(left.Status)
	if left.Status < t.Held {
		t.Held = left.Status
		t.Crossed = [3]time.Duration{}
		t.LoweredAt = now
	}
	t.Reason = left.Reason
	t.Message = ""
	t.Remedy = left.Remedy
	t.Parts = betterKnownParts(t.Parts, left.Parts)
	if t.Held < probes.Warning {
		t.Held = 0
		t.Reason = ""
		t.Remedy = ""
		t.Parts = nil
	}
}
