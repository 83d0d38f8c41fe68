package custom

import (
	"context"
	"errors"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

const defaultKernelLogReason = "KernelMessage"

// kernelLogCheck describes a check that counts the kernel log lines which match a pattern.
func kernelLogCheck(d check.Definition) check.Spec {
	return check.Spec{
		Name:  d.Name,
		Kind:  check.Counted,
		Every: idleInterval,
		Eager: true,
		New: func(env check.Env) probes.Probe {
			if d.Event {
				return newLineCounter(env, d)
			}
			return check.Func(func(context.Context) []probes.Finding {
				// The pattern is the subject, so that a corrected pattern does not
				// inherit the count of the old one.
				return singleFinding(d.KernelLog, measureKernelLog(env, d))
			})
		},
	}
}

// measureKernelLog returns a finding with the matching lines as its evidence. The
// policy counts them, and turns the finding into a fault.
func measureKernelLog(env check.Env, d check.Definition) probes.Finding {
	lines, finding, readable := matchingLines(env, d)
	if !readable {
		return finding
	}

	evidence := probes.Evidence{
		Source:  "log",
		Reason:  faultReason(d, defaultKernelLogReason),
		Message: lines.Text,
		Events:  lines.Events,
		Window:  d.Window,
	}
	if d.Status == probes.Warning {
		evidence.Warning = d.Count
	} else {
		// Evidence goes no further than critical. If the operator chose fatal,
		// the check's rule in the policy raises critical to fatal.
		evidence.Critical = d.Count
	}
	finding.Evidence = []probes.Evidence{evidence}
	return finding
}

// matchingLines returns the matching lines, and the finding for when they are too
// few to count. That is healthy, or unknown if the search has not seen every line in the window.
func matchingLines(env check.Env, d check.Definition) (lines kmsg.Matches, finding probes.Finding, readable bool) {
	lines, err := env.Log.Found(d.KernelLog)
	isBehind := errors.Is(err, kmsg.ErrBehind)
	if failure, failed := check.LogFailure(err); failed && !isBehind {
		return kmsg.Matches{}, failure, false
	}

	switch {
	case lines.LostAt != 0 && env.Now()-lines.LostAt < d.Window:
		finding = check.Finding(probes.Unknown, "LinesLost",
			"lines of the last %s were gone before the pattern got to them; make it simpler", units.FormatDuration(d.Window))
	case isBehind:
		finding = check.Finding(probes.Unknown, "FallingBehind",
			"lines have waited for the pattern for over %s; make it simpler", units.FormatDuration(kmsg.MaxLag))
	case len(lines.Events) == 0:
		finding = check.Healthy("no matching lines")
	default:
		finding = check.Healthy("too few matching lines in the last %s to count", units.FormatDuration(d.Window))
	}
	return lines, finding, true
}
