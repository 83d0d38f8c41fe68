package memory

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/taintd/taintd/internal/host/sysfs"
	"github.com/taintd/taintd/probes"
)

// edacLabel finds the label of the DIMM in a line such as:
//
//	EDAC MC0: 1 CE memory read error on DIMM_A1 (channel:0 slot:0 page:0x53 offset:0x0 grain:32)
var edacLabel = regexp.MustCompile(`^EDAC MC\d+: \d+ [CU]E (?:.*? )?on (.+?) \(`)

// dimmsInLine returns the DIMMs that one of EDAC's lines names. EDAC names several
// if it knows only the channel, and none if it knows less.
func dimmsInLine(line string) []probes.Part {
	groups := edacLabel.FindStringSubmatch(line)
	if groups == nil || groups[1] == "unknown memory" || groups[1] == "any memory" {
		return nil
	}
	var parts []probes.Part
	for label := range strings.SplitSeq(groups[1], " or ") {
		parts = append(parts, probes.Part{Kind: probes.PartDIMM, Place: label})
	}
	return parts
}

// worstDIMM returns the DIMM with the highest value of a counter, such as
// mc0/dimm3/dimm_ce_count. It returns none if all are 0.
func worstDIMM(root, counter string) []probes.Part {
	var worst string
	var highest uint64
	controllers := filepath.Join(root, edacDir)
	for _, controller := range sysfs.Names(controllers) {
		for _, name := range sysfs.Names(filepath.Join(controllers, controller)) {
			if !strings.HasPrefix(name, "dimm") && !strings.HasPrefix(name, "rank") {
				continue
			}
			dir := filepath.Join(controllers, controller, name)
			if count, _ := sysfs.Uint(filepath.Join(dir, counter)); count > highest {
				worst = dir
				highest = count
			}
		}
	}
	if highest == 0 {
		return nil
	}
	label, err := sysfs.String(filepath.Join(worst, "dimm_label"))
	if err != nil {
		return nil
	}
	return []probes.Part{{Kind: probes.PartDIMM, Place: label}}
}
