package memory_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/probes"
)

const (
	nodes = "sys/devices/system/node/"
	// Memory is in blocks of 1Gi. The host has block 2, and the GPU block 4096.
	hostAddress = 2 * gi
	gpuAddress  = 4096 * gi
	hostRAM     = "80000000-bfffffff : System RAM\n"
)

func pages(bytes uint64) uint64 { return bytes / uint64(os.Getpagesize()) }

func writeNode(h *hosttest.Host, node int, cpus string, total, free, cache uint64) {
	var meminfo strings.Builder
	for name, size := range map[string]uint64{"MemTotal": total, "MemFree": free, "Active(file)": 0, "Inactive(file)": cache, "SReclaimable": 0} {
		fmt.Fprintf(&meminfo, "Node %d %s: %8d kB\n", node, name, size>>10)
	}
	h.Write(fmt.Sprint(nodes, "node", node, "/meminfo"), meminfo.String())
	h.Write(fmt.Sprint(nodes, "node", node, "/cpulist"), cpus+"\n")
}

// grace returns a host with 200Gi of its own, and a GPU whose 100Gi are all free.
func grace(t *testing.T, free uint64) *hosttest.Host {
	t.Helper()
	h := hosttest.New(t)
	h.Write("sys/bus/pci/devices/0009:01:00.0/vendor", "0x10de\n")
	h.Write("proc/iomem", hostRAM+"40000000000-418ffffffff : System RAM (NVIDIA)\n")
	h.Write("sys/devices/system/memory/block_size_bytes", "40000000\n")
	h.Mkdir(nodes + "node0/memory2")
	h.Mkdir(nodes + "node1/memory4096")
	writeNode(h, 0, "0-71", 200*gi, free, 0)
	writeNode(h, 1, "", 100*gi, 100*gi, 0)
	writeNode(h, 2, "", 0, 0, 0)
	h.Memory(300*gi, 100*gi+free)
	return h
}

func unloadDriver(h *hosttest.Host, free uint64) {
	h.Write("proc/iomem", hostRAM)
	h.Remove(nodes + "node1/memory4096")
	writeNode(h, 1, "", 0, 0, 0)
	h.Memory(200*gi, free)
}

func zone(node int, low, high uint64) string {
	return fmt.Sprintf("Node %d, zone   Normal\n  pages free     1\n        low      %d\n        high     %d\n        managed  %d\n        protection: (0, 0)\n",
		node, pages(low), pages(high), pages(100*gi))
}

func TestWhoseMemoryANodeWithNoCPUsIs(t *testing.T) {
	type host = *hosttest.Host
	for name, c := range map[string]struct {
		change func(host)
		want   string
	}{
		"a GPU's":                      {func(host) {}, "critical LowMemory"},
		"CXL, on a host with no GPU":   {func(h host) { h.Remove("sys/bus/pci/devices/0009:01:00.0") }, "ok Healthy"},
		"HBM, beside an ordinary GPU":  {func(h host) { h.Write("proc/iomem", hostRAM) }, "ok Healthy"},
		"CXL, beside a GPU's memory":   {func(h host) { h.Write("sys/bus/dax/devices/dax0.0/target_node", "1\n") }, "ok Healthy"},
		"a second node with CPUs":      {func(h host) { h.Write(nodes+"node1/cpulist", "72-143\n") }, "ok Healthy"},
		"the host's is in its cache":   {func(h host) { writeNode(h, 0, "0-71", 200*gi, gi, 90*gi) }, "ok Healthy"},
		"the GPU's is in its cache":    {func(h host) { writeNode(h, 1, "", 100*gi, 0, 100*gi) }, "critical LowMemory"},
		"a node's file is cut short":   {func(h host) { h.Write(nodes+"node0/meminfo", "Node 0 MemTotal: 209715200 kB\n") }, "unknown Unreadable"},
		"a node's CPUs cannot be read": {func(h host) { h.Remove(nodes + "node0/cpulist") }, "unknown Unreadable"},
		"the GPU's vendor is blocked":  {func(h host) { hosttest.BlockReads(t, h.Path("sys/bus/pci/devices/0009:01:00.0/vendor")) }, "critical LowMemory"},
		"the node of CXL is blocked":   {func(h host) { hosttest.BlockReads(t, h.Path("sys/bus/dax/devices/dax0.0/target_node")) }, "unknown Unreadable"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := grace(t, 2*gi)
			c.change(h)
			checktest.Want(t, checktest.NewBench(t, "memory.available", h, "").Probe(), c.want)
		})
	}
}

func TestOnlyTheHostsReservesAndHugepagesCount(t *testing.T) {
	h := grace(t, 30*gi)
	h.Write("proc/zoneinfo", zone(0, 9*gi, 10*gi)+zone(1, 20*gi, 25*gi))
	h.Memory(300*gi, 95*gi, "Hugetlb: 83886080 kB")
	h.Write(nodes+"node1/hugepages/hugepages-1048576kB/nr_hugepages", "30\n")
	checktest.Want(t, checktest.NewBench(t, "memory.available", h, "").Probe(), "ok Healthy", "20Gi of 150Gi")
}

func TestTheDriverComesAndGoes(t *testing.T) {
	h := grace(t, 2*gi)
	h.Stalled(30)
	const config = "checks: {memory.total: {critical: 195Gi}}"
	available := checktest.NewBench(t, "memory.available", h, config)
	pressure := checktest.NewBench(t, "memory.pressure", h, config)
	total := checktest.NewBench(t, "memory.total", h, config)
	for range 2 {
		checktest.Want(t, available.Probe(), "critical LowMemory", "2Gi of 200Gi")
		checktest.Want(t, pressure.Probe(), "critical MemoryStalls")
		checktest.Want(t, total.Probe(), "ok Healthy")
		unloadDriver(h, 2*gi)
	}
}

// A threshold may have been taken from a MemTotal with the GPU in it, and must keep passing.
func TestTotalBesideGPUMemory(t *testing.T) {
	for limit, want := range map[string]string{
		"240Gi": "ok Healthy",
		"290Gi": "ok Healthy",
		"310Gi": "critical MemoryMissing",
	} {
		b := checktest.NewBench(t, "memory.total", grace(t, 50*gi), "checks: {memory.total: {critical: "+limit+"}}")
		checktest.Want(t, b.Probe(), want, "300Gi")
	}
}

func poisonLine(address uint64) string {
	return fmt.Sprintf("Memory failure: %#x: recovery action for free buddy page: Recovered", pages(address))
}

func TestWhoseBadPageItIs(t *testing.T) {
	for name, tell := range map[string]func(h *hosttest.Host, node string, address uint64){
		"a line": func(h *hosttest.Host, _ string, address uint64) { h.Log(poisonLine(address)) },
		"a line, with the driver since unloaded": func(h *hosttest.Host, _ string, address uint64) {
			h.Log(poisonLine(address))
			unloadDriver(h, 50*gi)
		},
		"a counter, with the line overwritten": func(h *hosttest.Host, node string, _ uint64) {
			h.Memory(300*gi, 150*gi, "HardwareCorrupted: 64 kB")
			h.Write(nodes+node+"/memory_failure/total", "1\n")
		},
		"a line and a counter, with no blocks": func(h *hosttest.Host, node string, address uint64) {
			h.Log(poisonLine(address))
			h.Write(nodes+node+"/memory_failure/total", "1\n")
			h.Remove("sys/devices/system/memory")
		},
		"firmware and EDAC": func(h *hosttest.Host, _ string, address uint64) {
			h.Log(record(apei, "recoverable", "recoverable/memory error")...)
			h.Log(apei+"   error_status: Storage error in DRAM memory (0x0000000000000400)",
				fmt.Sprintf("%s  physical_address: %#016x", apei, address),
				fmt.Sprintf("EDAC MC0: 1 UE Multi-bit ECC on unknown memory (page:%#x offset:0x0 grain:1)", pages(address)))
			edac(h, "0", "1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := grace(t, 50*gi)
			tell(h, "node1", gpuAddress)
			if finding := checktest.NewBench(t, "memory.ecc", h, "").Probe(); finding.Status > probes.OK {
				t.Errorf("a GPU's page gives %s: %s", finding.Status, finding.Message)
			}

			h = grace(t, 50*gi)
			tell(h, "node0", hostAddress)
			h.Log(poisonLine(gpuAddress + gi))
			checktest.Want(t, checktest.NewBench(t, "memory.ecc", h, "").Probe(), "critical UncorrectedError")
		})
	}
}

func TestEDACsCountAloneBlamesNoDIMMBesideGPUMemory(t *testing.T) {
	h := grace(t, 50*gi)
	edac(h, "0", "1")
	h.Write("dev/kmsg", "6,5000,1000000,-;the line that named the page has been overwritten\n")
	if finding := checktest.NewBench(t, "memory.ecc", h, "").Probe(); finding.Status > probes.OK {
		t.Errorf("got %s: %s", finding.Status, finding.Message)
	}
	if !keepsLatch(t, h, "uncorrected-count", 1) {
		t.Error("a latch that was set while the line was there clears")
	}
}

func TestARecordWaitsBrieflyForItsAddress(t *testing.T) {
	h := grace(t, 50*gi)
	h.LogAgo(0, record(apei, "recoverable", "recoverable/memory error")...)
	started := boot.Now()
	b := checktest.NewBench(t, "memory.ecc", h, "")
	replayed := b.Now
	b.Now = started
	checktest.Want(t, b.Probe(), "skipped NoEDAC")
	b.Now = replayed + time.Second
	checktest.Want(t, b.Probe(), "critical UncorrectedError")
}

// keepsLatch reports whether a stored latch outlasts one probe of a host.
func keepsLatch(t *testing.T, h *hosttest.Host, source string, position uint64) bool {
	t.Helper()
	latch := policy.Hold{Source: source, Position: position, Status: probes.Critical, Reason: "UncorrectedError"}
	stored := policy.State{Tracks: []policy.Track{{Check: "memory.ecc", Subject: "host", Holds: []policy.Hold{latch}}}}
	b := checktest.NewBench(t, "memory.ecc", h, "")
	finding := b.Probe()
	finding.Status = probes.OK
	_, verdict := policy.Step(policy.Config{}, stored, policy.Input{Now: b.Now, Findings: []probes.Finding{finding}})
	return verdict.Findings[0].Status == probes.Critical
}

func TestStoredLatches(t *testing.T) {
	h := hosttest.New(t)
	h.Memory(64*gi, 40*gi, "HardwareCorrupted: 4 kB")
	if keepsLatch(t, h, "poisoned", 4096) {
		t.Error("the latch for a retired page stays")
	}
	h.Write("dev/kmsg", "6,5000,1000000,-;the log has lost its start\n")
	if !keepsLatch(t, h, "poisoned", 4096) {
		t.Error("a latch clears with neither a whole log nor a counter to prove it wrong")
	}
	if !keepsLatch(t, h, "uncorrected-log", 9) {
		t.Error("the latch for a line that is gone clears")
	}

	h = grace(t, 50*gi)
	h.Log(poisonLine(gpuAddress))
	if keepsLatch(t, h, "uncorrected-log", 1) {
		t.Error("the latch for a GPU's page stays")
	}
	h.Write("dev/kmsg", "3,5000,1000000,-;"+poisonLine(gpuAddress)+"\n")
	if !keepsLatch(t, h, "uncorrected-log", 1) {
		t.Error("a GPU's page clears the latch for a line that has been overwritten")
	}
}
