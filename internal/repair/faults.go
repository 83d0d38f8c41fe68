package repair

import (
	"slices"

	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/probes"
)

// faultsWithRemedy returns the faults that are held and have a remedy.
func (s *step) faultsWithRemedy() []policy.Fault {
	var faults []policy.Fault
	for _, fault := range s.in.Verdict.Faults {
		if fault.Remedy != "" {
			faults = append(faults, fault)
		}
	}
	return faults
}

// faultsToTreat returns those faults with a remedy that are current, and have their NoSchedule.
func (s *step) faultsToTreat() []policy.Fault {
	return slices.DeleteFunc(s.faultsWithRemedy(), func(fault policy.Fault) bool {
		return !fault.Current || !s.hasNoSchedule(fault.Group())
	})
}

// faultMayRemain reports whether a group that has had a fault is still to be measured,
// or shows a fault that has not lasted long enough to count. That is so after a
// restart, if there was no room to store the policy's state. And a reset has dismissed
// the evidence, so a device that does not answer afterwards must not pass for mended.
func (s *step) faultMayRemain() bool {
	for _, finding := range s.in.Verdict.Findings {
		group := policy.GroupOf(finding.Check)
		if !s.Episode.hasCauseIn(group) || s.in.Policy.Observes(finding.Check) {
			continue
		}
		awaited := finding.Reason == probes.NotReported || s.Episode.Tried.hasResetIn(group)
		if (finding.Status == probes.Unknown && awaited) || (finding.Status >= probes.Critical && finding.Remedy != "") {
			return true
		}
	}
	return false
}

func (s *step) hasNoSchedule(group string) bool {
	return policy.Has(s.in.Applied, group, policy.NoSchedule)
}

// isShownOnNode reports whether the Node has a NoSchedule whose value is the fault's reason.
func (s *step) isShownOnNode(fault policy.Fault) bool {
	return slices.ContainsFunc(s.in.Applied, func(taint policy.Taint) bool {
		return taint.Group == fault.Group() && taint.Effect == policy.NoSchedule && taint.Reason == fault.Reason
	})
}

func groupsOf(faults []policy.Fault) []string {
	var groups []string
	for _, fault := range faults {
		groups = append(groups, fault.Group())
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// partToReplace returns a fault that only a person can mend, if one is held and not
// known to have ended. A failing drive that stops answering is no case for a reboot.
func (s *step) partToReplace() (policy.Fault, bool) {
	for _, fault := range s.faultsWithRemedy() {
		if fault.Remedy == probes.RemedyReplace && !fault.Recovering {
			return fault, true
		}
	}
	return policy.Fault{}, false
}

// strongest returns the first of the faults that have the most drastic remedy.
func strongest(faults []policy.Fault) policy.Fault {
	worst := faults[0]
	for _, fault := range faults {
		if probes.StrongestRemedy(worst.Remedy, fault.Remedy) != worst.Remedy {
			worst = fault
		}
	}
	return worst
}
