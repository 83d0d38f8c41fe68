//go:build e2e

package vm

import (
	"testing"

	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/internal/testing/vm"
)

func TestRebootEndsAPoisonedPage(t *testing.T) {
	vm.Run(t, virtioDisks(1), func(_ *testing.T, g *vm.Guest) {
		g.MountKubeletDir("/dev/vdb")
		poisonPage(g)
		g.Check().Want("memory.ecc", "critical UncorrectedError")
		g.Replay().Want("memory.ecc", "critical UncorrectedError")

		g.Reboot()
		g.Runf("mount /dev/vdb %s; test -s %s", vm.KubeletDir, vm.DataFile)
		g.Check().WantOverall("ok")
	})
}

// The DaemonSet's pod taints its Node, with the shipped rights. After a real reboot it drops the latch.
func TestTaintThroughAReboot(t *testing.T) {
	const taint = "taintd.io/memory=UncorrectedError:NoSchedule"
	vm.Run(t, vm.Machine{}, func(t *testing.T, g *vm.Guest) {
		plane, node := startCluster(t)
		pod := podOn(t, plane)

		g.ConnectToAPIServer(plane.Admin.Host)
		agent := g.StartPod(pod)
		agent.Verdict().WantOverall("ok")
		poisonPage(g)
		node.Await(taint)

		// A restart is not a reboot. The new agent keeps the taint.
		agent.Stop()
		agent = g.StartPod(pod)
		rig.Await(t, "the agent is ready", true, func() bool { return agent.Status().Ready })
		agent.AwaitRound("memory.ecc").Want("memory.ecc", "critical UncorrectedError")

		g.Reboot()
		wantHistory(t, node, "", taint)
		g.ConnectToAPIServer(plane.Admin.Host)
		g.StartPod(pod).AwaitOverall("ok")
		node.Await()
		wantHistory(t, node, "", taint, "")
	})
}
