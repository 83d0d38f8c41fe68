package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// maxHoldLag is how far the end of a stored window may lag the real one. It
// keeps a storm of errors from becoming a storm of writes to the Node.
const maxHoldLag = 30 * time.Second

// applyEvidence updates the track's windows and latches, and returns the finding
// with the worst status that they give it. The second result reports whether
// that status is based on something seen in this step.
func (t *Track) applyEvidence(finding probes.Finding, remedies Remedies, rule Rule, now time.Duration) (probes.Finding, bool) {
	current := finding.Status != probes.Unknown
	measuredHealthy := finding.Status <= probes.OK
	subjectParts := finding.Parts
	t.dropEndedWindows(now)

	for _, evidence := range finding.Evidence {
		// The events up to this position were repaired, or cleared by an operator.
		resolvedUpTo := max(evidence.Repaired, t.Cleared[evidence.Source])
		t.dropOutdatedHolds(evidence, resolvedUpTo)
		evidence.Remedy = remedies.of(evidence.Reason, evidence.Remedy)
		t.adoptRemedy(evidence)

		for _, level := range []probes.Status{probes.Warning, probes.Critical} {
			hold, reached := countEvents(evidence, level, resolvedUpTo, now)
			if !reached {
				continue
			}
			t.storeHold(hold, rule)
			// Other things being equal a latch gives the reason, since it is the one that lasts.
			latchAtSameStatus := hold.isLatch() && hold.Status == finding.Status && !isStronger(finding.Remedy, hold.Remedy)
			if hold.outweighs(finding) || latchAtSameStatus {
				finding.Parts = subjectParts
				hold.applyTo(&finding)
				current = true
			}
		}
		t.nameParts(evidence, subjectParts)
	}

	// A subject that is healthy or gone after a reboot is taken as repaired. Lesser
	// events of this boot, such as a record of the crash, do not keep its latch.
	if measuredHealthy {
		t.dropHoldsMendedByReboot(finding.Status, rule)
	}

	// The stored holds count even when their events cannot be seen any more.
	for _, hold := range t.Holds {
		if !hold.EarlierBoot && hold.outweighs(finding) {
			hold.applyTo(&finding)
		}
	}
	// A latch from before a reboot may have had its remedy, so it yields to any
	// fault of this boot that is as bad. One that awaits a new part has not.
	statusInThisBoot := finding.Status
	for _, hold := range t.Holds {
		isWorse := hold.Status > statusInThisBoot
		if (isWorse || hold.awaitsNewPart(rule)) && hold.outweighs(finding) {
			hold.applyTo(&finding)
			current = current && !isWorse
		}
	}
	return finding, current
}

// outweighs reports whether the hold has a worse status than the finding, or is
// as critical and needs a stronger remedy.
func (h Hold) outweighs(finding probes.Finding) bool {
	if h.Status == probes.Critical && finding.Status == probes.Critical {
		return isStronger(h.Remedy, finding.Remedy)
	}
	return h.Status > finding.Status
}

// applyTo gives the finding the hold's status, reason, message, remedy and parts.
func (h Hold) applyTo(finding *probes.Finding) {
	finding.Status = h.Status
	finding.Reason = h.Reason
	finding.Message = h.Message
	finding.Remedy = h.Remedy
	finding.EarlierBoot = h.EarlierBoot
	if len(h.Parts) > 0 {
		finding.Parts = h.Parts
	}
}

func (t *Track) dropEndedWindows(now time.Duration) {
	t.Holds = slices.DeleteFunc(t.Holds, func(hold Hold) bool {
		return !hold.isLatch() && hold.Until <= now
	})
}

func (t *Track) dropHoldsMendedByReboot(status probes.Status, rule Rule) {
	t.Holds = slices.DeleteFunc(t.Holds, func(hold Hold) bool {
		return hold.EarlierBoot && hold.Status > status && !hold.awaitsNewPart(rule)
	})
}

// dropOutdatedHolds drops this boot's holds on the evidence if their events are
// resolved, or were counted with a window or a threshold that has since changed.
func (t *Track) dropOutdatedHolds(evidence probes.Evidence, resolvedUpTo uint64) {
	t.Holds = slices.DeleteFunc(t.Holds, func(hold Hold) bool {
		if hold.Source != evidence.Source || hold.EarlierBoot {
			return false
		}
		if hold.Position <= resolvedUpTo {
			return true
		}
		if hold.isLatch() {
			return false
		}
		return hold.Window != evidence.Window || hold.Threshold != thresholdFor(evidence, hold.Status)
	})
}

// thresholdFor returns the count of events that gives a status.
func thresholdFor(evidence probes.Evidence, level probes.Status) int64 {
	if level == probes.Warning {
		return evidence.Warning
	}
	return evidence.Critical
}

// countEvents counts the events that are within the window and after the
// position resolvedUpTo. If they reach the threshold for level, it returns the
// hold that they give, and true.
func countEvents(evidence probes.Evidence, level probes.Status, resolvedUpTo uint64, now time.Duration) (Hold, bool) {
	threshold := thresholdFor(evidence, level)
	if threshold <= 0 || len(evidence.Events) == 0 {
		return Hold{}, false
	}
	window := evidence.Window
	hasWindow := window != 0

	// The events are counted from the newest. The status lasts as long as the
	// event that completes the count.
	var total int64
	var completing probes.Event
	for _, event := range slices.Backward(evidence.Events) {
		tooOld := hasWindow && now-event.At >= window
		if tooOld || event.Position <= resolvedUpTo {
			continue
		}
		total += event.Count
		if total >= threshold && completing.Position == 0 {
			completing = event
		}
	}
	if total < threshold {
		return Hold{}, false
	}

	hold := Hold{
		Source:   evidence.Source,
		Position: completing.Position,
		Status:   level,
		Reason:   evidence.Reason,
		Message:  evidence.Message,
		Remedy:   evidence.Remedy,
		Parts:    storableParts(evidence.Parts),
	}
	if first := evidence.Events[0]; !hasWindow && first.Position != hold.Position {
		hold.First = first.Position
	}
	if hasWindow {
		hold.Until = completing.At + window
		hold.Threshold = threshold
		hold.Window = window
		hold.Message = fmt.Sprintf("%d in the last %s: %s", total, units.FormatDuration(window), evidence.Message)
	}
	return hold, true
}

// storeHold adds a hold. A stored one of the same source and status is replaced
// only if it is from an earlier boot, has another reason or remedy, or ends at a
// clearly different time.
func (t *Track) storeHold(hold Hold, rule Rule) {
	for i, stored := range t.Holds {
		if stored.Source != hold.Source || stored.Status != hold.Status {
			continue
		}
		if stored.EarlierBoot && stored.awaitsNewPart(rule) && !hold.awaitsNewPart(rule) {
			// A lesser fault does not make up for the part.
			continue
		}
		lag := (hold.Until - stored.Until).Abs()
		judgedAnew := stored.Reason != hold.Reason || stored.Remedy != hold.Remedy
		if stored.EarlierBoot || judgedAnew || lag >= maxHoldLag {
			t.Holds[i] = hold
		}
		return
	}
	t.Holds = append(t.Holds, hold)
}
