// Package nvidia finds NVIDIA GPUs on the PCI bus and asks NVML about them.
package nvidia

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/taintd/taintd/internal/host/sysfs"
)

// Bus is the GPUs on the PCI bus, by address.
type Bus struct {
	// Ours are those that NVML should show.
	Ours []string
	// Others are bound to another driver, such as vfio-pci for a virtual machine.
	Others []string
}

// ReadBus lists the physical GPUs. A host with no PCI bus has none.
func ReadBus(root string) (Bus, error) {
	dir := filepath.Join(root, "sys/bus/pci/devices")
	entries, err := os.ReadDir(dir)
	if err != nil && (!errors.Is(err, fs.ErrNotExist) || !sysfs.Exists(filepath.Join(root, "sys"))) {
		return Bus{}, err
	}
	var bus Bus
	for _, entry := range entries {
		device := filepath.Join(dir, entry.Name())
		gpu, err := isGPU(device)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // it may have just been unplugged
			return Bus{}, err
		}
		if !gpu {
			continue
		}
		if driver, err := os.Readlink(filepath.Join(device, "driver")); err == nil && !strings.HasPrefix(filepath.Base(driver), "nvidia") {
			bus.Others = append(bus.Others, entry.Name())
		} else {
			bus.Ours = append(bus.Ours, entry.Name())
		}
	}
	return bus, nil
}

func isGPU(device string) (bool, error) {
	const vendorNVIDIA, classVGA, class3D = 0x10de, 0x030000, 0x030200
	if vendor, err := sysfs.Uint(filepath.Join(device, "vendor")); err != nil || vendor != vendorNVIDIA {
		return false, err
	}
	class, err := sysfs.Uint(filepath.Join(device, "class"))
	return (class == classVGA || class == class3D) && !sysfs.Exists(filepath.Join(device, "physfn")), err
}
