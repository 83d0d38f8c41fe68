package disk

import (
	"slices"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/probes"
)

// This file finds, for disk.errors, the lines about a damaged filesystem.

// corruptionEvidence returns the lines about damaged metadata. One line latches the fault.
func corruptionEvidence(env check.Env, v volumes.Volume, devices *deviceHistory, lastMount uint64) probes.Evidence {
	kinds := []string{kindCorrupt, kindScrubGaveUp}
	if env.Held(v.Path) == reasonCorrupt {
		// A reboot empties the kernel log, and the latch would then clear. It
		// stays if ext4 says at the next mount that the errors are still there.
		kinds = append(kinds, kindUnrepaired)
	}
	lines := devices.linesAfter(env.Log, 0, kinds...)
	lines = slices.DeleteFunc(lines, func(line logLine) bool {
		return line.kind == kindScrubGaveUp && !scrubNamedMetadata(env, line)
	})
	return probes.Evidence{
		Source:   "corrupt",
		Reason:   reasonCorrupt,
		Message:  adviceWithLastLine("the filesystem is damaged; unmount and repair it", lines),
		Events:   eventsOf(lines),
		Critical: 1,
		Repaired: lastCleanMount(env.Log, v.Stack.Top, lastMount),
	}
}

// scrubNamedMetadata reports whether the block that a scrub gave up on is metadata.
// Only a line just before or after tells. Bad data proves no damage, because a pod
// can make some by changing its buffer during a direct write.
func scrubNamedMetadata(env check.Env, gaveUp logLine) bool {
	for _, event := range env.Log.Series(kindScrubMetadata, gaveUp.device).Events {
		if (event.At - gaveUp.At).Abs() <= maxBurstGap {
			return true
		}
	}
	return false
}
