//go:build e2e

package vm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/internal/testing/vm"
)

const rdmaCheck = "network.rdma"

// The DaemonSet's pod watches two soft RoCE ports, of which the second is never cabled.
func TestSoftRoCEPort(t *testing.T) {
	const taint = "taintd.io/network=PortDown:NoSchedule"
	vm.Run(t, vm.PCIeNICs("e1000", "e1000"), func(t *testing.T, g *vm.Guest) {
		plane, node := startCluster(t)
		pod := podOn(t, plane)
		g.SetCheck(rdmaCheck, "mode", "enforce")
		// With no delay, even a moment's wrong finding would show as a taint.
		g.SetCheck(rdmaCheck, "for", "0s")
		g.SetCheck(rdmaCheck, "bootWait", "1h")
		g.SetCheck(rdmaCheck, "resetWait", "1h")

		g.ConnectToAPIServer(plane.Admin.Host)
		g.SetLink("nic1", false)
		addSoftRoCE(g, "first")
		g.AwaitFile("/sys/class/net/first-eth0/operstate", "up")
		agent := g.StartPod(pod)
		rig.Await(t, "the Node remembers the port", true, func() bool {
			return strings.Contains(node.Get().Annotations[nodestate.StateAnnotation], "first0")
		})
		awaitPort(agent, 0, "ok Healthy")
		awaitPort(agent, 1, "skipped NeverActive")

		makeFalseRDMAAlarms(g, agent)
		wantHistory(t, node, "")

		g.SetLink("nic0", false)
		node.Await(taint)
		g.SetLink("nic0", true)
		node.Await()
		g.Replay().WantMessage(rdmaCheck, "first0 port 1 is active")

		// The port does not return from a reboot, and everything has another name.
		g.Reboot()
		g.SetLink("nic0", false)
		g.SetLink("nic1", false)
		g.ConnectToAPIServer(plane.Admin.Host)
		addSoftRoCE(g, "second")
		agent = g.StartPod(pod)
		awaitPort(agent, 0, "unknown ComingUp")
		wantHistory(t, node, "", taint, "")
		agent.SetCheck(rdmaCheck, "bootWait", "0s")
		node.Await(taint)

		g.SetLink("nic0", true)
		node.Await()
		agent.Verdict().WantMessage(rdmaCheck, "second0 port 1 is active")
		wantHistory(t, node, "", taint, "", taint, "")
	})
}

// makeFalseRDMAAlarms takes the first port away in each harmless way, and brings it back.
func makeFalseRDMAAlarms(g *vm.Guest, agent *vm.Agent) {
	g.Run("ip link set first-eth0 down")
	awaitPort(agent, 0, "skipped Disabled")
	g.Run("ip link set first-eth0 up")
	awaitPort(agent, 0, "ok Healthy")

	// The kernel removes a soft RoCE device when its interface leaves the namespace.
	g.Run("ip netns add pod; ip link set first-eth0 netns pod")
	g.Await("the device to go", func() bool { return g.Try("test ! -e /sys/class/infiniband/first0") })
	awaitPort(agent, 0, "skipped InPod")
	g.Run("ip -n pod link set first-eth0 netns 1; rdma link add first0 type rxe netdev first-eth0; ip link set first-eth0 up")
	awaitPort(agent, 0, "ok Healthy")

	g.Run("rmmod e1000")
	awaitPort(agent, 0, "unknown ComingUp")
	addSoftRoCE(g, "first")
	awaitPort(agent, 0, "ok Healthy")
}

// addSoftRoCE loads the drivers, and gives each card a device. With the prefix "a", the
// first card has the interface a-eth0 and the device a0.
func addSoftRoCE(g *vm.Guest, prefix string) {
	g.Run("modprobe e1000; modprobe rdma_rxe")
	for n := range 2 {
		name := fmt.Sprint(prefix, "-eth", n)
		g.Runf("ip link set %s name %s", g.NICName(n), name)
		g.Runf("rdma link add %s%d type rxe netdev %[3]s; ip link set %[3]s up", prefix, n, name)
	}
}

// awaitPort waits until the port of a card has a finding, given as "status Reason".
func awaitPort(agent *vm.Agent, card int, want string) {
	agent.AwaitSubject(rdmaCheck, vm.NICAddress(card)+"/1", want)
}
