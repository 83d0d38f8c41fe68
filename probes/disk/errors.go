package disk

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

func ioErrors() check.Spec {
	return check.Spec{
		Name: "disk.errors", Kind: check.CountedLatched, Every: every, Looks: true, Eager: true, Rules: logRules(),
		Thresholds: []check.Threshold{
			{Key: "warning", Kind: units.Count, Default: "1", Meaning: "this many errors in the window; 0 is never"},
			{Key: "critical", Kind: units.Count, Default: "5", Meaning: "this many errors in the window; 0 is never"},
			{Key: "window", Kind: units.Duration, Default: "10m", Meaning: "how long an error counts"},
		},
		Manual: check.Manual{
			Reads: "The kernel log, for lines about the [devices beneath](#devices) each watched directory since its filesystem was last mounted. " +
				"One failure is logged by several layers, so among lines less than 2 s apart only those of the lowest layer count. " +
				"Failed discards and unsupported operations do not count.",
			Reasons: []check.Reason{
				{Name: "IOErrors", Status: "warning, critical", When: "failed requests, controller or link resets, or a filesystem that halted"},
				{Name: "FilesystemCorrupt", Status: "critical, latched", When: "ext4, XFS or btrfs found damaged metadata"},
				{Name: "DeviceRemoved", Status: "critical, latched", When: "the kernel gave up on a device and took it offline"},
			},
			Clears: "Errors leave the window by themselves. Errors and latches both clear when the filesystem is mounted again, " +
				"unless ext4 says that it still has errors. A removed device also clears when its md array is rebuilt. " +
				"A latch also clears on a healthy probe after a reboot, and by `taintd clear`.",
			Action: "Check the disk, its cable and its controller. For corruption, unmount and run `e2fsck`, `xfs_repair` or `btrfs check`.",
		},
		New: func(env check.Env) probes.Probe {
			return perVolumeKeeping(env, func(_ context.Context, v volumes.Volume, m *members) probes.Finding {
				if f, ok := unlocated(v); ok {
					return f
				}
				if m.mountID != v.Mount.ID || m.device != v.Mount.Device {
					*m = members{mountID: v.Mount.ID, device: v.Mount.Device}
				}
				m.update(v.Stack.Names, env.Now())
				return measureErrors(env, v, m)
			})
		},
	}
}

func measureErrors(env check.Env, v volumes.Volume, devices *members) probes.Finding {
	f, blind := env.LogBlind()
	if blind && f.Reason == probes.NotReported {
		return f
	}
	top := v.Stack.Top
	remounted := latest(env.Log, top, mounted, mountedWritable)
	switch {
	case len(top) == 0:
		f, remounted = check.Finding(probes.Skipped, "NoBlockDevice", "this %s filesystem has no block device", v.Mount.Type), math.MaxUint64
	case blind:
	case v.StackErr != nil:
		f = check.Finding(probes.Unknown, "DeviceUnknown", "%v", v.StackErr)
	default:
		f = check.Healthy("no errors on %s", strings.Join(v.Stack.Names, ", "))
	}
	repaired := max(remounted, latest(env.Log, v.Stack.Arrays, rebuilt))

	failures := countFailures(devices.lines(env.Log, repaired, requestFailed, reset, bufferFailed, filesystemFailed, filesystemHalted))
	damage := []string{corrupt}
	if env.Held(v.Path) == "FilesystemCorrupt" {
		damage = append(damage, unrepaired) // so a reboot is no repair either, if ext4 says there was none
	}
	f.Evidence = []probes.Evidence{
		evidence("io", "IOErrors", "I/O errors or resets; check the disk", failures, repaired),
		evidence("removed", "DeviceRemoved", "a device went offline; replace it", devices.lines(env.Log, 0, removed), repaired),
		evidence("corrupt", "FilesystemCorrupt", "the filesystem is damaged; unmount and repair it",
			devices.lines(env.Log, 0, damage...), repairingMount(env.Log, top, remounted)),
	}
	counted := &f.Evidence[0]
	counted.Warning, counted.Critical, counted.Window = env.Limit("warning").Count, env.Limit("critical").Count, env.Limit("window").Duration
	return f
}

// evidence is latched by its first line, unless given a window.
func evidence(source, reason, advice string, lines []line, repaired uint64) probes.Evidence {
	e := probes.Evidence{Source: source, Reason: reason, Critical: 1, Repaired: repaired}
	for _, l := range lines {
		e.Events = append(e.Events, l.Event)
	}
	if len(lines) > 0 {
		e.Message = advice + " (kernel: " + lines[len(lines)-1].text + ")"
	}
	return e
}

// repairingMount returns the position of the last mount, up to the one given,
// that ext4 did not precede with a warning that the errors are still there.
func repairingMount(log *kmsg.Log, top []string, last uint64) uint64 {
	if len(top) != 1 || latest(log, top, unrepaired) == 0 {
		return last
	}
	var mounts []uint64
	for _, e := range slices.Concat(log.Series(mounted, top[0]).Events, log.Series(mountedWritable, top[0]).Events) {
		mounts = append(mounts, e.Position)
	}
	slices.Sort(mounts)
	warnings := log.Series(unrepaired, top[0]).Events
	var clean, previous uint64
	for _, position := range mounts {
		if !slices.ContainsFunc(warnings, func(e probes.Event) bool { return previous < e.Position && e.Position < position }) {
			clean = position
		}
		previous = position
	}
	return clean
}
