package disk

import (
	"maps"
	"slices"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/blockdev"
	"github.com/taintd/taintd/probes"
)

// perDevice has one finding for each device that measure finds in the stacks
// beneath the watched directories, or the finding none. A device is capped only
// as far as all of its directories are.
func perDevice(env check.Env, none probes.Finding, measure func(blockdev.Stack) []probes.Finding) []probes.Finding {
	watched := env.Volumes()
	if len(watched) == 0 {
		return nothingWatched()
	}
	found := map[string]probes.Finding{}
	for _, v := range watched {
		f, unknown := unlocated(v)
		if !unknown && v.StackErr != nil {
			f, unknown = check.Finding(probes.Unknown, "DeviceUnknown", "%v", v.StackErr), true
		}
		// With no subject, this keeps the verdicts on the devices that are out of sight.
		if unknown && !v.Missing() && found[""].Reason != probes.NotReported {
			f.Message = v.Path + ": " + f.Message
			found[""] = f
		}
		if unknown && v.StackErr == nil {
			continue
		}
		for _, f := range measure(v.Stack) {
			f.MaxStatus = maxStatus(env, v)
			if other, ok := found[f.Subject]; ok && (other.MaxStatus == 0 || (f.MaxStatus != 0 && other.MaxStatus > f.MaxStatus)) {
				continue
			}
			found[f.Subject] = f
		}
	}
	if len(found) == 0 {
		return []probes.Finding{none}
	}
	var findings []probes.Finding
	for _, subject := range slices.Sorted(maps.Keys(found)) {
		findings = append(findings, found[subject])
	}
	return findings
}
