package network_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/host/intercept"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/probes"
)

const (
	firstAdapter  = "0000:3b:00.0"
	secondAdapter = "0000:3b:00.1"
	firstLink     = firstAdapter + "/0"
	secondLink    = secondAdapter + "/0"

	linkDownTaint = "LinkDown:NoSchedule"
	// linkClearAfter is long enough for any fault to clear, even one that has returned.
	linkClearAfter = 10 * time.Second << 4
)

// A linkNode runs network.link and the policy together, as the agent does, on a clock of its own.
type linkNode struct {
	t       *testing.T
	host    *hosttest.Host
	cfg     *config.Config
	probe   probes.Probe
	input   policy.Input
	state   policy.State
	verdict policy.Verdict
}

func startLinkNode(t *testing.T, host *hosttest.Host) *linkNode {
	t.Helper()
	const yaml = "checks: {network: {mode: enforce, clearAfter: 10s}}"
	cfg, err := config.Parse("test.yaml", []byte(yaml), catalog.Checks())
	if err != nil {
		t.Fatal(err)
	}
	n := &linkNode{t: t, host: host, cfg: cfg, input: policy.Input{Boot: "first", Now: time.Hour}}
	n.restart()
	return n
}

// restart builds a new probe. Only the policy's state lasts.
func (n *linkNode) restart() {
	const name = "network.link"
	specs := catalog.Checks()
	spec := specs[slices.IndexFunc(specs, func(s check.Spec) bool { return s.Name == name })]
	n.probe = spec.New(check.Env{
		Name:     name,
		Root:     n.host.Root,
		Settings: n.cfg.Settings,
		Now:      func() time.Duration { return n.input.Now },
		Memo: func(subject string) string {
			memo, _ := n.state.Recall(name, subject)
			return memo
		},
		Held: func(subject string) string {
			_, held := n.state.Recall(name, subject)
			return held
		},
	})
	n.step()
}

func (n *linkNode) reboot() {
	n.input.Boot += " again"
	n.host.Write("proc/sys/kernel/random/boot_id", n.input.Boot+"\n")
	n.input.Now = time.Minute
	n.restart()
}

func (n *linkNode) clear() {
	n.state = policy.Clear(n.cfg.Policy(), n.state, n.input, nil)
	n.step()
}

func (n *linkNode) step() {
	n.input.Now += time.Millisecond
	n.input.Findings = n.probe.Probe(n.t.Context())
	for i := range n.input.Findings {
		n.input.Findings[i].Check = "network.link"
	}
	n.state, n.verdict = policy.Step(n.cfg.Policy(), n.state, n.input)
	n.input.Applied = n.verdict.Taints
	checktest.WantDescribed(n.t, n.cfg.Policy(), n.verdict.Findings)
}

// pass takes a step now, and another after a span of time.
func (n *linkNode) pass(span time.Duration) {
	n.step()
	n.input.Now += span
	n.step()
}

// want checks the finding about a link, and the taint that keeps pods away, if any.
func (n *linkNode) want(subject, finding, taint string) {
	n.t.Helper()
	checktest.Want(n.t, checktest.Findings(n.verdict.Findings).Get(n.t, "network.link", subject), finding)
	var taints []string
	for _, t := range n.verdict.Taints {
		if t.Effect != policy.PreferNoSchedule {
			taints = append(taints, fmt.Sprintf("%s:%s", t.Reason, t.Effect))
		}
	}
	if got := strings.Join(taints, " "); got != taint {
		n.t.Errorf("the taint is %q, want %q", got, taint)
	}
}

// startWithLostLink returns a node that is tainted for its one link.
func startWithLostLink(t *testing.T) (*linkNode, *hosttest.NIC) {
	t.Helper()
	host := hosttest.New(t)
	nic := host.AddNIC("eth0", firstAdapter)
	node := startLinkNode(t, host)
	node.want(firstLink, "ok Healthy", "")
	nic.SetCarrier(false)
	node.pass(9 * time.Second)
	node.want(firstLink, "critical LinkDown", "")
	node.pass(time.Second)
	node.want(firstLink, "critical LinkDown", linkDownTaint)
	return node, nic
}

func TestALostLinkHasFourWaysOut(t *testing.T) {
	tests := map[string]struct {
		repair func(*linkNode, *hosttest.NIC)
		want   string
	}{
		"a carrier":    {func(_ *linkNode, nic *hosttest.NIC) { nic.SetCarrier(true) }, "ok Healthy"},
		"a command":    {func(_ *linkNode, nic *hosttest.NIC) { nic.SetEnabled(false) }, "skipped DownByCommand"},
		"its removal":  {func(_ *linkNode, nic *hosttest.NIC) { nic.Remove() }, "skipped LinkGone"},
		"taintd clear": {func(node *linkNode, _ *hosttest.NIC) { node.clear() }, "skipped NotInUse"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			node, nic := startWithLostLink(t)
			if remedy := node.verdict.Faults[0].Remedy; remedy != "" {
				t.Errorf("the fault has the remedy %q, so a switch's failure would start repairs", remedy)
			}
			test.repair(node, nic)
			node.pass(linkClearAfter)
			node.want(firstLink, test.want, "")
		})
	}
}

func TestAClearedLinkIsForgottenUntilItHasACarrier(t *testing.T) {
	node, nic := startWithLostLink(t)
	node.clear()
	node.pass(linkClearAfter)
	node.restart()
	node.pass(time.Hour)
	node.want(firstLink, "skipped NotInUse", "")
	node.clear()
	node.pass(time.Hour)
	node.want(firstLink, "skipped NotInUse", "")

	nic.SetCarrier(true)
	node.step()
	nic.SetCarrier(false)
	node.pass(10 * time.Second)
	node.want(firstLink, "critical LinkDown", linkDownTaint)
}

func TestALostLinkStaysLost(t *testing.T) {
	tests := map[string]func(*linkNode, *hosttest.NIC){
		"a restart": func(node *linkNode, _ *hosttest.NIC) { node.restart() },
		"a reboot and a rename": func(node *linkNode, nic *hosttest.NIC) {
			nic.Remove()
			node.host.AddUncabledNIC("ens1f0", firstAdapter)
			node.reboot()
		},
		"a reload of the driver": func(node *linkNode, nic *hosttest.NIC) {
			nic.Remove()
			node.pass(5 * time.Second)
			node.host.AddUncabledNIC("eth0", firstAdapter)
		},
		"down and up by command": func(node *linkNode, nic *hosttest.NIC) {
			nic.SetEnabled(false)
			node.pass(5 * time.Second)
			nic.SetEnabled(true)
		},
	}
	for name, attempt := range tests {
		t.Run(name, func(t *testing.T) {
			node, nic := startWithLostLink(t)
			attempt(node, nic)
			node.pass(linkClearAfter)
			node.want(firstLink, "critical LinkDown", linkDownTaint)
		})
	}
}

func TestALinkHasTimeToStart(t *testing.T) {
	starts := map[string]func(*linkNode, *hosttest.NIC) *hosttest.NIC{
		"a reboot": func(node *linkNode, nic *hosttest.NIC) *hosttest.NIC {
			nic.Remove()
			nic = node.host.AddUncabledNIC("ens1f0", firstAdapter)
			node.reboot()
			return nic
		},
		"a reload of the driver": func(node *linkNode, nic *hosttest.NIC) *hosttest.NIC {
			nic.Remove()
			return node.host.AddUncabledNIC("eth0", firstAdapter)
		},
		"a command that the kernel's state of the link lags behind": func(node *linkNode, nic *hosttest.NIC) *hosttest.NIC {
			nic.SetEnabled(false)
			node.step()
			nic.SetEnabled(true)
			node.host.Write(nic.Dir+"/operstate", "up\n")
			node.step()
			node.host.Write(nic.Dir+"/operstate", "down\n")
			return nic
		},
		"a command while no agent runs": func(node *linkNode, nic *hosttest.NIC) *hosttest.NIC {
			nic.SetEnabled(false)
			node.pass(time.Hour)
			nic.SetEnabled(true)
			node.restart()
			return nic
		},
		"a command": func(node *linkNode, nic *hosttest.NIC) *hosttest.NIC {
			nic.SetEnabled(false)
			node.pass(time.Hour)
			nic.SetEnabled(true)
			return nic
		},
	}
	for name, start := range starts {
		for _, comesUp := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, and it comes up: %t", name, comesUp), func(t *testing.T) {
				host := hosttest.New(t)
				nic := host.AddNIC("eth0", firstAdapter)
				node := startLinkNode(t, host)
				nic = start(node, nic)
				node.pass(time.Minute)
				node.restart()
				node.pass(59 * time.Second)
				node.want(firstLink, "unknown LinkStarting", "")

				nic.SetCarrier(comesUp)
				node.pass(time.Second)
				node.pass(10 * time.Second)
				if comesUp {
					node.want(firstLink, "ok Healthy", "")
				} else {
					node.want(firstLink, "critical LinkDown", linkDownTaint)
				}
			})
		}
	}
}

func TestALinkThatIsSetUpTwiceInABootHasTimeToo(t *testing.T) {
	host := hosttest.New(t)
	nic := host.AddNIC("eth0", firstAdapter)
	node := startLinkNode(t, host)
	// The link comes up, and is set up again with its settings before the agent starts.
	nic.SetEnabled(false)
	nic.SetEnabled(true)
	node.reboot()
	node.pass(50 * time.Second)
	node.want(firstLink, "unknown LinkStarting", "")
	node.pass(10 * time.Second)
	node.pass(10 * time.Second)
	node.want(firstLink, "critical LinkDown", linkDownTaint)
}

// rebootIntoDeadBond returns a node whose bond worked, and after a reboot has a leg with a carrier but none itself.
func rebootIntoDeadBond(t *testing.T) (node *linkNode, bond *hosttest.NIC) {
	t.Helper()
	host := hosttest.New(t)
	bond = host.AddBond("bond0", host.AddNIC("eth0", firstAdapter))
	node = startLinkNode(t, host)
	bond.SetCarrier(false)
	host.Write(bond.Dir+"/carrier_up_count", "0\n")
	node.reboot()
	node.pass(119 * time.Second)
	node.want(firstLink, "unknown LinkStarting", "")
	node.pass(time.Second)
	node.pass(10 * time.Second)
	node.want(firstLink, "critical BondDown", "BondDown:NoSchedule")
	return node, bond
}

func TestABondThatDoesNotReturnFromAReboot(t *testing.T) {
	for name, repair := range map[string]func(*linkNode, *hosttest.NIC){
		"a carrier":    func(_ *linkNode, bond *hosttest.NIC) { bond.SetCarrier(true) },
		"a command":    func(_ *linkNode, bond *hosttest.NIC) { bond.SetEnabled(false) },
		"taintd clear": func(node *linkNode, _ *hosttest.NIC) { node.clear() },
	} {
		t.Run(name, func(t *testing.T) {
			node, bond := rebootIntoDeadBond(t)
			node.restart()
			node.want(firstLink, "critical BondDown", "BondDown:NoSchedule")
			repair(node, bond)
			node.pass(linkClearAfter)
			node.want(firstLink, "ok Healthy", "")
		})
	}
}

// addIPoIB adds an IPoIB interface that has never had a carrier.
func addIPoIB(host *hosttest.Host, name string) *hosttest.NIC {
	nic := host.AddUncabledNIC(name, firstAdapter)
	host.Write(nic.Dir+"/type", "32\n")
	return nic
}

func TestIPoIBIsJudgedByThePortsOwnInterface(t *testing.T) {
	host := hosttest.New(t)
	host.InfiniBand(firstAdapter, "mlx5_0")
	parent := addIPoIB(host, "ibs1")
	partition := addIPoIB(host, "ib0.8001")
	parent.SetCarrier(true)
	partition.SetCarrier(true)
	node := startLinkNode(t, host)
	partition.SetCarrier(false)
	node.pass(time.Hour)
	node.want(firstLink, "ok Healthy", "")
	parent.SetCarrier(false)
	node.pass(10 * time.Second)
	node.want(firstLink, "critical LinkDown", linkDownTaint)
}

func TestALinkWaitsAfterABootAsLongAsItsRDMAPort(t *testing.T) {
	host := hosttest.New(t)
	host.InfiniBand(firstAdapter, "mlx5_0")
	nic := addIPoIB(host, "ib0")
	nic.SetCarrier(true)
	node := startLinkNode(t, host)
	nic.Remove()
	addIPoIB(host, "ib0")
	node.reboot()
	node.pass(3*time.Minute + 50*time.Second)
	node.want(firstLink, "unknown LinkStarting", "")
	node.pass(10 * time.Second)
	node.pass(10 * time.Second)
	node.want(firstLink, "critical LinkDown", linkDownTaint)
}

func TestAnUncabledPortThatStartsInAnUnknownState(t *testing.T) {
	host := hosttest.New(t)
	nic := host.AddUncabledNIC("eth0", firstAdapter)
	host.Write(nic.Dir+"/operstate", "unknown\n")
	host.Write(nic.Dir+"/carrier_down_count", "0\n")
	node := startLinkNode(t, host)
	node.want(firstLink, "ok Healthy", "")

	host.Write(nic.Dir+"/carrier_down_count", "1\n")
	node.step()
	node.want(firstLink, "skipped NotInUse", "")
	host.Write(nic.Dir+"/operstate", "down\n")
	node.pass(time.Hour)
	node.want(firstLink, "skipped NotInUse", "")
}

func TestALinkThatIsStillBeingSetDownHasNoFault(t *testing.T) {
	host := hosttest.New(t)
	nic := host.AddNIC("eth0", firstAdapter)
	node := startLinkNode(t, host)
	nic.BeginSetDown()
	node.pass(time.Minute)
	node.want(firstLink, "skipped DownByCommand", "")
}

func TestALinkThatIsRemovedWhileItIsReadHasNoFault(t *testing.T) {
	for _, file := range []string{"carrier_up_count", "carrier_down_count", "operstate", "dormant", "flags"} {
		t.Run(file, func(t *testing.T) {
			host := hosttest.New(t)
			nic := host.AddNIC("eth0", firstAdapter)
			node := startLinkNode(t, host)
			nic.BeginSetDown()
			uninstall := intercept.Install(host.Root, func(call intercept.Call, askHost intercept.Func) (string, error) {
				if filepath.Base(call.Path) == file {
					nic.Remove()
				}
				return askHost(nil)
			})
			defer uninstall()
			node.step()
			node.want(firstLink, "skipped LinkGone", "")
		})
	}
}

func TestAFlappingLink(t *testing.T) {
	host := hosttest.New(t)
	nic := host.AddNIC("eth0", firstAdapter)
	blip := func(times int) {
		for range times {
			nic.SetCarrier(false)
			nic.SetCarrier(true)
		}
	}
	blip(50)
	node := startLinkNode(t, host)
	blip(2)
	node.step()
	node.want(firstLink, "ok Healthy", "")

	for range 5 {
		nic.SetEnabled(false)
		node.step()
		nic.SetEnabled(true)
		nic.SetCarrier(true)
		node.step()
	}
	node.want(firstLink, "ok Healthy", "")

	blip(3)
	node.step()
	node.restart()
	node.pass(9 * time.Minute)
	node.want(firstLink, "warning LinkFlapping", "")
	node.pass(time.Minute)
	node.want(firstLink, "ok Healthy", "")

	blip(3)
	node.step()
	node.want(firstLink, "warning LinkFlapping", "")
	nic.SetEnabled(false)
	node.step()
	node.want(firstLink, "skipped DownByCommand", "")
}

func TestAGoneLinkIsForgottenInTime(t *testing.T) {
	host := hosttest.New(t)
	nic := host.AddNIC("eth0", firstAdapter)
	node := startLinkNode(t, host)
	nic.Remove()
	node.pass(9 * time.Minute)
	node.restart()
	node.want(firstLink, "skipped LinkGone", "")
	node.pass(2 * time.Minute)
	node.want("host", "skipped NoLink", "")
	if len(node.state.Tracks) != 0 {
		t.Errorf("the state still has %v", node.state.Tracks)
	}
}

func TestALinkWhoseDriverIsLoadedAfterTheAgentIsRemembered(t *testing.T) {
	host := hosttest.New(t)
	nic := host.AddNIC("eth0", firstAdapter)
	node := startLinkNode(t, host)
	nic.Remove()
	node.reboot()
	node.pass(5 * time.Minute)
	host.AddUncabledNIC("eth0", firstAdapter)
	node.pass(119 * time.Second)
	node.want(firstLink, "unknown LinkStarting", "")
	node.pass(time.Second)
	node.pass(10 * time.Second)
	node.want(firstLink, "critical LinkDown", linkDownTaint)
}

func TestLinksThatDoNotChangeCostNoWrite(t *testing.T) {
	host := hosttest.New(t)
	host.AddNIC("up", "0000:01:00.0")
	host.AddUncabledNIC("uncabled", "0000:02:00.0")
	host.AddNIC("disabled", "0000:03:00.0").SetEnabled(false)
	gone := host.AddNIC("gone", "0000:04:00.0")
	node := startLinkNode(t, host)
	gone.Remove()
	node.step()
	before := node.state
	for range 3 {
		node.pass(3 * time.Minute)
		node.restart()
		if !reflect.DeepEqual(node.state, before) {
			t.Fatalf("the state changed from %+v to %+v", before, node.state)
		}
	}
}

func TestALinkMemoThatWasEdited(t *testing.T) {
	host := hosttest.New(t)
	nic := host.AddNIC("eth0", firstAdapter)
	node := startLinkNode(t, host)
	healthy := node.state.Tracks[0].Memo
	for _, memo := range []string{"8", "null", `{"links":{"x":[]}}`} {
		node.state.Tracks[0].Memo = memo
		node.step()
		node.want(firstLink, "ok Healthy", "")
	}

	nic.SetCarrier(false)
	node.state.Tracks[0].Memo = strings.Replace(healthy, `"past"`, `"startedAt":9000000000000000000,"past"`, 1)
	node.step()
	node.want(firstLink, "unknown LinkStarting", "")
	node.pass(2 * time.Minute)
	node.want(firstLink, "critical LinkDown", "")
}

func TestUnlikeAdaptersThatSwapTheirAddresses(t *testing.T) {
	host := hosttest.New(t)
	plugIn := func(name, address, device string) *hosttest.NIC {
		nic := host.AddUncabledNIC(name, address)
		host.Write(nic.DeviceDir+"/vendor", "0x8086\n")
		host.Write(nic.DeviceDir+"/device", device+"\n")
		return nic
	}
	cabled := plugIn("eth0", firstAdapter, "0x1593")
	cabled.SetCarrier(true)
	uncabled := plugIn("eth1", secondAdapter, "0x1521")
	node := startLinkNode(t, host)

	cabled.Remove()
	uncabled.Remove()
	plugIn("eth0", firstAdapter, "0x1521")
	cabled = plugIn("eth1", secondAdapter, "0x1593")
	node.reboot()
	node.want(secondLink, "unknown LinkStarting", "")
	cabled.SetCarrier(true)
	node.pass(time.Hour)
	node.want(firstLink, "skipped NotInUse", "")
}

func TestAnUnreadableLinkKeepsItsTaint(t *testing.T) {
	node, nic := startWithLostLink(t)
	node.host.Write(nic.Dir+"/operstate", "")
	node.pass(time.Hour)
	node.want(firstLink, "unknown Unreadable", linkDownTaint)
}

// Each host is also captured and replayed.
func TestLinksOfHosts(t *testing.T) {
	// The first of these two legs has lost its carrier.
	twoLegs := func(h *hosttest.Host, master *hosttest.NIC) (second *hosttest.NIC) {
		first := h.AddNIC("eth0", firstAdapter)
		second = h.AddNIC("eth1", secondAdapter)
		first.SetMaster(master)
		second.SetMaster(master)
		first.SetCarrier(false)
		return second
	}
	tests := map[string]struct {
		build func(h *hosttest.Host)
		want  []string
	}{
		"only virtual interfaces": {
			func(h *hosttest.Host) { h.AddVirtualNIC("veth0").SetCarrier(false) },
			[]string{"host skipped NoLink"},
		},
		"a port that was never cabled": {
			func(h *hosttest.Host) { h.AddUncabledNIC("eth0", firstAdapter) },
			[]string{firstLink + " skipped NotInUse"},
		},
		"two ports of one function": {
			func(h *hosttest.Host) {
				h.AddNIC("eth0", firstAdapter)
				second := h.AddNIC("eth1", firstAdapter)
				h.Write(second.Dir+"/dev_port", "1\n")
				second.SetCarrier(false)
			},
			[]string{firstLink + " ok Healthy", firstAdapter + "/1 critical LinkDown"},
		},
		"an idle virtual function": {
			func(h *hosttest.Host) {
				h.AddNIC("eth0", firstAdapter)
				function := h.AddNIC("eth0v0", secondAdapter)
				h.Symlink(function.DeviceDir+"/physfn", "../"+firstAdapter)
				function.SetCarrier(false)
			},
			[]string{firstLink + " ok Healthy"},
		},
		"a guest with virtio": {
			func(h *hosttest.Host) {
				h.AddNICOn("eth0", "virtio", "pci0000:00/0000:00:04.0/virtio2").SetCarrier(false)
			},
			[]string{"0000:00:04.0/0 critical LinkDown"},
		},
		"Azure's paired virtual function": {
			func(h *hosttest.Host) {
				function := h.AddNIC("enP1s1", "c9a1:00:02.0")
				function.SetMaster(h.AddNICOn("eth0", "vmbus", "LNXSYSTM:00/VMBUS:00/000d3a1b-0000"))
				function.SetCarrier(false)
			},
			[]string{"000d3a1b-0000/0 ok Healthy"},
		},
		"a BMC's adapter": {
			func(h *hosttest.Host) {
				h.AddNICOn("idrac", "usb", "pci0000:00/0000:00:14.0/usb1/1-1/1-1:1.0").SetCarrier(false)
			},
			[]string{"host skipped NoLink"},
		},
		"a representor": {
			func(h *hosttest.Host) {
				h.AddNIC("p0", firstAdapter)
				h.AddNIC("eth5", firstAdapter).SetCarrier(false)
			},
			[]string{firstLink + " ok Healthy"},
		},
		"a bond that carries on": {
			func(h *hosttest.Host) { twoLegs(h, h.AddBond("bond0")) },
			[]string{firstLink + " warning BondDegraded", secondLink + " ok Healthy"},
		},
		"a bond that stays up with no leg": {
			func(h *hosttest.Host) {
				second := twoLegs(h, h.AddBond("bond0"))
				second.SetCarrier(false)
			},
			[]string{firstLink + " critical LinkDown", secondLink + " critical LinkDown"},
		},
		"a bond with too few legs": {
			func(h *hosttest.Host) {
				bond := h.AddBond("bond0")
				twoLegs(h, bond)
				bond.SetCarrier(false)
			},
			[]string{firstLink + " critical LinkDown", secondLink + " critical BondDown"},
		},
		"a bond that is down by command": {
			func(h *hosttest.Host) { h.AddBond("bond0", h.AddNIC("eth0", firstAdapter)).SetEnabled(false) },
			[]string{firstLink + " ok Healthy"},
		},
		"a bond that has never had a carrier": {
			func(h *hosttest.Host) {
				bond := h.AddBond("bond0", h.AddNIC("eth0", firstAdapter))
				bond.SetCarrier(false)
				h.Write(bond.Dir+"/carrier_up_count", "0\n")
			},
			[]string{firstLink + " ok Healthy"},
		},
		"a leg of another bond": {
			func(h *hosttest.Host) {
				lost := h.AddNIC("eth0", firstAdapter)
				lost.SetCarrier(false)
				h.AddBond("bond0", lost)
				h.AddBond("bond1", h.AddNIC("eth1", secondAdapter))
			},
			[]string{firstLink + " critical LinkDown", secondLink + " ok Healthy"},
		},
		"a team": {
			func(h *hosttest.Host) { twoLegs(h, h.AddVirtualNIC("team0")) },
			[]string{firstLink + " warning BondDegraded", secondLink + " ok Healthy"},
		},
		"Open vSwitch": {
			func(h *hosttest.Host) {
				datapath := h.AddVirtualNIC("ovs-system")
				datapath.SetEnabled(false)
				twoLegs(h, datapath)
			},
			[]string{firstLink + " warning BondDegraded", secondLink + " ok Healthy"},
		},
		"a bridge": {
			func(h *hosttest.Host) {
				bridge := h.AddVirtualNIC("br0")
				h.Mkdir(bridge.Dir + "/bridge")
				twoLegs(h, bridge)
			},
			[]string{firstLink + " critical LinkDown", secondLink + " ok Healthy"},
		},
		"a VRF": {
			func(h *hosttest.Host) {
				vrf := h.AddVirtualNIC("blue")
				h.Write(vrf.Dir+"/flags", "0x481\n")
				twoLegs(h, vrf)
			},
			[]string{firstLink + " critical LinkDown", secondLink + " ok Healthy"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := hosttest.New(t)
			test.build(host)
			var got []string
			for _, f := range checktest.Run(t, host, "") {
				isSummary := f.Subject == check.Host && f.Status == probes.OK
				if f.Check == "network.link" && !isSummary {
					got = append(got, fmt.Sprint(f.Subject, " ", f.Status, " ", f.Reason))
				}
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(test.want, "\n"))
			}
		})
	}
}
