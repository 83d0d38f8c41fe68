package gpu

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// The GPU Operator sets this label while it replaces the driver.
const upgradeLabel, upgradeValue = "nvidia.com/gpu.deploy.client", "paused-for-driver-upgrade"

func presence() check.Spec {
	return check.Spec{
		Name: "gpu.presence", Kind: check.Measured, Every: 5 * time.Second,
		Values: map[string]string{
			"gpu_bus_devices":  "GPUs on the PCI bus that no other driver has taken.",
			"gpu_nvml_devices": "GPUs that answer through NVML.",
		},
		Manual: check.Manual{
			Reads: "The PCI bus in sysfs, and NVML from a short-lived child process: every 30 s, or every 5 minutes without persistence mode. " +
				"GPUs bound to another driver, such as `vfio-pci`, are not expected in NVML. The greatest number of GPUs seen is stored on the Node. " +
				"A missing library, a driver that is not loaded and a version mismatch prove nothing about the hardware, and are unknown. " +
				"NVML is left alone while the GPU Operator upgrades the driver. Skipped on a host with no GPU.",
			Reasons: []check.Reason{
				{Name: "GPULost", Status: "critical", When: "NVML says that a GPU is lost or needs a reset"},
				{Name: "GPUMissing", Status: "critical", When: "there are fewer GPUs than the bus shows, than `gpu.expected`, or than this Node once had"},
				{Name: "DriverHung", Status: "critical", When: "NVML has not answered for 2 minutes"},
			},
			Clears: "After `clearAfter` with every GPU back. After taking a GPU out for good, run `taintd clear` to accept the new number.",
			Action: "Look for Xid lines in the kernel log, then reset the GPU or reboot. If it stays away, reseat or replace it.",
		},
		New: func(env check.Env) probes.Probe { return newPresence(env, nvidia.Query) },
	}
}

func newPresence(env check.Env, query func(context.Context, string) (nvidia.Answer, error)) probes.Probe {
	nvml := &poller{env: env, query: query}
	return check.Func(func(ctx context.Context) []probes.Finding {
		f := measurePresence(ctx, env, nvml)
		f.Subject = check.Host
		return []probes.Finding{f}
	})
}

func measurePresence(ctx context.Context, env check.Env, nvml *poller) probes.Finding {
	bus, err := nvidia.ReadBus(env.Root)
	if err != nil {
		return check.Unreadable(err)
	}
	f, counted := askNVML(ctx, env, nvml, bus)
	if f.Reason == probes.NotReported {
		return f
	}

	// GPUs can leave the bus at a reboot, where only a count from before shows it.
	have := max(len(bus.Ours), counted) + len(bus.Others)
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
	f := check.Finding(probes.Critical, "GPUMissing", "%s; look for Xid lines in the kernel log, then reboot", what)
	f.Values = from.Values
	return f
}

// askNVML also returns the number of GPUs that NVML counts.
func askNVML(ctx context.Context, env check.Env, nvml *poller, bus nvidia.Bus) (probes.Finding, int) {
	configured := env.Settings().GPU.Library
	none := check.Finding(probes.Skipped, "NoGPU", "this host has no NVIDIA GPU for NVML")
	library := ""
	// The search goes through /home and /opt, which a host with no GPU need not risk.
	if len(bus.Ours) > 0 || configured != "" {
		library = nvidia.FindLibrary(env.Root, configured)
	}
	switch {
	case library == "" && len(bus.Ours) == 0:
		nvml.forget()
		return none, 0
	case env.Label(upgradeLabel) == upgradeValue:
		nvml.forget()
		return check.Finding(probes.Unknown, "DriverUpgrade", "the GPU Operator is upgrading the driver"), 0
	case library == "":
		nvml.forget()
		return check.Finding(probes.Unknown, "NoLibrary", "the bus shows %d GPUs, but the host has no %s; install the driver or set gpu.library",
			len(bus.Ours), cmp.Or(configured, "libnvidia-ml.so.1 in a known place")), 0
	}

	r := nvml.latest(ctx, library, fmt.Sprint(library, bus.Ours))
	var silent time.Duration
	if r.silentSince != 0 {
		silent = (env.Now() - r.silentSince).Truncate(time.Second)
	}
	switch {
	case silent >= hungAfter:
		return check.Finding(probes.Critical, "DriverHung", "NVML has not answered for %s; read the kernel log, then reboot", units.FormatDuration(silent)), 0
	case silent >= slowAfter:
		return check.Finding(probes.Unknown, "NoAnswer", "NVML has not answered for %s", units.FormatDuration(silent)), 0
	case !r.done:
		return check.Waiting(), 0
	case len(bus.Ours) == 0 && len(r.answer.GPUs) == 0 && !r.answer.Code.Lost():
		return none, 0 // one configuration for hosts with and without GPUs
	case r.err != nil:
		return check.Finding(probes.Unknown, "NVMLFailed", "%v", r.err), 0
	}
	return judge(r.answer, bus), len(r.answer.GPUs)
}

func judge(answer nvidia.Answer, bus nvidia.Bus) probes.Finding {
	absent, working, worst := slices.Clone(bus.Ours), 0, answer.Code
	for _, gpu := range answer.GPUs {
		if gpu.Code == 0 {
			working++
			absent = slices.DeleteFunc(absent, func(address string) bool { return address == gpu.Address })
		} else if !worst.Lost() {
			worst = gpu.Code
		}
	}
	which := ""
	if len(absent) > 0 && len(absent) == len(bus.Ours)-working {
		which = " (not " + strings.Join(absent, ", ") + ")"
	}

	f := check.Healthy("all %d GPUs answer", working)
	switch {
	case worst.Lost():
		f = check.Finding(probes.Critical, "GPULost", "%s, and %d GPUs answer%s; reset it or reboot", worst, working, which)
	case answer.Code == 0 && len(answer.GPUs) < len(bus.Ours):
		f = missing(f, fmt.Sprintf("NVML counts %d of the %d GPUs on the bus%s", len(answer.GPUs), len(bus.Ours), which))
	case worst != 0:
		f = check.Finding(probes.Unknown, "NVMLFailed", "%s", worst)
	}
	f.Values = map[string]float64{"gpu_bus_devices": float64(len(bus.Ours)), "gpu_nvml_devices": float64(working)}
	return f
}
