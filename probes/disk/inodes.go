package disk

import (
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

func inodes() check.Spec {
	return check.Spec{
		Name: "disk.inodes", Kind: check.Measured, Every: every, Looks: true, Eager: true,
		Thresholds: []check.Threshold{
			{Key: "warning", Kind: units.Share, Default: "10%", Meaning: "free inodes under this"},
			{Key: "critical", Kind: units.Share, Default: "5%", Meaning: "free inodes under this"},
		},
		Values: map[string]string{
			"disk_inodes_free": "Inodes that are free.",
			"disk_inodes":      "Inodes that the filesystem can have.",
		},
		Manual: check.Manual{
			Reads:   "The same `statfs` as `disk.space`. A filesystem that reports no inodes, such as btrfs, is skipped.",
			Reasons: []check.Reason{{Name: "LowInodes", Status: "warning, critical", When: "free inodes are under a threshold"}},
			Clears:  "After `clearAfter` above the threshold.",
			Action:  "Find the directories with many small files (`du --inodes -x`) and remove them.",
		},
		New: func(env check.Env) probes.Probe {
			return perVolume(env, func(v volumes.Volume) probes.Finding { return measureInodes(env, v) })
		},
	}
}

func measureInodes(env check.Env, v volumes.Volume) probes.Finding {
	free, total := v.Usage.FreeInodes, v.Usage.Inodes
	if f, ok := cannotFill(env, v, total); ok {
		return f
	}
	f := check.Healthy("%d of %d inodes free (%.1f%%)", free, total, units.Percent(free, total))
	if status, limit := env.Shortage(free, total, env.Settings().Path(v.Path).Inodes); status != probes.OK {
		f = check.Finding(status, "LowInodes", "%s, under %s; delete small files", f.Message, limit)
	}
	f.Values = map[string]float64{"disk_inodes_free": float64(free), "disk_inodes": float64(total)}
	return f
}
