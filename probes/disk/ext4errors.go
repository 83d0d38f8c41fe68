package disk

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/sysfs"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/probes"
)

// These are ext4's own codes for a lack of memory and of space, which damage nothing.
const (
	ext4CodeNoMemory = 3
	ext4CodeNoSpace  = 6
)

// recordedErrorsFinding reports whether an ext4 has errors on record, or its record
// cannot be read. If so, it also returns the finding. ext4 keeps the record in its
// superblock until e2fsck has run, so it outlasts the kernel log and reboots.
func recordedErrorsFinding(env check.Env, v volumes.Volume, lastMount uint64) (probes.Finding, bool) {
	if !strings.HasPrefix(v.Mount.Type, "ext") || len(v.Stack.Top) != 1 {
		return probes.Finding{}, false
	}
	device := v.Stack.Top[0]
	dir := filepath.Join(env.Root, "sys/fs/ext4", device)

	count, err := sysfs.Uint(filepath.Join(dir, "errors_count"))
	if errors.Is(err, fs.ErrNotExist) {
		return loggedRecordFinding(env, device, lastMount)
	}
	if err != nil {
		return check.Unreadable(err), true
	}
	if count == 0 || recordsOnlyShortages(dir) {
		return probes.Finding{}, false
	}
	return check.Finding(probes.Warning, reasonRecorded,
		"ext4 on %s has counted %d error(s) since it was last checked; unmount it and run e2fsck -f", device, count), true
}

// recordsOnlyShortages reports whether the first and the last error, which are all
// that ext4 describes, were a lack of memory or space. Older kernels do not tell.
func recordsOnlyShortages(dir string) bool {
	for _, file := range []string{"first_error_errcode", "last_error_errcode"} {
		code, _ := sysfs.Uint(filepath.Join(dir, file))
		if code != ext4CodeNoMemory && code != ext4CodeNoSpace {
			return false
		}
	}
	return true
}

// loggedRecordFinding is recordedErrorsFinding for a host whose sysfs has no count.
// ext4 logs its record a few minutes after a mount, and then once a day.
func loggedRecordFinding(env check.Env, device string, lastMount uint64) (probes.Finding, bool) {
	reminders := env.Log.Series(kindErrorsRecorded, device)
	if reminders.Last() <= lastMount {
		return probes.Finding{}, false
	}
	return check.Finding(probes.Warning, reasonRecorded,
		"ext4 has counted errors since it was last checked; unmount it and run e2fsck -f (kernel: %s)", reminders.Text), true
}

// lastCleanMount returns the position of the last mount before which ext4 did not
// warn that the filesystem still has errors, or 0 if there is no such mount.
// devices are those that the filesystem is on, and lastMount is the position of
// its last mount of any kind.
func lastCleanMount(log *kmsg.Log, devices []string, lastMount uint64) uint64 {
	// Only ext4 gives the warning, and ext4 is always on one device.
	if len(devices) != 1 || lastPosition(log, devices, kindUnrepaired) == 0 {
		return lastMount
	}
	device := devices[0]

	var mounts []uint64
	for _, kind := range []string{kindMounted, kindMountedWritable} {
		for _, event := range log.Series(kind, device).Events {
			mounts = append(mounts, event.Position)
		}
	}
	slices.Sort(mounts)

	warnings := log.Series(kindUnrepaired, device).Events
	var lastClean uint64
	var previousMount uint64
	for _, mount := range mounts {
		if !hasEventBetween(warnings, previousMount, mount) {
			lastClean = mount
		}
		previousMount = mount
	}
	return lastClean
}

// hasEventBetween reports whether some event lies strictly between two positions.
func hasEventBetween(events []probes.Event, after, before uint64) bool {
	for _, event := range events {
		if after < event.Position && event.Position < before {
			return true
		}
	}
	return false
}
