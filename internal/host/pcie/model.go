package pcie

import (
	"fmt"
	"path/filepath"

	"github.com/taintd/taintd/internal/host/sysfs"
)

// Model returns the vendor and the device ID in a function's directory, as in "15b3:1021".
// It returns "" if they cannot be read, as for a device on another bus.
func Model(dir string) string {
	vendor, err := sysfs.UnguardedUint(filepath.Join(dir, "vendor"))
	if err != nil {
		return ""
	}
	device, err := sysfs.UnguardedUint(filepath.Join(dir, "device"))
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%04x:%04x", vendor, device)
}
