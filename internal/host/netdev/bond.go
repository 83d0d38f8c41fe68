package netdev

import (
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/host/sysfs"
)

// openVSwitch is the master of every port of Open vSwitch.
const openVSwitch = "ovs-system"

// A Bond joins links, so that one can stand in for another. It is a bond of the
// kernel, a team, or Open vSwitch, whose own bonds the kernel does not know.
type Bond struct {
	// Name is the name of its interface.
	Name string
	// Down is true if the bond itself has no carrier, and not by command. That can
	// be while a leg has one, as when the bond has fewer legs than its min_links.
	Down bool
	// WasUp is true if the bond has had a carrier since it was made.
	WasUp bool
}

// A master is the interface that a link is enslaved to.
type master struct {
	// dir is empty for a link that has no master.
	dir string
	// isVirtual is false for a master that has a device of its own.
	isVirtual bool
}

func readMaster(linkDir string) (master, error) {
	target, err := sysfs.Link(filepath.Join(linkDir, "master"))
	if isGone(err) {
		return master{}, nil
	}
	if err != nil {
		return master{}, err
	}
	dir := filepath.Join(linkDir, target)
	// A virtual interface is in /sys/devices/virtual/net.
	parent := filepath.Dir(filepath.Dir(dir))
	return master{dir: dir, isVirtual: filepath.Base(parent) == "virtual"}, nil
}

// readBond returns the bond that a link is a leg of, or nil.
func readBond(linkDir string) (*Bond, error) {
	m, err := readMaster(linkDir)
	if err != nil || !m.isVirtual {
		return nil, err
	}
	bond := &Bond{Name: filepath.Base(m.dir)}
	if bond.Name == openVSwitch {
		// This interface is always down.
		return bond, nil
	}
	// Nothing in sysfs marks a team, so the masters that are no bond are ruled out: a
	// bridge, and a VRF, which has no ARP.
	flags, err := sysfs.UnguardedUint(filepath.Join(m.dir, "flags"))
	if err != nil {
		return nil, err
	}
	isVRF := flags&unix.IFF_NOARP != 0 && !sysfs.Exists(filepath.Join(m.dir, "bonding"))
	if isVRF || sysfs.Exists(filepath.Join(m.dir, "bridge")) {
		return nil, nil
	}
	state, err := ReadState(m.dir)
	if err != nil {
		return nil, err
	}
	bond.Down = state.Enabled && !state.Carrier
	bond.WasUp = state.Ups > 0
	return bond, nil
}
