package disk

import (
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/probes"
)

// These are bits of the critical warning in an NVMe drive's health log.
const (
	nvmeLowSpare    = 1 << 0
	nvmeTemperature = 1 << 1
	nvmeUnreliable  = 1 << 2
)

// nvmeFinding judges an NVMe drive by the bits of its critical warning. It ignores
// smartctl's verdict, which is a failure if any bit is set, even that for temperature.
func (h smartHealth) nvmeFinding(wearLimit float64) probes.Finding {
	log := h.NVMe

	failureBits := log.CriticalWarning &^ (nvmeLowSpare | nvmeTemperature)
	if log.UsedPercent >= 100 && log.MediaErrors == 0 {
		// Many drives set this bit on reaching their rated life, and run on for years.
		failureBits &^= nvmeUnreliable
	}
	lowOnSpare := log.CriticalWarning&nvmeLowSpare != 0 || log.SparePercent < log.SpareThreshold
	worn := wearLimit > 0 && log.UsedPercent >= wearLimit
	outsideTemperatureRange := log.CriticalWarning&nvmeTemperature != 0

	switch {
	case failureBits != 0:
		return check.Finding(probes.Critical, "DiskFailing",
			"the NVMe health log has critical warning %#02x; replace the disk", log.CriticalWarning)
	case lowOnSpare:
		return check.Finding(probes.Warning, "LowSpare",
			"%g%% of spare blocks are left, under the drive's limit of %g%%; replace the disk", log.SparePercent, log.SpareThreshold)
	case worn:
		return wornFinding(log.UsedPercent)
	case outsideTemperatureRange:
		return temperatureFinding()
	default:
		return check.Healthy("%g%% of the rated life used, %g%% of spare blocks left", log.UsedPercent, log.SparePercent)
	}
}
