package gpu

import (
	"slices"

	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/probes"
)

// The reasons for which there are no readings, as far as several files use them.
const (
	reasonDisabled   = "Disabled"
	reasonNoAnswer   = "NoAnswer"
	reasonNoLibrary  = "NoLibrary"
	reasonNotInNVML  = "NotInNVML"
	reasonNVMLFailed = "NVMLFailed"
)

// A snapshot is the state of the host's GPUs at one moment. It is never changed
// once it is built, so the checks read it without a lock.
type snapshot struct {
	// bus is the result of the last scan of the PCI bus.
	bus nvidia.Bus
	// busErr is why that scan failed, or nil.
	busErr error
	// unavailable says why there are no readings of any GPU. It is nil if NVML
	// counts at least one.
	unavailable *probes.Finding
	// answer is what NVML said. It has no GPUs while unavailable is set.
	answer nvidia.Answer
	// hung is true while the driver, and not a filesystem, keeps NVML from answering.
	hung bool
	// busJustChanged is true if the bus changed so shortly before the poll that a
	// GPU may be on its way between two drivers.
	busJustChanged bool
	// rebinding is true if NVML counts too few GPUs while busJustChanged is true.
	rebinding bool
	// soonAfterReset is true if the poll followed a reset so closely that NVLinks may still be training.
	soonAfterReset bool
	// nvmlDevices has one entry for each GPU that NVML counts, in NVML's order.
	// An entry's address may be unknown.
	nvmlDevices []device
	// devices is sorted by address. It has the entries of nvmlDevices whose
	// address is known, and the other GPUs on the bus that NVML should show.
	devices []device
	// inventory is what was last known of each GPU. Only a probe's own copy has it.
	inventory inventory
}

// findDevice returns the GPU at an address. If there is none, it returns false
// and a device that has only the address.
func (s *snapshot) findDevice(address string) (device, bool) {
	for _, d := range s.devices {
		if d.address == address {
			return d, true
		}
	}
	return device{address: address}, false
}

// waitingForNVML reports whether NVML's first answer is still to come.
func (s *snapshot) waitingForNVML() bool {
	return s.unavailable != nil && s.unavailable.Reason == probes.NotReported
}

// hasNoGPU reports whether the host has no GPU for NVML, so that the checks are skipped.
func (s *snapshot) hasNoGPU() bool {
	return s.unavailable != nil && s.unavailable.Status == probes.Skipped
}

// triedLibrary reports whether a library was found, and the attempt to start it is over.
func (s *snapshot) triedLibrary() bool {
	return s.answer.Stage == nvidia.Opened && s.answer.Library != ""
}

// nvmlCountsTooFew reports whether the bus has more GPUs for NVML than NVML counts.
func (s *snapshot) nvmlCountsTooFew() bool {
	return len(s.nvmlDevices) < len(s.bus.ForNVML)
}

// isDead reports whether a GPU refuses its handle as a dead one does, while another
// GPU shows that the driver works.
func (s *snapshot) isDead(d device) bool {
	if d.gpu == nil || !d.gpu.Code.SuggestsDeadGPU() {
		return false
	}
	if s.busJustChanged || s.answer.MissingNodes > 0 {
		return false
	}
	return slices.ContainsFunc(s.nvmlDevices, device.working)
}

// isLost reports whether NVML counts a GPU that cannot be used.
func (s *snapshot) isLost(d device) bool {
	return d.lost() || s.isDead(d)
}

// isMissing reports whether a GPU is on the bus, and NVML leaves it out for no good reason.
func (s *snapshot) isMissing(d device) bool {
	return d.onlyOnBus && s.nvmlCountsTooFew() && !s.rebinding && s.answer.MissingNodes == 0
}

// isGone reports whether gpu.presence finds a GPU lost or missing.
func (s *snapshot) isGone(d device) bool {
	onlyGPUIsLost := s.answer.Code.Lost() && len(s.devices) == 1
	return onlyGPUIsLost || s.isLost(d) || s.isMissing(d)
}

// allAreGone reports whether the host has GPUs, and isGone is true for each.
func (s *snapshot) allAreGone() bool {
	for _, d := range s.devices {
		if !s.isGone(d) {
			return false
		}
	}
	return len(s.devices) > 0
}

// siblingsOf returns the other GPUs that work, and are of the same model as one that works.
func (s *snapshot) siblingsOf(d device) []device {
	var siblings []device
	for _, other := range s.devices {
		if other.address == d.address || !other.working() {
			continue
		}
		if other.gpu.Model != "" && other.gpu.Model == d.gpu.Model {
			siblings = append(siblings, other)
		}
	}
	return siblings
}
