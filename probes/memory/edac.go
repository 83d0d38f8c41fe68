package memory

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/taintd/taintd/internal/host/sysfs"
)

// edacDir has a directory for each memory controller.
const edacDir = "sys/devices/system/edac/mc"

// edacCounts are the memory errors that the kernel's EDAC drivers have counted
// since boot, added up over all memory controllers.
type edacCounts struct {
	// controllers is the number of memory controllers. It is 0 on a host with no EDAC.
	controllers int
	// corrected is the number of errors that ECC repaired.
	corrected uint64
	// uncorrected is the number of errors that ECC could not repair.
	uncorrected uint64
}

// readEDAC adds up the counters of the controllers mc0, mc1 and so on. Each
// counter is a file that holds one number.
func readEDAC(root string) (edacCounts, error) {
	dir := filepath.Join(root, edacDir)
	var counts edacCounts
	for _, name := range sysfs.Names(dir) {
		if !strings.HasPrefix(name, "mc") {
			continue
		}
		corrected, correctedErr := sysfs.Uint(filepath.Join(dir, name, "ce_count"))
		uncorrected, uncorrectedErr := sysfs.Uint(filepath.Join(dir, name, "ue_count"))
		if err := errors.Join(correctedErr, uncorrectedErr); err != nil {
			return edacCounts{}, err
		}
		counts.controllers++
		counts.corrected += corrected
		counts.uncorrected += uncorrected
	}
	return counts, nil
}
