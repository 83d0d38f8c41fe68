package hosttest

// This file builds stand-ins for RDMA adapters. They have the layout and the formats
// of the kernel's drivers, with invented values. None was captured from a machine, but
// the files of an mlx5 port have been compared with those of an H100 host.

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// An Adapter is one PCI function with an RDMA device, which has one port.
type Adapter struct {
	// Address is the PCI address.
	Address string
	// Device is the name of the RDMA device, such as "mlx5_0".
	Device string
	// Netdev is the name of the network interface, or "" if there is none.
	Netdev string

	h   *Host
	nic *NIC
}

// AdapterAddress returns a PCI address for the adapter with an index.
func AdapterAddress(i int) string { return fmt.Sprintf("0000:%02x:00.0", 0x40+i) }

// InfiniBand adds a ConnectX-7 whose port is active at 400 Gb/s. It has no IPoIB interface.
func (h *Host) InfiniBand(address, device string) *Adapter {
	a := h.adapter(address, device, "mlx5_core", "0x15b3", "0x1021", "0x020700")
	a.mlx5Port("InfiniBand")
	return a
}

// RoCE adds a ConnectX-7 in Ethernet mode whose port is active at 400 Gb/s.
func (h *Host) RoCE(address, device, netdev string) *Adapter {
	a := h.adapter(address, device, "mlx5_core", "0x15b3", "0x1021", "0x020000")
	a.mlx5Port("Ethernet")
	a.AddNetdev(netdev)
	return a
}

// EFA adds an Elastic Fabric Adapter of 100 Gb/s. It has no interface.
func (h *Host) EFA(address, device string) *Adapter {
	a := h.adapter(address, device, "efa", "0x1d0f", "0xefa1", "0x020000")
	h.Write(a.deviceDir()+"/node_type", "7: unspecified\n")
	h.Write(a.PortDir()+"/link_layer", "Unknown\n")
	a.SetState("4: ACTIVE", "5: LinkUp")
	a.SetRate("100 Gb/sec (4X EDR)")
	a.zeroCounters("hw_counters", "tx_bytes tx_pkts rx_bytes rx_pkts rx_drops rdma_read_wr_err rdma_write_wr_err")
	return a
}

func (h *Host) adapter(address, device, driver, vendor, model, class string) *Adapter {
	a := &Adapter{Address: address, Device: device, h: h}
	h.Write(a.Dir()+"/vendor", vendor+"\n")
	h.Write(a.Dir()+"/device", model+"\n")
	h.Write(a.Dir()+"/class", class+"\n")
	a.relink("sys/bus/pci/devices/"+address, a.Dir())
	a.Bind(driver)
	h.Mkdir(a.PortDir())
	a.SetGUID("0000:0000:0000:0000")
	h.Remove(a.deviceDir() + "/device")
	h.Symlink(a.deviceDir()+"/device", "../../../"+address)
	a.relink("sys/class/infiniband/"+device, a.deviceDir())
	return a
}

func (a *Adapter) mlx5Port(linkLayer string) {
	a.h.Write(a.deviceDir()+"/node_type", "1: CA\n")
	a.h.Write(a.PortDir()+"/link_layer", linkLayer+"\n")
	a.SetState("4: ACTIVE", "5: LinkUp")
	a.SetRate("400 Gb/sec (4X NDR)")
	a.zeroCounters("counters", `symbol_error link_error_recovery link_downed port_rcv_errors
		port_rcv_remote_physical_errors port_rcv_switch_relay_errors port_xmit_discards port_xmit_wait
		local_link_integrity_errors excessive_buffer_overrun_errors VL15_dropped`)
	a.zeroCounters("hw_counters", "rnr_nak_retry_err local_ack_timeout_err out_of_buffer out_of_sequence packet_seq_err")
}

func (a *Adapter) zeroCounters(dir, names string) {
	for name := range strings.FieldsSeq(names) {
		a.SetCounter(dir+"/"+name, 0)
	}
}

func (a *Adapter) relink(path, to string) {
	a.h.Remove(path)
	a.h.link(path, to)
}

// Dir returns the directory of the PCI function.
func (a *Adapter) Dir() string { return "sys/devices/pci0000:00/" + a.Address }

func (a *Adapter) deviceDir() string { return a.Dir() + "/infiniband/" + a.Device }

// PortDir returns the directory of the port.
func (a *Adapter) PortDir() string { return a.deviceDir() + "/ports/1" }

// NetdevDir returns the directory of the interface.
func (a *Adapter) NetdevDir() string { return a.Dir() + "/net/" + a.Netdev }

// SetGUID sets the device's GUID, such as "a088:c203:0030:9a0d".
func (a *Adapter) SetGUID(guid string) { a.h.Write(a.deviceDir()+"/node_guid", guid+"\n") }

// SetState sets the port's states, such as "1: DOWN" and "2: Polling".
func (a *Adapter) SetState(state, physical string) {
	a.h.Write(a.PortDir()+"/phys_state", physical+"\n")
	a.h.Write(a.PortDir()+"/state", state+"\n")
}

// SetRate sets the port's rate, such as "200 Gb/sec (2X NDR)".
func (a *Adapter) SetRate(rate string) { a.h.Write(a.PortDir()+"/rate", rate+"\n") }

// SetCounter sets a counter of the port, such as "counters/symbol_error".
func (a *Adapter) SetCounter(name string, value uint64) {
	a.h.Write(a.PortDir()+"/"+name, fmt.Sprintln(value))
}

// Unplug takes the cable out. EFA's port goes on saying that it is active.
func (a *Adapter) Unplug() {
	if a.Netdev != "" {
		a.nic.SetCarrier(false)
	}
	switch a.linkLayer() {
	case "InfiniBand":
		a.SetState("1: DOWN", "2: Polling")
		a.SetRate("10 Gb/sec (4X SDR)")
	case "Ethernet":
		a.SetState("1: DOWN", "3: Disabled")
		a.SetRate("40 Gb/sec (4X QDR)")
	}
}

func (a *Adapter) linkLayer() string {
	layer, err := os.ReadFile(a.h.Path(a.PortDir() + "/link_layer"))
	a.h.must(err)
	return strings.TrimSpace(string(layer))
}

// AddNetdev gives the function an interface that is up.
func (a *Adapter) AddNetdev(name string) {
	a.Netdev = name
	a.h.Remove("sys/class/net/" + name)
	a.nic = a.h.AddNIC(name, a.Address)
	if a.linkLayer() == "InfiniBand" {
		a.h.Write(a.NetdevDir()+"/type", "32\n")
	}
	a.h.Remove(a.NetdevDir() + "/device")
	a.h.Symlink(a.NetdevDir()+"/device", "../../../"+a.Address)
}

// SetDown does what "ip link set down" does to a RoCE port.
func (a *Adapter) SetDown() {
	a.Unplug()
	a.nic.SetEnabled(false)
}

// BeginSetDown is SetDown before the driver has finished.
func (a *Adapter) BeginSetDown() {
	a.Unplug()
	a.nic.BeginSetDown()
}

// JoinBond makes the interface a leg of a bond.
func (a *Adapter) JoinBond(bond *NIC) {
	a.h.Mkdir(a.NetdevDir() + "/bonding_slave")
	a.nic.SetMaster(bond)
}

// MakeVirtual makes the function a virtual function of another.
func (a *Adapter) MakeVirtual(physical *Adapter) {
	a.h.Write(a.Dir()+"/device", "0x101e\n")
	a.relink(a.Dir()+"/physfn", physical.Dir())
}

// Bind sets the function's driver.
func (a *Adapter) Bind(driver string) {
	a.h.Mkdir("sys/bus/pci/drivers/" + driver)
	a.relink(a.Dir()+"/driver", "sys/bus/pci/drivers/"+driver)
}

// MoveDeviceToPod hides the RDMA device, as a move to another namespace does in exclusive mode.
func (a *Adapter) MoveDeviceToPod() {
	a.h.Remove("sys/class/infiniband/" + a.Device)
	a.h.Remove(a.deviceDir())
}

// MoveNetdevToPod hides the interface, as a move to another namespace does.
func (a *Adapter) MoveNetdevToPod() {
	a.h.Remove("sys/class/net/" + a.Netdev)
	a.h.Remove(a.NetdevDir())
}

// RemoveDevice removes the RDMA device, and leaves the interface.
func (a *Adapter) RemoveDevice() {
	a.h.Remove("sys/class/infiniband/" + a.Device)
	a.h.Remove(filepath.Dir(a.deviceDir()))
}

// Unbind leaves the function on the bus with no driver.
func (a *Adapter) Unbind() {
	a.RemoveDevice()
	if a.Netdev != "" {
		a.h.Remove("sys/class/net/" + a.Netdev)
	}
	a.h.Remove(a.Dir() + "/net")
	a.h.Remove(a.Dir() + "/driver")
}

// LeaveBus removes the function.
func (a *Adapter) LeaveBus() {
	a.Unbind()
	a.h.Remove("sys/bus/pci/devices/" + a.Address)
	a.h.Remove(a.Dir())
}
