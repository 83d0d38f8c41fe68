package pcie

import (
	"path/filepath"

	"github.com/taintd/taintd/internal/host/sysfs"
)

// SlotWidth returns the greatest number of lanes of the port that a device is
// plugged into. It is 0 if sysfs does not say, as in most virtual machines.
func SlotWidth(root, address string) int {
	dir, err := portDir(root, address)
	if err != nil {
		return 0
	}
	lanes, err := sysfs.Uint(filepath.Join(dir, "max_link_width"))
	if err != nil {
		return 0
	}
	return int(lanes)
}

// portDir returns the directory of the port that a device is plugged into. The
// device's own directory is inside it:
//
//	/sys/devices/pci0000:17/0000:17:01.0/0000:18:00.0
func portDir(root, address string) (string, error) {
	dir, err := sysfs.Resolve(filepath.Join(root, "sys/bus/pci/devices", address))
	if err != nil {
		return "", err
	}
	return filepath.Dir(dir), nil
}
