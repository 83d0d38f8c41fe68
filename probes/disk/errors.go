package disk

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// The reasons of disk.errors's faults.
const (
	reasonIOErrors = "IOErrors"
	reasonCorrupt  = "FilesystemCorrupt"
	reasonRemoved  = "DeviceRemoved"
	reasonRecorded = "ErrorsRecorded"
)

// endOfLog is a position after every line of the kernel log.
const endOfLog uint64 = math.MaxUint64

// errorsCheck describes disk.errors, which finds I/O errors, lost devices and
// damaged filesystems in the kernel log.
func errorsCheck() check.Spec {
	return check.Spec{
		Name:  "disk.errors",
		Kind:  check.CountedLatched,
		Every: idleInterval,
		Eager: true,
		Looks: true,
		Rules: logRules(),
		Thresholds: []check.Threshold{
			{
				Key:     "warning",
				Kind:    units.Count,
				Default: "1",
				Meaning: "this many errors in the window; 0 is never",
			},
			{
				Key:     "critical",
				Kind:    units.Count,
				Default: "5",
				Meaning: "this many errors in the window; 0 is never",
			},
			{
				Key:     "window",
				Kind:    units.Duration,
				Default: "10m",
				Meaning: "how long an error counts",
			},
		},
		Manual: errorsManual(),
		New: func(env check.Env) probes.Probe {
			return perVolumeWithState(env, func(_ context.Context, v volumes.Volume, devices *deviceHistory) probes.Finding {
				return withDrives(v, measureErrors(env, v, devices))
			})
		},
	}
}

func errorsManual() check.Manual {
	return check.Manual{
		Reads: "The kernel log, for lines about the [devices beneath](#devices) each watched directory since its filesystem was last mounted, " +
			"and ext4's `errors_count` in sysfs. " +
			"One failure is logged by several layers, so among lines less than 2 s apart only those of the lowest layer count. " +
			"Failed discards and unsupported operations do not count. " +
			"Time-outs that lead to no reset count once the window holds three stalls or five commands. " +
			"They do not count on an NVMe controller that also has a namespace which is not watched, because the line does not say whose they are. " +
			"Trouble that [an array absorbs](#arrays) is at most a warning.",
		Reasons: []check.Reason{
			{
				Name:   reasonIOErrors,
				Status: "warning, critical",
				Remedy: probes.RemedyNone,
				When: "failed requests, lost writes, repeated time-outs, aborts and resets of a disk, controller or link, or a filesystem that halted; " +
					"only a warning for a non-fatal PCIe error that the kernel could not recover from",
			},
			{
				Name:     reasonCorrupt,
				Status:   "critical, latched",
				Remedy:   probes.RemedyNone,
				Stronger: "`replace` in a Kubernetes directory, or with a removed device",
				When:     "ext4, XFS or btrfs found damaged metadata; file data that a btrfs scrub cannot repair counts as `IOErrors`",
			},
			{
				Name:   reasonRemoved,
				Status: "critical, latched",
				Remedy: probes.RemedyReplace,
				When: "the kernel gave up on a disk, its controller or its array, or could not recover from a fatal PCIe error above it; " +
					"only a warning, and not latched, if an array does without the disk",
			},
			{
				Name:   reasonRecorded,
				Status: "warning",
				Remedy: probes.RemedyNone,
				When:   "ext4 has counted errors since it was last checked, in this boot or an earlier one",
			},
		},
		Clears: "Errors leave the window by themselves. Errors and latches both clear when the filesystem is mounted again, " +
			"unless ext4 says that it still has errors. A removed device also clears when its md array is rebuilt. " +
			"A latch with the remedy `replace` [outlasts a reboot](repair.md#parts), and any other clears on a healthy probe after one. " +
			"`taintd clear` ends both. Only `e2fsck` clears `ErrorsRecorded`.",
		Action: "Check the disk, its cable and its controller. For corruption, unmount and run `e2fsck -f`, `xfs_repair` or `btrfs check`.",
	}
}

// measureErrors returns a finding whose own status says whether the check can see
// the directory's devices, and whether ext4 has errors on record. The errors in the
// kernel log are in its evidence, for the policy to count.
func measureErrors(env check.Env, v volumes.Volume, devices *deviceHistory) probes.Finding {
	if finding, unknown := mountUnknown(v); unknown {
		return finding
	}
	devices.update(v, env.Now())

	logFinding, logUnreadable := env.LogBlind()
	if logUnreadable && logFinding.Reason == probes.NotReported {
		return logFinding
	}

	// Mounting a filesystem is proof that the trouble before it was repaired.
	lastMount := lastPosition(env.Log, v.Stack.Top, kindMounted, kindMountedWritable)
	if len(v.Stack.Top) == 0 {
		// No line about a block device can be about this filesystem, so the faults
		// of any that was mounted here before it count as repaired.
		lastMount = endOfLog
	}
	trouble := readTrouble(env, v, devices, lastMount)
	if errors.Is(trouble.arrayErr, errMapperPending) {
		return check.Waiting()
	}

	pool := zfsPool(v)
	var finding probes.Finding
	switch {
	case len(v.Stack.Top) == 0 && pool == "":
		finding = check.Finding(probes.Skipped, "NoBlockDevice", "this %s filesystem has no block device", v.Mount.Type)
	case logUnreadable:
		finding = logFinding
	case pool != "":
		finding = check.Healthy("no errors in the pool %s", pool)
	case v.StackErr != nil:
		finding = deviceUnknownFinding(v)
	case trouble.arrayErr != nil:
		finding = check.Unreadable(trouble.arrayErr)
	default:
		finding = check.Healthy("no errors on %s", strings.Join(slices.Concat(v.Stack.Names, v.Stack.Paths), ", "))
	}

	ioErrors := trouble.ioErrorEvidence(env)
	ioErrors.Parts = drivesInLines(v, trouble.failures)
	removals := trouble.removalEvidence()
	removals.Parts = drivesInLines(v, trouble.removals)
	if recorded, found := recordedErrorsFinding(env, v, lastMount); found && !hasFresherReason(env, v, ioErrors) {
		finding = recorded
	}
	corruption := corruptionEvidence(env, v, devices, lastMount)
	// Damage in a directory of the operator's own is not the node's, unless a device went with it.
	if isKubernetesDirectory(v) || len(trouble.removals) > 0 {
		corruption.Remedy = probes.RemedyReplace
	}
	corruption.Parts = removals.Parts
	memberRemovals := trouble.memberRemovalEvidence(env)
	memberRemovals.Parts = drivesInLines(v, trouble.memberRemovals)
	memberErrors := trouble.memberErrorEvidence(env)
	memberErrors.Parts = drivesInLines(v, trouble.memberFailures)
	finding.Evidence = []probes.Evidence{
		ioErrors,
		removals,
		corruption,
		memberRemovals,
		memberErrors,
		trouble.linkErrorEvidence(env),
		poolErrorEvidence(env, pool),
	}
	return finding
}

// hasFresherReason reports whether ext4's record should be left out of the finding.
// It would hide the reason of recent I/O errors. And it would keep the latch of a
// removed device after a reboot, because only a healthy finding ends that.
func hasFresherReason(env check.Env, v volumes.Volume, ioErrors probes.Evidence) bool {
	if env.Held(v.Path) == reasonRemoved {
		return true
	}
	var recent int64
	for _, event := range ioErrors.Events {
		if inWindow(env, event) {
			recent += event.Count
		}
	}
	return ioErrors.Warning > 0 && recent >= ioErrors.Warning
}

// poolErrorEvidence returns the failed requests in a ZFS pool. They only warn,
// because the lines do not say whether the pool absorbed them. Its state does, and
// disk.raid judges that.
func poolErrorEvidence(env check.Env, pool string) probes.Evidence {
	var lines []logLine
	if pool != "" {
		lines = linesAbout(env.Log, pool, kindPoolFailed)
	}
	return warningEvidence(env, "pool", "a member of the pool has I/O errors; see zpool status", lines)
}
