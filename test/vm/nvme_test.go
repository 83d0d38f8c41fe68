//go:build e2e

package vm

import (
	"testing"
	"time"

	"github.com/taintd/taintd/internal/testing/vm"
)

var (
	oneNVMe = vm.Machine{Devices: []string{"nvme,id=nvme0,serial=a,drive=disk0"}}

	// Most datacentre drives are one controller in a subsystem, with a shared namespace.
	nvmeSubsystem = vm.Machine{Devices: []string{
		"nvme-subsys,id=subsystem,nqn=subsystem",
		"nvme,id=nvme0,serial=a,subsys=subsystem",
		"nvme-ns,drive=disk0,nsid=1,shared=on",
	}}

	dualPortNVMe = vm.Machine{Devices: []string{
		"nvme-subsys,id=subsystem,nqn=subsystem",
		"nvme,serial=a,subsys=subsystem",
		"nvme,serial=a,subsys=subsystem",
		"nvme-ns,drive=disk0,nsid=1,shared=on",
	}}
)

// These are the bits of the critical warning in an NVMe drive's health log.
const (
	spareLow = 1 << iota
	temperatureOutOfRange
	reliabilityDegraded
	mediaReadOnly
	backupMemoryFailed
)

func mountNVMe(g *vm.Guest, mountOptions ...string) {
	g.Run("modprobe nvme")
	g.MountKubeletDir("/dev/nvme0n1", mountOptions...)
}

// mountDualPortNVMe waits for both paths. The disk is named after the controller that answered first.
func mountDualPortNVMe(g *vm.Guest) {
	g.Run("modprobe nvme")
	g.Await("both paths", func() bool { return g.Try("test -b /dev/nvme?n1; ls -d /sys/block/nvme?c0n1 /sys/block/nvme?c1n1") })
	g.MountKubeletDir(g.Run("echo /dev/nvme?n1"))
}

// disguiseModel hides QEMU's name for a drive, since taintd does not ask a virtual disk for its health.
func disguiseModel(g *vm.Guest, modelFile string) {
	g.WriteFile("/tmp/model", "ACME DC-3840 NVMe\n")
	g.Run("mount --bind /tmp/model " + modelFile)
}

func setCriticalWarning(g *vm.Guest, bits int) {
	g.QMP("qom-set", vm.Args{"path": "/machine/peripheral/nvme0", "property": "smart_critical_warning", "value": bits})
}

func TestNVMeErrors(t *testing.T) {
	vm.Run(t, oneNVMe, func(t *testing.T, g *vm.Guest) {
		mountNVMe(g, "errors=remount-ro")
		agent := startHealthyAgent(t, g)

		g.FailReadsOn("disk0", 1)
		agent.AwaitFinding("disk.errors", "warning IOErrors")

		g.FailReadsOn("disk0", 5)
		agent.AwaitFinding("disk.errors", "critical IOErrors").Want("disk.writable", "ok")

		g.BreakDisk("disk0", vm.Writes)
		g.FailWrites(3)
		agent.AwaitFinding("disk.writable", "fatal").WantNot("disk.errors", "critical FilesystemCorrupt")
	})
}

// A pod's one write fails. The agent's own writes during the outage must not make that critical.
func TestBriefOutage(t *testing.T) {
	const outage = 2 * time.Second
	vm.Run(t, oneNVMe, func(t *testing.T, g *vm.Guest) {
		// A commit of the journal during the outage would end the filesystem.
		mountNVMe(g, "commit=600")
		agent := startHealthyAgent(t, g)

		// The agent's own fsync commits too, once its data is written. So the outage must not begin within one.
		worker := findWorker(g)
		g.Run("kill -STOP " + worker)
		g.Await("the worker to stop", func() bool { return g.Run("grep -Ls stopped /proc/"+worker+"/task/*/status || true") == "" })
		g.BreakDisk("disk0", vm.Writes)
		g.Run("kill -CONT " + worker)
		g.Fail("dd if=/dev/zero of=" + vm.DataFile + " bs=4k count=1 conv=notrunc oflag=direct")
		time.Sleep(outage)
		g.MendDisk("disk0")

		agent.AwaitRound("disk.writable")
		agent.AwaitFinding("disk.writable", "ok").Want("disk.errors", "warning IOErrors")
	})
}

func TestNVMeHealthWarnings(t *testing.T) {
	warnings := []struct {
		bits int
		want string
	}{
		{bits: spareLow, want: "warning LowSpare"},
		{bits: temperatureOutOfRange, want: "warning DiskTemperature"},
		{bits: reliabilityDegraded, want: "critical DiskFailing"},
		{bits: mediaReadOnly, want: "critical DiskFailing"},
		{bits: backupMemoryFailed, want: "critical DiskFailing"},
	}
	vm.Run(t, oneNVMe, func(_ *testing.T, g *vm.Guest) {
		mountNVMe(g)
		verdict := g.Check()
		verdict.WantOverall("ok")
		verdict.Want("disk.smart", "skipped VirtualDisk")

		disguiseModel(g, "/sys/class/nvme/nvme0/model")
		g.Check().Want("disk.smart", "ok")

		for _, warning := range warnings {
			setCriticalWarning(g, warning.bits)
			g.Check().Want("disk.smart", warning.want)
		}
		g.Replay().Want("disk.smart", "critical DiskFailing")
	})
}

func TestNVMeSubsystem(t *testing.T) {
	vm.Run(t, nvmeSubsystem, func(_ *testing.T, g *vm.Guest) {
		mountNVMe(g)
		disguiseModel(g, "/sys/block/nvme0n1/device/model")
		verdict := g.Check()
		verdict.WantOverall("ok")
		verdict.Want("disk.smart", "ok")

		g.FailReadsOn("disk0", 6)
		setCriticalWarning(g, reliabilityDegraded)
		verdict = g.Check()
		verdict.Want("disk.errors", "critical IOErrors")
		verdict.Want("disk.smart", "critical DiskFailing")
	})
}

// No other path can make up for a bad block, though the kernel names only the path.
func TestNVMeMultipathBadBlocks(t *testing.T) {
	vm.Run(t, dualPortNVMe, func(_ *testing.T, g *vm.Guest) {
		mountDualPortNVMe(g)
		g.Check().WantOverall("ok")

		g.FailReadsOn("disk0", 8)
		g.Check().Want("disk.errors", "critical IOErrors")
	})
}

func TestNVMeMultipathLosesPaths(t *testing.T) {
	vm.Run(t, dualPortNVMe, func(t *testing.T, g *vm.Guest) {
		mountDualPortNVMe(g)
		agent := startHealthyAgent(t, g)

		g.WriteFile("/sys/class/nvme/nvme0/device/remove", "1")
		g.Read(3)
		g.Write(3)
		g.Check().WantOverall("ok")

		g.WriteFile("/sys/class/nvme/nvme1/device/remove", "1")
		g.FailReads(3)
		g.FailWrites(3)
		agent.AwaitFinding("disk.writable", "fatal")
		g.Check().Want("disk.writable", "fatal")
	})
}

// Nothing but the agent writes to the drive, so only it can notice.
func TestNVMeHotRemoval(t *testing.T) {
	machine := vm.Machine{Devices: []string{
		"pcie-root-port,id=drive-port,chassis=1",
		"nvme,id=nvme0,bus=drive-port,serial=a,drive=disk0",
	}}
	vm.Run(t, machine, func(t *testing.T, g *vm.Guest) {
		mountNVMe(g)
		agent := startHealthyAgent(t, g)

		g.QMP("device_del", vm.Args{"id": "nvme0"})
		g.Await("the drive to go", func() bool { return g.Try("test ! -e /sys/block/nvme0n1") })
		agent.AwaitFinding("disk.writable", "fatal")
		g.Check().Want("disk.writable", "fatal")
	})
}

func TestNVMeRecoversFromATimeout(t *testing.T) {
	vm.Run(t, oneNVMe, func(_ *testing.T, g *vm.Guest) {
		mountNVMe(g)
		g.Check().WantOverall("ok")

		g.WriteFile("/sys/block/nvme0n1/queue/io_timeout", "2000")
		stallReadsUntil(g, "nvme0", "reset controller")
		g.WriteFile("/sys/block/nvme0n1/queue/io_timeout", "30000")
		g.AwaitFile("/sys/class/nvme/nvme0/state", "live")

		verdict := g.Check()
		verdict.Want("disk.errors", "warning IOErrors")
		verdict.Want("disk.writable", "ok")
	})
}

// The controller falls off the bus. Linux 6.1 then fails its writes, and on 6.12 they hang.
func TestNVMeControllerDies(t *testing.T) {
	const memoryWindowRegister = 0x20
	machine := vm.Machine{Devices: []string{
		"pcie-root-port,id=drive-port,chassis=1,addr=10",
		"nvme-subsys,id=subsystem,nqn=subsystem",
		"nvme,bus=drive-port,serial=a,subsys=subsystem",
		"nvme-ns,drive=disk0,nsid=1,shared=on",
	}}
	vm.Run(t, machine, func(t *testing.T, g *vm.Guest) {
		mountNVMe(g)
		agent := startHealthyAgent(t, g)
		agent.SetCheck("disk.latency", "hung", "10s")

		// With its base above its limit, the root port forwards nothing to the controller's registers.
		g.WriteFile("/sys/block/nvme0c0n1/queue/io_timeout", "2000")
		g.WritePCIConfig("0000:00:10.0", memoryWindowRegister, 0xf0, 0xff, 0x00, 0x00)
		g.Start(vm.WriteScript(0))
		g.AwaitKernelLog("Removing after probe failure|Disabling device after reset failure")

		agent.AwaitFinding("disk.errors", "critical DeviceRemoved")
		agent.AwaitFinding("disk.writable", "fatal")
	})
}

// stallReadsUntil slows a device so much that reads time out, until the kernel logs a line.
func stallReadsUntil(g *vm.Guest, deviceID, kernelLine string) {
	g.ThrottleDisk(deviceID, 600)
	// The first read uses up the allowance, and the second waits for it.
	reads := g.Start(vm.ReadScript(0) + "; " + vm.ReadScript(1))
	g.AwaitKernelLog(kernelLine)
	g.ThrottleDisk(deviceID, 0)
	_, _ = reads.Wait() // The kernel may retry the read, or fail it.
}
