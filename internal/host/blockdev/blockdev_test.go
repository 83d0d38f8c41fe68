package blockdev

import (
	"errors"
	"fmt"
	"testing"

	"github.com/taintd/taintd/internal/host/blocking"
	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/testing/hosttest"
)

func TestFollow(t *testing.T) {
	h := hosttest.New(t).Server()
	h.Block("virtual/block/dm-5", "253:5", "md127")
	h.Write("sys/block/dm-5/dm/name", "crypt\n")
	h.Block("virtual/block/md127/md127p1", "259:9")
	h.Block("virtual/block/dm-6", "253:6", "sdk")
	h.Write("sys/block/dm-6/dm/uuid", "mpath-3600\n")
	h.Block("virtual/nvme-subsystem/nvme-subsys4/nvme4n1", "259:4")
	h.Mkdir("sys/devices/virtual/nvme-subsystem/nvme-subsys4/nvme7/nvme4c7n1")
	h.Block("virtual/nvme-subsystem/nvme-subsys5/nvme5n1", "259:5")
	h.Mkdir("sys/devices/virtual/nvme-subsystem/nvme-subsys5/nvme5")
	h.Mkdir("sys/devices/virtual/nvme-subsystem/nvme-subsys5/nvme6")

	const mirror = "md127 sda1 sda ata1 0:0:0:0 sdb1 sdb ata2 1:0:0:0"
	for name, c := range map[string]struct{ device, fsType, source, want string }{
		"a partition":        {"259:2", "ext4", "/dev/root", "[nvme1n1p2 nvme1n1 nvme1] 1 []"},
		"dm on md":           {"253:5", "xfs", "/dev/mapper/crypt", "[dm-5 " + mirror + "] 2 [md127]"},
		"a partition of md":  {"259:9", "xfs", "/dev/md127p1", "[md127p1 " + mirror + "] 2 [md127]"},
		"btrfs on two":       {"0:44", "btrfs", "/dev/sde1", "[sdd1 sdd ata4 3:0:0:0 sde1 sde ata5 4:0:0:0] 2 []"},
		"btrfs on dm":        {"0:45", "btrfs", "/dev/mapper/crypt", "[dm-5 " + mirror + "] 2 [md127]"},
		"dm-multipath":       {"253:6", "ext4", "/dev/mapper/mpatha", "[dm-6] 0 []"},
		"an NVMe subsystem":  {"259:4", "ext4", "/dev/nvme4n1", "[nvme4n1 nvme7 nvme4c7n1] 1 []"},
		"NVMe multipath":     {"259:5", "ext4", "/dev/nvme5n1", "[nvme5n1] 1 []"},
		"no block device":    {"0:46", "tmpfs", "/dev/sda1", "[] 0 []"},
		"a device that left": {"259:77", "ext4", "/dev/nvme9n1p3", "[nvme9n1p3 nvme9n1 nvme9] 0 [] and an error"},
	} {
		stack, err := Follow(h.Root, mounts.Mount{Device: c.device, Type: c.fsType, Source: c.source})
		got := fmt.Sprint(stack.Names, len(stack.Disks), stack.Arrays)
		if err != nil {
			got += " and an error"
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestADeviceThatMayBeMultipathHasNoPathsInItsStack(t *testing.T) {
	h := hosttest.New(t).Server()
	h.Block("virtual/block/dm-6", "253:6", "sda")
	hosttest.BlockReads(t, h.Path("sys/block/dm-6/dm/uuid"))
	stack, err := Follow(h.Root, mounts.Mount{Device: "253:6", Type: "ext4", Source: "/dev/mapper/mpatha"})
	if !errors.Is(err, blocking.ErrBlocked) || fmt.Sprint(stack.Names) != "[dm-6]" {
		t.Errorf("got %v, and the error %v", stack.Names, err)
	}
}

func TestWhatEachDeviceDependsOn(t *testing.T) {
	h := hosttest.New(t).Server()
	// A subsystem's disk is virtual, and only its controller is on the PCI bus.
	const controller = "pci0000:40/0000:40:01.0/0000:41:00.0/nvme/nvme7"
	h.Block("virtual/nvme-subsystem/nvme-subsys4/nvme4n1", "259:4")
	h.Mkdir("sys/devices/" + controller + "/nvme4c7n1")
	h.Symlink("sys/devices/virtual/nvme-subsystem/nvme-subsys4/nvme7", "../../../"+controller)

	for device, want := range map[string]string{
		"253:2": "map[dm-2:[sdc1] sdc:[0000:00:17.0 ata3 host2 target2:0:0 2:0:0:0] sdc1:[sdc]]",
		"259:4": "map[nvme4n1:[nvme7 nvme4c7n1 0000:40:01.0 0000:41:00.0]]",
	} {
		stack, err := Follow(h.Root, mounts.Mount{Device: device, Type: "xfs"})
		if got := fmt.Sprint(stack.Lower); got != want || err != nil {
			t.Errorf("%s: got %s and %v, want %s", device, got, err, want)
		}
	}
}

func TestARAID10WithFarCopiesIsTrustedWithOneLoss(t *testing.T) {
	const twoFarCopies = 0x201
	redundancy := newRedundancy("raid10", twoFarCopies, []string{"sda", "sdb", "sdc", "sdd"})
	if !redundancy.Survives([]string{"sdb"}) || redundancy.Survives([]string{"sdb", "sdc"}) {
		t.Errorf("got %+v", redundancy)
	}
}
