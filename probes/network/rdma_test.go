package network_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/netns"
)

// These are the subjects of the first two adapters.
const (
	firstPort  = "0000:40:00.0/1"
	secondPort = "0000:41:00.0/1"
	twoPorts   = "network: {rdmaPorts: 2, rdmaRate: 400}"
)

func TestRDMAPortGoesDownAndReturns(t *testing.T) {
	fabrics := map[string]func(n *rdmaNode) *hosttest.Adapter{
		"InfiniBand": func(n *rdmaNode) *hosttest.Adapter { return n.infiniBand(0) },
		"RoCE":       func(n *rdmaNode) *hosttest.Adapter { return n.roce(0) },
		"EFA": func(n *rdmaNode) *hosttest.Adapter {
			a := n.EFA(hosttest.AdapterAddress(0), "rdmap64s0")
			a.AddNetdev("eth0")
			return a
		},
	}
	for name, plugIn := range fabrics {
		t.Run(name, func(t *testing.T) {
			n := newRDMANode(t, "")
			a := plugIn(n)
			n.want("", "1 active RDMA port")
			healthy := n.memo

			a.Unplug()
			n.want(firstPort+" critical PortDown", a.Device+" port 1 is DOWN", "taintd clear")
			plugIn(n)
			n.wantAfter(time.Minute, "")
			if n.memo != healthy {
				t.Errorf("the memo changed from %s to %s, which costs a write", healthy, n.memo)
			}
		})
	}
}

func TestRDMAPortAfterAReboot(t *testing.T) {
	tests := []struct {
		name   string
		damage func(*hosttest.Adapter)
		atBoot string
		later  string
		words  string
	}{
		{"no link", (*hosttest.Adapter).Unplug, "unknown ComingUp", "critical PortDown", "DOWN (Polling)"},
		{"no subnet manager", func(a *hosttest.Adapter) { a.SetState("2: INIT", "5: LinkUp") }, "unknown ComingUp", "critical PortDown", "subnet manager"},
		{"the driver failed", (*hosttest.Adapter).Unbind, "unknown ComingUp", "critical PortMissing", "is on the bus"},
		{"off the bus", (*hosttest.Adapter).LeaveBus, "unknown ComingUp", "critical PortMissing", "and so is its adapter"},
		{"slower", func(a *hosttest.Adapter) { a.SetRate("200 Gb/sec (2X NDR)") }, "critical PortSlow", "critical PortSlow", "200 Gb/s, and has run at 400"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			n := newRDMANode(t, "")
			n.infiniBand(0)
			a := n.infiniBand(1)
			n.want("")

			n.reboot()
			test.damage(a)
			n.want(secondPort + " " + test.atBoot)
			n.wantAfter(4*time.Minute, secondPort+" "+test.atBoot)
			n.wantAfter(time.Minute, secondPort+" "+test.later, test.words)

			remembered := n.memo
			n.memo = "" // This is what taintd clear does.
			n.want("")

			n.memo = remembered
			n.infiniBand(1)
			n.want("")
		})
	}
}

func TestRDMAPortThatHasBeenActiveInThisBootGetsNoTime(t *testing.T) {
	n := newRDMANode(t, "")
	a := n.infiniBand(0)
	n.want("")
	n.reboot()
	n.want("")
	a.Unplug()
	n.want(firstPort + " critical PortDown")
}

// Each change is made to a host with two RoCE ports, and is no fault however long it lasts.
func TestRDMAFalseAlarms(t *testing.T) {
	changes := map[string]func(n *rdmaNode, a *hosttest.Adapter){
		"a port that was never cabled": func(n *rdmaNode, _ *hosttest.Adapter) { n.infiniBand(2).Unplug() },
		"a slower port for storage":    func(n *rdmaNode, _ *hosttest.Adapter) { n.roce(2).SetRate("100 Gb/sec (4X EDR)") },
		"down by command":              func(_ *rdmaNode, a *hosttest.Adapter) { a.SetDown() },
		"still being set down":         func(_ *rdmaNode, a *hosttest.Adapter) { a.BeginSetDown() },
		"its bond is still being set down": func(n *rdmaNode, a *hosttest.Adapter) {
			bond := n.AddBond("bond0")
			a.JoinBond(bond)
			bond.BeginSetDown()
			a.SetState("1: DOWN", "3: Disabled")
		},
		"a virtual function that idles, and goes": func(n *rdmaNode, a *hosttest.Adapter) {
			virtual := n.roce(2)
			virtual.MakeVirtual(a)
			n.want("", "2 active")
			virtual.Unplug()
			n.want("")
			virtual.LeaveBus()
		},
		"a function that Hyper-V takes back": func(n *rdmaNode, _ *hosttest.Adapter) {
			lent := n.roce(2)
			n.Symlink(lent.NetdevDir()+"/master/device/driver", "../../bus/vmbus/drivers/hv_netvsc")
			n.want("", "2 active")
			lent.LeaveBus()
		},
		"a pod has the interface, and it is down": func(_ *rdmaNode, a *hosttest.Adapter) {
			a.SetDown()
			a.MoveNetdevToPod()
		},
		"a pod has the device": func(_ *rdmaNode, a *hosttest.Adapter) { a.MoveDeviceToPod() },
		"a virtual machine has the adapter": func(_ *rdmaNode, a *hosttest.Adapter) {
			a.Unbind()
			a.Bind("vfio-pci")
		},
		"a rename": func(n *rdmaNode, a *hosttest.Adapter) {
			n.reboot()
			a.Unbind()
			n.RoCE(a.Address, "rocep65s0", "enp65s0np0")
		},
		"a new address": func(n *rdmaNode, a *hosttest.Adapter) {
			n.reboot()
			a.LeaveBus()
			n.roce(7)
		},
	}
	for name, change := range changes {
		for _, yaml := range []string{"", twoPorts} {
			t.Run(name+"/"+yaml, func(t *testing.T) {
				n := newRDMANode(t, yaml)
				n.roce(0)
				a := n.roce(1)
				n.want("")
				change(n, a)
				n.want("")
				n.wantAfter(time.Hour, "")
			})
		}
	}
}

func TestRDMASlowerPortDoesNotTakeThePlaceOfOneThatIsGone(t *testing.T) {
	n := newRDMANode(t, "")
	a := n.infiniBand(0)
	n.want("")
	a.LeaveBus()
	n.roce(1).SetRate("100 Gb/sec (4X EDR)")
	n.want(firstPort + " unknown ComingUp")
	n.wantAfter(2*time.Minute, firstPort+" critical PortMissing")
}

func TestRDMAPortThatFailsBeforeTheNodeIsRead(t *testing.T) {
	n := newRDMANode(t, "")
	n.lastingProbe = n.newProbe()
	n.nodeErr = check.ErrNotRead
	a := n.infiniBand(0)
	n.want("")
	a.Unplug()

	n.nodeErr = nil
	n.memo = "" // The Node's state has none.
	n.want(firstPort + " critical PortDown")

	n.nodeErr = errors.New("the watch has failed")
	n.want(firstPort + " critical PortDown")
	n.nodeErr = nil
	n.memo = "" // This is what taintd clear does.
	n.want("")
}

func TestRDMAAdaptersThatSwapTheirAddresses(t *testing.T) {
	const noGUID = "0000:0000:0000:0000"
	tests := map[string]struct {
		other string
		// guids are those of the fast adapter and of the other, before and after the reboot.
		guids [2][2]string
	}{
		"a slower twin":           {"ib:200", [2][2]string{{"a", "b"}, {"a", "b"}}},
		"an uncabled twin":        {"ib:down", [2][2]string{{"a", "b"}, {"a", "b"}}},
		"no GUIDs":                {"roce:100", [2][2]string{{noGUID, noGUID}, {noGUID, noGUID}}},
		"a guest on another host": {"roce:100", [2][2]string{{"a", "b"}, {"c", "d"}}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			n := newRDMANode(t, "")
			plugIn := func(i int, word, guid string) *hosttest.Adapter {
				a := addAdapter(n, i, word)
				a.SetGUID(guid)
				return a
			}
			fast := plugIn(0, "ib:400", test.guids[0][0])
			other := plugIn(1, test.other, test.guids[0][1])
			n.want("")

			n.reboot()
			fast.LeaveBus()
			other.LeaveBus()
			plugIn(0, test.other, test.guids[1][1])
			fast = plugIn(1, "ib:400", test.guids[1][0])
			fast.Unplug()
			n.want(secondPort + " unknown ComingUp")
			plugIn(1, "ib:200", test.guids[1][0])
			n.want(secondPort+" critical PortSlow", "has run at 400")
			plugIn(1, "ib:400", test.guids[1][0])
			n.wantAfter(time.Hour, "")
		})
	}
}

func TestRDMAAdapterThatIsReplacedIsNotTakenForItsUncabledTwin(t *testing.T) {
	n := newRDMANode(t, "")
	n.infiniBand(0)
	n.infiniBand(1).Unplug()
	n.want("")
	n.reboot()
	newer := n.infiniBand(0)
	n.Write(newer.Dir()+"/device", "0x1023\n")
	newer.SetRate("200 Gb/sec (2X NDR)")
	n.wantAfter(time.Hour, firstPort+" critical PortSlow")
}

func TestRDMAInfiniBandDoesNotGoByItsInterface(t *testing.T) {
	n := newRDMANode(t, "")
	a := n.infiniBand(0)
	a.AddNetdev("ib0")
	n.want("")
	a.SetDown()
	n.want(firstPort + " critical PortDown")
}

func TestRDMAPortGetsTimeAfterItWasDownByCommand(t *testing.T) {
	n := newRDMANode(t, "")
	n.roce(0)
	n.want("")
	n.roce(0).SetDown()
	n.wantAfter(time.Hour, "", "eth0 was set down")
	n.roce(0).Unplug()
	n.wantAfter(time.Hour, firstPort+" unknown ComingUp")
	n.wantAfter(2*time.Minute, firstPort+" critical PortDown")
}

// The events of the namespace's loopback stand for those of the port's interface.
func TestRDMAPortGetsTimeAfterItWasSetDownAndUpBetweenTwoReadings(t *testing.T) {
	netns.Run(t, func() {
		netns.IP(t, "link set dev lo up")
		n := newRDMANode(t, "")
		a := n.roce(0)
		n.Write(a.NetdevDir()+"/ifindex", fmt.Sprintln(netns.LoopbackIndex))
		n.lastingProbe = n.newProbe()
		n.want("")
		setDownAndUp := func() {
			netns.IP(t, "link set dev lo down", "link set dev lo up")
			for range 2 {
				if _, err := bounded.Receive(n.woken); err != nil {
					t.Fatalf("the wake-up: %v", err)
				}
			}
		}

		setDownAndUp()
		a.Unplug()
		n.want(firstPort + " unknown ComingUp")
		// A second such restart does not begin the wait again.
		setDownAndUp()
		n.wantAfter(110*time.Second, firstPort+" unknown ComingUp")
		n.wantAfter(10*time.Second, firstPort+" critical PortDown")
	})
}

func TestRDMAFirmwareReset(t *testing.T) {
	const waiting = secondPort + " unknown ComingUp; expected unknown PortsUnknown"
	n := newRDMANode(t, twoPorts)
	n.infiniBand(0)
	a := n.infiniBand(1)
	n.want("")

	a.LeaveBus()
	n.want(waiting)
	n.wantAfter(110*time.Second, waiting)
	n.infiniBand(1).Unplug()
	n.want(waiting)
	n.wantAfter(110*time.Second, waiting)
	n.infiniBand(1)
	n.want("")

	// An adapter that keeps coming and going is waited for only once.
	a.LeaveBus()
	n.want(waiting)
	n.infiniBand(1).Unplug()
	n.wantAfter(time.Minute, waiting)
	a.LeaveBus()
	n.wantAfter(time.Minute, waiting)
	n.wantAfter(time.Minute, secondPort+" critical PortMissing; expected critical TooFewPorts")
}

func TestRDMADriverIsAway(t *testing.T) {
	const waiting = firstPort + " unknown ComingUp; " + secondPort + " unknown ComingUp"
	n := newRDMANode(t, "")
	unload := func() {
		n.infiniBand(0).Unbind()
		n.infiniBand(1).Unbind()
	}
	n.infiniBand(0)
	n.infiniBand(1)
	n.EFA(hosttest.AdapterAddress(2), "efa_0") // An adapter of another make says nothing of this driver.
	n.want("")

	unload()
	n.want(waiting)
	n.wantAfter(19*time.Minute, waiting)
	n.infiniBand(0).Unplug()
	n.want(waiting)
	n.infiniBand(0)
	n.infiniBand(1)
	n.wantAfter(time.Minute, "")

	unload()
	n.want(waiting)
	n.wantAfter(20*time.Minute, firstPort+" critical PortMissing; "+secondPort+" critical PortMissing")
}

func TestRDMANewNodeWhoseDriverIsLoadedLate(t *testing.T) {
	n := newRDMANode(t, twoPorts)
	n.reboot()
	n.infiniBand(0).Unbind()
	n.infiniBand(1).Unbind()
	n.want("expected unknown ComingUp")
	n.wantAfter(15*time.Minute, "expected unknown ComingUp")
	n.infiniBand(0)
	n.infiniBand(1).Unplug()
	n.wantAfter(time.Minute, "expected unknown ComingUp")
	n.wantAfter(2*time.Minute, "expected critical TooFewPorts", "1 RDMA port in use, and network.rdmaPorts is 2")
	n.infiniBand(1)
	n.want("")
}

func TestRDMALAG(t *testing.T) {
	n := newRDMANode(t, "network: {rdmaPorts: 1, rdmaRate: 400}")
	first := n.RoCE("0000:40:00.0", "mlx5_0", "eth0")
	second := n.RoCE("0000:40:00.1", "mlx5_1", "eth1")
	n.want("", "2 active")

	first.RemoveDevice()
	second.RemoveDevice()
	lag := n.RoCE(first.Address, "mlx5_bond_0", "eth0")
	bond := n.AddBond("bond0")
	lag.JoinBond(bond)
	second.JoinBond(bond)
	n.want("", "1 active")

	lag.SetRate("40 Gb/sec (4X QDR)") // The first leg is down.
	n.wantAfter(time.Hour, "")
	lag.Unplug()
	n.Write(second.NetdevDir()+"/operstate", "down\n")
	n.want(firstPort + " critical PortDown; expected critical TooFewPorts")
	bond.SetEnabled(false)
	n.want("")
}

func TestRDMALeavesALostLegToTheCheckOfLinks(t *testing.T) {
	n := newRDMANode(t, "")
	bond := n.AddBond("bond0")
	first := n.roce(0)
	second := n.roce(1)
	first.JoinBond(bond)
	second.JoinBond(bond)
	n.want("", "2 active")
	first.Unplug()
	n.wantAfter(time.Hour, "", "1 active", "its bond carries on")
	second.Unplug()
	n.want(firstPort + " critical PortDown; " + secondPort + " critical PortDown")
}

func TestRDMADoesNotLearnTheRateOfAPortThatIsLosingItsLink(t *testing.T) {
	n := newRDMANode(t, "")
	a := n.roce(0)
	for _, rate := range []string{"25 Gb/sec (1X EDR)", "40 Gb/sec (4X QDR)", "25 Gb/sec (1X EDR)", "50 Gb/sec (2X EDR)"} {
		a.SetRate(rate)
		n.want("")
	}
	a.SetRate("25 Gb/sec (1X EDR)")
	n.want(firstPort+" critical PortSlow", "has run at 50")
}

func TestRDMAHostWithOnlyVirtualFunctions(t *testing.T) {
	n := newRDMANode(t, "")
	physical := n.roce(1)
	physical.RemoveDevice()
	virtual := n.roce(0)
	virtual.MakeVirtual(physical)
	n.want("", "1 active")
	virtual.Unplug()
	n.want(firstPort + " critical PortDown")
	virtual.LeaveBus()
	n.want("", "no RDMA port")
}

func TestRDMAExpectedOfANewNode(t *testing.T) {
	// Each word is an adapter: its kind and its rate, or its trouble.
	tests := []struct{ yaml, adapters, want, words string }{
		{"{}", "", "", "no RDMA port"},
		{"{rdmaPorts: 1}", "", "critical TooFewPorts", "0 RDMA ports"},
		{"{rdmaPorts: 2}", "ib:400 ib:down", "critical TooFewPorts", ""},
		{"{rdmaPorts: 2}", "ib:400 ib:unbound", "critical TooFewPorts", ""},
		{"{rdmaPorts: 1}", "ib:unbound", "critical TooFewPorts", ""},
		{"{rdmaPorts: 2}", "ib:400 roce:disabled", "critical TooFewPorts", ""},
		{"{rdmaPorts: 2}", "ib:400 ib:pod", "", ""},
		{"{rdmaPorts: 2, rdmaRate: 400}", "ib:400 ib:400 ib:200 roce:100", "", ""},
		{"{rdmaPorts: 2, rdmaRate: 400}", "ib:400 ib:down roce:100", "critical RateTooLow", "2 ports must run at 400 Gb/s, and the host has 1"},
		{"{rdmaPorts: 2, rdmaRate: 400}", "ib:400 ib:200", "critical RateTooLow", "mlx5_1 port 1 runs at 200 Gb/s"},
		{"{rdmaRate: 400}", "ib:400 roce:100 ib:down", "", ""},
		{"{rdmaRate: 400}", "ib:400 ib:2.5", "critical RateTooLow", "runs at 2.5 Gb/s"},
		{"{rdmaRate: 400}", "", "", "no port is active"},
	}
	for _, test := range tests {
		t.Run(test.yaml+" "+test.adapters, func(t *testing.T) {
			n := newRDMANode(t, "network: "+test.yaml)
			for i, word := range strings.Fields(test.adapters) {
				addAdapter(n, i, word)
			}
			want := test.want
			if want != "" {
				want = "expected " + want
			}
			n.want(want, test.words)
		})
	}
}

func addAdapter(n *rdmaNode, i int, word string) *hosttest.Adapter {
	kind, condition, _ := strings.Cut(word, ":")
	add := n.infiniBand
	if kind == "roce" {
		add = n.roce
	}
	a := add(i)
	switch condition {
	case "down":
		a.Unplug()
	case "disabled":
		a.SetDown()
	case "unbound":
		a.Unbind()
	case "pod":
		a.MoveDeviceToPod()
	default:
		a.SetRate(condition + " Gb/sec (4X NDR)")
	}
	return a
}

func TestRDMAPortThatCannotBeRead(t *testing.T) {
	for _, file := range []string{"state", "rate"} {
		for _, content := range []string{"", "NaN Gb/sec\n", "4\n"} {
			n := newRDMANode(t, twoPorts)
			n.infiniBand(0)
			a := n.infiniBand(1)
			n.want("")
			n.Write(a.PortDir()+"/"+file, content)
			n.want(secondPort+" unknown Unreadable; expected unknown PortsUnknown", "mlx5_1 port 1", "which is not a "+file)
		}
	}
}

func TestRDMAMemoThatWasEdited(t *testing.T) {
	n := newRDMANode(t, "")
	a := n.infiniBand(0)
	for _, memo := range []string{"8", "null", `{"ports":{"x":[]}}`} {
		n.memo = memo
		n.want("", "1 active")
	}
	a.LeaveBus()
	n.memo = strings.Replace(n.memo, `"rate":400`, `"rate":400,"absence":{"stage":3,"since":9000000000000000000}`, 1)
	n.want(firstPort + " critical PortMissing")
}

// This goes through the real child process, and through a capture and its replay.
func TestRDMAOnEveryFabricAtOnce(t *testing.T) {
	host := hosttest.New(t)
	for i := range 2 {
		host.InfiniBand(hosttest.AdapterAddress(i), fmt.Sprint("mlx5_", i))
	}
	host.RoCE(hosttest.AdapterAddress(2), "mlx5_2", "eth2").Unplug()
	host.EFA(hosttest.AdapterAddress(3), "rdmap67s0")
	host.InfiniBand(hosttest.AdapterAddress(4), "mlx5_4").MoveDeviceToPod()

	findings := checktest.Run(t, host, "network: {rdmaPorts: 4, rdmaRate: 400}")
	checktest.Want(t, findings.Get(t, "network.rdma", "host"), "ok Healthy", "3 active")
	checktest.Want(t, findings.Get(t, "network.rdma", "0000:42:00.0/1"), "skipped NeverActive")
	checktest.Want(t, findings.Get(t, "network.link", "0000:42:00.0/0"), "critical LinkDown")
	checktest.Want(t, findings.Get(t, "network.rdma", "expected"), "critical RateTooLow", "has 3: rdmap67s0 port 1 runs at 100 Gb/s")
	if got := findings.Get(t, "network.rdma", firstPort).Values["network_rdma_port_rate_bytes_per_second"]; got != 50e9 {
		t.Errorf("400 Gb/s is given as %v bytes a second", got)
	}
}
