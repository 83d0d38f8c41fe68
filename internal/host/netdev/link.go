// Package netdev reads the physical network links of a host, and tells of their changes.
//
// A node can have thousands of virtual interfaces. Links are therefore found through
// their devices, and /sys/class/net is never listed. The kernel drops the events of
// virtual interfaces before they reach this process.
//
// Only attributes that the kernel answers from memory, with no lock, are read. Those
// such as carrier, speed and phys_port_name wait for the RTNL lock, which a stuck
// driver can hold for good. procfs/sysfs reads them all, and so is not used.
package netdev

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/host/sysfs"
)

// A Link is one port of a network adapter, in the host's network namespace.
type Link struct {
	// ID is the device's address and the port, such as "0000:3b:00.1/0". Unlike
	// the name, it is the same in every boot.
	ID string
	// Name is the interface's name, such as "eth0".
	Name string
	// Index is the interface's index. A driver that is loaded again gives it a new one.
	Index uint64
	// Dir is the interface's directory in sysfs, with the root in front.
	Dir string
	// DeviceDir is the directory of the adapter, with the root in front and no symbolic
	// link in it. For an adapter on PCI, it is that of the PCI function.
	DeviceDir string
	// PCI is the adapter's PCI address. It is empty for an adapter on another bus.
	PCI string
	// Model is the adapter's PCI vendor and device ID, if it has them.
	Model string
	// Port counts the ports of one device, from 0.
	Port uint64
	// InfiniBand is true for an IPoIB interface.
	InfiniBand bool

	State
	// WasDisabled is true if the link has been down by command since the last reading,
	// however briefly.
	WasDisabled bool
	// Bond is nil unless the link is a leg of one.
	Bond *Bond
	// Err says why the state and the bond could not be read.
	Err error
}

// HasRDMA reports whether the link's adapter has an RDMA device.
func (l Link) HasRDMA() bool {
	return sysfs.Exists(filepath.Join(l.DeviceDir, "infiniband"))
}

// State is what changes about an interface.
type State struct {
	// Enabled is false while the interface is down by command.
	Enabled bool
	// Carrier is true while the interface is enabled and has a carrier.
	Carrier bool
	// Ups is how often the carrier has come, since the driver made the interface.
	Ups uint64
	// Downs is how often it has gone. Most drivers start with one loss.
	Downs uint64
}

// ReadState reads the state of any interface, from its directory in sysfs.
func ReadState(dir string) (State, error) {
	var state State
	var err error
	state.Ups, err = sysfs.UnguardedUint(filepath.Join(dir, "carrier_up_count"))
	if err != nil {
		return State{}, err
	}
	state.Downs, err = sysfs.UnguardedUint(filepath.Join(dir, "carrier_down_count"))
	if err != nil {
		return State{}, err
	}
	hasCarrier, err := readCarrier(dir, state)
	if err != nil {
		return State{}, err
	}
	isRunning := hasCarrier || !isStopped(dir)
	// The flags come last, so that an interface which was removed meanwhile gives an error.
	flags, err := sysfs.UnguardedUint(filepath.Join(dir, "flags"))
	if err != nil {
		return State{}, err
	}
	state.Enabled = isRunning && flags&unix.IFF_UP != 0
	state.Carrier = hasCarrier && state.Enabled
	return state, nil
}

// readCarrier takes the carrier from the operational state, or else from the counts.
func readCarrier(dir string, counts State) (bool, error) {
	path := filepath.Join(dir, "operstate")
	content, err := sysfs.Text(path)
	if err != nil {
		return false, err
	}
	switch state := strings.TrimSpace(content); state {
	case "down", "lowerlayerdown", "notpresent":
		return false, nil
	case "up", "dormant", "testing":
		// A dormant link has a carrier, and waits for something else, such as 802.1X.
		return true, nil
	case "unknown":
		// The driver has never told of its carrier, or did so less than a second ago.
		return counts.Downs <= counts.Ups, nil
	default:
		return false, fmt.Errorf("%s holds %.40q, which is not the state of a link", path, state)
	}
}

// isStopped reports whether a command has begun to take an interface down. Its flags say
// so only when the driver has finished, which can be long after the carrier has gone.
func isStopped(dir string) bool {
	_, err := sysfs.Text(filepath.Join(dir, "dormant"))
	return errors.Is(err, unix.EINVAL)
}

// isGone reports whether an error means that there is no such device or interface.
// The attributes of an interface that is being removed give EINVAL or ENODEV.
func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) ||
		errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENODEV)
}
