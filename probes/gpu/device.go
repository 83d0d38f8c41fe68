package gpu

import (
	"strings"

	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/probes"
)

// maxLabelLength bounds a UUID, a model or a driver version, which become labels of metrics.
const maxLabelLength = 64

// uuidSuffixLength is how much of a GPU's UUID a memo has, so that another GPU at
// the same address starts afresh.
const uuidSuffixLength = 8

// A device is one GPU in a snapshot.
type device struct {
	// address is the PCI address, or "" if it is not known.
	address string
	// uuid is the GPU's UUID, or the last one seen at this address, or "".
	uuid string
	// gpu has NVML's readings. It is nil if the GPU has not answered.
	gpu *nvidia.GPU
	// pollStart is when the poll began that these facts are from.
	pollStart pollStart
	// unavailable says why there are no readings, if the GPU is not working.
	unavailable probes.Finding
	// hung is true if NVML counts the GPU, but it does not answer in time.
	hung bool
	// isNVSwitch is true for the device of a finding of gpu.xid that is no GPU.
	isNVSwitch bool
	// onlyOnBus is true if the GPU is on the bus, and NVML certainly does not count it.
	onlyOnBus bool
}

// working reports whether the GPU has answered, and its readings can be used.
func (d device) working() bool {
	return d.gpu != nil && d.gpu.Code == nvidia.Success
}

// lost reports whether NVML says that the GPU is lost or needs a reset.
func (d device) lost() bool {
	return d.gpu != nil && d.gpu.Code.Lost()
}

// mayHaveUUIDSuffix reports whether the GPU may be the one whose UUID ends in suffix.
func (d device) mayHaveUUIDSuffix(suffix string) bool {
	return d.uuid == "" || strings.HasSuffix(d.uuid, suffix)
}

// uuidSuffixOr returns the end of the GPU's UUID, or fallback if that is not known.
func (d device) uuidSuffixOr(fallback string) string {
	if d.uuid == "" {
		return fallback
	}
	start := max(0, len(d.uuid)-uuidSuffixLength)
	return d.uuid[start:]
}

// String names the GPU in a message.
func (d device) String() string {
	if d.isNVSwitch {
		return "NVSwitch " + d.address
	}
	if d.uuid != "" {
		return "GPU " + d.address + " (" + d.uuid + ")"
	}
	if d.address != "" {
		return "GPU " + d.address
	}
	return "GPU of unknown address"
}

// withSubject returns the finding with the GPU as its subject. If the finding is
// worse than ok, its message names the GPU too.
func (d device) withSubject(f probes.Finding) probes.Finding {
	f.Subject = d.address
	if f.Status > probes.OK {
		f.Message = d.String() + ": " + f.Message
	}
	return f
}

// labelValue makes a string from NVML safe to use as a label and in a message.
func labelValue(value string) string {
	return text.Cut(text.Plain(value), maxLabelLength)
}
