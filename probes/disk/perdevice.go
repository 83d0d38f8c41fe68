package disk

import (
	"maps"
	"slices"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/probes"
)

// wholeCheck is the subject of a finding that is about no one device. While such
// a finding is unknown, the policy keeps its verdicts on the devices that have
// no finding of their own.
const wholeCheck = ""

// measureDevices calls measure on each watched directory, for the devices beneath it.
// It returns one finding for each device, sorted by subject. If there is no finding
// at all, it returns ifNone.
func measureDevices(env check.Env, ifNone probes.Finding, measure func(volumes.Volume) []probes.Finding) []probes.Finding {
	watched := env.Volumes()
	if len(watched) == 0 {
		return nothingWatched()
	}

	bySubject := map[string]probes.Finding{}
	for _, v := range watched {
		unknownFinding, unknown := devicesUnknown(v)
		// A directory that does not exist hides no device. A finding that says to
		// wait for a first measurement is not replaced.
		if unknown && !v.Missing() && bySubject[wholeCheck].Reason != probes.NotReported {
			unknownFinding.Message = v.Path + ": " + unknownFinding.Message
			bySubject[wholeCheck] = unknownFinding
		}
		// A stack that comes with an error may still have some devices to measure.
		if unknown && v.StackErr == nil {
			continue
		}

		for _, finding := range measure(v) {
			finding.MaxStatus = maxStatus(env, v)
			// A device beneath several directories gets the loosest of their limits.
			earlier, seen := bySubject[finding.Subject]
			if seen && hasLooserLimit(earlier, finding) && finding.Reason != probes.NotReported {
				continue
			}
			bySubject[finding.Subject] = finding
		}
	}
	if len(bySubject) == 0 {
		return []probes.Finding{ifNone}
	}

	var findings []probes.Finding
	for _, subject := range slices.Sorted(maps.Keys(bySubject)) {
		findings = append(findings, bySubject[subject])
	}
	return findings
}

// devicesUnknown reports whether some of the devices beneath a directory are not
// known. If so, it also returns the finding that says why.
func devicesUnknown(v volumes.Volume) (probes.Finding, bool) {
	if finding, unknown := mountUnknown(v); unknown {
		return finding, true
	}
	if v.StackErr != nil {
		return deviceUnknownFinding(v), true
	}
	return probes.Finding{}, false
}

// hasLooserLimit reports whether a has no MaxStatus, or one that allows a worse status than b's.
func hasLooserLimit(a, b probes.Finding) bool {
	if a.MaxStatus == noMaxStatus {
		return true
	}
	if b.MaxStatus == noMaxStatus {
		return false
	}
	return a.MaxStatus > b.MaxStatus
}
