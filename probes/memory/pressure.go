package memory

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/sysfs"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

func pressure() check.Spec {
	return check.Spec{
		Name: "memory.pressure", Kind: check.Measured, Every: 2 * time.Second, For: 10 * time.Second,
		Thresholds: []check.Threshold{
			{Key: "stalled", Kind: units.Share, Default: "10%", Meaning: "every task waits for memory for more than this share of the time"},
			{Key: "available", Kind: units.Free, Default: "5% and 8Gi", Meaning: "while available memory is under this"},
		},
		Values: map[string]string{"memory_stalled_ratio": "Share of the last 10 s in which every task waited for memory."},
		Manual: check.Manual{
			Reads: "`full avg10` in `/proc/pressure/memory`, and available memory as in `memory.available`. " +
				"Both must be bad, because one pod that thrashes at its own limit raises the whole host's figure. Skipped on a kernel with PSI off.",
			Reasons: []check.Reason{{Name: "MemoryStalls", Status: "critical", When: "tasks are `stalled` and little memory is `available`"}},
			Clears:  "After `clearAfter` with either one back to normal.",
			Action:  "The host is thrashing. Move or limit the largest users of memory.",
		},
		New: func(env check.Env) probes.Probe {
			return check.OfHost(func() probes.Finding { return measurePressure(env) })
		},
	}
}

func measurePressure(env check.Env) probes.Finding {
	text, err := sysfs.Text(filepath.Join(env.Root, "proc/pressure/memory"))
	stalled, ok := parseStalled(text)
	switch {
	case errors.Is(err, fs.ErrNotExist) && sysfs.Exists(filepath.Join(env.Root, "proc")), errors.Is(err, syscall.EOPNOTSUPP):
		return check.Finding(probes.Skipped, "NoPSI", "this kernel does not report pressure")
	case err != nil:
		return check.Unreadable(err)
	case !ok:
		return check.Finding(probes.Unknown, "Unreadable", `proc/pressure/memory is malformed or cut short: it has no whole "full" line with a share`)
	}
	f := check.Healthy("stalled %.1f%% of the time", stalled)
	if stalled > env.Limit("stalled").Percent {
		h, err := readHeadroom(env.Root)
		switch {
		case err != nil:
			return check.Unreadable(err)
		case env.Limit("available").Under(h.free, h.total):
			f = check.Finding(probes.Critical, "MemoryStalls", "%s, with %s; move or limit the largest users", f.Message, h)
		default:
			f = check.Healthy("%s, but with %s, so at a pod's own limit", f.Message, h)
		}
	}
	f.Values = map[string]float64{"memory_stalled_ratio": stalled / 100}
	return f
}

// parseStalled returns avg10 from the second of these lines. procfs's reader
// goes through fmt.Sscanf and a statfs, which is dear every 2 s.
//
//	some avg10=2.04 avg60=0.75 avg300=0.40 total=157622151
//	full avg10=1.50 avg60=0.61 avg300=0.33 total=130442119
func parseStalled(text string) (percent float64, ok bool) {
	for line := range strings.Lines(text) {
		if rest, full := strings.CutPrefix(line, "full avg10="); full {
			share, rest, _ := strings.Cut(rest, " ")
			percent, err := strconv.ParseFloat(share, 64)
			return percent, err == nil && percent >= 0 && percent <= 100 && strings.Contains(rest, " total=")
		}
	}
	return 0, false
}
