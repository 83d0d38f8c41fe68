package disk_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/host/blockdev"
	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
)

func TestMain(m *testing.M) { checktest.Main(m) }

const (
	kubelet = "/var/lib/kubelet"
	images  = "/var/lib/containerd"
	logs    = "/var/log/pods"
	etcd    = "/var/lib/etcd"

	warned  = "warning IOErrors"
	failing = "critical IOErrors"
	damaged = "critical FilesystemCorrupt"
	gone    = "critical DeviceRemoved"

	memberGone = "warning DeviceRemoved"
	onRecord   = "warning ErrorsRecorded"
)

// kernelLines are in the kernel's formats, old and new, with invented values.
// They are about the devices of hosttest's Server.
var kernelLines = []struct{ path, want, line string }{
	{logs, warned, "end_request: I/O error, dev sdb, sector 81"},
	{logs, warned, "print_req_error: critical target error, dev sda, sector 82"},
	{images, warned, "blk_update_request: critical medium error, dev sdc, sector 83 op 0x0:(READ) flags 0x0 phys_seg 4 prio class 0"},
	{kubelet, warned, "I/O error, dev nvme1n1, sector 84 op 0x1:(WRITE) flags 0x800 phys_seg 1 prio class 2"},
	{kubelet, warned, "timeout error, dev nvme1n1, sector 85 op 0x1:(WRITE) flags 0x800 phys_seg 1 prio class 2"},
	{etcd, warned, "device offline error, dev sde, sector 86 op 0x1:(WRITE) flags 0x0 phys_seg 1 prio class 2"},
	{images, warned, "Buffer I/O error on dev dm-2, logical block 87, async page read"},
	{logs, warned, "Buffer I/O error on device md127, logical block 88"},
	{logs, warned, "EXT4-fs warning (device md127): ext4_end_bio:342: I/O error 10 writing to inode 12 starting block 89)"},
	{logs, warned, "EXT4-fs (md127): I/O error while writing superblock"},
	{logs, warned, "Aborting journal on device md127-8."},
	{logs, warned, "EXT4-fs error (device md127): ext4_journal_check_start:84: comm etcd: Detected aborted journal"},
	{logs, warned, "EXT4-fs error (device md127) in ext4_reserve_inode_write:5781: Journal has aborted"},
	{logs, warned, "EXT4-fs error (device md127): __ext4_new_inode:1359: inode #14: comm etcd: mark_inode_dirty error"},
	{logs, warned, "EXT4-fs error (device md127): ext4_xattr_delete_inode:2966: inode #14: comm etcd: mark inode dirty (error -30)"},
	{logs, warned, "EXT4-fs error (device md127): ext4_evict_inode:291: comm etcd: couldn't truncate inode 14 (err -30)"},
	{logs, warned, "EXT4-fs error (device md127): ext4_xattr_delete_inode:2890: inode #14: comm etcd: ensure credits (error -30)"},
	{logs, warned, "EXT4-fs error (device md127): ext4_xattr_delete_inode:2906: inode #14: comm etcd: write access (error -30)"},
	{logs, warned, "EXT4-fs error (device md127): __ext4_forget:313: comm etcd: error -30 when attempting revoke"},
	{logs, warned, "EXT4-fs error (device md127): ext4_write_inode:5426: inode #14: block 73: comm etcd: IO error syncing inode"},
	{logs, warned, "EXT4-fs error (device md127): __ext4_handle_dirty_metadata:390: inode #14: block 73: comm etcd: IO error syncing itable block"},
	{logs, warned, "EXT4-fs error (device md127): ext4_discard_preallocations:5146: comm etcd: Error -5 reading block bitmap for 7"},
	{logs, warned, "EXT4-fs error (device md127): ext4_discard_preallocations:5138: comm etcd: Error -5 loading buddy information for 7"},
	{logs, warned, "EXT4-fs error (device md127): empty_inline_dir:1890: inode #14: comm etcd: error -5 getting inode 14 block"},
	{logs, warned, "EXT4-fs error (device md127): ext4_get_max_inline_size:116: inode #14: comm etcd: can't get inode location 14"},
	{logs, warned, "EXT4-fs error (device md127): kmmpd:185: comm kmmpd-md127: Error writing to MMP block"},
	{logs, warned, "EXT4-fs error (device md127): kmmpd:208: comm kmmpd-md127: error reading MMP data: -5"},
	{logs, warned, "EXT4-fs error (device md127): ext4_put_super:1305: comm umount: Couldn't clean up the journal"},
	{kubelet, warned, "EXT4-fs error (device nvme1n1p2): ext4_find_entry:1455: inode #90: comm kube let: reading directory lblock 0"},
	{kubelet, warned, "EXT4-fs (nvme1n1p2): Remounting filesystem read-only"},
	{images, warned, `XFS (dm-2): metadata I/O error in "xfs_imap_to_bp+0x5c/0x70 [xfs]" at daddr 0x91 len 32 error 5`},
	{images, warned, "XFS (dm-2): log I/O error -5"},
	{images, warned, "XFS (dm-2): Log I/O Error Detected. Shutting down filesystem"},
	{images, warned, "XFS (dm-2): Metadata I/O Error (0x1) detected at xfs_trans_read_buf_map+0x1d/0x2f (fs/xfs/xfs_trans_buf.c:296).  Shutting down filesystem."},
	{images, warned, "XFS (dm-2): Filesystem has been shut down due to log error (0x2)."},
	{etcd, warned, "BTRFS error (device sdd1): bdev /dev/sde1 errs: wr 1, rd 0, flush 0, corrupt 0, gen 0"},
	{etcd, warned, "BTRFS info (device sde1: state EA): forced readonly"},
	{etcd, warned, "BTRFS warning (device sdd1 state M): csum failed root 5 ino 92 off 0 csum 0x1 expected csum 0x2 mirror 1"},
	{kubelet, warned, "nvme nvme1: I/O 93 QID 2 timeout, reset controller"},
	{kubelet, warned, "nvme nvme1: I/O tag 94 (105e) opcode 0x2 (Read) QID 4 timeout, reset controller"},
	{kubelet, warned, "nvme nvme1: I/O tag 8 (0008) QID 0 timeout, disable controller"},
	{kubelet, warned, "nvme nvme1: controller is down; will reset: CSTS=0x3, PCI_STATUS=0x2010"},
	{images, warned, "ata3: hard resetting link"},
	{kubelet, warned, "nvme nvme1: resetting controller due to AER"},
	{kubelet, warned, "nvme1n1: I/O Cmd(0x2) @ LBA 640, 8 blocks, I/O Error (sct 0x2 / sc 0x81) DNR "},
	{kubelet, warned, "nvme1n1: Write(0x1) @ LBA 648, 8 blocks, Internal Error (sct 0x0 / sc 0x6) "},
	{images, warned, "sd 2:0:0:0: attempting task abort!scmd(0x000000001f2e3d4c), outstanding for 30100 ms & timeout 30000 ms"},
	{images, warned, "sd 2:0:0:0: attempting task abort! scmd(0x000000001f2e3d4c) tm_dev_handle 0x9"},
	{images, warned, "sd 2:0:0:0: Attempting Device(lun) Reset! scmd(000000001f2e3d4c)"},
	{images, warned, "sd 2:0:0:0: [sdc] tag#71 OCR is requested due to IO timeout!!"},
	{images, warned, "sd 2:0:0:0: [sdc] tag#4 uas_eh_abort_handler 0 uas-tag 2 inflight: CMD IN "},
	{images, warned, "sd 2:0:0:0: [sdc] tag#9 task abort on host 2, 000000001f2e3d4c"},
	{images, warned, "sd 2:0:0:0: [sdc] tag#9 abort"},
	{images, warned, "scsi target2:0:0: attempting target reset! scmd(0x000000001f2e3d4c)"},
	{images, warned, "scsi host2: uas_eh_device_reset_handler start"},
	{images, warned, "smartpqi 0000:5c:00.0: resetting scsi 2:0:0:0 due to cmd 0x2a"},
	{images, warned, "hpsa 0000:5c:00.0: scsi 2:0:0:0: resetting logical  Direct-Access     HP       LOGICAL VOLUME   RAID-1(+0) SSDSmartPathCap- En- Exp=1"},
	{logs, warned, `md/raid1:md127: Disk failure on sdb1, disabling device.\x0amd/raid1:md127: Operation continuing on 1 devices.`},
	{logs, warned, "md/raid10:md127: sda1: rescheduling sector 700"},
	{logs, warned, "md/raid1:md127: sda1: unrecoverable I/O read error for block 701"},
	{logs, warned, "md/raid:md127: read error not correctable (sector 702 on sdb1)."},
	{images, warned, "md/raid1:mdX: sdc1: unrecoverable I/O read error for block 703"},
	{images, warned, "XFS (dm-2): writeback error on sector 704"},
	{images, warned, "dm-2: writeback error on inode 705, offset 0, sector 706"},
	{images, warned, "XFS (dm-2): page discard on page 000000001f2e3d4c, inode 0x85, pos 4096."},
	{logs, warned, "EXT4-fs (md127): Delayed block allocation failed for inode 707 at logical offset 0 with max blocks 2 with error 5"},
	{logs, warned, `EXT4-fs (md127): This should not happen!! Data will be lost\x0a`},
	{logs, warned, "EXT4-fs (md127): failed to convert unwritten extents to written extents -- potential data loss!  (inode 708, error -5)"},
	{logs, warned, "EXT4-fs warning (device md127): htree_dirblock_to_tree:1083: inode #13: lblock 0: comm ls: error -5 reading directory block"},
	{logs, warned, "JBD2: Detected IO errors while flushing file data on md127-8"},
	{logs, warned, "JBD2: Error -5 detected when updating journal superblock for md127-8."},
	{etcd, warned, "BTRFS error (device sdd1): bdev /dev/mapper/vault errs: wr 0, rd 4, flush 0, corrupt 0, gen 0"},
	{etcd, warned, "BTRFS error (device sdd1): bad tree block start, mirror 1 want 709 have 0"},
	{etcd, warned, "BTRFS warning (device sdd1): sdd1 checksum verify failed on 710 wanted 1A found 2B level 0"},
	{etcd, warned, "BTRFS warning (device sdd1): lost super block write due to IO error on /dev/sde1 (-5)"},
	{kubelet, warned, "pcieport 0000:00:1d.0: AER: device recovery failed"},
	{kubelet, warned, "nvme 0000:3d:00.0: AER: Device recovery failed"},

	{logs, onRecord, "EXT4-fs (md127): error count since last fsck: 3"},

	{kubelet, damaged, "EXT4-fs error (device nvme1n1p2): ext4_lookup:1855: inode #95: comm ls: deleted inode referenced: 96"},
	{logs, damaged, "EXT4-fs error (device md127): ext4_mb_generate_buddy:1220: group 97, block bitmap and bg descriptor inconsistent: 1 vs 2 free clusters"},
	{logs, damaged, "EXT4-fs error (device md127): ext4_evict_inode:291: comm rm: couldn't truncate inode 14 (err -5)"},
	{logs, damaged, "EXT4-fs error (device md127): ext4_discard_preallocations:5146: comm etcd: Error -74 reading block bitmap for 7"},
	{logs, damaged, "EXT4-fs error (device md127) in ext4_free_inode:362: Filesystem failed CRC"},
	{images, damaged, "XFS (dm-2): Corruption detected. Unmount and run xfs_repair"},
	{images, damaged, "XFS (dm-2): Internal error bno + len > gtbno at line 1980 of file fs/xfs/libxfs/xfs_alloc.c.  Caller xfs_free_ag_extent+0x3f/0x7d [xfs]"},
	{images, damaged, "XFS (dm-2): Metadata CRC error detected at xfs_agi_read_verify+0xd0/0x110 [xfs], xfs_agi block 0x98"},
	{images, damaged, "XFS (dm-2): Corruption of in-memory data (0x8) detected at xfs_defer_finish_noroll+0x29/0x4b (fs/xfs/libxfs/xfs_defer.c:573).  Shutting down filesystem."},
	{etcd, damaged, "BTRFS critical (device sdd1): corrupt leaf: root=2 block=99 slot=3, bad key order"},
	{etcd, damaged, "BTRFS: error (device sdd1 state A) in btrfs_run_delayed_refs:2207: errno=-117 Filesystem corrupted"},
	{etcd, damaged, "BTRFS critical (device sdd1): corrupted node, root=258 block=711 owner mismatch, have 3 expect 258"},
	{etcd, damaged, "BTRFS error (device sdd1): block=712 write time tree block corruption detected"},
	{etcd, damaged, "BTRFS error (device sdd1): read time tree block corruption detected on logical 713 mirror 1"},
	{etcd, damaged, "BTRFS error (device sdd1): tree first key mismatch detected, bytenr=714 parent_transid=9 key expected=(1,2,3) has=(4,5,6)"},
	{etcd, damaged, "BTRFS error (device sdd1): unable to find ref byte nr 715 parent 0 root 5  owner 1 offset 0"},
	{etcd, damaged, "BTRFS critical (device sdd1): unable to find logical 716 length 4096"},
	{etcd, warned, "BTRFS error (device sdd1): scrub: unable to fixup (regular) error at logical 717 on dev /dev/sdd1 physical 718"},
	{logs, damaged, "EXT4-fs (md127): Delayed block allocation failed for inode 719 at logical offset 0 with max blocks 2 with error 117"},

	{kubelet, gone, "nvme nvme1: Removing after probe failure status: -12"},
	{kubelet, gone, "nvme nvme1: Disabling device after reset failure: -4"},
	{kubelet, gone, "block nvme1n1: no available path - failing I/O"},
	{logs, gone, "sd 1:0:0:0: Device offlined - not ready after error recovery"},
	{images, gone, "sd 2:0:0:0: [sdc] rejecting I/O to offline device"},
	{etcd, gone, "ata5.00: disable device"},
	{kubelet, gone, "nvme nvme1: failure state error detected, request disconnect"},
	{logs, gone, "md/raid0md127: Disk failure on sda1 detected, failing array."},
	{logs, gone, "md: md127: raid0 array has a missing/failed member"},
	{logs, gone, "md/raid:md127: Cannot continue operation (2/3 failed)."},
	{logs, gone, `md/raid1:md127: Disk failure on sdb1, disabling device.\x0amd/raid1:md127: Operation continuing on 0 devices.`},

	{line: "BTRFS info (device sdd1): bdev /dev/sde1 errs: wr 12, rd 0, flush 0, corrupt 7, gen 0"},
	{line: "BTRFS info (device sdd1): bdev /dev/mapper/vault errs: wr 12, rd 0, flush 0, corrupt 7, gen 0"},
	{line: "BTRFS error (device sdk): bdev /dev/sdk errs: wr 1, rd 0, flush 0, corrupt 0, gen 0"},
	{line: "BTRFS critical (device sdk): corrupted node, root=258 block=711 owner mismatch, have 3 expect 258"},
	{line: "nvme1n1: I/O Cmd(0x2) @ LBA 640, 8 blocks, I/O Error (sct 0x3 / sc 0x71) "},
	{line: "nvme1n1: Dataset Management(0x9) @ LBA 640, 8 blocks, Internal Error (sct 0x0 / sc 0x6) "},
	{line: "nvme1: Get Log Page(0x2), Invalid Field in Command (sct 0x0 / sc 0x2) DNR "},
	{line: "nvme1n2: I/O Cmd(0x2) @ LBA 640, 8 blocks, I/O Error (sct 0x2 / sc 0x81) DNR "},
	{line: "nvme nvme1: I/O 20 (Read) QID 3 timeout, aborting"},
	{line: "sd 7:0:0:2: attempting device reset! scmd(0x000000001f2e3d4c)"},
	{line: "scsi target7:0:0: attempting target reset! scmd(0x000000001f2e3d4c)"},
	{line: "megaraid_sas 0000:5c:00.0: resetting fusion adapter scsi7."},
	{line: "md/raid1:md9: Disk failure on sdk, disabling device."},
	{line: "md/raid:md9: Cannot continue operation (2/3 failed)."},
	{line: "md/raid1:mdX: sdk: unrecoverable I/O read error for block 703"},
	{line: "sdk: writeback error on inode 705, offset 0, sector 706"},
	{line: "EXT4-fs (sdk): This should not happen!! Data will be lost"},
	{line: "EXT4-fs (sdk): error count since last fsck: 3"},
	{line: "pcieport 0000:00:1c.0: AER: device recovery failed"},
	{line: "pcieport 0000:00:1d.0: AER: device recovery successful"},
	{line: "pcieport 0000:00:1d.0: AER: Uncorrected (Fatal) error received: 0000:3d:00.0"},

	{line: "I/O error, dev sdk, sector 1 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2"},
	{line: "I/O error, dev sdab, sector 1 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2"},
	{line: "I/O error, dev nvme1n10, sector 1 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2"},
	{line: "operation not supported error, dev sda, sector 1 op 0x9:(WRITE_ZEROES) flags 0x800 phys_seg 0 prio class 2"},
	{line: "critical target error, dev sda, sector 1 op 0x3:(DISCARD) flags 0x0 phys_seg 1 prio class 2"},
	{line: "EXT4-fs (sda2): Remounting filesystem read-only"},
	{line: "EXT4-fs (dm-20): Remounting filesystem read-only"},
	{line: "EXT4-fs error (device sdk): ext4_lookup:1855: inode #2: comm (device md127): deleted inode referenced: 9"},
	{line: "EXT4-fs error (device md127) in ext4_evict_inode:230: Out of memory"},
	{line: "EXT4-fs warning (device md127): ext4_dx_add_entry:2520: Directory (ino: 7) index full, reach max htree level :2"},
	{line: "XFS (sdk): Corruption detected. Unmount and run xfs_repair"},
	{line: "nvme nvme1: I/O tag 3 (0003) QID 1 timeout, completion polled"},
	{line: "nvme nvme0: I/O 93 QID 2 timeout, reset controller"},
	{line: "sd 7:0:0:2: Device offlined - not ready after error recovery"},
	{line: "sd 0:0:0:0: Power-on or device reset occurred"},
	{line: "audit: comm=I/O error, dev sda, sector 1"},
	{line: `x\x0aEXT4-fs (md127): Remounting filesystem read-only`},
}

func TestKernelLines(t *testing.T) {
	for _, c := range kernelLines {
		t.Run(c.line, func(t *testing.T) {
			t.Parallel()
			h := hosttest.New(t).Server()
			h.Log(c.line)
			want := ""
			if c.path != "" {
				want = "disk.errors " + c.path + " " + c.want
			}
			if got := checktest.Run(t, h, "").Trouble(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestAProcessNameCannotPassForAFault(t *testing.T) {
	h := hosttest.New(t).Server()
	for _, c := range kernelLines {
		for length := range 16 {
			name := c.line[:length]
			h.Log(name+" invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0",
				name+"[7]: segfault at 0 ip 1 sp 2 error 4 in "+c.line[length:]+"[400000+1000]",
				name+" (7): drop_caches: 3")
		}
	}
	if got := checktest.Run(t, h, "").Trouble(); got != "" {
		t.Error(got)
	}
}

func TestCountingAndRepair(t *testing.T) {
	const (
		request = "I/O error, dev sda, sector 8 op 0x1:(WRITE) flags 0x0 phys_seg 1 prio class 2"
		buffer  = "Buffer I/O error on device md127, logical block 1"
		reset   = "ata1: hard resetting link"
		corrupt = "EXT4-fs error (device md127): ext4_iget:5000: inode #3: comm ls: bad extra_isize"
		offline = "sd 0:0:0:0: rejecting I/O to offline device"
		mount   = "EXT4-fs (md127): mounted filesystem 0b5e r/w with ordered data mode. Quota mode: none."
		dirty   = "EXT4-fs (md127): warning: mounting fs with errors, running e2fsck is recommended"
	)
	times := func(n int, line string) []string { return slices.Repeat([]string{line}, n) }
	// Each group of lines is logged a minute after the one before.
	for name, c := range map[string]struct {
		groups       [][]string
		age          time.Duration
		config, want string
	}{
		"four errors":                      {groups: [][]string{times(4, request)}, want: warned},
		"five errors":                      {groups: [][]string{times(5, request)}, want: failing},
		"five errors over time":            {groups: slices.Repeat([][]string{{request}}, 5), want: failing},
		"one error told by every layer":    {groups: [][]string{append(times(10, buffer), request)}, want: warned},
		"one reset of many lines":          {groups: [][]string{times(6, reset)}, want: warned},
		"five resets":                      {groups: slices.Repeat([][]string{{reset}}, 5), want: failing},
		"errors outside the window":        {groups: [][]string{times(9, request)}, age: 11 * time.Minute},
		"a longer window":                  {groups: [][]string{times(9, request)}, age: 11 * time.Minute, config: "{window: 1h}", want: failing},
		"a higher threshold":               {groups: [][]string{times(300, request)}, config: "{critical: 301}", want: warned},
		"a threshold beyond the history":   {groups: [][]string{times(300, request)}, config: "{critical: 300}", want: failing},
		"old corruption stays":             {groups: [][]string{{corrupt}}, age: 20 * time.Hour, want: damaged},
		"lines from before the mount":      {groups: [][]string{{request, corrupt, offline, mount}}},
		"lines from after the mount":       {groups: [][]string{{mount, corrupt}}, want: damaged},
		"mounted again with no repair":     {groups: [][]string{{corrupt, dirty, mount}}, want: damaged},
		"repaired at the second try":       {groups: [][]string{{corrupt, dirty, mount, mount}}},
		"mounting another is no repair":    {groups: [][]string{{corrupt, strings.Replace(mount, "md127", "sdk", 1)}}, want: damaged},
		"a rebuild repairs a lost member":  {groups: [][]string{{request, offline, "md: md127: recovery done."}}},
		"a rebuild in newer words":         {groups: [][]string{{request, offline, "md: md127: recover done."}}},
		"a check is no rebuild":            {groups: [][]string{{offline, "md: md127: check done."}}, want: gone},
		"a rebuild repairs no corruption":  {groups: [][]string{{corrupt, "md: md127: recovery done."}}, want: damaged},
		"a flood about other devices":      {groups: [][]string{append([]string{corrupt}, times(3000, strings.Replace(request, "sda", "sdk", 1))...)}, want: damaged},
		"evict makes a latched one fatal":  {groups: [][]string{{corrupt}}, config: "{evict: true}", want: "fatal FilesystemCorrupt"},
		"maxStatus caps a latched one too": {groups: [][]string{{corrupt}}, config: "{maxStatus: warning}", want: "warning FilesystemCorrupt"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := hosttest.New(t).Server()
			for i, group := range c.groups {
				h.LogAgo(c.age+time.Duration(len(c.groups)-i)*time.Minute, group...)
			}
			if c.want == "" {
				c.want = "ok Healthy"
			}
			checktest.Want(t, checktest.Run(t, h, "checks:\n  disk.errors: "+c.config).Get(t, "disk.errors", logs), c.want)
		})
	}
}

func TestAnUnbrokenRunOfResets(t *testing.T) {
	h := hosttest.New(t).Server()
	for age := time.Minute; age > 0; age -= time.Second {
		h.LogAgo(age, "ata1: hard resetting link")
	}
	checktest.Want(t, checktest.Run(t, h, "").Get(t, "disk.errors", logs), failing)
}

func TestARebootIsNoRepairIfExt4SaysSo(t *testing.T) {
	h := hosttest.New(t)
	h.Log("EXT4-fs (sda1): warning: mounting fs with errors, running e2fsck is recommended", "EXT4-fs (sda1): mounted filesystem with ordered data mode")
	b := checktest.NewBench(t, "disk.errors", h, "")
	b.Volumes = []volumes.Volume{measured()}
	checktest.Want(t, b.Probe(), "ok Healthy")
	b.Held = "FilesystemCorrupt"
	checktest.Want(t, b.Probe(), damaged, "e2fsck")
}

func TestBlindToTheKernelLog(t *testing.T) {
	h := hosttest.New(t).Server()
	h.Remove("dev/kmsg")
	checktest.Want(t, checktest.Run(t, h, "").Get(t, "disk.errors", kubelet), "unknown KernelLogUnreadable", "dev/kmsg", "no such file")
}

func TestADeviceThatHasLeftSysfs(t *testing.T) {
	h := hosttest.New(t).Server()
	for _, path := range []string{"sys/dev/block/259:2", "sys/class/block/nvme1n1p2"} {
		h.Remove(path)
	}
	checktest.Want(t, checktest.Run(t, h, "").Get(t, "disk.errors", kubelet), "unknown DeviceUnknown", "nvme1n1p2")
	h.Log("nvme nvme1: Removing after probe failure status: -19")
	checktest.Want(t, checktest.Run(t, h, "").Get(t, "disk.errors", kubelet), gone)
}

func TestANameCountsOnlyWhileItsDeviceIsAMember(t *testing.T) {
	for _, c := range []struct {
		name          string
		before, after []string
		// The error is logged five minutes ago, and the members change at this age.
		changed time.Duration
		want    string
	}{
		{"left after the error", []string{"md0", "sda"}, []string{"md0"}, 4 * time.Minute, warned},
		{"left before the error", []string{"md0", "sda"}, []string{"md0"}, 6 * time.Minute, "ok Healthy"},
		{"joined after the error", []string{"md0"}, []string{"md0", "sda"}, 4 * time.Minute, "ok Healthy"},
		{"joined before the error", []string{"md0"}, []string{"md0", "sda"}, 6 * time.Minute, warned},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := hosttest.New(t)
			h.LogAgo(5*time.Minute, "I/O error, dev sda, sector 8")
			b := checktest.NewBench(t, "disk.errors", h, "")
			now, v := b.Now, measured()
			for i, names := range [][]string{c.before, c.after} {
				v.Stack = blockdev.Stack{Top: []string{"md0"}, Names: names}
				b.Now, b.Volumes = now-c.changed+time.Duration(i)*time.Second, []volumes.Volume{v}
				b.Probe()
			}
			b.Now = now
			checktest.Want(t, b.Probe(), c.want)
		})
	}
}

// measured returns a healthy volume of 1000Gi that is half full.
func measured() volumes.Volume {
	const path = "/data"
	return volumes.Volume{
		Path: path, Configured: true, Stat: volumes.Call{Ended: 1}, Write: volumes.Call{Ended: 1, Took: time.Millisecond},
		Usage: volumes.Usage{Bytes: 1000 << 30, FreeBytes: 500 << 30, Inodes: 1000, FreeInodes: 500},
		Mount: mounts.Mount{ID: 30, Device: "8:1", Point: path, Type: "ext4", Source: "/dev/sda1", Options: "rw", SuperOptions: "rw"},
		Stack: blockdev.Stack{Top: []string{"sda1"}, Names: []string{"sda1", "sda"}},
	}
}

func failed(op string, err error) error { return fmt.Errorf("%s: %w", op, err) }
