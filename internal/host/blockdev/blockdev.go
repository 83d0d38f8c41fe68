// Package blockdev follows a filesystem down to the devices that carry it.
package blockdev

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/host/sysfs"
)

var (
	scsiAddress    = regexp.MustCompile(`^\d+:\d+:\d+:\d+$`)
	ataPort        = regexp.MustCompile(`^ata\d+$`)
	nvmeController = regexp.MustCompile(`^nvme\d+$`)
	nvmePath       = regexp.MustCompile(`^nvme\d+c\d+n\d+$`)
	wholeDisk      = regexp.MustCompile(`^(?:((nvme\d+)n\d+)(?:p\d+)?|((?:sd|vd|xvd)[a-z]+)\d*)$`)
)

// A Stack is everything beneath one filesystem. It is empty for a filesystem
// with no block device.
type Stack struct {
	// Top are the devices that the filesystem itself is on.
	Top []string
	// Names are all the names under which the kernel logs about it: Top, the
	// devices beneath, and their NVMe controllers, SCSI addresses and ATA ports.
	Names []string
	// Disks are the whole devices at the bottom.
	Disks []Disk
	// Arrays are the md devices.
	Arrays []string
}

// A Disk is a whole device with nothing beneath it.
type Disk struct {
	Name string
	// Dir is its directory in sysfs.
	Dir string
}

// Follow returns the stack beneath a mount. When sysfs no longer has the
// device, it returns an error along with what the mount's source tells.
func Follow(root string, m mounts.Mount) (Stack, error) {
	w := walk{sys: filepath.Join(root, "sys")}
	source, isDevice := strings.CutPrefix(m.Source, "/dev/")
	switch {
	case !strings.HasPrefix(m.Device, "0:"):
		if link, err := os.Readlink(filepath.Join(w.sys, "dev/block", m.Device)); err == nil {
			source = filepath.Base(link)
		}
		w.Top = []string{w.kernelName(root, source)}
	case m.Type == "btrfs" && isDevice:
		// btrfs has an anonymous device number, and names one of its members.
		w.Top = w.btrfsMembers(w.kernelName(root, source))
	}
	for _, name := range w.Top {
		w.descend(name)
	}
	return w.Stack, w.err
}

type walk struct {
	Stack
	sys string
	err error
}

// kernelName turns "mapper/vg-data" into "dm-3".
func (w *walk) kernelName(root, source string) string {
	if link, err := os.Readlink(filepath.Join(root, "dev", source)); err == nil {
		return filepath.Base(link)
	}
	if mapped, ok := strings.CutPrefix(source, "mapper/"); ok {
		for _, name := range sysfs.Names(filepath.Join(w.sys, "block")) {
			if got, _ := sysfs.String(filepath.Join(w.sys, "block", name, "dm/name")); got == mapped {
				return name
			}
		}
	}
	return filepath.Base(source)
}

func (w *walk) btrfsMembers(member string) []string {
	dir := filepath.Join(w.sys, "fs/btrfs")
	for _, id := range sysfs.Names(dir) {
		if members := sysfs.Names(filepath.Join(dir, id, "devices")); slices.Contains(members, member) {
			return members
		}
	}
	return []string{member}
}

func (w *walk) name(name string) (added bool) {
	if name == "" || slices.Contains(w.Names, name) {
		return false
	}
	w.Names = append(w.Names, name)
	return true
}

func (w *walk) descend(name string) {
	if !w.name(name) {
		return
	}
	dir, err := filepath.EvalSymlinks(filepath.Join(w.sys, "class/block", name))
	if err != nil {
		w.err = fmt.Errorf("sysfs does not show the device %s: %w", name, err)
		if parts := wholeDisk.FindStringSubmatch(name); parts != nil {
			for _, part := range parts[1:] {
				w.name(part)
			}
		}
		return
	}
	if sysfs.Exists(filepath.Join(dir, "partition")) {
		w.descend(filepath.Base(filepath.Dir(dir)))
		return
	}
	// Multipath exists to absorb the loss of a path, and a failover hits every
	// node at once. What gets through is logged against the device itself.
	if uuid, _ := sysfs.String(filepath.Join(dir, "dm/uuid")); strings.HasPrefix(uuid, "mpath-") {
		return
	}
	array := strings.HasPrefix(name, "md")
	if array {
		w.Arrays = append(w.Arrays, name)
	}
	lower := sysfs.Names(filepath.Join(dir, "slaves"))
	for _, slave := range lower {
		w.descend(slave)
	}
	if len(lower) == 0 && !array {
		w.Disks = append(w.Disks, Disk{Name: name, Dir: dir})
		w.hardware(dir)
	}
}

// hardware adds the names that drivers use for the disk at dir:
//
//	pci0000:00/0000:00:17.0/ata1/host0/target0:0:0/0:0:0:0/block/sda
//	pci0000:00/0000:00:04.0/nvme/nvme0/nvme0n1
//	virtual/nvme-subsystem/nvme-subsys0/nvme0n1
func (w *walk) hardware(dir string) {
	_, path, _ := strings.Cut(dir, "/sys/devices/")
	for part := range strings.SplitSeq(path, "/") {
		if scsiAddress.MatchString(part) || ataPort.MatchString(part) || nvmeController.MatchString(part) {
			w.name(part)
		}
	}
	subsystem := filepath.Dir(dir)
	if !strings.HasPrefix(filepath.Base(subsystem), "nvme-subsys") {
		return
	}
	// Here the controller's number need not be the one in the disk's name. With
	// several controllers this is multipath.
	controllers := slices.DeleteFunc(sysfs.Names(subsystem), func(name string) bool { return !nvmeController.MatchString(name) })
	if len(controllers) != 1 {
		return
	}
	w.name(controllers[0])
	namespace := dir[strings.LastIndex(dir, "n"):]
	for _, name := range sysfs.Names(filepath.Join(subsystem, controllers[0])) {
		if nvmePath.MatchString(name) && strings.HasSuffix(name, namespace) {
			w.name(name)
		}
	}
}

// Equal reports whether two stacks have the same devices.
func (s Stack) Equal(other Stack) bool {
	return slices.Equal(s.Top, other.Top) && slices.Equal(s.Names, other.Names) && slices.Equal(s.Disks, other.Disks) && slices.Equal(s.Arrays, other.Arrays)
}
