package blockdev

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/host/sysfs"
)

// This file finds the other names under which the kernel logs about a disk.

var (
	scsiAddress    = regexp.MustCompile(`^\d+:\d+:\d+:\d+$`)
	ataPort        = regexp.MustCompile(`^ata\d+$`)
	nvmeController = regexp.MustCompile(`^nvme\d+$`)
	nvmeNamespace  = regexp.MustCompile(`^nvme\d+n\d+$`)
	// nvmePath matches one controller's path to a namespace, such as "nvme4c7n1".
	nvmePath = regexp.MustCompile(`^nvme\d+c\d+n\d+$`)
	// adapter matches a PCI address, a USB port, a SCSI host or a SCSI target, such
	// as "0000:3d:00.0", "2-1.4", "host0" or "target0:0:1".
	adapter = regexp.MustCompile(`^(?:[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]|\d+-\d[\d.]*|host\d+|target\d+:\d+:\d+)$`)
	// diskOrPartition has groups for the whole disk and for an NVMe controller:
	// "nvme9n1p3" gives "nvme9n1" and "nvme9", and "sda1" gives "sda".
	diskOrPartition = regexp.MustCompile(`^(?:((nvme\d+)n\d+)(?:p\d+)?|((?:sd|vd|xvd)[a-z]+)\d*)$`)
)

// addDriverName adds another name for a block device.
func (w *walker) addDriverName(device, name string) {
	w.addName(name)
	w.addLower(device, name)
}

// addGuessedNames adds the disk and the controller that the name of a vanished device implies.
func (w *walker) addGuessedNames(device string) {
	groups := diskOrPartition.FindStringSubmatch(device)
	if groups == nil {
		return
	}
	for _, guess := range groups[1:] {
		w.addDriverName(device, guess)
	}
}

// addDriverNames adds the names that drivers use for a disk, and the adapters that
// lead to it. They are parts of dir, which is under /sys/devices:
//
//	pci0000:00/0000:00:17.0/ata1/host0/target0:0:0/0:0:0:0/block/sda
//	pci0000:00/0000:00:04.0/nvme/nvme0/nvme0n1
func (w *walker) addDriverNames(disk, dir string) {
	_, path, _ := strings.Cut(dir, "/sys/devices/")
	for part := range strings.SplitSeq(path, "/") {
		if scsiAddress.MatchString(part) || ataPort.MatchString(part) || nvmeController.MatchString(part) {
			w.addDriverName(disk, part)
		} else if adapter.MatchString(part) {
			w.addLower(disk, part)
			w.addLower(disk, w.sasAdapterName(part))
		}
	}
}

// sasAdapterName returns the name that the mpt3sas driver gives to a SCSI host,
// such as "mpt3sas_cm0". It returns "" for any other adapter.
func (w *walker) sasAdapterName(host string) string {
	if !strings.HasPrefix(host, "host") {
		return ""
	}
	dir := filepath.Join(w.sys, "class/scsi_host", host)
	driver, _ := sysfs.String(filepath.Join(dir, "proc_name"))
	if driver != "mpt2sas" && driver != "mpt3sas" {
		return ""
	}
	id, err := sysfs.String(filepath.Join(dir, "unique_id"))
	if err != nil {
		return ""
	}
	return driver + "_cm" + id
}

// addNVMeSubsystemNames adds the controller of a disk in an NVMe subsystem, and the
// controller's path to that disk. The controller's number need not be the one in
// the disk's name:
//
//	virtual/nvme-subsystem/nvme-subsys4/nvme4n1
//	virtual/nvme-subsystem/nvme-subsys4/nvme7/nvme4c7n1
//
// With several controllers this is multipath, and only the paths are recorded.
func (w *walker) addNVMeSubsystemNames(disk, dir string) {
	subsystem := filepath.Dir(dir)
	if !isNVMeSubsystem(subsystem) {
		return
	}
	var controllers []string
	var paths []string
	for _, name := range sysfs.Names(subsystem) {
		if nvmeController.MatchString(name) {
			controllers = append(controllers, name)
			paths = append(paths, pathsToDisk(filepath.Join(subsystem, name), disk)...)
		}
	}

	if len(controllers) != 1 {
		w.stack.Paths = append(w.stack.Paths, paths...)
		for _, path := range paths {
			w.addLower(disk, path)
		}
		return
	}

	w.addDriverName(disk, controllers[0])
	for _, path := range paths {
		w.addDriverName(disk, path)
	}
	// The subsystem has a link to the controller's place on the PCI bus.
	if controllerDir, err := sysfs.Resolve(filepath.Join(subsystem, controllers[0])); err == nil {
		w.addDriverNames(disk, controllerDir)
	}
}

// isNVMeSubsystem reports whether a directory in sysfs is that of an NVMe subsystem.
func isNVMeSubsystem(dir string) bool {
	return strings.HasPrefix(filepath.Base(dir), "nvme-subsys")
}

// pathsToDisk returns the paths that an NVMe controller has to one disk.
func pathsToDisk(controllerDir, disk string) []string {
	// The namespace is the end of the disk's name, such as "n1".
	namespace := disk[max(0, strings.LastIndex(disk, "n")):]
	var paths []string
	for _, name := range sysfs.Names(controllerDir) {
		if nvmePath.MatchString(name) && strings.HasSuffix(name, namespace) {
			paths = append(paths, name)
		}
	}
	return paths
}

// NVMeNamespaces returns all the namespaces of one of the stack's NVMe controllers,
// whether or not they are in the stack. It returns none for any other name.
func (s Stack) NVMeNamespaces(controller string) []string {
	if !nvmeController.MatchString(controller) {
		return nil
	}
	for _, disk := range s.Disks {
		if slices.Contains(s.Lower[disk.Name], controller) {
			// Namespaces lie side by side, in the directory of their controller or subsystem.
			return slices.DeleteFunc(sysfs.Names(filepath.Dir(disk.Dir)), func(name string) bool {
				return !nvmeNamespace.MatchString(name)
			})
		}
	}
	return nil
}
