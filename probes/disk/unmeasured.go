package disk

import (
	"errors"
	"io/fs"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// This file has the cases in which a check has nothing to judge. Each function
// that returns a finding and a bool returns true in such a case, along with the
// finding that says why.

const reasonNoPermission = "NoPermission"

// staleAfter is how long a call may hang before the result of the call before it
// no longer describes the present.
const staleAfter = 30 * time.Second

// noRecentResult reports whether a call has never returned, or has hung for so
// long that its last result is stale.
func noRecentResult(call volumes.Call) (probes.Finding, bool) {
	if call.Running >= staleAfter {
		return check.Finding(probes.Unknown, "NoAnswer",
			"the filesystem has not answered for %s; see disk.latency", formatWholeSeconds(call.Running)), true
	}
	if call.Delayed >= staleAfter {
		return delayedFinding(call), true
	}
	if call.Ended == 0 {
		return check.Waiting(), true
	}
	return probes.Finding{}, false
}

// delayedFinding returns the finding for a call that waits for something other than its filesystem.
func delayedFinding(call volumes.Call) probes.Finding {
	return check.Finding(probes.Unknown, "NoAnswer",
		"the agent has been kept from measuring for %s, and not by the filesystem; see whether its processes are stopped, or short of CPU or PIDs",
		formatWholeSeconds(call.Delayed))
}

// mountUnknown reports whether it is not known which mount a directory is on.
func mountUnknown(v volumes.Volume) (probes.Finding, bool) {
	if v.Stat.Ended == 0 && v.Stat.Delayed >= staleAfter {
		return delayedFinding(v.Stat), true
	}
	firstStatPending := v.Stat.Ended == 0 && v.Stat.Running < staleAfter
	if firstStatPending {
		return check.Waiting(), true
	}
	if v.Missing() {
		return check.Finding(probes.Unknown, "PathMissing",
			"the host has no such directory; create it, or remove it from disk.paths"), true
	}
	if v.MountErr != nil {
		return check.Finding(probes.Unknown, "MountUnknown", "%v", v.MountErr), true
	}
	return probes.Finding{}, false
}

// mapperUnknown reports whether a directory has device-mapper devices beneath it,
// and no recent status of them.
func mapperUnknown(v volumes.Volume) (probes.Finding, bool) {
	call := v.Mapper.Call
	switch {
	case len(v.Mapper.Devices) == 0:
		return probes.Finding{}, false
	case call.Running >= staleAfter:
		return check.Finding(probes.Unknown, "NoAnswer",
			"device-mapper has not answered for %s; see dmsetup status", formatWholeSeconds(call.Running)), true
	case call.Delayed >= staleAfter:
		return delayedFinding(call), true
	case call.Ended == 0:
		return check.Waiting(), true
	case call.Err != nil:
		return failedCallFinding(call.Err), true
	default:
		return probes.Finding{}, false
	}
}

// usageUnknown reports whether a directory has no recent and successful statfs.
func usageUnknown(v volumes.Volume) (probes.Finding, bool) {
	if finding, unknown := mountUnknown(v); unknown {
		return finding, true
	}
	if finding, unknown := noRecentResult(v.Stat); unknown {
		return finding, true
	}
	if v.Stat.Err != nil {
		return failedCallFinding(v.Stat.Err), true
	}
	return probes.Finding{}, false
}

// cannotJudgeUsage reports whether a directory's usage is not known, or does not
// matter. total is the filesystem's capacity, in bytes or in inodes.
func cannotJudgeUsage(env check.Env, v volumes.Volume, total uint64) (probes.Finding, bool) {
	if finding, unknown := usageUnknown(v); unknown {
		return finding, true
	}

	// A read-only filesystem may be full by design. A read-only mount is no sign of
	// that if Kubernetes uses the directory, or if the mount is the agent's own.
	readOnlyOnHost := hostMountIsReadOnly(v) && !isKubernetesDirectory(v)
	if neverWritten(env, v) || filesystemIsReadOnly(v) || readOnlyOnHost {
		return check.Finding(probes.Skipped, "ReadOnlyMount", "the filesystem is read-only"), true
	}
	if total == 0 {
		return check.Finding(probes.Skipped, "NoLimit", "this %s filesystem reports no limit", v.Mount.Type), true
	}
	return probes.Finding{}, false
}

// failedCallFinding returns the finding for an error that is no sign of a failing disk.
func failedCallFinding(err error) probes.Finding {
	if errors.Is(err, fs.ErrPermission) {
		return check.Finding(probes.Unknown, reasonNoPermission, "%v; run as root", err)
	}
	return check.Unreadable(err)
}

// deviceUnknownFinding returns the finding for a directory whose devices could
// not all be found in sysfs.
func deviceUnknownFinding(v volumes.Volume) probes.Finding {
	return check.Finding(probes.Unknown, "DeviceUnknown", "%v", v.StackErr)
}

// formatWholeSeconds formats a duration for a message, without its fraction of a second.
func formatWholeSeconds(d time.Duration) string {
	return units.FormatDuration(d.Truncate(time.Second))
}
