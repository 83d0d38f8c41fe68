package disk

import (
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

func space() check.Spec {
	return check.Spec{
		Name: "disk.space", Kind: check.Measured, Every: every, Looks: true, Eager: true,
		Thresholds: []check.Threshold{
			{Key: "warning", Kind: units.Free, Default: "10% and 100Gi", Meaning: "free space under this"},
			{Key: "critical", Kind: units.Free, Default: "5% and 50Gi", Meaning: "free space under this"},
		},
		Values: map[string]string{
			"disk_free_bytes": "Space that an ordinary user can fill.",
			"disk_size_bytes": "Size of the filesystem.",
		},
		Manual: check.Manual{
			Reads: "`statfs` on each watched directory, every second. Blocks reserved for root are not free. " +
				"A read-only filesystem is skipped, since it may be full by design.",
			Reasons: []check.Reason{{Name: "LowSpace", Status: "warning, critical", When: "free space is under a threshold"}},
			Clears:  "After `clearAfter` above the threshold.",
			Action:  "Remove unused images, logs and `emptyDir` data, or grow the filesystem.",
		},
		New: func(env check.Env) probes.Probe {
			return perVolume(env, func(v volumes.Volume) probes.Finding { return measureSpace(env, v) })
		},
	}
}

func measureSpace(env check.Env, v volumes.Volume) probes.Finding {
	if f, ok := cannotFill(env, v, v.Usage.Bytes); ok {
		return f
	}
	free, total := v.Usage.FreeBytes, v.Usage.Bytes
	f := check.Healthy("%s of %s free (%.1f%%)", units.FormatSize(free), units.FormatSize(total), units.Percent(free, total))
	if status, limit := env.Shortage(free, total, env.Settings().Path(v.Path).Space); status != probes.OK {
		f = check.Finding(status, "LowSpace", "%s, under %s; delete data or grow the filesystem", f.Message, limit)
	}
	f.Values = map[string]float64{"disk_free_bytes": float64(free), "disk_size_bytes": float64(total)}
	return f
}

// cannotFill returns the finding for a directory whose total of blocks or
// inodes is not known or does not matter.
func cannotFill(env check.Env, v volumes.Volume, total uint64) (probes.Finding, bool) {
	if f, ok := unmeasured(v); ok {
		return f, true
	}
	hostReadOnly := mountReadOnly(v) && v.Role == "" && !v.OwnMount
	switch {
	case neverWritten(env, v) || superReadOnly(v) || hostReadOnly:
		return check.Finding(probes.Skipped, "ReadOnlyMount", "the filesystem is read-only"), true
	case total == 0:
		return check.Finding(probes.Skipped, "NoLimit", "this %s filesystem reports no limit", v.Mount.Type), true
	}
	return probes.Finding{}, false
}
