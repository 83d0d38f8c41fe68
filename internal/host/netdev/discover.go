package netdev

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/host/pcie"
	"github.com/taintd/taintd/internal/host/sysfs"
)

// buses are where adapters are looked for. USB is left out, since in a server such an
// adapter leads to the BMC, and loses its carrier whenever that restarts.
var buses = []string{"pci", "virtio", "vmbus", "xen", "platform", "fsl-mc"}

// discover finds the links, in the order of their IDs. It does not read their state.
func discover(root string) ([]Link, error) {
	var links []Link
	for _, bus := range buses {
		devices := filepath.Join(root, "sys/bus", bus, "devices")
		names, err := sysfs.List(devices)
		if err != nil && !isGone(err) {
			return nil, err
		}
		for _, name := range names {
			found, err := linksOf(filepath.Join(devices, name))
			if err != nil && !isGone(err) {
				return nil, err
			}
			links = append(links, found...)
		}
	}

	// A port can have further interfaces: switchdev's representors, and IPoIB's
	// children. The port's own is made first, and so has the lowest index.
	slices.SortFunc(links, func(a, b Link) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Index, b.Index))
	})
	return slices.CompactFunc(links, func(a, b Link) bool { return a.ID == b.ID }), nil
}

// linksOf returns the interfaces of a device. Sysfs hides those of other network namespaces.
func linksOf(device string) ([]Link, error) {
	if !sysfs.Exists(filepath.Join(device, "net")) {
		return nil, nil
	}
	// Only the host that has the physical function sees this link. There a virtual
	// function is for a pod. In a guest, it is an adapter like any other.
	if sysfs.Exists(filepath.Join(device, "physfn")) {
		return nil, nil
	}
	device, err := sysfs.Resolve(device)
	if err != nil {
		return nil, err
	}
	names, err := sysfs.List(filepath.Join(device, "net"))
	if err != nil {
		return nil, err
	}
	var links []Link
	for _, name := range names {
		link, err := identify(device, name)
		if isGone(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if !isPaired(link) {
			links = append(links, link)
		}
	}
	return links, nil
}

// identify reads what does not change about one interface of a device.
func identify(device, name string) (Link, error) {
	link := Link{Name: name, Dir: filepath.Join(device, "net", name), DeviceDir: device}
	// The kernel numbers virtio devices as it finds them, so their PCI functions name them.
	if strings.HasPrefix(filepath.Base(device), "virtio") {
		link.DeviceDir = filepath.Dir(device)
	}
	address := filepath.Base(link.DeviceDir)
	if pcie.IsAddress(address) {
		link.PCI = address
		link.Model = pcie.Model(link.DeviceDir)
	}

	hardware, err := sysfs.UnguardedUint(filepath.Join(link.Dir, "type"))
	if err != nil {
		return Link{}, err
	}
	link.InfiniBand = hardware == unix.ARPHRD_INFINIBAND
	link.Index, err = sysfs.UnguardedUint(filepath.Join(link.Dir, "ifindex"))
	if err != nil {
		return Link{}, err
	}
	link.Port, err = sysfs.UnguardedUint(filepath.Join(link.Dir, "dev_port"))
	if err != nil {
		return Link{}, err
	}
	link.ID = fmt.Sprintf("%s/%d", address, link.Port)
	return link, nil
}

// isPaired reports whether a link only speeds up another adapter, as a virtual function
// does on Azure. The hypervisor takes it away at any time, and the other carries on.
func isPaired(link Link) bool {
	m, err := readMaster(link.Dir)
	return err == nil && m.dir != "" && !m.isVirtual
}
