//go:build e2e

package vm

import (
	"testing"

	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/internal/testing/vm"
)

const (
	poisonedTaint = "taintd.io/memory=UncorrectedError:NoSchedule"
	poisonFile    = "/sys/devices/system/memory/hard_offline_page"
	// hangLine is what the last step of hangNextShutdown prints.
	hangLine = "the shutdown hangs"
)

func TestRepairFromFaultToReturnToQuarantine(t *testing.T) {
	const (
		verify           = `verify: [{name: burn-in, exec: [sh, -c, "read </var/verdict; exit $REPLY"], timeout: 10m}]`
		verifyingTaint   = "taintd.io/memory=Verifying:NoSchedule"
		quarantinedTaint = "taintd.io/memory=Quarantined:NoSchedule"
	)
	vm.RunSystemd(t, func(t *testing.T, g *vm.Guest) {
		// The pipe is on the root disk, so that it is there when the program starts after the reboot.
		g.Run("mkfifo /var/verdict")
		h := newRepairHost(t, g, drainAndReboot+verify)
		h.addPod("web")
		h.addHeldPod()
		h.startService()

		t.Log("The fault taints the Node, and the drain waits for the disruption budget.")
		causeFault(g)
		h.awaitStage(repair.Draining, repair.DrainBlocked)
		h.node.Await(poisonedTaint)
		g.AwaitRepair("db", h.pods)
		rig.Contains(t, h.status().Drain.Pods[0].Message, "quorum")
		h.wantNoOtherRestart()

		t.Log("The last pod goes, and the host reboots.")
		h.allowDisruptions(1)
		h.wantRestart(vm.Orderly)
		if pods := h.pods(); pods != "" {
			t.Errorf("WRONG VERDICT: the host rebooted under the pods %q", pods)
		}
		h.awaitBoot()

		t.Log("The Node returns once its verification has passed.")
		h.awaitStage(repair.Verifying, repair.Running)
		h.node.Await(verifyingTaint)
		g.WriteFile("/var/verdict", "0\n")
		h.awaitReturn()
		wantHistory(t, h.node, "", poisonedTaint, verifyingTaint, "")

		t.Log("The fault returns, and outlasts a second reboot. That is the third strike.")
		poisonAtEveryBoot(g)
		causeFault(g)
		h.wantRestart(vm.Orderly)
		h.awaitBoot()
		status := h.awaitStage(repair.Quarantined, repair.TooManyStrikes)
		if status.Strikes != repair.DefaultStrikes {
			t.Errorf("WRONG VERDICT: there are %d strikes", status.Strikes)
		}
		h.node.Await(quarantinedTaint)
		wantHistory(t, h.node, "", poisonedTaint, verifyingTaint, "", poisonedTaint, quarantinedTaint)
		h.wantNoOtherRestart()
	})
}

// causeFault is poisonPage with no further step, since the guest may reboot at once.
func causeFault(g *vm.Guest) {
	g.WriteFile(poisonFile, freePage)
}

func poisonAtEveryBoot(g *vm.Guest) {
	g.WriteFile("/etc/systemd/system/poison.service", `[Unit]
Before=taintd.service
[Service]
Type=oneshot
ExecStart=/bin/sh -c 'echo `+freePage+` >`+poisonFile+`'
[Install]
WantedBy=multi-user.target
`)
	g.Run("systemctl enable --no-reload poison")
}

// hangNextShutdown gives systemd a last step that never ends. By then it has
// stopped every unit, and killed every process that it does not spare.
func hangNextShutdown(g *vm.Guest) {
	g.Run("mkdir /run/initramfs; cp /bin/busybox /run/initramfs")
	g.WriteFile("/run/initramfs/shutdown", "#!/busybox sh\necho "+hangLine+" >/dev/console\nexec /busybox sleep 3600\n")
	g.Run("chmod +x /run/initramfs/shutdown")
}

// wantForcedAfterHang waits for the end of the shutdown of hangNextShutdown, and for the Node's return.
func (h *repairHost) wantForcedAfterHang() {
	h.t.Helper()
	h.guest.Idle()
	h.wantRestart(vm.Forced)
	rig.Contains(h.t, h.guest.Console(), hangLine)
	h.awaitBoot()
	h.awaitReturn()
}

func TestRepairFromThePodWithAShutdownThatHangs(t *testing.T) {
	vm.RunSystemd(t, func(t *testing.T, g *vm.Guest) {
		h := newRepairHost(t, g, drainAndReboot)
		h.startPod()
		causeFault(g)
		h.wantRestart(vm.Orderly)
		h.awaitBoot()
		h.awaitReturn()

		hangNextShutdown(g)
		causeFault(g)
		h.wantForcedAfterHang()
	})
}

// The guest has no GPU. The Xid is a rehearsal, and a plain file stands in for the device node.
func TestRepairAfterARefusedResetWithAShutdownThatHangs(t *testing.T) {
	vm.RunSystemd(t, func(t *testing.T, g *vm.Guest) {
		h := newRepairHost(t, g, drainAndReboot+`reset: {exec: [sh, -c, "echo $TAINTD_SUBJECT is in use; exit 255"]}`)
		h.startService()
		holder := g.Run("sleep 3600 >/dev/nvidia0 & echo $!")
		hangNextShutdown(g)
		g.WriteFile("/dev/kmsg", "NVRM: Xid (PCI:0000:11:00): 74, NVLink: fatal error detected on link 3\n")

		h.awaitStage(repair.Repairing, repair.Rebooting)
		rig.Contains(t, h.actions(), "0000:11:00.0 is in use; a GPU is held open by sleep (PID "+holder+")")
		h.wantForcedAfterHang()
	})
}

func TestRepairWithAFrozenSystemd(t *testing.T) {
	vm.RunSystemd(t, func(t *testing.T, g *vm.Guest) {
		h := newRepairHost(t, g, drainAndReboot)
		h.startService()
		g.Run("kill -ABRT 1")
		g.AwaitKernelLog("Freezing execution")
		causeFault(g)

		h.awaitStage(repair.Repairing, repair.Rebooting)
		g.Idle()
		h.wantRestart(vm.Forced)
		h.awaitBoot()
		h.awaitReturn()
	})
}

// The agent's own executable, systemd's and the kubelet's directory are all on the disk that fails.
func TestRepairWithAFailedRootDisk(t *testing.T) {
	vm.RunSystemd(t, func(t *testing.T, g *vm.Guest) {
		// The pod holds the repair back until the kernel has forgotten all that it can.
		h := newRepairHost(t, g, drainAndReboot)
		h.addHeldPod()
		h.startService()

		g.BreakDisk(vm.RootDisk, vm.Reads, vm.Writes)
		h.awaitStage(repair.Draining, repair.DrainBlocked)
		g.WriteFile("/proc/sys/vm/drop_caches", "3")
		if _, err := g.TryReadFile("/etc/passwd"); err == nil {
			g.NotMade("the root disk can still be read")
		}
		h.allowDisruptions(1)

		g.Idle()
		h.wantRestart(vm.Forced)
		g.MendDisk(vm.RootDisk)
		h.awaitBoot()
		h.awaitReturn()
	})
}

func TestRepairFromThePodWithARootDiskThatHangs(t *testing.T) {
	repairWithARootDiskThatHangs(t, (*repairHost).startPod)
}

func TestRepairFromTheServiceWithARootDiskThatHangs(t *testing.T) {
	repairWithARootDiskThatHangs(t, func(h *repairHost) {
		h.startService()
		// On a host that has been up for days, starting the agent's executable writes its access time.
		h.guest.Run("touch -a -t 200001010000 /usr/local/bin/taintd")
	})
}

func repairWithARootDiskThatHangs(t *testing.T, startAgent func(*repairHost)) {
	vm.RunSystemd(t, func(t *testing.T, g *vm.Guest) {
		g.SetCheck("disk.latency", "hung", "20s")
		g.SetCheck("disk.latency", "remedy", "reboot")
		h := newRepairHost(t, g, drainAndReboot)
		startAgent(h)
		// No program can be relied on to end once the disk hangs.
		g.Start("sync; echo 3 >/proc/sys/vm/drop_caches; dmsetup suspend --nolockfs root")
		g.AwaitFile("/sys/block/dm-0/dm/suspended", "1")

		g.Idle()
		h.wantRestart(vm.Forced)
		g.SetCheck("disk.latency", "hung", "5m")
		h.awaitBoot()
		h.awaitReturn()
	})
}

func TestRepairRefusesToRebootFromAContainer(t *testing.T) {
	vm.RunSystemd(t, func(t *testing.T, g *vm.Guest) {
		h := newRepairHost(t, g, drainAndReboot)
		h.startService()
		g.Run("systemctl stop taintd")
		g.Start("unshare --pid --fork --mount-proc taintd run --node-name " + nodeName +
			" --config /etc/taintd/config.yaml --kubeconfig /etc/taintd/kubeconfig 2>/dev/ttyS1")
		causeFault(g)

		status := h.awaitStage(repair.Repairing, repair.RebootFailed)
		rig.Contains(t, status.Message, "PID 1 is that of a container")
		h.wantNoOtherRestart()
	})
}
