// Package memory has the checks on the host's memory.
//
// Each check has a file that is named after it. The files meminfo.go, arc.go,
// edac.go and nodes.go read what the kernel reports. From that, layout.go works out
// which memory is the host's own and which a GPU's, and headroom.go how much is left
// for pods. The kernel log's lines about memory errors are listed in eccrules.go,
// and firmware.go and machinecheck.go decode the reports of several lines. Of the
// uncorrected errors, uncorrected.go leaves out those in a GPU's memory (pageowners.go)
// and those of the previous boot (leftovers.go).
package memory

import "github.com/taintd/taintd/internal/check"

// Checks describes the memory checks to the agent.
func Checks() []check.Spec {
	return []check.Spec{
		availableCheck(),
		pressureCheck(),
		oomCheck(),
		eccCheck(),
		totalCheck(),
	}
}
