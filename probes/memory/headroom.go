package memory

import (
	"fmt"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/units"
)

// headroom says how much memory is left for ordinary pods, in bytes.
type headroom struct {
	// available is the memory that pods could still get.
	available uint64
	// usable is all the memory that they could ever get. It leaves out hugepages.
	usable uint64
}

// String returns a phrase for a finding's message.
func (h headroom) String() string {
	return fmt.Sprintf("%s of %s available (%.1f%%)",
		units.FormatSize(h.available), units.FormatSize(h.usable), units.Percent(h.available, h.usable))
}

// reservesLifetime is how long the kernel's reserves are taken to stay as they were
// read. They change with a sysctl, and their file is costly to read.
const reservesLifetime = time.Minute

// A headroomReader measures the headroom. It remembers what seldom changes, so that
// on a host with no GPU memory a measurement reads no NUMA node's files.
type headroomReader struct {
	env check.Env
	// layout was read when MemTotal was layoutTotal. Memory that a driver adds or
	// takes away changes that figure.
	layout      layout
	layoutTotal uint64
	// reserves are those of the layout's host nodes, and are good until reservesExpireAt.
	reserves         reserves
	reservesExpireAt time.Duration
}

func newHeadroomReader(env check.Env) *headroomReader {
	return &headroomReader{env: env}
}

// read corrects the kernel's own figures for GPU memory, for hugepages and for ZFS.
func (r *headroomReader) read() (headroom, error) {
	info, err := readMeminfo(r.env.Root, "MemAvailable")
	if err != nil {
		return headroom{}, err
	}
	if err := r.refreshLayout(info["MemTotal"]); err != nil {
		return headroom{}, err
	}
	if len(r.layout.gpu) > 0 {
		info, err = r.withoutGPUMemory(info)
		if err != nil {
			return headroom{}, err
		}
	}

	total := info["MemTotal"]
	hugepages := info.hugepageBytes()
	if hugepages >= total {
		return headroom{}, fmt.Errorf("proc/meminfo has %s of hugepages in a MemTotal of %s",
			units.FormatSize(hugepages), units.FormatSize(total))
	}
	reclaimableARC, err := readReclaimableARC(r.env.Root)
	if err != nil {
		return headroom{}, err
	}

	usable := total - hugepages
	return headroom{
		available: min(info["MemAvailable"]+reclaimableARC, usable),
		usable:    usable,
	}, nil
}

// refreshLayout reads the layout again if MemTotal has changed.
func (r *headroomReader) refreshLayout(total uint64) error {
	if total == r.layoutTotal {
		return nil
	}
	nodes, err := readLayout(r.env.Root)
	if err != nil {
		return err
	}
	r.layout = nodes
	r.layoutTotal = total
	r.reservesExpireAt = 0
	return nil
}

// withoutGPUMemory returns the figures that /proc/meminfo would have if the host's
// own nodes were the only ones.
//
// It does not subtract the GPUs' free memory from MemAvailable. That figure already
// leaves out the reserves of the GPUs' nodes, which can be many gigabytes.
func (r *headroomReader) withoutGPUMemory(info meminfo) (meminfo, error) {
	root := r.env.Root
	now := r.env.Now()
	if now >= r.reservesExpireAt {
		kept, err := readReserves(root, r.layout.host)
		if err != nil {
			return nil, err
		}
		r.reserves = kept
		r.reservesExpireAt = now + reservesLifetime
	}
	usage, err := readNodeUsage(root, r.layout.host)
	if err != nil {
		return nil, err
	}

	hugepages := info.hugepageBytes()
	if hugepages > 0 {
		onGPUs, err := readNodeHugepages(root, r.layout.gpu)
		if err != nil {
			return nil, err
		}
		hugepages = saturatingSub(hugepages, onGPUs)
	}
	return meminfo{
		"MemTotal":     usage.total,
		"MemAvailable": estimateAvailable(usage, r.reserves),
		"Hugetlb":      hugepages,
	}, nil
}

// estimateAvailable makes the estimate that the kernel makes for MemAvailable. It
// counts free memory above the reserves, and the caches but for a part that must stay.
func estimateAvailable(usage nodeUsage, kept reserves) uint64 {
	fileCache := usage.fileCache - min(usage.fileCache/2, kept.lowWatermark)
	kernelCache := usage.kernelCache - min(usage.kernelCache/2, kept.lowWatermark)
	return saturatingSub(usage.free+fileCache+kernelCache, kept.total)
}

// saturatingSub returns a - b, or 0 if b is the larger.
func saturatingSub(a, b uint64) uint64 {
	return a - min(a, b)
}
