package memory

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/taintd/taintd/internal/host/blocking"
	"github.com/taintd/taintd/internal/host/sysfs"
)

const (
	// nvidiaVendor is NVIDIA's vendor ID on the PCI bus.
	nvidiaVendor = 0x10de
	// gpuMemoryName is what /proc/iomem calls the memory that NVIDIA's driver has added.
	gpuMemoryName = "System RAM (NVIDIA)"
)

// A layout divides the NUMA nodes between the host and its GPUs. On a Grace host the
// NVIDIA driver hands each GPU's memory to the kernel, as a node with no CPUs.
// Nodes are named as their directories are, such as "node1".
type layout struct {
	host []string
	// gpu includes the empty nodes that are kept for GPUs whose memory is offline.
	gpu []string
}

// readLayout returns the layout, which is empty on a kernel without NUMA.
//
// The driver's own numa_status file is not read. It waits for a lock that a hung GPU
// holds, and fails under MIG.
func readLayout(root string) (layout, error) {
	var nodes layout
	var withoutCPUs []string
	var readErr error
	for _, node := range sysfs.Names(filepath.Join(root, nodesDir)) {
		if !strings.HasPrefix(node, "node") {
			continue
		}
		cpus, err := sysfs.Text(nodePath(root, node, "cpulist"))
		readErr = errors.Join(readErr, err)
		if strings.TrimSpace(cpus) == "" {
			withoutCPUs = append(withoutCPUs, node)
		} else {
			nodes.host = append(nodes.host, node)
		}
	}
	if len(withoutCPUs) == 0 || !mayHaveNVIDIADevice(root) {
		nodes.host = append(nodes.host, withoutCPUs...)
		return nodes, nil
	}

	// Only on a host with GPUs does it matter which nodes have CPUs.
	if readErr != nil {
		return layout{}, readErr
	}

	// CXL memory, persistent memory and a processor's HBM have no CPUs either.
	gpuMemoryOnline, err := mayHaveGPUMemory(root)
	if err != nil {
		return layout{}, err
	}
	daxNodes, err := readDAXNodes(root)
	if err != nil {
		return layout{}, err
	}
	for _, node := range withoutCPUs {
		usage, err := readNodeUsage(root, []string{node})
		if err != nil {
			return layout{}, err
		}
		hasOtherMemory := usage.total > 0 && !gpuMemoryOnline
		// A GPU's memory must be movable, so the kernel keeps no data of its own there.
		if hasOtherMemory || daxNodes[node] || usage.kernelCache > 0 {
			nodes.host = append(nodes.host, node)
		} else {
			nodes.gpu = append(nodes.gpu, node)
		}
	}
	return nodes, nil
}

// mayHaveNVIDIADevice is also true if a device does not answer.
func mayHaveNVIDIADevice(root string) bool {
	dir := filepath.Join(root, "sys/bus/pci/devices")
	for _, address := range sysfs.Names(dir) {
		vendor, err := sysfs.Uint(filepath.Join(dir, address, "vendor"))
		if vendor == nvidiaVendor || errors.Is(err, blocking.ErrBlocked) {
			return true
		}
	}
	return false
}

// mayHaveGPUMemory is false if /proc/iomem shows that the driver has added no memory.
// A capture of a host may lack the file.
func mayHaveGPUMemory(root string) (bool, error) {
	ranges, err := sysfs.Text(filepath.Join(root, "proc/iomem"))
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return strings.Contains(ranges, gpuMemoryName), err
}

// readDAXNodes returns the nodes to which CXL or persistent memory can be added.
func readDAXNodes(root string) (map[string]bool, error) {
	nodes := map[string]bool{}
	dir := filepath.Join(root, "sys/bus/dax/devices")
	for _, device := range sysfs.Names(dir) {
		number, err := sysfs.String(filepath.Join(dir, device, "target_node"))
		if errors.Is(err, blocking.ErrBlocked) {
			return nil, err
		}
		// A device that belongs to no node lacks the file.
		if err == nil {
			nodes["node"+number] = true
		}
	}
	return nodes, nil
}
