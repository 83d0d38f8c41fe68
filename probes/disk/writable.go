package disk

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/probes"
)

// The reasons of disk.writable's findings.
const (
	reasonReadOnly         = "ReadOnly"
	reasonFilesystemFailed = "FilesystemFailed"
	reasonReadOnlyView     = "ReadOnlyView"
)

// firstMapperStatusWait is how long a fault that is found at the start waits to
// learn whether a thin pool is full.
const firstMapperStatusWait = time.Second

// writableCheck describes disk.writable, which finds a filesystem that has failed
// or turned read-only.
func writableCheck() check.Spec {
	return check.Spec{
		Name:   "disk.writable",
		Kind:   check.Measured,
		Every:  idleInterval,
		Eager:  true,
		Looks:  true,
		Writes: true,
		Manual: check.Manual{
			Reads: "The host's mount options, and a synced 4 KiB write in each watched directory every 10 s. " +
				"The write is needed because an aborted ext4 and a shut-down XFS both still say `rw`. " +
				"While a call hangs, the check also reads the `state` of the NVMe controllers beneath.\n\n" +
				"The file has no name (`O_TMPFILE`), so a crash leaves nothing. Where that is not supported, as on NFS, " +
				"`.taintd-probe-<hash>` is unlinked before the write, and one left by a crash is removed by the next.\n\n" +
				"The agent tries to add few errors to those of a failing disk. So directories on one disk write 3 s apart. " +
				"When the kernel logs about a directory's devices, the file is created at once, but not written.\n\n" +
				"A write refused for lack of space or quota is ok here. A mount that only the agent sees as read-only is unknown. " +
				"See [read-only mounts](#read-only-mounts) for those that are meant to be.",
			Reasons: []check.Reason{
				{
					Name:     reasonReadOnly,
					Status:   "critical, fatal",
					Remedy:   probes.RemedyNone,
					Stronger: "`reboot` in the kubelet's or the runtime's directory, but not on a network filesystem, a full thin pool or a read-only bind mount",
					When:     "the filesystem has turned read-only",
				},
				{
					Name:     reasonFilesystemFailed,
					Status:   "critical, fatal",
					Remedy:   probes.RemedyNone,
					Stronger: "`reboot` likewise; `replace` for a dead controller",
					When:     "it is shut down, `stat` or the write fails with an I/O error, or either hangs on a dead NVMe controller",
				},
			},
			Clears: "After `clearAfter` of successful writes.",
			Action: "It is fatal in the kubelet's or the runtime's directory, else critical. Above a thin pool that is full, or whose status is not known, it is only critical. " +
				"Read the kernel log for the cause, then unmount, repair and mount again, or replace the disk. " +
				"A reboot also mounts it again.",
		},
		New: func(env check.Env) probes.Probe {
			// The error is ignored because an agent does not start without a boot ID.
			bootID, _ := boot.ID(env.Root)
			reader := &fstabReader{env: env}
			return check.Func(func(ctx context.Context) []probes.Finding {
				reader.onProbe(ctx)
				readFstab := func() (fstab, bool) { return reader.read(ctx) }
				return measureVolumes(env, func(env check.Env, v volumes.Volume) probes.Finding {
					return withDrives(v, applyRole(env, v, measureWritable(env, v, bootID, readFstab)))
				})
			})
		},
	}
}

// applyRole makes a fault fatal in a directory that no pod can work without. Only
// there is it worth a reboot.
func applyRole(env check.Env, v volumes.Volume, finding probes.Finding) probes.Finding {
	neededByEveryPod := v.Role == volumes.Kubelet || v.Role == volumes.Runtime
	if finding.Status != probes.Critical || !neededByEveryPod {
		return finding
	}
	// A full thin pool can fail writes with any error, and like a full disk it never evicts.
	if _, full := fullThinPool(v); full {
		return finding
	}
	if len(v.Mapper.Devices) > 0 && v.Mapper.Call.Ended == 0 && v.Mapper.Call.Age() < firstMapperStatusWait {
		return check.Waiting()
	}
	if mayHaveUnseenPool(env.Root, v) {
		return finding
	}
	finding.Status = probes.Fatal
	if finding.Remedy == "" && rebootWouldMend(v, finding) {
		finding.Remedy = probes.RemedyReboot
		finding.Message += ", or reboot the node"
	}
	return finding
}

// rebootWouldMend reports whether the fault should end when the filesystem is checked
// and mounted anew. That does nothing for a file server. Nor does it for a read-only
// mount of a sound filesystem, which somebody has set up so.
func rebootWouldMend(v volumes.Volume, finding probes.Finding) bool {
	if v.Mount.Network() {
		return false
	}
	filesystemIsSound := finding.Reason == reasonReadOnly && !filesystemIsReadOnly(v) && !mounts.HasOption(v.Mount.SuperOptions, "emergency_ro")
	boundReadOnly := filesystemIsSound && hostMountIsReadOnly(v)
	return !boundReadOnly
}

// measureWritable judges a directory by its mount options and stat if they are
// enough, and otherwise by the latest write. It also keeps the memo up to date.
func measureWritable(env check.Env, v volumes.Volume, bootID string, readFstab func() (fstab, bool)) probes.Finding {
	if finding, unknown := mountUnknown(v); unknown {
		return finding
	}
	if neverWritten(env, v) {
		return meantReadOnlyFinding()
	}
	// The kernel log helps to identify the mount, so it must have been read to its end.
	if errors.Is(env.Log.Err(), kmsg.ErrReplaying) {
		return check.Waiting()
	}

	var table fstab
	if _, failed := judgeFailure(v); !failed && mountIsReadOnly(v) {
		var ok bool
		table, ok = readFstab()
		if !ok {
			return check.Waiting()
		}
		if !table.known && needsFstab(env, v) {
			return check.Finding(probes.Unknown, "Unreadable",
				"the mount is read-only, and /etc/fstab cannot be read to tell whether it is meant to be; mend that file, or set readOnly for this path")
		}
	}

	memo := decodeWritableMemo(env.Memo(v.Path))
	mount := identifyMount(env, v, bootID)
	acceptedWrites := memo.WritableMount.sameMountAs(mount)
	if !acceptedWrites {
		memo.WritableMount = mountIdentity{}
	}

	if finding, decided := judgeWithoutWrite(env, v, table.content, acceptedWrites); decided {
		memo.FoundWithoutWrite = finding.Status == probes.Critical
		finding.Memo = memo.encode()
		return finding
	}

	finding := judgeWrite(env, v)
	if finding.Status != probes.Unknown {
		memo.FoundWithoutWrite = false
	}
	// A Kubernetes directory is known to be meant for writes, and needs no memo to say so.
	if finding.Status == probes.OK && !acceptedWrites && !isKubernetesDirectory(v) {
		memo.WritableMount = mount
	}
	// An agent that may never write would stay unknown, and so keep its taint, for
	// good. It must be able to take back a fault that it found without a write.
	if memo.FoundWithoutWrite && env.Held(v.Path) != "" && agentMayNotWrite(v, finding) {
		finding = check.Healthy("the filesystem no longer shows a fault, though the agent cannot try a write")
	}
	finding.Memo = memo.encode()
	return finding
}

// judgeFailure reports whether the mount options or stat show a filesystem that has
// failed. If so, it also returns the finding.
func judgeFailure(v volumes.Volume) (probes.Finding, bool) {
	switch {
	case mounts.HasOption(v.Mount.SuperOptions, "emergency_ro"):
		return unwritableFinding(v, reasonReadOnly, "turned read-only after an error"), true
	case mounts.HasOption(v.Mount.SuperOptions, "shutdown"):
		return unwritableFinding(v, reasonFilesystemFailed, "is shut down"), true
	case volumes.Broken(v.Stat.Err) && v.Stat.Delayed < staleAfter:
		return unwritableFinding(v, reasonFilesystemFailed, fmt.Sprintf("fails (%v)", v.Stat.Err)), true
	default:
		return probes.Finding{}, false
	}
}

// judgeWithoutWrite returns the finding that follows from the mount options and
// from stat. It returns false if only a write can tell.
func judgeWithoutWrite(env check.Env, v volumes.Volume, fstabContent string, acceptedWrites bool) (probes.Finding, bool) {
	if finding, failed := judgeFailure(v); failed {
		return finding, true
	}
	switch {
	case mountIsReadOnly(v) && !meantForWrites(env, v, fstabContent, acceptedWrites):
		return meantReadOnlyFinding(), true
	case filesystemIsReadOnly(v):
		return unwritableFinding(v, reasonReadOnly, "has turned read-only"), true
	default:
		return probes.Finding{}, false
	}
}

// judgeWrite returns the finding that follows from the latest synced write.
func judgeWrite(env check.Env, v volumes.Volume) probes.Finding {
	if disk, hangs := hangsOnDeadController(env, v); hangs {
		finding := check.Finding(probes.Critical, reasonFilesystemFailed,
			"%s on %s hangs, because the NVMe controller of %s is dead; power-cycle the host, or replace the drive",
			v.Mount.Type, v.Mount.Source, disk)
		// A reboot does not cut the drive's power, and the host may not come back without it.
		finding.Remedy = probes.RemedyReplace
		return finding
	}
	if finding, unknown := usageUnknown(v); unknown {
		return finding
	}
	if finding, unknown := noRecentResult(v.Write); unknown {
		return finding
	}

	err := v.Write.Err
	switch {
	case err == nil:
		return check.Healthy("a synced write succeeded")
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return check.Healthy("the filesystem answers, but has no room for a write; see disk.space and disk.inodes")
	case errors.Is(err, syscall.EROFS) && readOnlyForAgentAlone(v):
		return check.Finding(probes.Unknown, reasonReadOnlyView,
			"the agent's own mount of this directory is read-only, so it cannot try a write; mount it read-write")
	case errors.Is(err, syscall.EROFS):
		return unwritableFinding(v, reasonReadOnly, "refuses writes as read-only")
	case volumes.Broken(err):
		return unwritableFinding(v, reasonFilesystemFailed, fmt.Sprintf("fails a small write (%v)", err))
	default:
		return failedCallFinding(err)
	}
}

// readOnlyForAgentAlone reports whether the agent sees a directory as read-only,
// with no sign that the host does. A container's read-only volume is such a case.
func readOnlyForAgentAlone(v volumes.Volume) bool {
	return v.ReadOnlyView && !hostMountIsReadOnly(v)
}

// agentMayNotWrite reports whether a finding from judgeWrite says that stat works,
// and that only the agent's own mount or permissions prevent the write.
func agentMayNotWrite(v volumes.Volume, finding probes.Finding) bool {
	if v.Stat.Err != nil {
		return false
	}
	return finding.Reason == reasonReadOnlyView || finding.Reason == reasonNoPermission
}

// unwritableFinding returns the finding for a fault. symptom completes a sentence
// that starts like "ext4 on /dev/sda1".
func unwritableFinding(v volumes.Volume, reason, symptom string) probes.Finding {
	return check.Finding(probes.Critical, reason,
		"%s on %s %s; read the kernel log, then repair it and mount it again", v.Mount.Type, v.Mount.Source, symptom)
}

func meantReadOnlyFinding() probes.Finding {
	return check.Finding(probes.Skipped, "ReadOnlyMount", "the filesystem is meant to be read-only")
}
