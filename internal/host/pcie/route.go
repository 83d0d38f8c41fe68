// Package pcie tells which device a PCIe error has hit. The checks of disks, GPUs and
// network adapters share it, because a kernel line goes to only one rule.
//
// The kernel first logs an uncorrected error and its source. It then tries to recover
// all that is beneath the nearest port, and logs the outcome under that port's address:
//
//	pcieport 0000:3a:00.0: AER: Uncorrectable (Fatal) error message received from 0000:3b:00.0
//	ahci 0000:3b:00.0: AER: can't recover (no error_detected callback)
//	pcieport 0000:3a:00.0: AER: device recovery failed
package pcie

import (
	"regexp"
	"slices"
	"strings"
)

// AddressPattern matches a PCI address, such as "0000:3d:00.0".
const AddressPattern = `[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]`

var wholeAddress = regexp.MustCompile(`^` + AddressPattern + `$`)

// IsAddress reports whether a name is a PCI address.
func IsAddress(name string) bool {
	return wholeAddress.MatchString(name)
}

// A Route has the addresses of the ports that lead from the CPU to a device, and last
// that of the device.
type Route []string

// RouteOf returns the route that the addresses among some names make up.
func RouteOf(names []string) Route {
	var route Route
	for _, name := range names {
		if IsAddress(name) {
			route = append(route, name)
		}
	}
	return route
}

// ReadRoute returns the route to a device. It has no ports if sysfs lacks the device.
func ReadRoute(root, address string) Route {
	dir, err := portDir(root, address)
	if err != nil {
		return Route{address}
	}
	ports := RouteOf(strings.Split(dir, "/"))
	return append(ports, address)
}

// Ports returns the route without its device.
func (r Route) Ports() []string {
	if len(r) == 0 {
		return nil
	}
	return r[:len(r)-1]
}

// carries reports whether an address is on the route, or is another function at the end
// of its last link, such as the second port of a network card.
func (r Route) carries(address string) bool {
	if slices.Contains(r, address) {
		return true
	}
	return len(r.Ports()) > 0 && Bus(address) == Bus(r[len(r)-1])
}

// Bus returns the domain and the bus of an address, such as "0000:3d". Beneath a PCIe
// port, all functions on one bus are those of one card.
func Bus(address string) string {
	return address[:max(strings.LastIndex(address, ":"), 0)]
}
