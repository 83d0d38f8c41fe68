package rdma

// This file reads only those attributes of an interface that need no lock, since a
// stuck adapter can hold the kernel's lock on all links.

import (
	"math"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/host/pcie"
	"github.com/taintd/taintd/internal/host/sysfs"
)

// findNetdev returns the interface of a port, among those in an adapter's directory "net".
// Partitions and representors are there too, and are made later than the port's own.
func findNetdev(dir string, port int) string {
	names := sysfs.Names(dir)
	if len(names) == 1 && port == 1 {
		return names[0]
	}
	oldest := ""
	lowestIndex := uint64(math.MaxUint64)
	for _, name := range names {
		// dev_port counts from 0.
		devPort, err := sysfs.UnguardedUint(filepath.Join(dir, name, "dev_port"))
		if err != nil || int(devPort) != port-1 {
			continue
		}
		index, err := sysfs.UnguardedUint(filepath.Join(dir, name, "ifindex"))
		if err == nil && index < lowestIndex {
			oldest = name
			lowestIndex = index
		}
	}
	return oldest
}

// addressOfNetdev returns the PCI address of an interface, or "". Its link is like:
//
//	../../devices/pci0000:00/0000:00:1c.0/0000:02:00.0/virtio3/net/eth1
func addressOfNetdev(root, netdev string) string {
	if netdev == "" {
		return ""
	}
	target, _ := sysfs.Link(filepath.Join(root, netDir, netdev))
	for _, name := range slices.Backward(strings.Split(target, "/")) {
		if pcie.IsAddress(name) {
			return name
		}
	}
	return ""
}

// isLentByHyperV reports whether an interface only speeds up a synthetic NIC. The
// hypervisor takes such a function away whenever it is serviced.
func isLentByHyperV(root, netdev string) bool {
	return netdev != "" && linkName(filepath.Join(root, netDir, netdev, "master/device/driver")) == "hv_netvsc"
}

// IsBonded reports whether an interface is a leg of a bond.
func IsBonded(root, netdev string) bool {
	return netdev != "" && sysfs.Exists(filepath.Join(root, netDir, netdev, "bonding_slave"))
}

// IsDownByCommand reports whether an interface, or the bond that it is a leg of, is set down.
func IsDownByCommand(root, netdev string) (bool, error) {
	dir := filepath.Join(root, netDir, netdev)
	flags, err := sysfs.UnguardedUint(filepath.Join(dir, "flags"))
	if err == nil && flags&unix.IFF_UP != 0 && IsBonded(root, netdev) {
		flags, err = sysfs.UnguardedUint(filepath.Join(dir, "master/flags"))
	}
	if err != nil {
		return false, err
	}
	return flags&unix.IFF_UP == 0, nil
}
