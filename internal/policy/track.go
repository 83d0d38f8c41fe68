package policy

import (
	"strings"
	"time"

	"github.com/taintd/taintd/probes"
)

const (
	// A fault that returns within flapWindow of clearing has flapped.
	flapWindow = 30 * time.Minute
	// Each flap doubles clearAfter, up to maxFlaps times.
	maxFlaps = 4
)

// A trackStatus is a track together with what is known of it in this step.
type trackStatus struct {
	Track
	// rule is that of the track's check.
	rule Rule
	// finding has the evidence and the rule applied.
	finding probes.Finding
	// measured is the finding's status before evidence and the rule.
	measured probes.Status
	// current is false when the status is based on nothing measured in this step.
	current bool
	// awaitingFirstReport is true while the check's first measurement is under way.
	awaitingFirstReport bool
	// downgraded is true if Held is a warning only because the Node has PreferNoSchedule
	// in place of NoSchedule. That taint stays even where warnings give none.
	downgraded bool
}

// compareTracks orders tracks by check, and then by subject.
func compareTracks(a, b trackStatus) int {
	if a.Check != b.Check {
		return strings.Compare(a.Check, b.Check)
	}
	return strings.Compare(a.Subject, b.Subject)
}

// advance updates a track with its latest finding. It applies the evidence,
// then the rule's evict and maxStatus, and then the delays.
func advance(cfg Config, track Track, finding probes.Finding, in Input) trackStatus {
	rule := cfg.ruleOf(track)
	now := in.Now
	measured := finding.Status
	awaitingFirstReport := notReported(finding)
	if measured != probes.Unknown {
		track.Memo = finding.Memo
	}

	finding.Advisory = rule.Advisory

	remedies := cfg.Remedies[track.Check]
	track.fillRemedies(remedies)
	finding = withOwnRemedy(finding, remedies)
	track.dropLatchesOfReplacedParts(rule, finding, in.Findings)
	track.finishClear(finding)
	track.followLatchRule(rule)
	latchedByEvidence := false
	if rule.Latch != 0 {
		// The evidence sets the latch, and no window.
		latchedByEvidence = track.latchEvidence(finding, rule)
		finding.Evidence = nil
	}
	finding, current := track.applyEvidence(finding, remedies, rule, now)
	current = current || latchedByEvidence

	finding.Status = rule.withEvict(finding.Status)
	track.applyMaxStatus(&finding, rule.MaxStatus)
	track.applyMaxStatus(&finding, finding.MaxStatus)
	track.confirm(finding, current || measured != probes.Unknown, rule, in.Applied)

	// The timers carry on across a restart of the agent, but they alone change
	// nothing: the check has to report first.
	if !awaitingFirstReport {
		if measured == probes.Unknown && !track.isShownBy(finding) {
			// A gap in the measurements starts every delay again.
			track.Crossed = [3]time.Duration{}
		} else {
			track.applyDelays(finding, rule, now)
		}
	}

	track.latchMeasurement(finding, measured, rule)

	track.ConfiguredRemedy = rule.Remedy
	if track.Held < probes.Warning {
		track.Held = 0
		track.Observed = false
		track.Reason = ""
		track.Message = ""
		track.Remedy = ""
		track.Parts = nil
		track.ConfiguredRemedy = ""
	}
	fatal := track.Held == probes.Fatal
	track.FatalSince = trueSince(track.FatalSince, fatal, now)
	track.BlindSince = trueSince(track.BlindSince, fatal && !current, now)

	return trackStatus{
		Track:    track,
		rule:     rule,
		finding:  withConfiguredRemedy(finding, rule),
		measured: measured,
		current:  current,

		awaitingFirstReport: awaitingFirstReport,
	}
}

// applyMaxStatus caps a faulty finding, and the held status with no delay. A
// limit of zero sets no cap.
func (t *Track) applyMaxStatus(finding *probes.Finding, limit probes.Status) {
	if limit == 0 {
		return
	}
	if finding.Status >= probes.Warning && finding.Status > limit {
		finding.Status = limit
	}
	if t.Held > limit {
		t.Held = limit
	}
}

// isShownBy reports whether the finding is a fault at least as bad as the held status.
func (t *Track) isShownBy(finding probes.Finding) bool {
	return finding.Status >= probes.Warning && finding.Status >= t.Held
}

// trueSince returns the time since which a condition has been true, or 0 if it
// is false. start is the previous result.
func trueSince(start time.Duration, condition bool, now time.Duration) time.Duration {
	if !condition {
		return 0
	}
	if start == 0 || start > now {
		return now
	}
	return start
}

// clearAfter returns the rule's ClearAfter, doubled for each flap. The count is
// read from the Node, where anyone may have edited it, so it is bounded here.
func (t *Track) clearAfter(rule Rule) time.Duration {
	return rule.ClearAfter << min(max(t.Flaps, 0), maxFlaps)
}

// timer returns the element of Crossed for warning, critical or fatal.
func (t *Track) timer(level probes.Status) *time.Duration {
	return &t.Crossed[level-probes.Warning]
}

// applyDelays moves the held status toward the finding's. It times each of
// warning, critical and fatal by itself, so that a finding which alternates
// between two of them still counts as the lower.
func (t *Track) applyDelays(finding probes.Finding, rule Rule, now time.Duration) {
	heldBefore := t.Held
	for level := probes.Warning; level <= probes.Fatal; level++ {
		findingAtLevel := finding.Status >= level
		heldAtLevel := heldBefore >= level
		timer := t.timer(level)
		*timer = trueSince(*timer, findingAtLevel != heldAtLevel, now)
		if heldAtLevel || *timer == 0 {
			continue
		}
		if finding.AtOnce || now-*timer >= rule.For {
			t.Held = level
			*timer = 0
		}
	}

	t.lowerHeld(t.clearAfter(rule), now)
	if t.Held > heldBefore {
		t.countFlap(now)
	}
	if t.isShownBy(finding) {
		isNewFault := t.Held != heldBefore || t.Reason != finding.Reason || t.Remedy != finding.Remedy
		if isNewFault || t.Message == "" {
			t.Message = finding.Message
		}
		t.Reason = finding.Reason
		t.Remedy = finding.Remedy
		t.Parts = betterKnownParts(t.Parts, finding.Parts)
	}
}

// lowerHeld takes the held status down past each level that the finding has
// been below for clearAfter.
func (t *Track) lowerHeld(clearAfter, now time.Duration) {
	for t.Held >= probes.Warning {
		timer := t.timer(t.Held)
		if *timer == 0 || now-*timer < clearAfter {
			return
		}
		*timer = 0
		t.Held--
		t.LoweredAt = now
	}
}

// countFlap records that the held status has risen. A rise soon after a fall is
// a flap, and a later one starts the count again.
func (t *Track) countFlap(now time.Duration) {
	if t.LoweredAt == 0 {
		return
	}
	if now-t.LoweredAt <= flapWindow {
		t.Flaps = min(t.Flaps+1, maxFlaps)
	} else {
		t.Flaps = 0
	}
	t.LoweredAt = 0
}
