package disk

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/blockdev"
	"github.com/taintd/taintd/internal/host/sysfs"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

const (
	// smartInterval is the time between two runs of smartctl on one disk. It is
	// long because some drives hold up their queue to answer.
	smartInterval = 10 * time.Minute
	// smartRetryInterval takes its place after a run that failed.
	smartRetryInterval = time.Minute
)

var (
	// physicalDiskName matches the names that SCSI, ATA and NVMe disks have.
	physicalDiskName = regexp.MustCompile(`^(?:sd[a-z]+|nvme\d+n\d+)$`)
	// virtualDiskModel matches the vendor or model of a hypervisor's or a cloud's disk.
	virtualDiskModel = regexp.MustCompile(`(?i)qemu|vmware|vbox|virtual|elastic block store|persistentdisk|nvme_card|msft|nutanix|alibaba cloud|blockvolume`)
	// virtualDiskPath matches the sysfs path of a disk behind iSCSI, Fibre Channel,
	// virtio, Hyper-V or NVMe over fabrics.
	virtualDiskPath = regexp.MustCompile(`/(?:session\d+|rport-[\d:-]+|virtio\d+|VMBUS[^/]*|nvme-fabrics)/`)
)

// smartCheck describes disk.smart, which asks each physical disk about its own health.
func smartCheck() check.Spec {
	return check.Spec{
		Name:  "disk.smart",
		Kind:  check.Measured,
		Every: idleInterval,
		Looks: true,
		Thresholds: []check.Threshold{
			{
				Key:     "wear",
				Kind:    units.Share,
				Default: "95%",
				Meaning: "this much of an SSD's rated life is used; 0% is never",
			},
			{
				Key:     "unreadable",
				Kind:    units.Count,
				Default: "2",
				Meaning: "an ATA or SAS disk has this many sectors that it cannot read; 0 is never",
			},
			{
				Key:     "reallocated",
				Kind:    units.Count,
				Default: "100",
				Meaning: "an ATA or SAS disk has replaced this many sectors; 0 is never",
			},
		},
		Values: map[string]string{
			"disk_wear_ratio":          "Share of the SSD's rated life that is used.",
			"disk_spare_ratio":         "Share of the NVMe drive's spare blocks that is left.",
			"disk_unreadable_sectors":  "Sectors that the ATA or SAS disk cannot read.",
			"disk_reallocated_sectors": "Sectors that the ATA or SAS disk has replaced.",
		},
		Manual: smartManual(),
		New: func(env check.Env) probes.Probe {
			return &smartProbe{
				env:   env,
				disks: map[string]*smartState{},
			}
		},
	}
}

// smartProbe runs smartctl in the background, and reports the latest results.
// Each disk has a goroutine of its own, so a disk that hangs holds up no other.
type smartProbe struct {
	env check.Env
	// mu guards disks, and the fields of each smartState.
	mu sync.Mutex
	// disks has the state of each disk that was watched lately, by name.
	disks map[string]*smartState
}

// smartState is what the probe knows of the runs of smartctl on one disk.
type smartState struct {
	// diskSeq is the kernel's sequence number of the disk. It tells a replacement
	// from the disk that had the same name.
	diskSeq string
	// watchedAt is when the disk was last found beneath a watched directory.
	watchedAt time.Duration
	// startedAt is when the latest run began, on the boot clock.
	startedAt time.Duration
	// running is true until that run ends.
	running bool
	// hasResult is true once some run has ended, and has set health and err.
	hasResult bool
	// health is the latest report, unless err is set.
	health smartHealth
	// err says why there is no report.
	err error
}

// runIsDue reports whether it is time to run smartctl on the disk.
func (s *smartState) runIsDue(now time.Duration) bool {
	if s.running {
		return false
	}
	if !s.hasResult {
		return true
	}
	if s.err != nil {
		return now-s.startedAt >= smartRetryInterval
	}
	return now-s.startedAt >= smartInterval
}

// Probe returns a finding for each disk beneath a watched directory.
func (p *smartProbe) Probe(ctx context.Context) []probes.Finding {
	defer p.forgetGoneDisks()
	ifNone := check.Finding(probes.Skipped, "NoDisk", "no watched directory is on a local disk")
	return measureDevices(p.env, ifNone, func(v volumes.Volume) []probes.Finding {
		findings := make([]probes.Finding, len(v.Stack.Disks))
		for i, disk := range v.Stack.Disks {
			findings[i] = p.measureDisk(ctx, disk)
			findings[i].Subject = disk.Name
			if disk.Serial != "" {
				findings[i].Parts = []probes.Part{{Kind: probes.PartDisk, Serial: disk.Serial}}
			}
		}
		return findings
	})
}

// forgetGoneDisks drops the state of the disks that have not been watched for so long
// that their report is out of date. It keeps a disk on which smartctl still runs, so
// that no second one is started if the disk comes back.
func (p *smartProbe) forgetGoneDisks() {
	now := p.env.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, state := range p.disks {
		if !state.running && now-state.watchedAt >= smartInterval {
			delete(p.disks, name)
		}
	}
}

// measureDisk returns the finding for a disk's latest result. It starts a run of
// smartctl if one is due, and does not wait for it.
func (p *smartProbe) measureDisk(ctx context.Context, disk blockdev.Disk) probes.Finding {
	if isVirtualDisk(disk) {
		return check.Finding(probes.Skipped, "VirtualDisk", "a virtual or network disk has no health of its own")
	}
	devicePath := filepath.Join(p.env.Root, "dev", disk.Name)
	if !sysfs.Exists(devicePath) {
		return check.Finding(probes.Skipped, "NoDeviceNode", "this host has no /dev/%s", disk.Name)
	}
	// The number is empty before Linux 5.15.
	diskSeq := diskAttribute(disk, "diskseq")
	now := p.env.Now()

	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.disks[disk.Name]
	if state == nil || state.diskSeq != diskSeq {
		state = &smartState{diskSeq: diskSeq}
		p.disks[disk.Name] = state
	}
	state.watchedAt = now
	if state.runIsDue(now) {
		state.startedAt = now
		state.running = true
		go p.refresh(ctx, state, disk, devicePath)
	}

	waited := now - state.startedAt
	switch {
	case state.running && waited >= staleAfter:
		return check.Finding(probes.Unknown, "NoAnswer", "smartctl has not answered for %s", formatWholeSeconds(waited))
	case !state.hasResult:
		return check.Waiting()
	case state.err != nil:
		return failedCallFinding(state.err)
	default:
		return state.health.finding(smartLimits{
			wearPercent: p.env.Limit("wear").Percent,
			unreadable:  p.env.Limit("unreadable").Count,
			reallocated: p.env.Limit("reallocated").Count,
		})
	}
}

// refresh reads a disk's health, and stores the result in state.
func (p *smartProbe) refresh(ctx context.Context, state *smartState, disk blockdev.Disk, devicePath string) {
	health, err := readDiskHealth(ctx, disk, devicePath)

	p.mu.Lock()
	defer p.mu.Unlock()
	// A sleeping disk is as healthy as it was when it was last awake.
	keepLastReport := health.asleep && state.hasResult && state.err == nil
	if !keepLastReport {
		state.health = health
		state.err = err
	}
	state.running = false
	state.hasResult = true
}

// readDiskHealth runs smartctl on a disk, unless the kernel has suspended the
// disk. Even opening the device would resume it.
func readDiskHealth(ctx context.Context, disk blockdev.Disk, devicePath string) (smartHealth, error) {
	if diskAttribute(disk, "device/power/runtime_status") == "suspended" {
		return smartHealth{asleep: true}, nil
	}
	return runSmartctl(ctx, devicePath, smartctlDeviceType(disk))
}

// isVirtualDisk reports whether a disk is anything but a physical drive in this host.
func isVirtualDisk(disk blockdev.Disk) bool {
	if !physicalDiskName.MatchString(disk.Name) || virtualDiskPath.MatchString(disk.Dir) {
		return true
	}
	vendor := diskAttribute(disk, "device/vendor")
	model := diskAttribute(disk, "device/model")
	return virtualDiskModel.MatchString(vendor + " " + model)
}

// smartctlDeviceType returns the value for smartctl's --device flag. Without the
// flag smartctl guesses from the path, which in a container is not under /dev. It
// also sends commands to test its guess, and those can wake a disk.
func smartctlDeviceType(disk blockdev.Disk) string {
	if strings.HasPrefix(disk.Name, "nvme") {
		return "nvme"
	}
	if diskAttribute(disk, "device/vendor") == "ATA" {
		return "sat"
	}
	return "scsi"
}

// diskAttribute returns the content of a file in a disk's sysfs directory, or ""
// if the file cannot be read.
func diskAttribute(disk blockdev.Disk, name string) string {
	value, _ := sysfs.String(filepath.Join(disk.Dir, name))
	return value
}
