// Package custom has the checks that an operator defines.
package custom

import (
	"cmp"
	"errors"
	"io/fs"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/plugin"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// fallbackEvery paces the checks that are woken by their news.
const fallbackEvery = 30 * time.Second

// Check describes an operator's check to the agent.
func Check(d check.Definition) check.Spec {
	switch {
	case len(d.Exec) > 0:
		return exec(d)
	case d.File != "":
		return file(d)
	case d.KernelLog != "":
		return kernelLog(d)
	}
	return nodeCondition(d)
}

func about(subject string, f probes.Finding) []probes.Finding {
	f.Subject = subject
	return []probes.Finding{f}
}

// fault has the operator's status, and the operator's reason if there is one.
func fault(d check.Definition, reason, message string) probes.Finding {
	return check.Finding(d.Status, cmp.Or(d.Reason, reason), "%s", message)
}

// unanswered returns the finding for a call that gave no verdict. A hang is no
// fault here: nothing tells a sick host from a bad script or a slow server.
func unanswered(d check.Definition, err error) probes.Finding {
	switch {
	case errors.Is(err, plugin.ErrTimedOut):
		return check.Finding(probes.Unknown, "TimedOut", "no answer within %s", units.FormatDuration(d.Timeout))
	case errors.Is(err, plugin.ErrStuck):
		return check.Finding(probes.Unknown, "Stuck", "%v, and no other is made until it ends; look for a hung filesystem or device", err)
	case errors.Is(err, fs.ErrPermission):
		return check.Finding(probes.Unknown, "NoPermission", "%v; run as root", err)
	}
	return check.Unreadable(err)
}
