package memory

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/taintd/taintd/internal/host/sysfs"
)

// meminfo has the fields of /proc/meminfo that the checks use, sizes in bytes.
//
// gopsutil and procfs do not serve here. Both take a file that is cut short at
// its word, which reads as a host out of memory, and gopsutil has neither
// Hugetlb nor HardwareCorrupted.
type meminfo map[string]uint64

// readMeminfo fails unless the file has the fields that are needed.
func readMeminfo(root string, needed ...string) (meminfo, error) {
	path := filepath.Join(root, "proc/meminfo")
	data, err := sysfs.Text(path)
	if err != nil {
		return nil, err
	}
	info, err := parseMeminfo(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, name := range needed {
		if _, ok := info[name]; !ok {
			return nil, fmt.Errorf("%s has no %s", path, name)
		}
	}
	if info["MemTotal"] == 0 {
		return nil, fmt.Errorf("%s has no MemTotal", path)
	}
	return info, nil
}

// parseMeminfo reads lines such as:
//
//	MemAvailable:   41943040 kB
//	HugePages_Total:     512
func parseMeminfo(data string) (meminfo, error) {
	info := meminfo{}
	for line := range strings.Lines(data) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		value, inKiB := strings.CutSuffix(strings.TrimSpace(value), " kB")
		n, err := strconv.ParseUint(value, 10, 64)
		whole := inKiB || (strings.HasSuffix(line, "\n") && !strings.HasPrefix(name, "Mem"))
		if !found || err != nil || !whole || (strings.HasPrefix(name, "Mem") && n >= 1<<50) {
			return nil, fmt.Errorf("the line %.60q is malformed or cut short", line)
		}
		if inKiB {
			n = min(n, 1<<50) << 10
		}
		switch name {
		case "MemTotal", "MemAvailable", "Hugetlb", "HugePages_Total", "Hugepagesize", "HardwareCorrupted":
			info[name] = n
		}
	}
	return info, nil
}

// hugepages is the memory set aside for hugetlbfs. Before Linux 4.16 only the
// pool of the default size is shown.
func (m meminfo) hugepages() uint64 {
	if size, ok := m["Hugetlb"]; ok {
		return size
	}
	return m["HugePages_Total"] * m["Hugepagesize"]
}
