package gpu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/probes"
)

const findMissing = "look for Xid lines in the kernel log, then reboot"

func presence(m *monitor) check.Spec {
	return check.Spec{
		Name: "gpu.presence", Kind: check.Measured, Every: every,
		Values: map[string]string{
			"gpu_bus_devices":  "GPUs on the PCI bus that no other driver has taken.",
			"gpu_nvml_devices": "GPUs that answer through NVML.",
			"gpu_info":         "1 for each GPU, with its UUID, model and driver version as labels.",
			"gpu_healthy":      "1 for a GPU of which every check is ok or skipped, 0 for one with a fault. Absent while it is unknown.",
		},
		Manual: check.Manual{
			Reads: "The PCI bus in sysfs, and [NVML](gpus.md#nvml). Virtual functions are not counted, and GPUs bound to another driver, " +
				"such as `vfio-pci`, are not expected in NVML. The greatest number of GPUs seen is stored on the Node. " +
				"Like every GPU check, it is skipped on a host with no GPU.",
			Reasons: []check.Reason{
				{Name: "GPULost", Status: "critical", When: "NVML says that a GPU is lost or needs a reset"},
				{Name: "GPUMissing", Status: "critical", When: "there are fewer GPUs than the bus shows, than `gpu.expected`, or than this Node once had"},
			},
			Clears: "After `clearAfter` with every GPU back. After taking a GPU out for good, run `taintd clear` to accept the new number.",
			Action: "Look for Xid lines in the kernel log, then reset the GPU or reboot. If it stays away, reseat or replace it.",
		},
		New: func(env check.Env) probes.Probe {
			return m.probe(env, func(v *view) []probes.Finding {
				host := countGPUs(env, v)
				host.Subject = check.Host
				findings := []probes.Finding{host}
				for _, d := range v.devices {
					if v.blind == nil {
						findings = append(findings, d.about(isPresent(d, v)))
					}
				}
				return findings
			})
		},
	}
}

func isPresent(d device, v *view) probes.Finding {
	f, model := d.blind, ""
	switch {
	case d.working():
		model = text.Cut(text.Plain(d.Model), maxName)
		f = check.Healthy("%s", strings.Join(strings.Fields(model+" "+d.uuid+" answers"), " "))
	case d.lost():
		f = check.Finding(probes.Critical, "GPULost", "%s; %s", d.Code, remedyFor(d.Code))
	case d.absent && len(v.counted) < len(v.bus.Ours) && !v.settling:
		f = check.Finding(probes.Critical, "GPUMissing", "it is on the bus, and NVML does not show it; %s", findMissing)
	}
	f.Samples = []probes.Sample{{Name: "gpu_info", Value: 1, Labels: map[string]string{
		"uuid": d.uuid, "model": model, "driver": text.Cut(text.Plain(v.answer.Driver), maxName),
	}}}
	return f
}

func remedyFor(lost nvidia.Code) string {
	if lost == nvidia.ResetRequired {
		return reset
	}
	return reboot + ", and " + replace + " if it is lost again"
}

func countGPUs(env check.Env, v *view) probes.Finding {
	f := compareWithBus(v)
	if f.Reason == probes.NotReported || v.busErr != nil {
		return f
	}

	// GPUs can leave the bus at a reboot, where only a count from before shows it.
	// NVML may already count one that the bus still gave to another driver.
	have := max(len(v.bus.Ours)+len(v.bus.Others), len(v.counted))
	once, _ := strconv.Atoi(env.Memo(check.Host)) // none stored is 0
	switch expected := env.Settings().GPU.Expected; {
	case f.Status >= probes.Critical:
	case have < expected:
		f = missing(f, fmt.Sprintf("the host has %d GPUs, and gpu.expected is %d", have, expected))
	case have < once:
		f = missing(f, fmt.Sprintf("the host has %d GPUs, and once had %d (if that is meant, run taintd clear)", have, once))
	}
	if most := max(have, once); most > 0 {
		f.Memo = strconv.Itoa(most)
	}
	return f
}

func missing(from probes.Finding, what string) probes.Finding {
	f := check.Finding(probes.Critical, "GPUMissing", "%s; %s", what, findMissing)
	f.Values = from.Values
	return f
}

func compareWithBus(v *view) probes.Finding {
	opened := v.answer.Stage == nvidia.Opened && v.answer.Library != ""
	if v.blind != nil && (!opened || v.blind.Status == probes.Skipped) {
		return *v.blind
	}
	failing := slices.DeleteFunc(slices.Clone(v.counted), device.working)
	working := len(v.counted) - len(failing)
	lost := slices.IndexFunc(failing, device.lost)

	f := check.Healthy("all %d GPUs answer", working)
	switch {
	case v.answer.Code.Lost():
		f = check.Finding(probes.Critical, "GPULost", "%s, and no GPU answers; %s", v.answer.Code, remedyFor(v.answer.Code))
	case lost >= 0:
		d := failing[lost]
		f = check.Finding(probes.Critical, "GPULost", "%s: %s, and %d GPUs answer; %s", d, d.Code, working, remedyFor(d.Code))
	case v.settling:
		f = check.Finding(probes.Unknown, "NotInNVML", "NVML counts %d of the %d GPUs on a bus that has just changed; the next poll decides", len(v.counted), len(v.bus.Ours))
	case v.answer.Code == 0 && len(v.counted) < len(v.bus.Ours):
		f = missing(f, fmt.Sprintf("NVML counts %d of the %d GPUs on the bus%s", len(v.counted), len(v.bus.Ours), absentees(v)))
	case v.blind != nil:
		f = *v.blind
	case len(failing) > 0:
		f = failing[0].about(failing[0].blind)
	}
	f.Values = values{"gpu_bus_devices": float64(len(v.bus.Ours)), "gpu_nvml_devices": float64(working)}
	return f
}

func absentees(v *view) string {
	var addresses []string
	for _, d := range v.devices {
		if d.absent {
			addresses = append(addresses, d.address)
		}
	}
	if len(addresses) == 0 {
		return ""
	}
	return " (not " + strings.Join(addresses, ", ") + ")"
}
