package history

import (
	"strings"

	"github.com/taintd/taintd/internal/repair"
)

// inVain is said of a reset or a reboot that did not help.
const inVain = "in vain"

// String names the fault, as in "gpu.xid 0000:1b:00.0: XidNeedsReboot".
func (f Finding) String() string {
	return strings.TrimSpace(f.Check+" "+f.Subject) + ": " + f.Reason
}

// DescribeParts names the episode's parts, with commas between them.
func (e Episode) DescribeParts() string {
	var names []string
	for _, part := range e.Parts {
		names = append(names, part.String())
	}
	return strings.Join(names, ", ")
}

// DescribeActions lists what was done, as in "drain, reset (failed), reboot".
func (e Episode) DescribeActions() string {
	var names []string
	for _, action := range e.Actions {
		name := string(action.Kind)
		if action.Outcome != repair.Done {
			name += " (" + string(action.Outcome) + ")"
		} else if action.WasInVain() {
			name += " (" + inVain + ")"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// DescribeOutcome gives the outcome, and the cause of any quarantine.
func (e Episode) DescribeOutcome() string {
	outcome := string(e.Outcome)
	switch {
	case e.Outcome == Quarantined:
		return outcome + " (" + string(e.Quarantine.Reason) + ")"
	case e.Quarantine.Reason != "":
		return outcome + ", was quarantined (" + string(e.Quarantine.Reason) + ")"
	case !e.Tainted:
		return outcome + ", with no NoSchedule"
	default:
		return outcome
	}
}
