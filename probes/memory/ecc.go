package memory

import (
	"errors"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// eccCheck describes memory.ecc, which finds failing memory by the errors that
// the hardware detects.
func eccCheck() check.Spec {
	return check.Spec{
		Name:  "memory.ecc",
		Kind:  check.CountedLatched,
		Every: 10 * time.Second,
		Eager: true,
		Rules: eccRules(),
		Thresholds: []check.Threshold{
			{
				Key:     "warning",
				Kind:    units.Count,
				Default: "100",
				Meaning: "this many corrected errors in the window; 0 is never",
			},
			{
				Key:     "window",
				Kind:    units.Duration,
				Default: "10m",
				Meaning: "how long a corrected error counts",
			},
			{
				Key:     "afterCrash",
				Kind:    units.Duration,
				Default: "24h",
				Meaning: "how long a memory error that ended the previous boot counts",
			},
		},
		Values: map[string]string{
			"memory_corrected_errors":   "Corrected errors that EDAC has counted since boot.",
			"memory_uncorrected_errors": "Uncorrected errors that EDAC has counted since boot.",
			"memory_poisoned_bytes":     "Memory that the kernel has taken out of use, as corrupted or as a precaution.",
		},
		Manual: eccManual(),
		New: func(env check.Env) probes.Probe {
			// The agent does not start if the boot ID cannot be read.
			bootID, _ := boot.ID(env.Root)
			probe := &eccProbe{env: env, leftovers: leftovers{Boot: bootID}}
			return check.OfHost(probe.measure)
		},
	}
}

func eccManual() check.Manual {
	return check.Manual{
		Reads: "`ce_count` and `ue_count` under `/sys/devices/system/edac/mc`, each NUMA node's count of poisoned pages (Linux 6.3 and later), " +
			"and the kernel log. These tell of the same errors, so they are not added up. " +
			"With no EDAC the check shows as skipped, and the other sources still count.\n\n" +
			"In the log it reads EDAC's lines, poisoned pages, firmware's error records (APEI, and the boot error record), and the machine " +
			"checks of Intel's and AMD's memory controllers. Before Linux 6.3, a poisoned page is known only by its line there.\n\n" +
			"Records about a processor, a cache or PCIe do not count. Nor does a page that was retired as a precaution, which " +
			"`HardwareCorrupted` includes, or a bad page in a GPU's memory on a Grace host, which the GPU checks judge. " +
			"Corrected errors that the counters held when the agent started have no known time, and do not count.",
		Reasons: []check.Reason{
			{
				Name:   "CorrectedErrors",
				Status: "warning",
				Remedy: probes.RemedyReplace,
				When:   "the window holds a storm of corrected errors",
			},
			{
				Name:   "MemoryCrash",
				Status: "warning",
				Remedy: probes.RemedyReplace,
				When:   "an uncorrected error ended the previous boot, or the kernel found one waiting before it started init",
			},
			{
				Name:   "UncorrectedError",
				Status: "critical, latched",
				Remedy: probes.RemedyReboot,
				When:   "an uncorrected error, or a poisoned page, in this boot",
			},
		},
		Clears: "A storm clears as it leaves the window. A crash clears after `afterCrash`: it is not latched, since the host has rebooted " +
			"already, and firmware may repeat its record at every boot. The latch clears on a healthy probe after a reboot. " +
			"`taintd clear` ends all three, after which only new errors count.",
		Action: "Reboot after an uncorrected error. Find the DIMM in the kernel log or the BMC's event log, and replace it if it goes on failing.",
	}
}

// eccProbe remembers EDAC's counters between calls. A counter does not say when
// its errors happened, so the probe notes the time at which it sees each increase.
type eccProbe struct {
	env check.Env
	// previous is the last good reading of the counters, or nil before the first.
	previous *edacCounts
	// increases has an event for each increase of the corrected errors since the first reading.
	increases []probes.Event
	// mostCorrected and mostUncorrected are the DIMMs with the highest counts.
	mostCorrected   []probes.Part
	mostUncorrected []probes.Part
	leftovers       leftovers
}

// measure reads the kernel log, EDAC, the NUMA nodes and /proc/meminfo. When one
// of them fails the finding is unknown, but it still has the others' evidence.
func (p *eccProbe) measure() probes.Finding {
	logFinding, logUnreadable := p.env.LogBlind()
	if logUnreadable && logFinding.Reason == probes.NotReported {
		return logFinding
	}
	counts, edacErr := readEDAC(p.env.Root)
	info, meminfoErr := readMeminfo(p.env.Root)
	uncorrected, nodesErr := findUncorrected(p.env, counts, info, &p.leftovers)
	readErr := errors.Join(edacErr, meminfoErr, nodesErr)

	var finding probes.Finding
	switch {
	case readErr != nil:
		finding = check.Unreadable(readErr)
	case logUnreadable:
		finding = logFinding
	case counts.controllers == 0:
		finding = check.Finding(probes.Skipped, "NoEDAC", "this host has no EDAC counters; no uncorrected error is logged")
	default:
		finding = check.Healthy("%d corrected errors since boot", counts.corrected)
	}

	finding.Values = map[string]float64{}
	if edacErr == nil && counts.controllers > 0 {
		p.recordCounts(counts)
		finding.Values["memory_corrected_errors"] = float64(counts.corrected)
		finding.Values["memory_uncorrected_errors"] = float64(counts.uncorrected)
	}
	unusedBytes, known := info["HardwareCorrupted"]
	if known {
		finding.Values["memory_poisoned_bytes"] = float64(unusedBytes)
	}
	if unusedBytes > 0 && finding.Status <= probes.OK {
		finding.Message += "; the kernel has taken " + units.FormatSize(unusedBytes) + " out of use"
	}

	finding.Memo = p.leftovers.memo()
	for i := range uncorrected {
		if len(uncorrected[i].Parts) == 0 {
			uncorrected[i].Parts = p.mostUncorrected
		}
	}

	// A crash comes before a storm, so that it gives the reason when both are warnings.
	finding.Evidence = slices.Concat([]probes.Evidence{crashEvidence(p.env, p.leftovers.latest)}, p.correctedEvidence(), uncorrected)
	return finding
}

// recordCounts stores a reading, and adds an event if it has more corrected
// errors than the reading before.
func (p *eccProbe) recordCounts(counts edacCounts) {
	previous := p.previous
	p.previous = &counts

	if counts.uncorrected > 0 && (previous == nil || counts.uncorrected != previous.uncorrected) {
		p.mostUncorrected = worstDIMM(p.env.Root, "dimm_ue_count")
	}

	// A controller that appears brings its old count with it, and those errors are not new.
	if previous == nil || previous.controllers != counts.controllers {
		return
	}
	if counts.corrected > previous.corrected {
		p.mostCorrected = worstDIMM(p.env.Root, "dimm_ce_count")
		p.increases = kmsg.Append(p.increases, probes.Event{
			At:       p.env.Now(),
			Position: counts.corrected,
			Count:    int64(counts.corrected - previous.corrected),
		})
	}
}

// correctedEvidence returns evidence for each way in which corrected errors are told.
// One error is often told in several ways, so the policy must not add them up.
func (p *eccProbe) correctedEvidence() []probes.Evidence {
	var evidence []probes.Evidence
	for _, way := range correctedWays {
		lines := p.env.Log.Series(way.kind, "")
		logged := stormEvidence(p.env, way.source, "kernel: "+lines.Text, lines.Events)
		logged.Parts = dimmsInLine(lines.Text)
		evidence = append(evidence, logged)
	}
	counted := stormEvidence(p.env, "corrected-count", "EDAC's ce_count", slices.Clone(p.increases))
	counted.Parts = p.mostCorrected
	return append(evidence, counted)
}

// stormEvidence returns evidence that gives a warning while the window holds enough events.
func stormEvidence(env check.Env, source, detail string, events []probes.Event) probes.Evidence {
	return probes.Evidence{
		Source:  source,
		Reason:  "CorrectedErrors",
		Message: "corrected memory errors; plan to replace the DIMM (" + detail + ")",
		Events:  events,
		Warning: env.Limit("warning").Count,
		Window:  env.Limit("window").Duration,
	}
}

// crashEvidence returns evidence that gives a warning for a while after a boot that
// found an uncorrected error of the boot before.
func crashEvidence(env check.Env, leftover kmsg.Series) probes.Evidence {
	lines := env.Log.Series(kindCrash, "")
	if len(lines.Events) == 0 {
		lines = leftover
	}
	evidence := probes.Evidence{
		Source:  "crash",
		Reason:  "MemoryCrash",
		Message: "an uncorrected memory error ended the previous boot; find the DIMM in the BMC's event log, and replace it (kernel: " + lines.Text + ")",
		Parts:   dimmsInLine(leftover.Text),
		Warning: 1,
		Window:  env.Limit("afterCrash").Duration,
	}
	// However many banks and records tell of it, there was one crash.
	if len(lines.Events) > 0 && evidence.Window > 0 {
		latest := lines.Events[len(lines.Events)-1]
		latest.Count = 1
		evidence.Events = []probes.Event{latest}
	}
	return evidence
}
