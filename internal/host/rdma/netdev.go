package rdma

// This file reads only those attributes of an interface that need no lock, since a
// stuck adapter can hold the kernel's lock on all links.

import (
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/host/netdev"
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
func addressOfNetdev(root, name string) string {
	if name == "" {
		return ""
	}
	target, _ := sysfs.Link(filepath.Join(root, netDir, name))
	for _, element := range slices.Backward(strings.Split(target, "/")) {
		if pcie.IsAddress(element) {
			return element
		}
	}
	return ""
}

// isLentByHyperV reports whether an interface only speeds up a synthetic NIC. The
// hypervisor takes such a function away whenever it is serviced.
func isLentByHyperV(root, name string) bool {
	return name != "" && linkName(filepath.Join(root, netDir, name, "master/device/driver")) == "hv_netvsc"
}

// IsBonded reports whether an interface is a leg of a bond.
func IsBonded(root, name string) bool {
	return name != "" && sysfs.Exists(filepath.Join(root, netDir, name, "bonding_slave"))
}

// IsDownByCommand reports whether an interface, or the bond that it is a leg of, is set
// down, or is being set down.
func IsDownByCommand(root, name string) (bool, error) {
	dir := filepath.Join(root, netDir, name)
	state, err := netdev.ReadState(dir)
	if err == nil && state.Enabled && IsBonded(root, name) {
		state, err = netdev.ReadState(filepath.Join(dir, "master"))
	}
	if err != nil {
		return false, err
	}
	return !state.Enabled, nil
}
