package hosttest

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
)

// lastIndex is the index of the latest interface of any Host.
var lastIndex atomic.Int64

// A NIC is a network interface of a Host.
type NIC struct {
	// Dir is the interface's directory, as a path of the host.
	Dir string
	// DeviceDir is its device's directory, as a path of the host.
	DeviceDir string

	host    *Host
	enabled bool
	carrier bool
	ups     int
	downs   int
}

// AddNIC adds an interface to the PCI function at an address. It is up, and has a carrier.
func (h *Host) AddNIC(name, address string) *NIC {
	nic := h.AddUncabledNIC(name, address)
	nic.SetCarrier(true)
	return nic
}

// AddUncabledNIC is AddNIC for an interface that is up, and has never had a carrier.
func (h *Host) AddUncabledNIC(name, address string) *NIC {
	return h.addInterface(name, h.addDevice("pci", "sys/devices/pci0000:00/"+address))
}

// AddNICOn is AddNIC for a device on any bus. The device is a directory under sys/devices.
func (h *Host) AddNICOn(name, bus, device string) *NIC {
	nic := h.addInterface(name, h.addDevice(bus, "sys/devices/"+device))
	nic.SetCarrier(true)
	return nic
}

// AddVirtualNIC adds an interface that has no device. It is up, and has a carrier.
func (h *Host) AddVirtualNIC(name string) *NIC {
	nic := h.addInterface(name, "sys/devices/virtual")
	nic.SetCarrier(true)
	return nic
}

// AddBond adds a bond. Its carrier does not follow those of its legs by itself.
func (h *Host) AddBond(name string, legs ...*NIC) *NIC {
	bond := h.AddVirtualNIC(name)
	h.Mkdir(bond.Dir + "/bonding")
	for _, leg := range legs {
		leg.SetMaster(bond)
	}
	return bond
}

// addDevice puts a device on a bus, unless one of that name is there. It returns its directory.
func (h *Host) addDevice(bus, dir string) string {
	entry := filepath.Join("sys/bus", bus, "devices", filepath.Base(dir))
	if target, err := os.Readlink(h.Path(entry)); err == nil {
		return filepath.Join(filepath.Dir(entry), target)
	}
	h.Mkdir(dir)
	h.link(entry, dir)
	return dir
}

func (h *Host) addInterface(name, device string) *NIC {
	// A driver takes the carrier away once, before the link first comes up.
	nic := &NIC{Dir: device + "/net/" + name, DeviceDir: device, host: h, enabled: true, downs: 1}
	h.Write(nic.Dir+"/ifindex", fmt.Sprintln(lastIndex.Add(1)))
	h.Write(nic.Dir+"/type", "1\n")
	h.Write(nic.Dir+"/dev_port", "0\n")
	h.link(nic.classEntry(), nic.Dir)
	nic.writeState()
	return nic
}

func (n *NIC) classEntry() string {
	return "sys/class/net/" + filepath.Base(n.Dir)
}

// SetCarrier plugs or pulls the cable.
func (n *NIC) SetCarrier(carrier bool) {
	if carrier && !n.carrier {
		n.ups++
	}
	if !carrier && n.carrier {
		n.downs++
	}
	n.carrier = carrier
	n.writeState()
}

// SetEnabled takes the interface up or down by command. As with most drivers, the
// carrier goes when it is taken down, and comes only with SetCarrier.
func (n *NIC) SetEnabled(enabled bool) {
	n.enabled = enabled
	n.SetCarrier(n.carrier && enabled)
}

// BeginSetDown leaves the interface as it is while its driver is taking it down by command.
// The carrier has gone, the flags still say that it is up, and "dormant" gives EINVAL.
func (n *NIC) BeginSetDown() {
	n.SetCarrier(false)
	// Any read of a namespace's file gives that error.
	n.host.Symlink(n.Dir+"/dormant", "/proc/self/ns/net")
}

// SetMaster enslaves the interface to another.
func (n *NIC) SetMaster(master *NIC) {
	n.host.link(n.Dir+"/master", master.Dir)
}

// Rename gives the interface another name.
func (n *NIC) Rename(name string) {
	renamed := n.DeviceDir + "/net/" + name
	n.host.Remove(n.classEntry())
	n.host.must(os.Rename(n.host.Path(n.Dir), n.host.Path(renamed)))
	n.Dir = renamed
	n.host.link(n.classEntry(), n.Dir)
}

// Remove takes the interface away and leaves its device, as a move into a pod does.
func (n *NIC) Remove() {
	n.host.Remove(n.classEntry())
	n.host.Remove(n.Dir)
}

func (n *NIC) writeState() {
	flags := "0x1002"
	if n.enabled {
		flags = "0x1003"
	}
	operstate := "down"
	carrier := "0"
	if n.enabled && n.carrier {
		operstate = "up"
		carrier = "1"
	}
	n.host.Write(n.Dir+"/carrier", carrier+"\n")
	n.host.Write(n.Dir+"/flags", flags+"\n")
	n.host.Write(n.Dir+"/operstate", operstate+"\n")
	n.host.Write(n.Dir+"/carrier_up_count", fmt.Sprintln(n.ups))
	n.host.Write(n.Dir+"/carrier_down_count", fmt.Sprintln(n.downs))
}
