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

// A Scanner reads the bus again and again. A server has hundreds of devices, so
// it remembers the addresses of other vendors for as long as they stay listed.
type Scanner struct{ foreign map[string]bool }

// Read lists the physical GPUs. A host with no PCI bus has none.
func (s *Scanner) Read(root string) (Bus, error) {
	const vendorNVIDIA, classVGA, class3D = 0x10de, 0x030000, 0x030200
	dir := filepath.Join(root, "sys/bus/pci/devices")
	entries, err := os.ReadDir(dir)
	if err != nil && (!errors.Is(err, fs.ErrNotExist) || !sysfs.Exists(filepath.Join(root, "sys"))) {
		return Bus{}, err
	}
	var bus Bus
	foreign := make(map[string]bool, len(s.foreign))
	for _, entry := range entries {
		address := entry.Name()
		if foreign[address] = s.foreign[address]; foreign[address] {
			continue
		}
		device := filepath.Join(dir, address)
		var class uint64
		vendor, err := sysfs.Uint(filepath.Join(device, "vendor"))
		if foreign[address] = err == nil && vendor != vendorNVIDIA; vendor == vendorNVIDIA {
			class, err = sysfs.Uint(filepath.Join(device, "class"))
		}
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist): // it may have just been unplugged
			return Bus{}, err
		case class != classVGA && class != class3D, sysfs.Exists(filepath.Join(device, "physfn")):
		case taken(device):
			bus.Others = append(bus.Others, address)
		default:
			bus.Ours = append(bus.Ours, address)
		}
	}
	s.foreign = foreign
	return bus, nil
}

// taken reports whether another driver has a device, or is about to get it.
func taken(device string) bool {
	driver, err := os.Readlink(filepath.Join(device, "driver"))
	if err != nil {
		driver, err = sysfs.String(filepath.Join(device, "driver_override"))
	}
	return err == nil && driver != "(null)" && !strings.HasPrefix(filepath.Base(driver), "nvidia")
}
