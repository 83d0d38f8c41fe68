// Package nvidia finds NVIDIA GPUs on the PCI bus and asks NVML about them.
package nvidia

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/host/sysfs"
)

// Bus is the GPUs on the PCI bus, by address.
type Bus struct {
	// Ours are those that NVML should show.
	Ours []string
	// Others are bound to another driver, such as vfio-pci for a virtual machine.
	Others []string
	// Unbound counts those of Ours that have no driver.
	Unbound int
	// Switched is true if the bus has an NVSwitch.
	Switched bool
}

// lockWait is how long a device's lock may be held before it counts as kept.
const lockWait = 2 * time.Second

// A Scanner reads the bus again and again. A server has hundreds of devices, so
// it remembers the addresses of other vendors for as long as they stay listed.
type Scanner struct {
	foreign map[string]bool
	// locked has the reads of driver_override that have not returned, by device.
	locked map[string]chan string
}

// Read lists the physical GPUs. A host with no PCI bus has none.
func (s *Scanner) Read(root string) (Bus, error) {
	const vendorNVIDIA, classVGA, class3D, classSwitch = 0x10de, 0x030000, 0x030200, 0x068000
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
		case class == classSwitch:
			bus.Switched = true
		case class != classVGA && class != class3D, sysfs.Exists(filepath.Join(device, "physfn")):
		default:
			s.file(&bus, device)
		}
	}
	s.foreign = foreign
	return bus, nil
}

// file puts a GPU with the driver that has it, or is about to get it.
func (s *Scanner) file(bus *Bus, device string) {
	driver, err := os.Readlink(filepath.Join(device, "driver"))
	leaving := false
	if err != nil {
		driver, leaving = s.override(device)
	}
	if leaving || (driver != "" && driver != "(null)" && !strings.HasPrefix(filepath.Base(driver), "nvidia")) {
		bus.Others = append(bus.Others, filepath.Base(device))
		return
	}
	if bus.Ours = append(bus.Ours, filepath.Base(device)); err != nil {
		bus.Unbound++
	}
}

// override reads driver_override, which takes the device's lock. An unbind holds
// that lock, with the link to the driver gone, for as long as any process has
// the GPU open.
func (s *Scanner) override(device string) (driver string, locked bool) {
	if read, ok := s.locked[device]; ok && len(read) == 0 {
		return "", true
	}
	delete(s.locked, device)
	read := make(chan string, 1)
	go func() {
		driver, _ := sysfs.String(filepath.Join(device, "driver_override")) // none is ""
		read <- driver
	}()
	select {
	case driver = <-read:
		return driver, false
	case <-time.After(lockWait):
		if s.locked == nil {
			s.locked = map[string]chan string{}
		}
		s.locked[device] = read
		return "", true
	}
}
