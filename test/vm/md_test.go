//go:build e2e

package vm

import (
	"testing"

	"github.com/taintd/taintd/internal/testing/vm"
)

const md0 = "/sys/block/md0/md"

// These limit a resync, in KiB a second. A slow one lasts for minutes.
const (
	slowSync = "50"
	fastSync = "999999"
)

var twoNVMe = vm.Machine{Devices: []string{"nvme,serial=a,drive=disk0", "nvme,serial=b,drive=disk1"}}

// createNVMeArray makes md0 of both drives.
func createNVMeArray(g *vm.Guest, module, options string) {
	g.Run("modprobe -a nvme " + module)
	g.AwaitDevices("/dev/nvme0n1", "/dev/nvme1n1")
	g.Runf("mdadm -q --create /dev/md0 --run -n 2 %s /dev/nvme0n1 /dev/nvme1n1", options)
}

// pullSecondNVMe removes the drive of disk1. The kernel numbers drives in the order in which they answer.
func pullSecondNVMe(g *vm.Guest) {
	g.Run("echo 1 >$(dirname $(grep -l ^b /sys/class/nvme/*/serial))/device/remove")
}

// setSyncSpeed applies to every array, those made later too.
func setSyncSpeed(g *vm.Guest, speed string) {
	g.WriteFile("/proc/sys/dev/raid/speed_limit_min", speed)
	g.WriteFile("/proc/sys/dev/raid/speed_limit_max", speed)
}

// tellArray writes to a file of md0. md refuses that for a moment whenever it looks for work.
func tellArray(g *vm.Guest, file, value string) {
	g.Await("md to take "+value+" in "+file, func() bool { return g.Try("echo " + value + " >" + md0 + "/" + file) })
}

// wantOnlyDegraded is the verdict on a mirror that has absorbed the loss of a leg.
func wantOnlyDegraded(t *testing.T, verdict vm.Verdict) {
	t.Helper()
	verdict.Want("disk.raid", "warning ArrayDegraded")
	verdict.Want("disk.writable", "ok")
	verdict.WantOverall("warning")
}

// Local SSDs in clouds are usually striped like this.
func TestRAID0LosesAMember(t *testing.T) {
	vm.Run(t, twoNVMe, func(t *testing.T, g *vm.Guest) {
		createNVMeArray(g, "raid0", "--level=0")
		g.MountKubeletDir("/dev/md0")
		agent := startHealthyAgent(t, g)

		// md notices only when a write goes to the missing member.
		pullSecondNVMe(g)
		g.Fail("dd if=/dev/zero of=/var/lib/kubelet/burst bs=1M count=2 conv=fsync")
		g.AwaitFile(md0+"/array_state", "broken")
		agent.AwaitFinding("disk.raid", "critical ArrayFailed")
		agent.AwaitFinding("disk.writable", "fatal")

		verdict := g.Check()
		verdict.Want("disk.raid", "critical ArrayFailed")
		verdict.Want("disk.writable", "fatal")
		g.Replay().Want("disk.raid", "critical ArrayFailed")
	})
}

func TestRAID1ResyncCheckAndRebuild(t *testing.T) {
	vm.Run(t, virtioDisks(2), func(t *testing.T, g *vm.Guest) {
		g.Run("modprobe raid1")
		setSyncSpeed(g, slowSync)
		g.Run("mdadm -q --create /dev/md0 --run --level=1 -n 2 --size=32M /dev/vdb /dev/vdc")
		g.MountKubeletDir("/dev/md0")
		agent := startHealthyAgent(t, g)
		agent.Verdict().Want("disk.raid", "ok")
		g.AwaitFile(md0+"/sync_action", "resync")
		setSyncSpeed(g, fastSync)
		g.AwaitFile(md0+"/sync_action", "idle")

		setSyncSpeed(g, slowSync)
		tellArray(g, "sync_action", "check")
		g.Check().WantOverall("ok")
		g.AwaitFile(md0+"/sync_action", "check")
		g.WriteFile(md0+"/sync_action", "idle")

		g.Run("mdadm -q /dev/md0 --fail /dev/vdc")
		g.Check().Want("disk.raid", "warning ArrayDegraded")

		g.Run("mdadm -q /dev/md0 --remove /dev/vdc --add /dev/vdc")
		g.AwaitFile(md0+"/sync_action", "recover")
		g.Check().Want("disk.raid", "warning ArrayDegraded")
		agent.AwaitFinding("disk.raid", "warning ArrayDegraded")

		setSyncSpeed(g, fastSync)
		g.AwaitFile(md0+"/degraded", "0")
		agent.AwaitOverall("ok")
	})
}

// The mirror is beneath dm-linear, as with LVM. It drops the drive, and the filesystem is unharmed.
func TestRAID1AbsorbsErrors(t *testing.T) {
	vm.Run(t, twoNVMe, func(t *testing.T, g *vm.Guest) {
		createNVMeArray(g, "raid1 dm_mod", "--level=1 --assume-clean --size=128M")
		g.Run("dmsetup create vg-kubelet --uuid LVM-kubelet --table '0 200000 linear /dev/md0 2048'")
		g.MountKubeletDir("/dev/mapper/vg-kubelet")
		g.Check().WantOverall("ok")

		// On a busy node the array is active, so the first write to fail is one of data, and many follow it.
		g.WriteFile(md0+"/safe_mode_delay", "600")
		g.Await("an active array", func() bool {
			g.Write(1)
			return g.Try("grep -q active " + md0 + "/array_state")
		})
		g.BreakDisk("disk1", vm.Reads, vm.Writes)
		// md tries a failed write again sector by sector, so this makes 512 errors.
		g.Run("dd if=/dev/zero of=/var/lib/kubelet/burst bs=64k count=4 conv=fsync")
		g.AwaitKernelLog("Disk failure on nvme")
		g.Write(2)
		g.AwaitFile(md0+"/degraded", "1")
		wantOnlyDegraded(t, g.Check())
	})
}

// A drive that is pulled stays in the array's list until it is removed by hand.
func TestRAID1LosesADrive(t *testing.T) {
	vm.Run(t, twoNVMe, func(t *testing.T, g *vm.Guest) {
		createNVMeArray(g, "raid1", "--level=1 --assume-clean --size=128M")
		g.MountKubeletDir("/dev/md0")

		pullSecondNVMe(g)
		g.Write(2)
		g.AwaitFile(md0+"/degraded", "1")
		wantOnlyDegraded(t, g.Check())

		// Nothing absorbs the errors of the last drive.
		g.FailReadsOn("disk0", 6)
		g.Check().Want("disk.errors", "critical IOErrors")
	})
}

func TestRAID5GrowsAndLosesTwoMembers(t *testing.T) {
	vm.Run(t, virtioDisks(4), func(_ *testing.T, g *vm.Guest) {
		g.Run("modprobe raid456")
		g.Run("mdadm -q --create /dev/md0 --run --assume-clean --level=5 -n 3 --chunk=64 --size=16M /dev/vdb /dev/vdc /dev/vdd")
		g.MountKubeletDir("/dev/md0")

		setSyncSpeed(g, slowSync)
		g.Run("mdadm -q /dev/md0 --add /dev/vde")
		tellArray(g, "raid_disks", "4")
		g.Await("the reshape", func() bool {
			return g.Try("cd " + md0 + "; grep -qx reshape sync_action || { echo reshape >sync_action; false; }")
		})
		g.Check().Want("disk.raid", "ok")
		g.AwaitFile(md0+"/sync_action", "reshape")
		setSyncSpeed(g, fastSync)
		g.AwaitFile(md0+"/sync_action", "idle")

		g.Run("mdadm -q /dev/md0 --fail /dev/vdb")
		g.Check().Want("disk.raid", "warning ArrayDegraded")

		g.BreakDisk("disk1", vm.Reads, vm.Writes)
		g.Try(vm.WriteScript(0))
		g.AwaitFile(md0+"/degraded", "2")
		g.Check().Want("disk.raid", "critical ArrayFailed")
	})
}
