// Package groups defines the built-in groups of checks. All the checks of a
// group share one taint key and one Node condition.
//
// The package imports no probe, so that the operator's commands can name groups
// and checks on any operating system. Tests tie the catalog of checks and the
// admission policy to this list.
package groups

import "slices"

// The names of the built-in groups.
const (
	Disk    = "disk"
	Memory  = "memory"
	GPU     = "gpu"
	Network = "network"
	Kernel  = "kernel"
)

// A Group is a set of checks that share a taint key.
type Group struct {
	// Name ends the group's taint key, and starts the name of each of its checks.
	Name string
	// Condition is the type of the Node condition that is True while the group
	// has a NoSchedule taint.
	Condition string
	// Checks has the names of the group's checks, in the order in which they are shown.
	Checks []string
	// OptIn is true for a group that came after the first release. So that an upgrade
	// starts nothing new, its checks are advisory until they are given a mode, and a
	// custom check with the group's name takes its place.
	OptIn bool
}

// BuiltIn returns the built-in groups, in the order in which they are shown.
func BuiltIn() []Group {
	return []Group{
		{
			Name:      Disk,
			Condition: "DiskUnhealthy",
			Checks: []string{
				"disk.space", "disk.inodes", "disk.filling", "disk.writable", "disk.latency",
				"disk.errors", "disk.smart", "disk.raid",
			},
		},
		{
			Name:      Memory,
			Condition: "MemoryUnhealthy",
			Checks: []string{
				"memory.available", "memory.pressure", "memory.oom", "memory.ecc", "memory.total",
			},
		},
		{
			Name:      GPU,
			Condition: "GPUUnhealthy",
			Checks: []string{
				"gpu.presence", "gpu.driver", "gpu.xid", "gpu.recovery", "gpu.memory", "gpu.thermal",
				"gpu.pcie", "gpu.nvlink",
			},
		},
		{
			Name:      Network,
			Condition: "taintd.io/network-unhealthy",
			OptIn:     true,
			Checks:    []string{"network.link", "network.rdma", "network.errors"},
		},
		{
			Name:      Kernel,
			Condition: "taintd.io/kernel-unhealthy",
			OptIn:     true,
			Checks:    []string{"kernel.crash", "kernel.stalls", "kernel.resources"},
		},
	}
}

// Names returns the names of the built-in groups, sorted.
func Names() []string {
	var names []string
	for _, group := range BuiltIn() {
		names = append(names, group.Name)
	}
	slices.Sort(names)
	return names
}

// AlwaysOn returns the names of the built-in groups that are not opt-in, sorted.
func AlwaysOn() []string {
	var names []string
	for _, group := range BuiltIn() {
		if !group.OptIn {
			names = append(names, group.Name)
		}
	}
	slices.Sort(names)
	return names
}

// IsOptIn reports whether a name is that of an opt-in group.
func IsOptIn(name string) bool {
	return slices.ContainsFunc(BuiltIn(), func(group Group) bool { return group.OptIn && group.Name == name })
}

// CheckNames returns the names of all built-in checks, in the order in which they are shown.
func CheckNames() []string {
	var names []string
	for _, group := range BuiltIn() {
		names = append(names, group.Checks...)
	}
	return names
}
