//go:build e2e

package vm

import (
	"fmt"
	"testing"

	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/internal/testing/vm"
)

const linkCheck = "network.link"

// linkOf returns the subject of a card of vm.PCIeNICs.
func linkOf(card int) string {
	return vm.NICAddress(card) + "/0"
}

// setCable plugs or pulls a card's cable, and waits until the kernel has seen that.
func setCable(g *vm.Guest, card int, plugged bool) {
	g.SetLink(fmt.Sprint("nic", card), plugged)
	state := "down"
	if plugged {
		state = "up"
	}
	g.AwaitFile(interfaces+"/"+g.NICName(card)+"/operstate", state)
}

func TestLinkFaults(t *testing.T) {
	const virtio = "virtio-net-pci"
	vm.Run(t, vm.PCIeNICs("e1000", virtio, virtio), func(_ *testing.T, g *vm.Guest) {
		g.Run("modprobe -a e1000 virtio_net; modprobe bonding max_bonds=0")
		g.Runf("ip link set %s name single up", g.NICName(0))
		g.Runf("ip link set %s name leg1; ip link set %s name leg2", g.NICName(1), g.NICName(2))
		g.Run("ip link add bond0 type bond mode active-backup miimon 100")
		g.Run("ip link set leg1 master bond0; ip link set leg2 master bond0; ip link set bond0 up")
		g.AwaitFile(interfaces+"/single/operstate", "up")
		g.AwaitFile(interfaces+"/bond0/operstate", "up")
		g.SetCheck("network", "mode", "enforce")
		g.SetCheck(linkCheck, "grace", "0s")
		agent := g.StartAgent()
		agent.Verdict().Want(linkCheck, "ok")

		setCable(g, 0, false)
		agent.AwaitSubject(linkCheck, linkOf(0), "critical LinkDown")
		setCable(g, 1, false)
		agent.AwaitSubject(linkCheck, linkOf(1), "warning BondDegraded")
		// A new process knows from the kernel's counts that the links were up.
		replayed := g.Replay()
		replayed.WantSubject(linkCheck, linkOf(0), "critical LinkDown")
		replayed.WantSubject(linkCheck, linkOf(1), "warning BondDegraded")
		replayed.WantSubject(linkCheck, linkOf(2), "ok")

		setCable(g, 2, false)
		agent.AwaitSubject(linkCheck, linkOf(2), "critical LinkDown").WantSubject(linkCheck, linkOf(1), "critical LinkDown")
		for card := range 3 {
			setCable(g, card, true)
		}
		agent.AwaitFinding(linkCheck, "ok")

		// The legs of a team stand in for each other, and the ports of a bridge do not.
		g.Run("ip link delete bond0; modprobe team; ip link add team0 type team")
		g.Run("ip link set leg1 master team0; ip link set leg2 master team0; ip link set team0 up")
		agent.AwaitFinding(linkCheck, "ok")
		setCable(g, 1, false)
		agent.AwaitSubject(linkCheck, linkOf(1), "warning BondDegraded")
		g.Run("ip link delete team0; modprobe bridge; ip link add br0 up type bridge")
		g.Run("ip link set leg1 up master br0; ip link set leg2 up master br0")
		g.Check().WantSubject(linkCheck, linkOf(1), "critical LinkDown")

		for range 3 {
			setCable(g, 2, false)
			setCable(g, 2, true)
		}
		agent.AwaitSubject(linkCheck, linkOf(2), "warning LinkFlapping")
		agent.SetCheck(linkCheck, "window", "1s")
		agent.AwaitSubject(linkCheck, linkOf(2), "ok")
	})
}

// The DaemonSet's pod adds no taint for what people and pods do to links. It adds one for a
// link that does not return from a reboot, under any name.
func TestLinkTaintsOnlyForAFault(t *testing.T) {
	const (
		taint    = "taintd.io/network=LinkDown:NoSchedule"
		inUse    = 0
		uncabled = 1
		lost     = 2
	)
	vm.Run(t, vm.PCIeNICs("e1000e", "e1000e", "e1000e"), func(t *testing.T, g *vm.Guest) {
		plane, node := startCluster(t)
		pod := podOn(t, plane)
		loadDriver := func(prefix string) {
			g.Run("modprobe e1000e")
			for card := range 3 {
				g.Runf("ip link set %s name %s%d up", g.NICName(card), prefix, card)
			}
			g.AwaitFile(interfaces+"/"+prefix+"0/operstate", "up")
		}
		g.SetCheck("network", "mode", "enforce")
		// With no delay, one wrong finding is a taint.
		g.SetCheck(linkCheck, "for", "0s")
		g.SetCheck(linkCheck, "flaps", 1)
		g.ConnectToAPIServer(plane.Admin.Host)
		g.SetLink("nic1", false)
		loadDriver("lan")
		agent := g.StartPod(pod)
		rig.Await(t, "the agent is ready", true, func() bool { return agent.Status().Ready })
		agent.AwaitSubject(linkCheck, linkOf(lost), "ok").WantSubject(linkCheck, linkOf(uncabled), "skipped NotInUse")

		g.Run("ip link set lan0 down")
		agent.AwaitSubject(linkCheck, linkOf(inUse), "skipped DownByCommand")
		g.Run("ip link set lan0 up")
		agent.AwaitSubject(linkCheck, linkOf(inUse), "ok")

		g.Run("ip netns add pod; ip link set lan0 netns pod; ip -n pod link set lan0 up")
		agent.AwaitSubject(linkCheck, linkOf(inUse), "skipped LinkGone")
		g.Run("ip -n pod link set lan0 netns 1; ip link set lan0 up")
		agent.AwaitSubject(linkCheck, linkOf(inUse), "ok")

		g.Run(`modprobe veth
			for n in {1..5}; do
				echo "link add name veth$n up type veth peer name peer$n"
				echo "link set peer$n up"
				echo "link set peer$n down"
				echo "link delete veth$n"
			done | ip -batch -`)

		g.Run("rmmod e1000e")
		agent.AwaitSubject(linkCheck, linkOf(inUse), "skipped LinkGone")
		loadDriver("lan")
		agent.AwaitSubject(linkCheck, linkOf(inUse), "ok")
		agent.AwaitSubject(linkCheck, linkOf(lost), "ok").WantNoBlame("network")

		g.Reboot()
		wantHistory(t, node, "")
		g.SetLink("nic2", false)
		g.SetCheck(linkCheck, "grace", "0s")
		g.ConnectToAPIServer(plane.Admin.Host)
		loadDriver("renamed")
		agent = g.StartPod(pod)
		node.Await(taint)
		verdict := agent.Verdict()
		verdict.WantSubject(linkCheck, linkOf(inUse), "ok")
		verdict.WantSubject(linkCheck, linkOf(uncabled), "skipped NotInUse")
		verdict.WantSubject(linkCheck, linkOf(lost), "critical LinkDown")

		setCable(g, lost, true)
		node.Await()
		wantHistory(t, node, "", taint, "")
	})
}
