//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/check/groups"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

const (
	rdmaPorts = 8
	veths     = 5000
	// uplinkAddress is that of the stand-in Ethernet adapter.
	uplinkAddress = "0000:01:00.0"
	uplink        = uplinkAddress + "/0"

	groupsOff = defaultBudget + usualRepair + "checks: {network: {enabled: false}, kernel: {enabled: false}}\n"
)

// inOwnNetwork reports whether this process is the one that rerunInOwnNetwork has started.
func inOwnNetwork() bool { return os.Getenv(roleVariable) == "network" }

// rerunInOwnNetwork runs a test again in a new network namespace, which ends with it.
func rerunInOwnNetwork(t *testing.T) {
	t.Helper()
	cmd := inRole("network", "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=20m", fmt.Sprint("-test.short=", testing.Short()))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	rig.Must(t, cmd.Run())
}

// addVeths brings up the loopback interface and the veths of a network namespace that is still empty.
func addVeths(t *testing.T) {
	t.Helper()
	lo, err := net.InterfaceByName("lo")
	rig.Must(t, err)
	if lo.Flags&net.FlagUp != 0 {
		t.Fatal("this network namespace is in use, so it is not the row's own")
	}

	// With IPv6 each veth would keep looking for routers.
	if err := os.WriteFile("/proc/sys/net/ipv6/conf/default/disable_ipv6", []byte("1"), 0); !os.IsNotExist(err) {
		rig.Must(t, err)
	}
	commands := []byte("link set lo up\n")
	for i := range veths / 2 {
		commands = fmt.Appendf(commands, "link add name near%[1]d up type veth peer name far%[1]d\nlink set far%[1]d up\n", i)
	}
	batch := filepath.Join(t.TempDir(), "batch")
	rig.Must(t, os.WriteFile(batch, commands, 0o600))
	rig.Must(t, run("ip", "-batch", batch))
}

// addAdapters gives a tree its RDMA ports, and returns its Ethernet link.
func addAdapters(tree *hosttest.Host) *hosttest.NIC {
	for i := range rdmaPorts {
		tree.InfiniBand(hosttest.AdapterAddress(i), fmt.Sprint("mlx5_", i))
	}
	return tree.AddNIC("uplink0", uplinkAddress)
}

// newNetworkSubject starts an agent on a host that has the adapters, and shows the veths.
func newNetworkSubject(t *testing.T, plane *rig.Rig, node, config string) *subject {
	t.Helper()
	register(t, plane, node)
	s := &subject{host: newHost(t, layout{Network: true})}
	interfaces, err := os.ReadDir(s.path("/sys/class/net"))
	rig.Must(t, err)
	if len(interfaces) < veths {
		t.Fatalf("the host shows %d interfaces", len(interfaces))
	}
	s.agent = s.startAgent(plane, node, config)
	s.address = s.agent.Address
	return s
}

// measuredChecks counts the findings that are ok, for each check of the two groups.
func measuredChecks(a *rig.Agent) map[string]int {
	counts := map[string]int{}
	for _, finding := range a.Status().Findings {
		if groups.IsOptIn(policy.GroupOf(finding.Check)) && finding.Status == probes.OK {
			counts[finding.Check]++
		}
	}
	return counts
}

func TestNetworkIdle(t *testing.T) {
	if !inOwnNetwork() {
		beIdle(t)
		rerunInOwnNetwork(t)
		return
	}
	addVeths(t)
	plane := newPlane(t, false)
	off := newNetworkSubject(t, plane, "off", groupsOff)
	on := newNetworkSubject(t, plane, "on", everythingOn)
	idle(t, idleFor(), off, on)

	wantHealthy(t, off.agent)
	wantHealthy(t, on.agent)
	measured := measuredChecks(on.agent)
	for _, name := range groups.CheckNames() {
		if groups.IsOptIn(policy.GroupOf(name)) && measured[name] == 0 {
			t.Fatalf("%s has measured nothing", name)
		}
	}
	if measured["network.rdma"] < rdmaPorts || len(measuredChecks(off.agent)) > 0 {
		t.Fatalf("the agents have measured %v with the groups on, and %v with them off", measured, measuredChecks(off.agent))
	}

	moreCPU := on.millicores() - off.millicores()
	report(t, row{fmt.Sprintf("network and kernel, %d RDMA ports and %d veths: CPU", rdmaPorts, veths), "off: " + millicores(off.millicores()),
		fmt.Sprintf("%s: %.2f more", millicores(on.millicores()), moreCPU), "at most 0.5 more", moreCPU <= 0.5})
	moreMemory := on.peakTree() - off.peakTree()
	report(t, row{"the same: memory, children included", "off: " + mebibytes(off.peakTree()),
		fmt.Sprintf("%s: %.1f more", mebibytes(on.peakTree()), moreMemory), "at most 1.5 more", moreMemory <= 1.5})
}

func TestLinkDown(t *testing.T) {
	if !inOwnNetwork() {
		begin(t)
		rerunInOwnNetwork(t)
		return
	}
	addVeths(t)
	s := newNetworkSubject(t, newPlane(t, false), "node", everythingOn)
	s.agent.AwaitFinding("network.link", uplink, "ok Healthy")
	isDown := func() bool {
		return slices.ContainsFunc(s.agent.Status().Findings, func(f probes.Finding) bool {
			return f.Check == "network.link" && f.Subject == uplink && f.Status == probes.Critical
		})
	}

	var trials, requests []time.Duration
	for range scaled(50, 5) {
		// This delay puts the fault at a random point between two polls.
		time.Sleep(500*time.Millisecond + rand.N(500*time.Millisecond))
		asked := time.Now()
		if isDown() {
			t.Fatal("the link is down before its fault")
		}
		requests = append(requests, time.Since(asked))

		s.uplink.SetCarrier(false)
		lost := time.Now()
		sendLinkEvent(t)
		rig.AwaitEvery(t, time.Millisecond, "the link is down", true, isDown)
		trials = append(trials, time.Since(lost))

		s.uplink.SetCarrier(true)
		sendLinkEvent(t)
		rig.Await(t, "the link is down", false, isDown)
	}
	slowest := slices.Max(trials)
	report(t, row{"link down to its finding", "a request for `/status`: " + spread(requests),
		fmt.Sprintf("%s, %s at most", spread(trials), brief(slowest)), "at most 100 ms", slowest <= 100*time.Millisecond})
}

// sendLinkEvent has the kernel send an event like a physical link's. The agent ignores those of
// veths, so it changes the MTU of this namespace's loopback interface.
func sendLinkEvent(t *testing.T) {
	t.Helper()
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	rig.Must(t, err)
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	rig.Must(t, err)
	rig.Must(t, unix.IoctlIfreq(socket, unix.SIOCGIFMTU, request))
	request.SetUint32(request.Uint32() - 1)
	rig.Must(t, unix.IoctlIfreq(socket, unix.SIOCSIFMTU, request))
}
