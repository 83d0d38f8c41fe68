//go:build e2e

package vm

import (
	"testing"

	"github.com/taintd/taintd/internal/testing/cluster"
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
	const (
		nodeName = "guest"
		taint    = "taintd.io/memory=UncorrectedError:NoSchedule"
	)
	vm.Run(t, vm.Machine{}, func(t *testing.T, g *vm.Guest) {
		plane := startControlPlane(t)
		node := plane.FutureNode(t, nodeName)
		rig.Must(t, plane.CreateNode(t.Context(), cluster.NewNode(nodeName)))
		pod := vm.Pod{NodeName: nodeName, Credentials: plane.As(plane.TokenFor(t, nodeName))}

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
		node.WantHistory("", taint)
		g.ConnectToAPIServer(plane.Admin.Host)
		g.StartPod(pod).AwaitOverall("ok")
		node.Await()
		node.WantHistory("", taint, "")
	})
}

// startControlPlane starts an API server with the shipped manifest. It is not
// shared, so that it takes no time from the guests of other tests.
func startControlPlane(t *testing.T) *rig.Rig {
	t.Helper()
	return rig.StartInstalled(t, cluster.Options{APIOnly: true})
}
