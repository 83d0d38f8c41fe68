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
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// Some drives pause their queue to answer, so they are asked seldom.
const smartEvery = 10 * time.Minute

var (
	physicalName = regexp.MustCompile(`^(?:sd[a-z]+|nvme\d+n\d+)$`)
	virtualModel = regexp.MustCompile(`(?i)qemu|vmware|vbox|virtual|elastic block store|persistentdisk|nvme_card|msft|nutanix|alibaba cloud|blockvolume`)
	// A disk behind iSCSI, Fibre Channel, virtio, Hyper-V or NVMe over fabrics.
	virtualBus = regexp.MustCompile(`/(?:session\d+|rport-[\d:-]+|virtio\d+|VMBUS[^/]*|nvme-fabrics)/`)
)

func smart() check.Spec {
	return check.Spec{
		Name: "disk.smart", Kind: check.Measured, Every: every, Looks: true,
		Thresholds: []check.Threshold{{Key: "wear", Kind: units.Share, Default: "95%", Meaning: "this much of an NVMe drive's rated life is used; 0% is never"}},
		Values: map[string]string{
			"disk_wear_ratio":  "Share of the NVMe drive's rated life that is used.",
			"disk_spare_ratio": "Share of the NVMe drive's spare blocks that is left.",
		},
		Manual: check.Manual{
			Reads: "The JSON of `smartctl --health --attributes --nocheck=standby` (smartmontools 7 or later, on the agent's `PATH`), " +
				"every 10 minutes, for each NVMe, ATA and SCSI disk beneath a watched directory. A sleeping disk is not woken. " +
				"Virtual and network disks, and those with no SMART, are skipped. Without `smartctl` a physical disk is unknown.",
			Reasons: []check.Reason{
				{Name: "DiskWorn", Status: "warning", When: "NVMe wear has reached `wear`"},
				{Name: "LowSpare", Status: "warning", When: "NVMe spare blocks are under the drive's own threshold"},
				{Name: "DiskTemperature", Status: "warning", When: "an NVMe drive is outside its temperature range"},
				{Name: "DiskFailing", Status: "critical", When: "the drive's health verdict is failed, for any other cause"},
			},
			Clears: "After `clearAfter` with a good verdict, or once the disk is no longer beneath a watched directory.",
			Action: "Replace the disk. For temperature, check the airflow.",
		},
		New: func(env check.Env) probes.Probe { return &smartProbe{env: env, asked: map[string]*smartCall{}} },
	}
}

// smartProbe asks each disk by itself, so that one which hangs holds up no other.
type smartProbe struct {
	env   check.Env
	mu    sync.Mutex
	asked map[string]*smartCall
}

type smartCall struct {
	// identity tells a replacement from the disk that had its name.
	identity string
	started  time.Duration
	running  bool
	// done is set once there is a result.
	done   bool
	health health
	err    error
}

func (p *smartProbe) Probe(ctx context.Context) []probes.Finding {
	none := check.Finding(probes.Skipped, "NoDisk", "no watched directory is on a local disk")
	return perDevice(p.env, none, func(stack blockdev.Stack) []probes.Finding {
		findings := make([]probes.Finding, len(stack.Disks))
		for i, d := range stack.Disks {
			findings[i] = p.measure(ctx, d)
			findings[i].Subject = d.Name
		}
		return findings
	})
}

func (p *smartProbe) measure(ctx context.Context, d blockdev.Disk) probes.Finding {
	node := filepath.Join(p.env.Root, "dev", d.Name)
	switch {
	case virtual(d):
		return check.Finding(probes.Skipped, "VirtualDisk", "a virtual or network disk has no health of its own")
	case !sysfs.Exists(node):
		return check.Finding(probes.Skipped, "NoDeviceNode", "this host has no /dev/%s", d.Name)
	}
	identity, _ := sysfs.String(filepath.Join(d.Dir, "diskseq")) // Linux 5.15 and later
	now := p.env.Now()

	p.mu.Lock()
	defer p.mu.Unlock()
	call := p.asked[d.Name]
	if call == nil || call.identity != identity {
		call = &smartCall{identity: identity}
		p.asked[d.Name] = call
	}
	wait := smartEvery
	if call.err != nil {
		wait = time.Minute
	}
	if !call.running && (!call.done || now-call.started >= wait) {
		call.started, call.running = now, true
		go p.ask(ctx, call, d, node)
	}
	switch {
	case call.running && now-call.started >= staleAfter:
		return check.Finding(probes.Unknown, "NoAnswer", "smartctl has not answered for %s", seconds(now-call.started))
	case !call.done:
		return check.Waiting()
	case call.err != nil:
		return failedCall(call.err)
	}
	return call.health.finding(p.env.Limit("wear").Percent)
}

func (p *smartProbe) ask(ctx context.Context, call *smartCall, d blockdev.Disk, node string) {
	h, err := health{asleep: true}, error(nil)
	// Even opening the device would resume one that the kernel has suspended.
	if power, _ := sysfs.String(filepath.Join(d.Dir, "device/power/runtime_status")); power != "suspended" {
		h, err = runSmartctl(ctx, node, deviceType(d))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// A sleeping disk is as well as it was when last awake.
	if !h.asleep || !call.done || call.err != nil {
		call.health, call.err = h, err
	}
	call.running, call.done = false, true
}

func virtual(d blockdev.Disk) bool {
	vendor, _ := sysfs.String(filepath.Join(d.Dir, "device/vendor"))
	model, _ := sysfs.String(filepath.Join(d.Dir, "device/model"))
	return !physicalName.MatchString(d.Name) || virtualBus.MatchString(d.Dir) || virtualModel.MatchString(vendor+" "+model)
}

// deviceType spares smartctl a guess from the path, which is not under /dev in
// a container, and the commands that guessing sends, which can wake a disk.
func deviceType(d blockdev.Disk) string {
	if strings.HasPrefix(d.Name, "nvme") {
		return "nvme"
	}
	if vendor, _ := sysfs.String(filepath.Join(d.Dir, "device/vendor")); vendor == "ATA" {
		return "sat"
	}
	return "scsi"
}
