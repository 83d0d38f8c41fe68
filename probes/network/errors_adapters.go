package network

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/pcie"
	"github.com/taintd/taintd/internal/host/sysfs"
)

// A knownAdapter is a subject of network.errors: one PCI function, or a device on another bus.
type knownAdapter struct {
	address string
	// isForeign is true for a function whose trouble is not the host's. That is a
	// virtual function, which its owner may reset at will, or one that a guest has.
	isForeign bool
	// route leads to the adapter. It is kept if the adapter leaves the bus.
	route pcie.Route
	// own has the end of the route that serves only network adapters, with the adapter itself.
	own []string

	// fatalLines counts the driver's fatal lines.
	fatalLines int64
	// corrected follows the corrected PCIe errors of all in own.
	corrected correctedErrors
	// uncorrected counts the others, and lastUncorrected is the position of the last that it has counted.
	uncorrected     int64
	lastUncorrected uint64
}

// An adapterSet has the adapters that are on the bus, have a port, or have a fatal line in the log.
type adapterSet struct {
	env check.Env
	all map[string]*knownAdapter
	// isNetwork says of each function on the bus whether it is a network adapter.
	isNetwork map[string]bool
	// withPorts has the adapters that showed a port in the last poll. It is false for a virtual one.
	withPorts map[string]bool
}

func newAdapterSet(env check.Env) *adapterSet {
	return &adapterSet{env: env, all: map[string]*knownAdapter{}}
}

func (s *adapterSet) dir(address string) string {
	return filepath.Join(s.env.Root, "sys/bus/pci/devices", address)
}

// protectLines asks the log about each adapter on the bus, before the log is read. A flood of
// other lines then cannot push out the line of a recovery, and leave the fatal line before it.
func (s *adapterSet) protectLines() {
	s.classify(sysfs.Names(s.dir("")))
	for address, isNetwork := range s.isNetwork {
		if isNetwork && !s.inspect(address).isForeign {
			s.env.Log.Series(kindWorking, address)
		}
	}
}

// poll brings the set up to date with the bus, and reads the counters of PCIe errors.
// withPorts has the adapters that show a port, and is false for those that are virtual.
func (s *adapterSet) poll(withPorts map[string]bool, now time.Duration) error {
	s.withPorts = withPorts
	onBus, err := sysfs.List(s.dir(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	busChanged := s.classify(onBus)

	present := slices.Collect(maps.Keys(withPorts))
	for address, isNetwork := range s.isNetwork {
		if isNetwork {
			present = append(present, address)
		}
	}
	slices.Sort(present)
	present = slices.Compact(present)
	for _, address := range present {
		a := s.all[address]
		// There can be hundreds of virtual functions, so one is looked at only after a sign of change.
		isOwn, hasPort := withPorts[address]
		hasChangedHands := a != nil && hasPort && isOwn == a.isForeign
		if a == nil || busChanged || hasChangedHands {
			a = s.inspect(address)
		}
		if !a.isForeign {
			a.corrected.read(s.env.Root, a.own, now)
		}
	}
	maps.DeleteFunc(s.all, func(address string, a *knownAdapter) bool {
		_, isPresent := slices.BinarySearch(present, address)
		return !isPresent && a.fatalLines == 0 && a.uncorrected == 0
	})
	return nil
}

// classify reads the class of each function that is new, and reports whether the bus has changed.
func (s *adapterSet) classify(onBus []string) (changed bool) {
	isNetwork := make(map[string]bool, len(onBus))
	for _, address := range onBus {
		known, found := s.isNetwork[address]
		if !found {
			class, _ := sysfs.Text(filepath.Join(s.dir(address), "class"))
			// The second class is that of some InfiniBand adapters.
			known = strings.HasPrefix(class, "0x02") || strings.HasPrefix(class, "0x0c06")
			changed = true
		}
		isNetwork[address] = known
	}
	changed = changed || len(isNetwork) != len(s.isNetwork)
	s.isNetwork = isNetwork
	return changed
}

// withThoseInLog adds the adapters that have fatal lines, and returns the set. A function
// with such lines is looked at anew, since it may have changed hands since the last poll.
func (s *adapterSet) withThoseInLog() map[string]*knownAdapter {
	fatalLines := map[string]int64{}
	for _, tally := range s.env.Log.Tallies(kindFatalPrefix) {
		fatalLines[tally.Device] += tally.Total
	}
	for address, count := range fatalLines {
		s.inspect(address).fatalLines = count
	}
	for address, a := range s.all {
		if fatalLines[address] == 0 && a.route.HasErrors(s.env.Log) {
			s.inspect(address)
		}
	}
	return s.all
}

// inspect finds out whose a function is and where it is, and keeps that in the set.
func (s *adapterSet) inspect(address string) *knownAdapter {
	a := s.all[address]
	if a == nil {
		a = &knownAdapter{address: address}
		s.all[address] = a
	}
	if !pcie.IsAddress(address) {
		return a
	}
	dir := s.dir(address)
	if !sysfs.Exists(dir) {
		a.isForeign = a.isForeign || s.wasVirtual(address)
		return a
	}

	driver, _ := sysfs.Link(filepath.Join(dir, "driver"))
	hasOwnPort, hasPort := s.withPorts[address]
	isVirtual := sysfs.Exists(filepath.Join(dir, "physfn")) || (hasPort && !hasOwnPort)
	a.isForeign = isVirtual || strings.Contains(filepath.Base(driver), "vfio")
	if !a.isForeign {
		a.route = pcie.ReadRoute(s.env.Root, address)
		a.own = s.ownPart(a.route)
	}
	return a
}

// wasVirtual reports whether a function that has left the bus was a virtual one. The log
// may say so. If not, the card at its place must still be there, and able to make such functions.
func (s *adapterSet) wasVirtual(address string) bool {
	if s.env.Log.Series(kindAddedVirtual, address).Last() > s.env.Log.Series(kindAdded, address).Last() {
		return true
	}
	for _, other := range slices.Sorted(maps.Keys(s.isNetwork)) {
		if pcie.Bus(other) == pcie.Bus(address) && sysfs.Exists(filepath.Join(s.dir(other), "sriov_totalvfs")) {
			return true
		}
	}
	return false
}

// ownPart returns the end of a route, from the first port that has nothing but network
// adapters beneath it. A port that also leads to a GPU or a disk is not the adapter's own.
func (s *adapterSet) ownPart(route pcie.Route) []string {
	start := len(route) - 1
	for ; start > 0; start-- {
		beneath := sysfs.Names(s.dir(route[start-1]))
		isShared := slices.ContainsFunc(beneath, func(name string) bool {
			return pcie.IsAddress(name) && !isSameSlot(name, route[start]) && !s.isNetwork[name]
		})
		if isShared {
			break
		}
	}
	return route[start:]
}

// isSameSlot reports whether two addresses differ in their function at most.
func isSameSlot(a, b string) bool {
	return a[:len(a)-1] == b[:len(b)-1]
}
