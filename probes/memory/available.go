package memory

import (
	"fmt"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

func available() check.Spec {
	return check.Spec{
		Name: "memory.available", Kind: check.Measured, Every: 2 * time.Second, For: 10 * time.Second,
		Thresholds: []check.Threshold{
			{Key: "warning", Kind: units.Free, Default: "5% and 8Gi", Meaning: "available memory under this"},
			{Key: "critical", Kind: units.Free, Default: "2.5% and 4Gi", Meaning: "available memory under this"},
		},
		Values: map[string]string{
			"memory_available_bytes": "MemAvailable, plus the reclaimable part of the ZFS ARC.",
			"memory_usable_bytes":    "MemTotal, less hugepages.",
		},
		Manual: check.Manual{
			Reads:   "`MemAvailable` in `/proc/meminfo`, plus the ZFS ARC above `c_min`, as a share of `MemTotal` less hugepages.",
			Reasons: []check.Reason{{Name: "LowMemory", Status: "warning, critical", When: "available memory is under a threshold"}},
			Clears:  "After `clearAfter` above the threshold.",
			Action:  "Find the pods or daemons that use more than they request, and give them limits.",
		},
		New: func(env check.Env) probes.Probe {
			return check.OfHost(func() probes.Finding { return measureAvailable(env) })
		},
	}
}

func measureAvailable(env check.Env) probes.Finding {
	h, err := readHeadroom(env.Root)
	if err != nil {
		return check.Unreadable(err)
	}
	f := check.Healthy("%s", h)
	if status, limit := env.Shortage(h.free, h.total, nil); status != probes.OK {
		f = check.Finding(status, "LowMemory", "%s, under %s; find what uses it", h, limit)
	}
	f.Values = map[string]float64{"memory_available_bytes": float64(h.free), "memory_usable_bytes": float64(h.total)}
	return f
}

// headroom is the memory that ordinary pods could still get, out of all that they could.
type headroom struct{ free, total uint64 }

func (h headroom) String() string {
	return fmt.Sprintf("%s of %s available (%.1f%%)", units.FormatSize(h.free), units.FormatSize(h.total), units.Percent(h.free, h.total))
}

func readHeadroom(root string) (headroom, error) {
	info, err := readMeminfo(root, "MemAvailable")
	if err != nil {
		return headroom{}, err
	}
	if info.hugepages() >= info["MemTotal"] {
		return headroom{}, fmt.Errorf("proc/meminfo has %s of hugepages in a MemTotal of %s", units.FormatSize(info.hugepages()), units.FormatSize(info["MemTotal"]))
	}
	arc, err := reclaimableARC(root)
	if err != nil {
		return headroom{}, err
	}
	usable := info["MemTotal"] - info.hugepages()
	return headroom{free: min(info["MemAvailable"]+arc, usable), total: usable}, nil
}
