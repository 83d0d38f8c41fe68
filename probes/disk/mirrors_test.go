package disk_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/host/blockdev"
	"github.com/taintd/taintd/internal/host/devmapper"
	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/probes"
)

// failedReads returns the block layer's lines about some failed reads.
func failedReads(count int, device string) []string {
	return slices.Repeat([]string{"critical medium error, dev " + device + ", sector 40 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2"}, count)
}

func droppedLine(member string) string {
	return "md/raid1:md3: Disk failure on " + member + ", disabling device."
}

// errorsBench returns disk.errors for one directory, on the devices that sysfs shows beneath a mount.
func errorsBench(t *testing.T, h *hosttest.Host, fsType, number, source string) *checktest.Bench {
	t.Helper()
	v := measured()
	v.Mount = mounts.Mount{ID: 30, Device: number, Point: v.Path, Type: fsType, Source: source, Options: "rw", SuperOptions: "rw"}
	v.Stack, v.StackErr = blockdev.Follow(h.Root, v.Mount)
	bench := checktest.NewBench(t, "disk.errors", h, "")
	bench.Volumes = []volumes.Volume{v}
	return bench
}

// hostWithMD returns a host with dm-4 on the array md3, whose members are sda1, sdb1
// and so on, in the given states.
func hostWithMD(t *testing.T, level string, states ...string) *hosttest.Host {
	h := hosttest.New(t)
	var members []string
	for i := range states {
		h.SATA(byte('a' + i))
		members = append(members, fmt.Sprintf("sd%c1", 'a'+i))
	}
	h.Block("virtual/block/md3", "9:3", members...)
	h.Block("virtual/block/dm-4", "253:4", "md3")

	degraded := 0
	for slot, state := range states {
		h.Write("sys/block/md3/md/dev-"+members[slot]+"/state", state+"\n")
		h.Write("sys/block/md3/md/dev-"+members[slot]+"/slot", fmt.Sprintln(slot))
		if state != "in_sync" {
			degraded++
		}
	}
	h.Write("sys/block/md3/md/level", level+"\n")
	h.Write("sys/block/md3/md/layout", "258\n")
	h.Write("sys/block/md3/md/raid_disks", fmt.Sprintln(len(states)))
	h.Write("sys/block/md3/md/degraded", fmt.Sprintln(degraded))
	return h
}

func TestErrorsOnTheMembersOfAnMDArray(t *testing.T) {
	const offline = "sd 0:0:0:0: rejecting I/O to offline device"
	const otherOffline = "sd 1:0:0:0: rejecting I/O to offline device"
	flood := failedReads(9, "sda")
	lostRead := "md/raid1:md3: sda1: unrecoverable I/O read error for block 40"

	// The lines are about sda, which is the first member. Each group of them is
	// logged a minute after the one before.
	tests := []struct {
		name, level, states string
		groups              [][]string
		want                string
	}{
		{"a whole mirror", "raid1", "in_sync in_sync", [][]string{flood}, warned},
		{"a dropped member", "raid1", "faulty in_sync", [][]string{flood}, warned},
		{"a member that is being rebuilt", "raid1", "spare in_sync", [][]string{flood}, warned},
		{"the last member", "raid1", "in_sync faulty", [][]string{flood}, failing},
		{"the source of a rebuild", "raid1", "in_sync spare", [][]string{flood}, failing},
		{"one of two that are left", "raid1", "in_sync in_sync faulty", [][]string{flood}, warned},
		{"a stripe", "raid0", "in_sync in_sync", [][]string{flood}, failing},
		{"a whole RAID 5", "raid5", "in_sync in_sync in_sync", [][]string{flood}, warned},
		{"a degraded RAID 5", "raid5", "in_sync in_sync faulty", [][]string{flood}, failing},
		{"a failed RAID 5", "raid5", "faulty faulty in_sync", [][]string{flood}, failing},
		{"a degraded RAID 6", "raid6", "in_sync in_sync in_sync faulty", [][]string{flood}, warned},
		{"a RAID 10 that lacks another pair's member", "raid10", "in_sync in_sync in_sync faulty", [][]string{flood}, warned},
		{"a RAID 10 that lacks its partner", "raid10", "in_sync faulty in_sync in_sync", [][]string{flood}, failing},
		{"no member could read", "raid1", "in_sync in_sync", [][]string{slices.Concat(flood, slices.Repeat([]string{lostRead}, 5))}, failing},
		{"errors above the mirror", "raid1", "in_sync in_sync", [][]string{slices.Repeat([]string{"dm-4: writeback error on inode 9, offset 0, sector 8"}, 5)}, failing},

		{"an offline member", "raid1", "faulty in_sync", [][]string{{offline}}, memberGone},
		{"the last member is offline", "raid1", "in_sync faulty", [][]string{{offline}}, gone},
		{"a stripe's member is offline", "raid0", "in_sync in_sync", [][]string{{offline}}, gone},
		{"whole again with no line to say so", "raid1", "in_sync in_sync", [][]string{append([]string{offline, droppedLine("sda1")}, flood...)}, "ok Healthy"},
		{"new errors after that", "raid1", "in_sync in_sync", [][]string{{offline, droppedLine("sda1")}, flood}, warned},
		{"it came back, and is now the last", "raid1", "in_sync faulty", [][]string{{offline, droppedLine("sda1")}, {droppedLine("sdb1")}}, memberGone},
		{"it came back, and fails as the last", "raid1", "in_sync faulty", [][]string{{droppedLine("sda1")}, {droppedLine("sdb1")}, flood}, failing},
		{"an offline member that md has not noticed", "raid1", "in_sync in_sync", [][]string{{offline}}, memberGone},
		{"and errors on the other", "raid1", "in_sync in_sync", [][]string{{otherOffline}, flood}, failing},
		{"and earlier errors on the other", "raid1", "in_sync in_sync", [][]string{flood, {otherOffline}}, memberGone},
		{"both are offline, and md has not noticed", "raid1", "in_sync in_sync", [][]string{{offline}, {otherOffline}}, gone},
		{"two of three are offline", "raid1", "in_sync in_sync in_sync", [][]string{{offline}, {otherOffline}}, memberGone},
		{"one came back before the other went", "raid1", "in_sync in_sync", [][]string{{offline, droppedLine("sda1")}, {otherOffline}}, memberGone},
		{"errors before another member is dropped", "raid5", "in_sync in_sync faulty", [][]string{flood, {droppedLine("sdc1")}}, warned},
		{"errors after it is dropped", "raid5", "in_sync in_sync faulty", [][]string{{droppedLine("sdc1")}, flood}, failing},
		{"errors between two drops", "raid6", "in_sync in_sync faulty faulty", [][]string{{droppedLine("sdc1")}, flood, {droppedLine("sdd1")}}, warned},
		{"offline before another member is dropped", "raid5", "in_sync in_sync faulty", [][]string{{offline}, {droppedLine("sdc1")}}, gone},
		{"the controller of both members", "raid1", "in_sync in_sync", [][]string{{"megaraid_sas 0000:00:17.0: Reset failed, killing adapter scsi0."}}, gone},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			h := hostWithMD(t, test.level, strings.Fields(test.states)...)
			for i, group := range test.groups {
				h.LogAgo(time.Duration(len(test.groups)-i)*time.Minute, group...)
			}
			checktest.Want(t, errorsBench(t, h, "xfs", "253:4", "/dev/dm-4").Probe(), test.want)
		})
	}
}

func TestADiskThatIsAlsoOutsideTheMirror(t *testing.T) {
	h := hostWithMD(t, "raid1", "in_sync", "in_sync")
	h.Block("pci0000:00/0000:00:17.0/ata1/host0/target0:0:0/0:0:0:0/block/sda/sda2", "8:2")
	h.Block("virtual/block/dm-5", "253:5", "md3", "sda2")
	h.Log(failedReads(9, "sda")...)
	checktest.Want(t, errorsBench(t, h, "xfs", "253:5", "/dev/dm-5").Probe(), failing)
}

func TestAPulledMemberOfAMirror(t *testing.T) {
	h := hostWithMD(t, "raid1", "faulty", "in_sync")
	h.Remove("sys/class/block/sda1")
	checktest.Want(t, errorsBench(t, h, "xfs", "253:4", "/dev/dm-4").Probe(), "ok Healthy")

	h.Log(failedReads(9, "sda")...)
	bench := errorsBench(t, h, "xfs", "253:4", "/dev/dm-4")
	checktest.Want(t, bench.Probe(), warned, "absorbed")

	// The operator removes the member from the array, and its errors are still absorbed.
	h.Remove("sys/block/md3/slaves/sda1")
	h.Remove("sys/block/md3/md/dev-sda1")
	bench.Volumes = errorsBench(t, h, "xfs", "253:4", "/dev/dm-4").Volumes
	checktest.Want(t, bench.Probe(), warned, "absorbed")
}

func TestAnArrayWhoseStateCannotBeRead(t *testing.T) {
	h := hostWithMD(t, "raid1", "in_sync", "in_sync")
	h.Write("sys/block/md3/md/raid_disks", "many\n")
	h.LogAgo(time.Hour, failedReads(9, "sda")...)
	checktest.Want(t, errorsBench(t, h, "xfs", "253:4", "/dev/dm-4").Probe(), "unknown Unreadable", "raid_disks")
	h.Log(failedReads(9, "sda")...)
	checktest.Want(t, errorsBench(t, h, "xfs", "253:4", "/dev/dm-4").Probe(), warned)
}

func TestAStoredLatchForAMemberOfAMirror(t *testing.T) {
	tests := []struct {
		name, level, states string
		lines               []string
		wantLatch           bool
	}{
		{"whole, and the log has wrapped", "raid1", "in_sync in_sync", nil, false},
		{"degraded, and the line is still there", "raid1", "faulty in_sync", []string{"ata1.00: disable device"}, false},
		{"degraded, and the log has wrapped", "raid1", "faulty in_sync", nil, true},
		{"a stripe", "raid0", "in_sync in_sync", nil, true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			h := hostWithMD(t, test.level, strings.Fields(test.states)...)
			h.Log(test.lines...)
			bench := errorsBench(t, h, "xfs", "253:4", "/dev/dm-4")
			bench.Held = "DeviceRemoved"
			finding := bench.Probe()
			latch := policy.Hold{Source: "removed", Position: 1, Status: probes.Critical, Reason: "DeviceRemoved"}
			stored := policy.State{Tracks: []policy.Track{{Check: finding.Check, Subject: finding.Subject, Holds: []policy.Hold{latch}}}}

			_, verdict := policy.Step(policy.Config{}, stored, policy.Input{Now: bench.Now, Findings: []probes.Finding{finding}})
			after := verdict.Findings[0]
			if latched := after.Status == probes.Critical; latched != test.wantLatch {
				t.Errorf("got %s %s", after.Status, after.Reason)
			}
		})
	}
}

func TestErrorsOnTheMembersOfADeviceMapperArray(t *testing.T) {
	const (
		whole        = "dm-4 raid raid1 2 AA 64/64 idle 0 0 -"
		firstFailed  = "dm-4 raid raid1 2 DA 64/64 idle 0 0 -"
		secondFailed = "dm-4 raid raid1 2 AD 64/64 idle 0 0 -"
	)
	// The errors are on sda, which has dm-0 and dm-1, the first member's metadata and data.
	tests := []struct {
		name, report string
		byLVM        bool
		dropped      string
		want         string
	}{
		{name: "a whole mirror", report: whole, want: warned},
		{name: "a failed member by its name", report: firstFailed, byLVM: true, want: warned},
		{name: "the last member by its name", report: secondFailed, byLVM: true, want: failing},
		{name: "a failed member by md's line", report: firstFailed, dropped: "dm-1", want: warned},
		{name: "the last member by md's line", report: secondFailed, dropped: "dm-3", want: failing},
		{name: "the last member, which once failed", report: secondFailed, byLVM: true, dropped: "dm-1", want: failing},
		{name: "the older kind of mirror", report: "dm-4 mirror 2 253:1 253:3 8/8 1 AA 1 core", want: warned},
		{name: "a stripe", report: "dm-4 raid raid0 2 AA 64/64 idle 0 0 -", byLVM: true, want: failing},
		{name: "a linear volume", want: failing},
		{name: "a status that makes no sense", report: "dm-4 raid raid1", want: warned},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			h := hosttest.New(t)
			h.SATA('a')
			h.SATA('b')
			devices := []string{"dm-0", "dm-1", "dm-2", "dm-3"}
			for i, name := range []string{"rmeta_0", "rimage_0", "rmeta_1", "rimage_1"} {
				h.Block("virtual/block/"+devices[i], fmt.Sprint("253:", i), fmt.Sprintf("sd%c1", 'a'+i/2))
				if test.byLVM {
					h.Write("sys/block/"+devices[i]+"/dm/name", "vg-data_"+name+"\n")
				}
			}
			h.Block("virtual/block/dm-4", "253:4", devices...)
			if test.dropped != "" {
				h.LogAgo(time.Hour, "md/raid1:mdX: Disk failure on "+test.dropped+", disabling device.")
			}
			h.Log(failedReads(9, "sda")...)

			bench := errorsBench(t, h, "xfs", "253:4", "/dev/dm-4")
			mapper := &bench.Volumes[0].Mapper
			mapper.Devices = slices.Concat(devices, []string{"dm-4"})
			checktest.Want(t, bench.Probe(), "unknown NotReported")

			mapper.Call.Ended = 1
			mapper.Targets = devmapper.ParseReport(test.report)
			checktest.Want(t, bench.Probe(), test.want)
		})
	}
}

func TestErrorsOnTheMembersOfBtrfs(t *testing.T) {
	counts := slices.Repeat([]string{"BTRFS error (device sdd1): bdev /dev/sde1 errs: wr 6, rd 0, flush 0, corrupt 0, gen 0"}, 9)
	checksums := slices.Repeat([]string{"BTRFS warning (device sdd1): csum failed root 5 ino 9 off 0 csum 0x1 expected csum 0x2 mirror 1"}, 9)
	const mirror = "data/raid1 metadata/raid1"
	dataTotals := func(stored, onDisks string) map[string]string {
		return map[string]string{"allocation/data/bytes_used": stored, "allocation/data/disk_used": onDisks}
	}
	tests := []struct {
		name, profiles string
		files          map[string]string
		lines          []string
		want           string
	}{
		{"one member of a mirror", mirror, nil, slices.Concat(failedReads(9, "sde"), counts), warned},
		{"and a stray error on the other", mirror, nil, slices.Concat(failedReads(1, "sdd"), failedReads(9, "sde")), warned},
		{"both members", mirror, nil, slices.Concat(failedReads(9, "sdd"), failedReads(9, "sde")), failing},
		{"bad copies in a mirror", mirror, nil, checksums, warned},
		{"bad copies in a stripe", "data/raid0 metadata/raid1", nil, checksums, failing},
		{"a member of a stripe", "data/raid0 metadata/raid1", nil, failedReads(9, "sde"), failing},
		{"some data has one copy", mirror + " data/single", nil, failedReads(9, "sde"), failing},
		{"an empty profile", mirror + " data/single", dataTotals("4096", "8192"), failedReads(9, "sde"), warned},
		{"a profile that is not empty", mirror + " data/single", dataTotals("8192", "12288"), failedReads(9, "sde"), failing},
		{"two copies on one member", mirror + " data/dup", dataTotals("4096", "8192"), failedReads(9, "sde"), failing},
		{"another member is missing", mirror, map[string]string{"devinfo/3/missing": "1"}, failedReads(9, "sde"), failing},
		{"one is offline", mirror, nil, []string{"ata5.00: disable device"}, memberGone},
		{"and the other has errors", mirror, nil, append(failedReads(9, "sdd"), "ata5.00: disable device"), failing},
		{"both are offline", mirror, nil, []string{"ata4.00: disable device", "ata5.00: disable device"}, gone},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			h := hosttest.New(t).Server()
			for profile := range strings.FieldsSeq(test.profiles) {
				h.Mkdir("sys/fs/btrfs/0b5e/allocation/" + profile)
			}
			for path, content := range test.files {
				h.Write("sys/fs/btrfs/0b5e/"+path, content)
			}
			h.Log(test.lines...)
			checktest.Want(t, errorsBench(t, h, "btrfs", "0:44", "/dev/sdd1").Probe(), test.want)
		})
	}
}

func TestErrorsInAZFSPool(t *testing.T) {
	for line, want := range map[string]string{
		"zio pool=tank vdev=/dev/sda1 error=5 type=2 offset=8192 size=4096 flags=180880": warned,
		"zio pool=tank vdev=/dev/sda1 error=95 type=6 offset=0 size=0 flags=100480":      "ok Healthy",
		"zio pool=pods vdev=/dev/sdk1 error=5 type=2 offset=8192 size=4096 flags=180880": "ok Healthy",
	} {
		h := hosttest.New(t)
		h.Log(slices.Repeat([]string{line}, 9)...)
		checktest.Want(t, errorsBench(t, h, "zfs", "0:50", "tank/kubelet").Probe(), want)
	}
}

func TestAMountedZFSSnapshotIsInItsPool(t *testing.T) {
	h := hosttest.New(t)
	h.Log("zio pool=tank vdev=/dev/sda1 error=5 type=1 offset=8192 size=4096 flags=180880")
	checktest.Want(t, errorsBench(t, h, "zfs", "0:50", "tank@monday").Probe(), warned)
}
