package disk

// This file decides, for disk.errors, which time-outs count.

import (
	"slices"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/volumes"
)

// A busy or a network disk stalls now and then, and its commands then succeed. So
// time-outs count only once the window holds this many stalls, or this many commands.
// Most NVMe controllers take up to four aborts at once, which is then one stall's share.
const (
	minStalls           = 3
	minTimedOutCommands = 5
)

// noteSharedControllers records which of the controllers with recent time-outs also
// serve a namespace that is not watched.
func (h *deviceHistory) noteSharedControllers(env check.Env, lines []logLine) {
	for _, line := range linesOfKind(lines, kindTimeout) {
		noted := h.sharedAt[line.device] == h.updatedAt
		if !noted && inWindow(env, line.Event) && servesUnwatchedNamespace(env, h, line.device) {
			h.sharedAt[line.device] = h.updatedAt
		}
	}
}

// withoutHarmlessTimeouts removes the time-outs that may be those of a pod's own
// volume, and all of them if too few are left.
func withoutHarmlessTimeouts(env check.Env, devices *deviceHistory, lines []logLine) []logLine {
	// The line names only the controller. It stays in doubt after the pod's volume is detached.
	lines = slices.DeleteFunc(lines, func(line logLine) bool {
		sharedAt, shared := devices.sharedAt[line.device]
		return line.kind == kindTimeout && shared && line.At <= sharedAt+maxBurstGap
	})

	var recent []logLine
	var commands int64
	for _, line := range linesOfKind(lines, kindTimeout) {
		if inWindow(env, line.Event) {
			recent = append(recent, line)
			commands += line.Count
		}
	}
	if commands >= minTimedOutCommands || len(distinctFailures(recent)) >= minStalls {
		return lines
	}
	return slices.DeleteFunc(lines, func(line logLine) bool {
		return line.kind == kindTimeout
	})
}

// servesUnwatchedNamespace reports whether a device is an NVMe controller with a
// namespace that no watched directory is on.
func servesUnwatchedNamespace(env check.Env, devices *deviceHistory, device string) bool {
	for _, namespace := range devices.lastStackWith(device).NVMeNamespaces(device) {
		watched := slices.ContainsFunc(env.Volumes(), func(v volumes.Volume) bool {
			return slices.Contains(v.Stack.Names, namespace)
		})
		if !watched {
			return true
		}
	}
	return false
}
