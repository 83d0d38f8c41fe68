package gpu

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

const driverCheck = "gpu.driver"

func driver(m *monitor) check.Spec {
	return check.Spec{
		Name: driverCheck, Kind: check.Measured, Every: every, For: 5 * time.Minute,
		Thresholds: []check.Threshold{{Key: "timeout", Kind: units.Duration, Default: "30s", Meaning: "NVML hangs when it has said nothing for this long"}},
		Manual: check.Manual{
			Reads: "Whether [NVML](gpus.md#nvml) starts and answers. `for` is the grace for a boot or an upgrade, and starts again after either. " +
				"A missing library, a driver that is not loaded, a missing permission, an unknown error and a crash are unknown.",
			Reasons: []check.Reason{
				{Name: "DriverHung", Status: "critical", When: "NVML hangs, for all GPUs or for one"},
				{Name: "DriverMismatch", Status: "critical", When: "the library and the kernel module are of different versions"},
			},
			Clears: "After `clearAfter` of answers.",
			Action: "For a hang, read the kernel log, then reset the GPU or reboot. For a mismatch, finish the upgrade: reload the module or reboot.",
		},
		New: func(env check.Env) probes.Probe {
			return m.probe(env, func(v *view) []probes.Finding {
				f := judgeDriver(v, units.FormatDuration(env.Limit("timeout").Duration))
				f.Subject = check.Host
				return []probes.Finding{f}
			})
		},
	}
}

func judgeDriver(v *view, timeout string) probes.Finding {
	stuck := slices.DeleteFunc(slices.Clone(v.counted), func(d device) bool { return !d.stuck })
	silent := slices.IndexFunc(v.counted, func(d device) bool { return d.GPU == nil })
	switch {
	case v.hung && len(stuck) == len(v.counted):
		return check.Finding(probes.Critical, "DriverHung", "NVML has not answered within %s; read the kernel log, then %s", timeout, reboot)
	case v.hung:
		var names []string
		for _, d := range stuck {
			names = append(names, d.String())
		}
		return check.Finding(probes.Critical, "DriverHung", "NVML has not answered within %s, so %s or %s: %s", timeout, reset, reboot, strings.Join(names, ", "))
	case v.blind != nil && v.blind.Status == probes.Skipped:
		return *v.blind
	case v.answer.Code == nvidia.VersionMismatch:
		return check.Finding(probes.Critical, "DriverMismatch", "%s, with %s; reload the kernel module or %s", v.answer.Code, v.answer.Library, reboot)
	case v.blind != nil:
		return *v.blind
	case silent >= 0:
		return v.counted[silent].about(v.counted[silent].blind)
	}
	return check.Healthy("driver %s answers through %s", cmp.Or(v.answer.Driver, "of unknown version"), v.answer.Library)
}
