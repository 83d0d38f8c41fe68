package disk

import (
	"slices"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/pcie"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/probes"
)

// troubleKinds are the kinds of line that readTrouble sorts.
var troubleKinds = slices.Concat(failureKinds, []string{
	kindPathFailed, kindPortUnrecovered, kindRemoved, kindScrubGaveUp, kindScrubMetadata,
})

// trouble is what the kernel has logged about the devices beneath one filesystem,
// since they were last repaired.
type trouble struct {
	// failures and removals have reached the filesystem.
	failures []logLine
	removals []logLine
	// memberFailures and memberRemovals were absorbed by an array.
	memberFailures []logLine
	memberRemovals []logLine
	// linkErrors are PCIe errors that the disks may have outlived.
	linkErrors []logLine

	// lastRepair is the position of the last mount or rebuild.
	lastRepair uint64
	// lastMemberRepair is the position up to which the trouble of members is over.
	lastMemberRepair uint64
	// lastRemovalRepair is the position up to which no removal is a fault.
	lastRemovalRepair uint64

	// arrayErr is about an array whose state could not be read.
	arrayErr error
}

// readTrouble collects the lines about a directory's devices, and sorts them by
// whether they reach its filesystem.
func readTrouble(env check.Env, v volumes.Volume, devices *deviceHistory, lastMount uint64) trouble {
	// Rebuilding an md array makes up for a failed device, but repairs no corruption.
	lastRepair := max(lastMount, lastPosition(env.Log, v.Stack.Arrays, kindRebuilt))

	lines := devices.linesAfter(env.Log, lastRepair, troubleKinds...)
	devices.noteSharedControllers(env, lines)
	lines = resolveKinds(env, devices, lines)
	arrays := newMirrors(env, v, devices)
	arrays.judge(lines)

	t := trouble{
		lastRepair:        lastRepair,
		lastMemberRepair:  max(lastRepair, lastReturnOfMember(lines)),
		lastRemovalRepair: lastRepair,
	}
	for _, line := range lines {
		t.add(line)
	}

	// A latch may be stored for a removal that an array has turned out to absorb.
	if len(t.removals) == 0 && arrays.err == nil {
		if len(t.memberRemovals) > 0 {
			t.lastRemovalRepair = t.memberRemovals[len(t.memberRemovals)-1].Position
		}
		if env.Held(v.Path) == reasonRemoved && arrays.allDisksSpared() {
			t.lastRemovalRepair = endOfLog
		}
	}
	t.arrayErr = arrays.err
	return t
}

// add puts a line into the list that it belongs in.
func (t *trouble) add(line logLine) {
	switch {
	case line.kind == kindAdapterUnrecovered:
		t.linkErrors = append(t.linkErrors, line)
	case line.kind == kindRemoved && line.impact == exposed:
		t.removals = append(t.removals, line)
	case line.kind == kindRemoved:
		t.memberRemovals = append(t.memberRemovals, line)
	case line.impact == exposed:
		t.failures = append(t.failures, line)
	default:
		t.memberFailures = append(t.memberFailures, line)
	}
}

// resolveKinds settles the lines whose meaning depends on the stack or on other
// lines. It returns those that count.
func resolveKinds(env check.Env, devices *deviceHistory, lines []logLine) []logLine {
	lines = withoutHarmlessTimeouts(env, devices, lines)

	var kept []logLine
	for _, line := range lines {
		stack := devices.lastStackWith(line.device)
		switch line.kind {
		case kindPathFailed:
			// A failover hits every node at once, and is what multipath is for.
			if slices.Contains(stack.Paths, line.device) {
				continue
			}
			line.kind = kindRequestFailed
		case kindScrubGaveUp, kindScrubMetadata:
			line.kind = kindCopyFailed
		case kindPortUnrecovered, kindAdapterUnrecovered:
			cause := causeOfFailure(env.Log, stack, line)
			if cause == pcie.Elsewhere && line.kind == kindPortUnrecovered {
				continue
			}
			line.kind = kindAdapterUnrecovered
			if cause == pcie.Fatal {
				line.kind = kindRemoved
			}
		}
		kept = append(kept, line)
	}
	return kept
}

// lastReturnOfMember returns the position of the last line about the loss of a
// member that is back in an array which is whole again, or 0. The array's state is
// proof of that repair, in whatever words the kernel has logged it.
func lastReturnOfMember(lines []logLine) uint64 {
	var loss logLine
	var last uint64
	for _, line := range lines {
		if line.impact != spared {
			continue
		}
		if line.kind == kindRemoved || line.kind == kindMemberDropped {
			loss = line
		}
		// The requests that were under way fail just after the loss.
		if loss.Position != 0 && line.At <= loss.At+maxBurstDuration {
			last = line.Position
		}
	}
	return last
}

// ioErrorEvidence returns the failures that reached the filesystem, to be counted in a window.
func (t *trouble) ioErrorEvidence(env check.Env) probes.Evidence {
	evidence := warningEvidence(env, "io", "I/O errors or resets; check the disk", distinctFailures(t.failures))
	evidence.Critical = env.Limit("critical").Count
	evidence.Repaired = t.lastRepair
	return evidence
}

// removalEvidence returns the lines about devices that the filesystem needs, and
// that went offline. One line latches the fault.
func (t *trouble) removalEvidence() probes.Evidence {
	return probes.Evidence{
		Source:   "removed",
		Reason:   reasonRemoved,
		Message:  adviceWithLastLine("a device went offline; replace it", t.removals),
		Events:   eventsOf(t.removals),
		Critical: 1,
		Repaired: t.lastRemovalRepair,
	}
}

// memberErrorEvidence returns the failures that an array absorbed.
func (t *trouble) memberErrorEvidence(env check.Env) probes.Evidence {
	const advice = "I/O errors or resets that an array has absorbed; check its member"
	evidence := warningEvidence(env, "member-io", advice, distinctFailures(t.memberFailures))
	evidence.Repaired = t.lastMemberRepair
	return evidence
}

// memberRemovalEvidence returns the removals that an array absorbed. They need no
// latch, because disk.raid reports the array for as long as it lacks the member.
func (t *trouble) memberRemovalEvidence(env check.Env) probes.Evidence {
	const advice = "a member of an array went offline, and the array does without it; replace it"
	evidence := warningEvidence(env, "member-removed", advice, t.memberRemovals)
	evidence.Reason = reasonRemoved
	evidence.Warning = 1
	evidence.Repaired = t.lastMemberRepair
	return evidence
}

// linkErrorEvidence returns the non-fatal PCIe errors whose recovery failed. That
// also happens when some driver merely has no handler, so they only warn.
func (t *trouble) linkErrorEvidence(env check.Env) probes.Evidence {
	const advice = "PCIe errors on the way to a disk; check the card and its slot"
	evidence := warningEvidence(env, "pcie", advice, distinctFailures(t.linkErrors))
	evidence.Repaired = t.lastRepair
	return evidence
}

// warningEvidence returns evidence that counts lines in the window, and is never critical.
func warningEvidence(env check.Env, source, advice string, lines []logLine) probes.Evidence {
	return probes.Evidence{
		Source:  source,
		Reason:  reasonIOErrors,
		Message: adviceWithLastLine(advice, lines),
		Events:  eventsOf(lines),
		Warning: env.Limit("warning").Count,
		Window:  env.Limit("window").Duration,
	}
}
