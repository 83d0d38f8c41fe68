package disk

import (
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/host/volumes"
)

// filesystemIsReadOnly reports whether the filesystem itself is read-only, under
// all of its mounts. After an error, the kernel sets this flag alone.
func filesystemIsReadOnly(v volumes.Volume) bool {
	return mounts.HasOption(v.Mount.SuperOptions, "ro")
}

// mountIsReadOnly reports whether this mount of the filesystem is read-only.
// mount(8) sets this flag, and the kernel does not.
func mountIsReadOnly(v volumes.Volume) bool {
	return mounts.HasOption(v.Mount.Options, "ro")
}

// hostMountIsReadOnly is mountIsReadOnly for a mount of the host's, and false for one of the agent's own.
func hostMountIsReadOnly(v volumes.Volume) bool {
	return mountIsReadOnly(v) && !v.OwnMount
}

// isKubernetesDirectory reports whether a part of Kubernetes, such as the kubelet
// or the container runtime, uses the directory.
func isKubernetesDirectory(v volumes.Volume) bool {
	return v.Role != ""
}

// neverWritten reports whether the directory is on an image, such as squashfs, or
// is configured as read-only.
func neverWritten(env check.Env, v volumes.Volume) bool {
	readOnly := env.Settings().Path(v.Path).ReadOnly
	configuredReadOnly := readOnly != nil && *readOnly
	return v.Mount.Image() || configuredReadOnly
}

// meantForWrites tells a mount that was made read-only from one that always was.
// acceptedWrites says that the agent has written to this very mount before.
func meantForWrites(env check.Env, v volumes.Volume, fstabContent string, acceptedWrites bool) bool {
	readOnly := env.Settings().Path(v.Path).ReadOnly
	if readOnly != nil {
		return !*readOnly
	}
	listed, listedReadOnly := findInFstab(fstabContent, v.Mount.Point)
	if listed {
		return !listedReadOnly
	}
	if acceptedWrites || isKubernetesDirectory(v) {
		return true
	}
	if !filesystemIsReadOnly(v) {
		return false // This is a read-only bind mount of a writable filesystem.
	}

	// The last sign is whether the kernel logged the latest mount as read-write.
	lastWritableMount := lastPosition(env.Log, v.Stack.Top, kindMountedWritable, kindRemountedWritable)
	lastOtherMount := lastPosition(env.Log, v.Stack.Top, kindMounted)
	return lastWritableMount > lastOtherMount
}

// needsFstab reports whether a read-only mount cannot be judged without fstab. The
// kubelet's directory can, since no kubelet works in a read-only one.
func needsFstab(env check.Env, v volumes.Volume) bool {
	return env.Settings().Path(v.Path).ReadOnly == nil && v.Role != volumes.Kubelet
}
