package blockdev

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/host/sysfs"
)

// This file reads what drivers say of the state of a disk and of its controller.

// IsRunning reports whether sysfs shows that one of the stack's SCSI addresses or NVMe
// controllers works. It is false for any other name. A disk behind a dead ATA port or
// adapter may still say "running", so its state proves nothing about those.
func (s Stack) IsRunning(root, name string) bool {
	if nvmeController.MatchString(name) {
		state, _ := sysfs.String(filepath.Join(root, "sys/class/nvme", name, "state"))
		return state == "live"
	}
	if !scsiAddress.MatchString(name) {
		return false
	}
	return slices.ContainsFunc(s.Disks, func(disk Disk) bool {
		return slices.Contains(s.Lower[disk.Name], name) && disk.state() == "running"
	})
}

// IsOffline reports whether sysfs shows that the disk's driver has given up on it.
func (d Disk) IsOffline() bool {
	return slices.Contains([]string{"offline", "transport-offline", "dead"}, d.state())
}

// state returns the driver's word for the disk's state, or "" if there is none.
func (d Disk) state() string {
	state, _ := sysfs.String(filepath.Join(d.Dir, "device/state"))
	return state
}

// HasOnlyDeadControllers reports whether the disk is NVMe, and the driver has given up
// on every controller that leads to it. The disk's directory is in that of its
// controller, or in that of a subsystem with any number of controllers:
//
//	nvme/nvme0/nvme0n1
//	nvme-subsystem/nvme-subsys4/nvme4n1, beside nvme4 and nvme7
func (d Disk) HasOnlyDeadControllers() bool {
	if !strings.HasPrefix(d.Name, "nvme") {
		return false
	}
	parent := filepath.Dir(d.Dir)
	if !isNVMeSubsystem(parent) {
		return isDeadController(parent)
	}

	anyDead := false
	for _, name := range sysfs.Names(parent) {
		if !nvmeController.MatchString(name) {
			continue
		}
		if !isDeadController(filepath.Join(parent, name)) {
			return false
		}
		anyDead = true
	}
	return anyDead
}

// isDeadController reports whether a controller is in a state that it never leaves.
// One that is "resetting" or "connecting" may come back, and one that cannot be read
// proves nothing.
func isDeadController(dir string) bool {
	state, _ := sysfs.String(filepath.Join(dir, "state"))
	return state == "dead" || strings.HasPrefix(state, "deleting")
}
