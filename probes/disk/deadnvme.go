package disk

// This file finds, for disk.writable, a write that hangs on a dead NVMe controller.
// The kernel may keep such a controller's disk, and hold its writes for good.

import (
	"slices"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/probes"
)

// suspectControllerAfter is how long a call may run before the controllers' states are read.
const suspectControllerAfter = time.Second

// hangsOnDeadController reports whether a call on the directory waits for a disk
// that will never answer. If so, it also returns that disk's name.
func hangsOnDeadController(env check.Env, v volumes.Volume) (disk string, hangs bool) {
	waited := max(v.Stat.Running, v.Write.Running)
	if waited < suspectControllerAfter {
		return "", false
	}
	var dead []string
	for _, candidate := range v.Stack.Disks {
		if candidate.HasOnlyDeadControllers() {
			dead = append(dead, candidate.Name)
		}
	}
	if len(dead) == 0 {
		return "", false
	}
	if len(dead) == len(v.Stack.Disks) {
		return dead[0], true
	}

	// Other disks are alive, so the call may only be slow. And if an array has
	// dropped the dead disk, a hang has another cause, such as a freeze.
	if waited < staleAfter || slices.ContainsFunc(measureArrays(env, v), mayHaveDroppedDisk) {
		return "", false
	}
	return dead[0], true
}

// mayHaveDroppedDisk reports whether a finding is about an array that goes on
// without some member, or whose state is not known.
func mayHaveDroppedDisk(array probes.Finding) bool {
	return array.Status == probes.Warning || array.Status == probes.Unknown
}
