package memory

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/taintd/taintd/internal/host/sysfs"
)

// arcValueBits limits the numbers in arcstats, so that adding one to another
// size cannot overflow.
const arcValueBits = 62

// readReclaimableARC returns how many bytes of its cache, the ARC, ZFS would give
// back if memory ran short. MemAvailable leaves these bytes out. The result is 0
// on a host without ZFS.
func readReclaimableARC(root string) (uint64, error) {
	path := filepath.Join(root, "proc/spl/kstat/zfs/arcstats")
	data, err := sysfs.Text(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	reclaimable, err := parseARC(data)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return reclaimable, nil
}

// parseARC returns how far the ARC's size is above its minimum, c_min. Each line
// has a name, a type and a value:
//
//	c_min                           4    1073741824
//	size                            4    34359738368
func parseARC(data string) (uint64, error) {
	stats := map[string]uint64{}
	for line := range strings.Lines(data) {
		// A line with no newline was cut short, perhaps within its number.
		if !strings.HasSuffix(line, "\n") {
			continue
		}
		fields := strings.Fields(line)
		if len(fields) != 3 {
			continue
		}
		name := fields[0]
		if name != "size" && name != "c_min" {
			continue
		}
		value, err := strconv.ParseUint(fields[2], 10, arcValueBits)
		if err != nil {
			continue
		}
		stats[name] = value
	}

	size, hasSize := stats["size"]
	minimum, hasMinimum := stats["c_min"]
	if !hasSize || !hasMinimum {
		return 0, errors.New("size or c_min is missing, malformed or cut short")
	}
	return saturatingSub(size, minimum), nil
}
