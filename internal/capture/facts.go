package capture

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v3/common"
	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/mem"

	"github.com/taintd/taintd/internal/checkrun"
	"github.com/taintd/taintd/internal/host/intercept"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/internal/host/sysfs"
)

// osReleaseTimeout is how long the name of the operating system is worth waiting for, as its disk may hang.
const osReleaseTimeout = 3 * time.Second

// Facts are what a vendor asks for first. One that cannot be read is left empty.
type Facts struct {
	// Warning says what the capture lacks, or why a replay may not give the report. It may be empty.
	Warning string    `json:"warning,omitempty"`
	Taken   time.Time `json:"taken"`
	// Taintd is the version that made the capture.
	Taintd string `json:"taintd"`
	Name   string `json:"name"`

	OS            string `json:"os,omitempty"`
	Kernel        string `json:"kernel,omitempty"`
	Architecture  string `json:"architecture,omitempty"`
	UptimeSeconds int64  `json:"uptimeSeconds"`

	Machine       string `json:"machine,omitempty"`
	MachineSerial string `json:"machineSerial,omitempty"`
	BIOS          string `json:"bios,omitempty"`
	CPU           string `json:"cpu,omitempty"`
	CPUs          int    `json:"cpus,omitempty"`
	Microcode     string `json:"microcode,omitempty"`
	MemoryBytes   uint64 `json:"memoryBytes,omitempty"`
	SwapBytes     uint64 `json:"swapBytes,omitempty"`

	NVIDIADriver string   `json:"nvidiaDriver,omitempty"`
	GPUs         []Device `json:"gpus,omitempty"`
	// Disks are those beneath the watched directories.
	Disks []Device `json:"disks,omitempty"`
}

// A Device is a GPU or a disk.
type Device struct {
	// Name is a GPU's PCI address, or the kernel's name for a disk.
	Name   string `json:"name"`
	Model  string `json:"model,omitempty"`
	Serial string `json:"serial,omitempty"`
	UUID   string `json:"uuid,omitempty"`
	// Firmware is the VBIOS of a GPU.
	Firmware string `json:"firmware,omitempty"`
}

// AddFacts describes the host that the capture is of. It asks no device anything.
func (c *Capture) AddFacts(ctx context.Context, host checkrun.Host, name, version string) {
	read := func(path string) string {
		value, _ := sysfs.String(filepath.Join(host.Root, path))
		return value
	}
	f := &c.Facts
	f.Taken = time.Now().UTC().Truncate(time.Second)
	f.Taintd = version
	f.Name = name
	f.OS = readOSName(ctx, host)
	f.Kernel = read("proc/sys/kernel/osrelease")
	f.Architecture = runtime.GOARCH
	f.UptimeSeconds = int64((c.now - c.log.ClockOffset).Seconds())
	f.Machine = strings.TrimSpace(read("sys/class/dmi/id/sys_vendor") + " " + read("sys/class/dmi/id/product_name"))
	f.MachineSerial = read("sys/class/dmi/id/product_serial")
	f.BIOS = read("sys/class/dmi/id/bios_version")
	f.addProcessorsAndMemory(ctx, host.Root)

	answer := c.nvmlAnswer()
	f.NVIDIADriver = cmp.Or(answer.Driver, read("sys/module/nvidia/version"))
	for _, gpu := range answer.GPUs {
		if gpu != nil && gpu.Address != "" {
			f.GPUs = append(f.GPUs, Device{Name: gpu.Address, Model: gpu.Model, Serial: gpu.Serial, UUID: gpu.UUID, Firmware: gpu.VBIOS})
		}
	}

	for _, v := range c.volumes {
		for _, disk := range v.Stack.Disks {
			if slices.ContainsFunc(f.Disks, func(d Device) bool { return d.Name == disk.Name }) {
				continue
			}
			f.Disks = append(f.Disks, Device{
				Name:     disk.Name,
				Model:    read(disk.Dir + "/device/model"),
				Serial:   disk.Serial,
				Firmware: cmp.Or(read(disk.Dir+"/device/firmware_rev"), read(disk.Dir+"/device/rev")),
			})
		}
	}
}

// warn adds to the Warning.
func (f *Facts) warn(warning string) {
	if f.Warning != "" {
		f.Warning += "; also, "
	}
	f.Warning += warning
}

// nvmlAnswer is empty if NVML was not asked, or said nothing.
func (c *Capture) nvmlAnswer() nvidia.Answer {
	var answer nvidia.Answer
	_ = json.Unmarshal([]byte(c.answers[intercept.Call{Kind: nvidia.CallKind, Path: "/"}].text), &answer)
	return answer
}

// readOSName does without gopsutil, which would read the disk in this process and may run lsb_release.
func readOSName(ctx context.Context, host checkrun.Host) string {
	ctx, cancel := context.WithTimeout(ctx, osReleaseTimeout)
	defer cancel()
	// ReadFile waits for a process that is stuck on the disk, even after ctx has ended.
	read := make(chan string, 1)
	go func() {
		content, _ := host.NewVolumes().ReadFile(ctx, filepath.Join(host.Root, "etc/os-release"))
		read <- content
	}()
	var content string
	select {
	case content = <-read:
	case <-ctx.Done():
	}
	for line := range strings.Lines(content) {
		if name, found := strings.CutPrefix(line, "PRETTY_NAME="); found {
			return strings.Trim(name, "\"'\r\n")
		}
	}
	return ""
}

func (f *Facts) addProcessorsAndMemory(ctx context.Context, root string) {
	// gopsutil may panic on a file that is cut short, and the capture matters more than these facts.
	defer func() { _ = recover() }()
	ctx = context.WithValue(ctx, common.EnvKey, common.EnvMap{
		common.HostProcEnvKey: filepath.Join(root, "proc"),
		common.HostSysEnvKey:  filepath.Join(root, "sys"),
	})
	if memory, err := mem.VirtualMemoryWithContext(ctx); err == nil {
		f.MemoryBytes = memory.Total
		f.SwapBytes = memory.SwapTotal
	}
	if processors, _ := cpu.InfoWithContext(ctx); len(processors) > 0 {
		f.CPU = processors[0].ModelName
		f.CPUs = len(processors)
		f.Microcode = processors[0].Microcode
	}
}
