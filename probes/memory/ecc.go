package memory

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/sysfs"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

const (
	corrected   = "memory.corrected"
	uncorrected = "memory.uncorrected"

	// What comes before this fits in a process's name, which the kernel follows
	// with a bracket or a colon when it starts a line with one.
	edacDetail = `(?:\w[^:\[]* )?on .*\(.*page:0x`
)

func ecc() check.Spec {
	return check.Spec{
		Name: "memory.ecc", Kind: check.CountedLatched, Every: 10 * time.Second, Eager: true,
		// From drivers/edac/edac_mc.c, mm/memory-failure.c and arch/x86/kernel/cpu/mce/core.c.
		Rules: []kmsg.Rule{
			{Kind: corrected, Pattern: `EDAC MC\d+: (?P<count>\d+) CE ` + edacDetail},
			{Kind: uncorrected, Pattern: `EDAC MC\d+: \d+ UE ` + edacDetail},
			{Kind: uncorrected, Pattern: `(?:Memory failure:|MCE) 0x[0-9a-f]+: (?:recovery action for |[\w ,-]+ page recovery: |already hardware poisoned|` +
				`(?:Sending SIGBUS to|Killing) .* due to hardware memory corruption)`},
			{Kind: uncorrected, Pattern: `(?:mce: )?(?:Uncorrected hardware memory error in user-access|Memory error not recovered)`},
			// A bank's status that is valid and uncorrected, with a memory controller's code.
			{Kind: uncorrected, Pattern: `(?:mce: )?\[Hardware Error\]: CPU \d+: Machine Check Exception: \w+ Bank \d+: [abef][0-9a-f]{11}[01]0[89a-f][0-9a-f]$`},
		},
		Thresholds: []check.Threshold{
			{Key: "warning", Kind: units.Count, Default: "100", Meaning: "this many corrected errors in the window; 0 is never"},
			{Key: "window", Kind: units.Duration, Default: "10m", Meaning: "how long a corrected error counts"},
		},
		Values: map[string]string{
			"memory_corrected_errors":   "Corrected errors that EDAC has counted since boot.",
			"memory_uncorrected_errors": "Uncorrected errors that EDAC has counted since boot.",
			"memory_poisoned_bytes":     "Memory that the kernel has taken out of use as corrupted.",
		},
		Manual: check.Manual{
			Reads: "`ce_count` and `ue_count` under `/sys/devices/system/edac/mc`, `HardwareCorrupted` in `/proc/meminfo`, and the kernel log's EDAC, " +
				"memory-failure and machine-check lines. The counters and the log tell of the same errors, so they are not added up. " +
				"Corrected errors that the counters held when the agent started have no known time, and do not count. " +
				"With no EDAC it shows as skipped, and the other two sources still count.",
			Reasons: []check.Reason{
				{Name: "CorrectedErrors", Status: "warning", When: "the window holds a storm of corrected errors"},
				{Name: "UncorrectedError", Status: "critical, latched", When: "an uncorrected error, or a poisoned page"},
			},
			Clears: "A storm clears as it leaves the window. The latch clears on a healthy probe after a reboot, or by `taintd clear`, after which only new errors count.",
			Action: "Find the DIMM in the kernel log or the BMC's event log, and replace it.",
		},
		New: func(env check.Env) probes.Probe {
			p := &eccProbe{env: env}
			return check.OfHost(p.measure)
		},
	}
}

type eccProbe struct {
	env check.Env
	// last is the previous reading, and rises are the steps up since the first.
	last  *edac
	rises []probes.Event
}

func (p *eccProbe) measure() probes.Finding {
	env := p.env
	f, blind := env.LogBlind()
	if blind && f.Reason == probes.NotReported {
		return f
	}
	counts, edacErr := readEDAC(env.Root)
	info, infoErr := readMeminfo(env.Root)
	switch err := errors.Join(edacErr, infoErr); {
	case err != nil:
		f = check.Unreadable(err)
	case blind:
	case counts.controllers == 0:
		f = check.Finding(probes.Skipped, "NoEDAC", "this host has no EDAC counters; no uncorrected error is logged")
	default:
		f = check.Healthy("%d corrected errors since boot", counts.corrected)
	}
	f.Values = map[string]float64{}
	if edacErr == nil && counts.controllers > 0 {
		// A controller that appears brings its old count with it.
		if p.last != nil && p.last.controllers == counts.controllers && counts.corrected > p.last.corrected {
			p.rises = kmsg.Append(p.rises, probes.Event{At: env.Now(), Position: counts.corrected, Count: int64(counts.corrected - p.last.corrected)})
		}
		p.last = &counts
		f.Values["memory_corrected_errors"], f.Values["memory_uncorrected_errors"] = float64(counts.corrected), float64(counts.uncorrected)
	}
	poisoned, known := info["HardwareCorrupted"]
	if known {
		f.Values["memory_poisoned_bytes"] = float64(poisoned)
	}

	storm := func(source, detail string, events []probes.Event) probes.Evidence {
		return probes.Evidence{
			Source: source, Reason: "CorrectedErrors", Message: "corrected memory errors; plan to replace the DIMM (" + detail + ")",
			Events: events, Warning: env.Limit("warning").Count, Window: env.Limit("window").Duration,
		}
	}
	latch := func(source, detail string, position uint64) probes.Evidence {
		e := probes.Evidence{Source: source, Reason: "UncorrectedError", Message: "memory has failed; replace the DIMM (" + detail + ")", Critical: 1}
		if position > 0 {
			e.Events = []probes.Event{{Position: position, Count: 1}}
		}
		return e
	}
	ce, ue := env.Log.Series(corrected, ""), env.Log.Series(uncorrected, "")
	f.Evidence = []probes.Evidence{
		storm("corrected-log", "kernel: "+ce.Text, ce.Events),
		storm("corrected-count", "EDAC's ce_count", slices.Clone(p.rises)),
		latch("poisoned", units.FormatSize(poisoned)+" is HardwareCorrupted", poisoned),
		latch("uncorrected-count", fmt.Sprintf("EDAC's ue_count is %d", counts.uncorrected), counts.uncorrected),
		latch("uncorrected-log", "kernel: "+ue.Text, ue.Last()),
	}
	return f
}

type edac struct {
	controllers            int
	corrected, uncorrected uint64
}

func readEDAC(root string) (edac, error) {
	dir := filepath.Join(root, "sys/devices/system/edac/mc")
	var sum edac
	for _, name := range sysfs.Names(dir) {
		if !strings.HasPrefix(name, "mc") {
			continue
		}
		ce, ceErr := sysfs.Uint(filepath.Join(dir, name, "ce_count"))
		ue, ueErr := sysfs.Uint(filepath.Join(dir, name, "ue_count"))
		if err := errors.Join(ceErr, ueErr); err != nil {
			return edac{}, err
		}
		sum = edac{sum.controllers + 1, sum.corrected + ce, sum.uncorrected + ue}
	}
	return sum, nil
}
