package gpu

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/probes"
)

const (
	presenceCheckName = "gpu.presence"
	reasonGPUMissing  = "GPUMissing"
)

func presenceCheck(m *monitor) check.Spec {
	return check.Spec{
		Name:  presenceCheckName,
		Kind:  check.Measured,
		Every: probeInterval,
		Values: map[string]string{
			"gpu_bus_devices":  "GPUs on the PCI bus that no other driver has taken.",
			"gpu_nvml_devices": "GPUs that answer through NVML.",
			"gpu_info":         "1 for each GPU, with its UUID, model and driver version as labels.",
			"gpu_healthy":      "1 for a GPU of which every check is ok or skipped, 0 for one with a fault. Absent while it is unknown, and for an NVSwitch.",
		},
		Manual: check.Manual{
			Reads: "The PCI bus in sysfs, and [NVML](gpus.md#nvml). Virtual functions are not counted, and GPUs bound to another driver, " +
				"such as `vfio-pci`, or [excluded on purpose](gpus.md#mig-and-passthrough) are not expected in NVML. The greatest number of GPUs seen is stored on the Node. " +
				"The other checks skip a GPU that is lost or missing. " +
				"Like every GPU check, it is skipped on a host with no GPU.",
			Reasons: []check.Reason{
				{
					Name:     "GPULost",
					Status:   "critical",
					Remedy:   probes.RemedyReset,
					Stronger: "`reboot` unless NVML asks for a reset",
					When:     "NVML says that a GPU is lost or needs a reset, or one GPU [refuses its handle](gpus.md#lost-gpus) while another answers",
				},
				{
					Name:     reasonGPUMissing,
					Status:   "critical",
					Remedy:   probes.RemedyNone,
					Stronger: "`reboot` if the driver has the GPU; `replace` if it has left the bus",
					When:     "there are fewer GPUs than the bus shows, than `gpu.expected`, or than this Node once had",
				},
			},
			Clears: "After `clearAfter` with every GPU back. After taking a GPU out for good, run `taintd clear` to accept the new number.",
			Action: "Look for Xid lines in the kernel log, then reset the GPU or reboot. If it stays away, reseat or replace it.",
		},
		New: func(env check.Env) probes.Probe {
			return m.newProbe(env, func(s *snapshot) []probes.Finding {
				return judgePresence(env, s)
			})
		},
	}
}

// judgePresence returns a finding about the number of GPUs, and one about each GPU.
func judgePresence(env check.Env, s *snapshot) []probes.Finding {
	host := judgeGPUCount(env, s)
	host.Subject = check.Host
	findings := []probes.Finding{host}
	if s.unavailable != nil {
		return findings
	}
	for _, d := range s.devices {
		findings = append(findings, d.withSubject(judgeGPUPresence(s, d)))
	}
	return findings
}

// judgeGPUPresence says whether one GPU answers. The finding carries its gpu_info.
func judgeGPUPresence(s *snapshot, d device) probes.Finding {
	var f probes.Finding
	model := ""
	switch {
	case d.working():
		model = labelValue(d.gpu.Model)
		// The model or the UUID may be empty, and must then leave no stray space.
		words := strings.Fields(model + " " + d.uuid + " answers")
		f = check.Healthy("%s", strings.Join(words, " "))
	case s.isLost(d):
		f = gpuLostFinding(d.gpu.Code, d.gpu.Code.String())
	case s.isMissing(d):
		f = notInNVMLFinding(s, "it is on the bus, and NVML does not show it")
	default:
		f = d.unavailable
	}
	f.Samples = []probes.Sample{{
		Name:  "gpu_info",
		Value: 1,
		Labels: map[string]string{
			"uuid":   d.uuid,
			"model":  model,
			"driver": labelValue(s.answer.Driver),
		},
	}}
	return f
}

// judgeGPUCount compares the number of GPUs in NVML with the bus, and the number on
// the host with gpu.expected and with the greatest number that it ever had. That
// greatest number is the check's memo. A GPU can leave the bus at a reboot, and
// then only a count from before shows it.
func judgeGPUCount(env check.Env, s *snapshot) probes.Finding {
	f := compareNVMLWithBus(s)
	if f.Reason == probes.NotReported || s.busErr != nil {
		return f
	}

	// NVML may already count a GPU that the last scan still saw with another driver.
	count := max(s.bus.Count(), len(s.nvmlDevices))
	// With no stored memo this gives 0.
	mostSeen, _ := strconv.Atoi(env.Memo(check.Host))
	expected := env.Settings().GPU.Expected

	if count < max(expected, mostSeen) && f.Status < probes.Critical {
		values := f.Values
		f = tooFewGPUsFinding(count, expected, mostSeen)
		f.Values = values
	}

	mostSeen = max(mostSeen, count)
	if mostSeen > 0 {
		f.Memo = strconv.Itoa(mostSeen)
	}
	return f
}

// compareNVMLWithBus says whether every GPU that NVML should show answers. Once a
// library has been tried, the finding has both counts as its metrics.
func compareNVMLWithBus(s *snapshot) probes.Finding {
	if s.unavailable != nil && (!s.triedLibrary() || s.hasNoGPU()) {
		return *s.unavailable
	}
	working := 0
	for _, d := range s.nvmlDevices {
		if d.working() {
			working++
		}
	}
	f := judgeNVMLDevices(s, working)
	f.Values = map[string]float64{
		"gpu_bus_devices":  float64(len(s.bus.ForNVML)),
		"gpu_nvml_devices": float64(working),
	}
	return f
}

// judgeNVMLDevices returns the worst problem with the GPUs that NVML counts, of
// which so many are working.
func judgeNVMLDevices(s *snapshot, working int) probes.Finding {
	code := s.answer.Code
	if code.Lost() {
		return gpuLostFinding(code, fmt.Sprintf("%s, and no GPU answers", code))
	}
	for _, d := range s.nvmlDevices {
		if s.isLost(d) {
			return gpuLostFinding(d.gpu.Code, fmt.Sprintf("%s: %s, and %d GPUs answer", d, d.gpu.Code, working))
		}
	}

	inNVML := len(s.nvmlDevices)
	onBus := len(s.bus.ForNVML)
	if s.rebinding {
		return check.Finding(probes.Unknown, reasonNotInNVML,
			"NVML counts %d of the %d GPUs on a bus that has just changed; the next poll decides", inNVML, onBus)
	}
	if s.answer.MissingNodes > 0 && working < onBus {
		return missingNodesFinding(s.answer)
	}
	if code == nvidia.Success && s.nvmlCountsTooFew() {
		return notInNVMLFinding(s, fmt.Sprintf("NVML counts %d of the %d GPUs on the bus%s", inNVML, onBus, formatMissingGPUs(s)))
	}

	if s.unavailable != nil {
		return *s.unavailable
	}
	for _, d := range s.nvmlDevices {
		if !d.working() {
			return d.withSubject(d.unavailable)
		}
	}
	return check.Healthy("all %d GPUs answer", working)
}

// formatMissingGPUs returns the end of a message, such as " (not 0000:1b:00.0)",
// or "" if it is not known which GPUs NVML leaves out.
func formatMissingGPUs(s *snapshot) string {
	var addresses []string
	for _, d := range s.devices {
		if d.onlyOnBus {
			addresses = append(addresses, d.address)
		}
	}
	if len(addresses) == 0 {
		return ""
	}
	return " (not " + strings.Join(addresses, ", ") + ")"
}

// notInNVMLFinding returns the finding for a GPU that is on the bus, and that NVML does not show.
func notInNVMLFinding(s *snapshot, problem string) probes.Finding {
	// A card that the driver does not support has no driver after a reboot either.
	withDriver := len(s.bus.ForNVML) - s.bus.Unbound
	if len(s.nvmlDevices) >= withDriver {
		return check.Finding(probes.Critical, reasonGPUMissing, "%s; no driver has taken it, so read the kernel log for the cause", problem)
	}
	f := check.Finding(probes.Critical, reasonGPUMissing, "%s; look for Xid lines in the kernel log, then %s", problem, adviceReboot)
	f.Remedy = probes.RemedyReboot
	return f
}

// tooFewGPUsFinding returns the finding for a host with fewer GPUs than gpu.expected,
// or than it once had. It never asks for a reboot: gpu.expected may be wrong for
// this host, and a GPU mostly leaves the bus at a reboot.
func tooFewGPUsFinding(count, expected, mostSeen int) probes.Finding {
	problem := fmt.Sprintf("the host has %d GPUs, and gpu.expected is %d", count, expected)
	if count >= mostSeen {
		return check.Finding(probes.Critical, reasonGPUMissing, "%s; check that setting, then look for the GPU with lspci", problem)
	}
	if count >= expected {
		problem = fmt.Sprintf("the host has %d GPUs, and once had %d (if that is meant, run taintd clear)", count, mostSeen)
	}
	f := check.Finding(probes.Critical, reasonGPUMissing, "%s; power-cycle the host, then reseat or %s", problem, adviceReplace)
	f.Remedy = probes.RemedyReplace
	return f
}

// gpuLostFinding returns the finding for a GPU, or a driver, that answers with code.
func gpuLostFinding(code nvidia.Code, problem string) probes.Finding {
	if code == nvidia.ResetRequired {
		return check.Finding(probes.Critical, "GPULost", "%s; %s", problem, adviceReset)
	}
	f := check.Finding(probes.Critical, "GPULost", "%s; %s, and %s if it is lost again", problem, adviceReboot, adviceReplace)
	f.Remedy = probes.RemedyReboot
	return f
}
