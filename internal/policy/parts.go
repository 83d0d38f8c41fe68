package policy

import (
	"slices"

	"github.com/taintd/taintd/probes"
)

// maxStoredParts bounds the parts of one fault, so that a wide array cannot fill the state.
const maxStoredParts = 8

// storableParts returns as many of the parts as are stored.
func storableParts(parts []probes.Part) []probes.Part {
	return parts[:min(len(parts), maxStoredParts)]
}

func isIdentified(part probes.Part) bool {
	return part.ID() != ""
}

// betterKnownParts returns the latest parts, unless they have lost the identity
// that the known ones have.
func betterKnownParts(known, latest []probes.Part) []probes.Part {
	lostIdentity := slices.ContainsFunc(known, isIdentified) && !slices.ContainsFunc(latest, isIdentified)
	if len(latest) == 0 || lostIdentity {
		return known
	}
	return storableParts(latest)
}

// nameParts gives this boot's holds on the evidence their parts, if they have none
// with an identity yet. A hold then keeps them, so that a replacement can be told.
func (t *Track) nameParts(evidence probes.Evidence, subjectParts []probes.Part) {
	parts := evidence.Parts
	if len(parts) == 0 {
		parts = subjectParts
	}
	for i := range t.Holds {
		hold := &t.Holds[i]
		if hold.Source == evidence.Source && !hold.EarlierBoot && !slices.ContainsFunc(hold.Parts, isIdentified) {
			hold.Parts = betterKnownParts(hold.Parts, parts)
		}
	}
}

// awaitsNewPart reports whether the hold is a latch whose remedy, as configured, is
// to replace the part. A reboot does not end such a latch.
func (h Hold) awaitsNewPart(rule Rule) bool {
	return h.isLatch() && remedyThatCounts(h.Remedy, rule.Remedy) == probes.RemedyReplace
}

// dropLatchesOfReplacedParts ends each latch that awaits a new part, and has got it.
// finding is the track's own, and all has those of every check.
func (t *Track) dropLatchesOfReplacedParts(rule Rule, finding probes.Finding, all []probes.Finding) {
	var kept []Hold
	for _, hold := range t.Holds {
		if !hold.awaitsNewPart(rule) || !allReplaced(hold.Parts, finding, all) {
			kept = append(kept, hold)
			continue
		}
		if hold.EarlierBoot {
			continue
		}
		// The old part's lines are still in the kernel log.
		t.dismiss(hold.Source, hold.Position)
		for _, evidence := range finding.Evidence {
			if evidence.Source == hold.Source {
				t.dismissEvents(evidence)
			}
		}
	}
	t.Holds = kept
}

// keepOnlyLatchesOfMovedGPUs drops the holds of a subject that has gone. A GPU that
// awaits its replacement keeps its latch while it may be at another address.
func (t *Track) keepOnlyLatchesOfMovedGPUs(rule Rule, all []probes.Finding) {
	hasMoved := func(part probes.Part) bool {
		return part.Kind == probes.PartGPU && isIdentified(part) && mayBePresent(part, t.Check, all)
	}
	t.Holds = slices.DeleteFunc(t.Holds, func(hold Hold) bool {
		return !hold.awaitsNewPart(rule) || !slices.ContainsFunc(hold.Parts, hasMoved)
	})
}

// allReplaced reports whether each of a latch's parts has left the host, and
// another has taken its place.
func allReplaced(parts []probes.Part, finding probes.Finding, all []probes.Finding) bool {
	for _, old := range parts {
		takesItsPlace := func(part probes.Part) bool {
			return part.Place == old.Place && isIdentified(part)
		}
		if !isIdentified(old) || !slices.ContainsFunc(finding.Parts, takesItsPlace) || mayBePresent(old, finding.Check, all) {
			return false
		}
	}
	return len(parts) > 0
}

// mayBePresent reports whether a check shows the part under any subject, since names
// and addresses can change at a reboot. A part with no identity may be the one too.
func mayBePresent(old probes.Part, check string, all []probes.Finding) bool {
	for _, finding := range all {
		if finding.Check != check {
			continue
		}
		for _, part := range finding.Parts {
			// A disk stays beneath its filesystem, but a GPU can turn up at any address.
			couldBeThere := part.Place == old.Place || old.Kind == probes.PartGPU
			if part.ID() == old.ID() || (couldBeThere && !isIdentified(part)) {
				return true
			}
		}
	}
	return false
}
