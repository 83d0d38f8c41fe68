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

// reclaimableARC returns the part of ZFS's cache that it would give back, which
// MemAvailable leaves out.
func reclaimableARC(root string) (uint64, error) {
	path := filepath.Join(root, "proc/spl/kstat/zfs/arcstats")
	data, err := sysfs.Text(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	size, err := parseARC(data)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return size, nil
}

// parseARC reads lines such as:
//
//	c_min                           4    1073741824
//	size                            4    34359738368
func parseARC(data string) (uint64, error) {
	stats := map[string]uint64{}
	for line := range strings.Lines(data) {
		fields := strings.Fields(line)
		if len(fields) != 3 || !strings.HasSuffix(line, "\n") || (fields[0] != "size" && fields[0] != "c_min") {
			continue
		}
		if n, err := strconv.ParseUint(fields[2], 10, 62); err == nil {
			stats[fields[0]] = n
		}
	}
	if len(stats) != 2 {
		return 0, errors.New("size or c_min is missing, malformed or cut short")
	}
	return stats["size"] - min(stats["c_min"], stats["size"]), nil
}
