package memory_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
)

func TestMain(m *testing.M) { checktest.Main(m) }

const (
	gi = 1 << 30

	kill      = "Out of memory: Killed process 41 (job) total-vm:9000kB, anon-rss:8000kB, file-rss:0kB, shmem-rss:0kB, UID:0 pgtables:64kB oom_score_adj:1000"
	hostWide  = "oom-kill:constraint=CONSTRAINT_NONE,nodemask=(null),cpuset=/,mems_allowed=0,global_oom,task_memcg=/kubepods,task=job,pid=41,uid=0"
	groupKill = "Tasks in /kubepods.slice/pod1/ctr.scope are going to be killed due to memory.oom.group set"
	ce        = "EDAC MC2: 60 CE memory read error on CPU_SrcID#1_MC#0_Chan#1_DIMM#0 (channel:1 slot:0 page:0x51 offset:0x40 grain:32 syndrome:0x0)"

	oneKill     = "memory.oom host warning OutOfMemory"
	manyKills   = "memory.oom host critical OutOfMemory"
	storm       = "memory.ecc host warning CorrectedErrors"
	uncorrected = "memory.ecc host critical UncorrectedError"
	low         = "memory.available host warning LowMemory"
	veryLow     = "memory.available host critical LowMemory"
)

// kernelLines are in the kernel's formats, old and new, with invented values.
var kernelLines = []struct {
	want  string
	lines []string
}{
	{oneKill, []string{kill}},
	{oneKill, []string{"Out of memory: Kill process 41 (job) score 900 or sacrifice child", "Killed process 41 (job) total-vm:9000kB, anon-rss:8000kB"}},
	{oneKill, []string{strings.Replace(kill, "memory:", "memory (oom_kill_allocating_task):", 1)}},
	{oneKill, []string{hostWide, kill, groupKill, kill, kill, kill}},
	{manyKills, []string{kill, kill, kill}},
	{manyKills, slices.Repeat([]string{hostWide, kill, groupKill, kill}, 3)},
	{"", []string{strings.Replace(hostWide, "NONE", "MEMCG", 1), "Memory cgroup out" + kill[3:]}},
	{"", []string{strings.Replace(hostWide, "NONE", "CPUSET", 1), kill}},
	{"", []string{strings.Replace(hostWide, "NONE", "MEMORY_POLICY", 1), kill}},
	{"", []string{"Memory cgroup out of memory: Kill process 41 (Out of memory: ) score 1 or sacrifice child"}},
	{"", []string{"Out of memory:  invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0"}},

	{"", []string{ce}},
	{storm, []string{ce, ce}},
	{storm, []string{"EDAC MC0: 412 CE on mc#0csrow#2channel#0 (csrow:2 channel:0 page:0x52 offset:0x0 grain:64 syndrome:0x1)"}},
	{uncorrected, []string{"EDAC MC0: 1 UE memory read error on DIMM_A1 (channel:0 slot:0 page:0x53 offset:0x0 grain:32 - recoverable)"}},
	{uncorrected, []string{"EDAC MC1: 1 UE Multi-bit ECC on unknown memory ( page:0x0 offset:0x0 grain:1 - APEI location: node:0)"}},
	{uncorrected, []string{"Memory failure: 0x54: recovery action for clean LRU page: Recovered"}},
	{uncorrected, []string{"Memory failure: 0x55: Sending SIGBUS to job:41 due to hardware memory corruption"}},
	{uncorrected, []string{"MCE 0x56: Killing job:41 due to hardware memory corruption"}},
	{uncorrected, []string{"MCE 0x57: dirty LRU page recovery: Recovered"}},
	{uncorrected, []string{"mce: Uncorrected hardware memory error in user-access at 58000"}},
	{uncorrected, []string{"mce: [Hardware Error]: CPU 9: Machine Check Exception: 5 Bank 13: bd000000000800c2"}},
	{"", []string{"mce: [Hardware Error]: CPU 9: Machine Check: 0 Bank 13: 8c000040000800c2"}},
	{"", []string{"mce: [Hardware Error]: CPU 9: Machine Check Exception: 5 Bank 3: be00000000800400"}},
	{"", []string{"mce: [Hardware Error]: Machine check events logged", "EDAC skx MC0: HANDLING MCE MEMORY ERROR"}},
	{"", []string{"EDAC MC0: Giving out device to module skx_edac controller Skylake Socket#0 IMC#0: DEV 0000:2e:0a.0 (INTERRUPT)"}},
	{"", []string{"EDAC MC0: 1 UE [7]: segfault at 0 ip 1 sp 2 error 4 in on x (page:0x1[400000+1000]"}},
	{"", []string{"EDAC MC0:999 CE[7]: segfault at 0 ip 1 sp 2 error 4 in a on x (page:0x1[400000+1000]"}},
}

func TestKernelLines(t *testing.T) {
	for _, c := range kernelLines {
		t.Run(c.lines[0], func(t *testing.T) {
			t.Parallel()
			h := hosttest.New(t)
			h.Log(c.lines...)
			if got := checktest.Run(t, h, "").Trouble(); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAProcessNameCannotPassForAFault(t *testing.T) {
	h := hosttest.New(t)
	for _, c := range kernelLines {
		for length := range 16 {
			line := c.lines[0]
			h.Log(line[:length]+" invoked oom-killer: gfp_mask=0xcc0", line[:length]+"[7]: segfault at 0 ip 1 sp 2 error 4 in "+line[length:])
		}
	}
	if got := checktest.Run(t, h, "").Trouble(); got != "" {
		t.Error(got)
	}
}

// A slow console or a stalled guest spreads out the lines of one group's kill.
func TestASlowKillOfAGroupCountsOnce(t *testing.T) {
	h := hosttest.New(t)
	h.LogAgo(60*time.Second, hostWide, kill, groupKill)
	for _, age := range []time.Duration{56 * time.Second, 52 * time.Second, 48 * time.Second, 44 * time.Second} {
		h.LogAgo(age, kill)
	}
	if got := checktest.Run(t, h, "").Trouble(); got != oneKill {
		t.Errorf("got %q, want %q", got, oneKill)
	}

	// The kernel's rate limit has dropped the first line of these two reports.
	h.LogAgo(38*time.Second, kill, kill)
	if got := checktest.Run(t, h, "").Trouble(); got != manyKills {
		t.Errorf("after two more kills: got %q, want %q", got, manyKills)
	}
}

func TestHosts(t *testing.T) {
	const arcstats = "proc/spl/kstat/zfs/arcstats"
	const kernelBlind = "; kernel.crash host unknown KernelLogUnreadable; kernel.stalls host unknown KernelLogUnreadable"
	type host = *hosttest.Host
	for name, c := range map[string]struct {
		build        func(host)
		config, want string
	}{
		"5% left":             {func(h host) { h.Memory(100*gi, 5*gi) }, "", ""},
		"under 5%":            {func(h host) { h.Memory(100*gi, 4*gi) }, "", low},
		"under 2.5%":          {func(h host) { h.Memory(100*gi, 2*gi) }, "", veryLow},
		"1% of 2Ti":           {func(h host) { h.Memory(2048*gi, 20*gi) }, "", ""},
		"under 8Gi of 2Ti":    {func(h host) { h.Memory(2048*gi, 7*gi) }, "", low},
		"mostly hugepages":    {func(h host) { h.Memory(100*gi, 2*gi, "Hugetlb: 94371840 kB") }, "", ""},
		"on an old kernel":    {func(h host) { h.Memory(100*gi, 2*gi, "HugePages_Total: 90", "Hugepagesize: 1048576 kB") }, "", ""},
		"a large ARC":         {func(h host) { h.Memory(100*gi, gi); h.Write(arcstats, "c_min 4 1073741824\nsize 4 53687091200\n") }, "", ""},
		"an ARC at its least": {func(h host) { h.Memory(100*gi, gi); h.Write(arcstats, "c_min 4 53687091200\nsize 4 53687091200\n") }, "", veryLow},
		"an ARC file cut off": {func(h host) { h.Memory(100*gi, gi); h.Write(arcstats, "c_min 4 1073741824\nsize 4 536") }, "", "memory.available host unknown Unreadable"},
		"no MemAvailable":     {func(h host) { h.Write("proc/meminfo", "MemTotal: 67108864 kB\nMemFree: 1 kB\n") }, "", "memory.available host unknown Unreadable"},
		"stalls alone":        {func(h host) { h.Stalled(80) }, "", ""},
		"stalls, little left": {func(h host) { h.Stalled(30); h.Memory(100*gi, 4*gi) }, "", low + "; memory.pressure host critical MemoryStalls"},
		"no PSI":              {func(h host) { h.Remove("proc/pressure") }, "", ""},
		"PSI cut off": {func(h host) {
			h.Write("proc/pressure/memory", "some avg10=1.00 avg60=0.00 avg300=0.00 total=1\nfull avg10=9")
		}, "", "memory.pressure host unknown Unreadable"},
		"a retired page":       {func(h host) { h.Memory(64*gi, 40*gi, "HardwareCorrupted: 4 kB") }, "", ""},
		"ue_count":             {func(h host) { edac(h, "0", "1") }, "", uncorrected},
		"an old ce_count":      {func(h host) { edac(h, "90000", "0") }, "", ""},
		"a malformed ce_count": {func(h host) { edac(h, "lots", "0") }, "", "memory.ecc host unknown Unreadable"},
		"blind, with ue_count": {func(h host) { edac(h, "0", "1"); h.Remove("dev/kmsg") }, "", "memory.oom host unknown KernelLogUnreadable; " + uncorrected + kernelBlind},
		"an old kill":          {func(h host) { h.LogAgo(11*time.Minute, kill) }, "", ""},
		"a missing DIMM":       {func(host) {}, "checks: {memory.total: {critical: 65Gi}}", "memory.total host critical MemoryMissing"},
		"all DIMMs there":      {func(host) {}, "checks: {memory.total: {critical: 64Gi}}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := hosttest.New(t)
			c.build(h)
			if got := checktest.Run(t, h, c.config).Trouble(); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func edac(h *hosttest.Host, corrected, uncorrected string) {
	h.Write("sys/devices/system/edac/mc/mc0/ce_count", corrected+"\n")
	h.Write("sys/devices/system/edac/mc/mc0/ue_count", uncorrected+"\n")
	h.Mkdir("sys/devices/system/edac/mc/power")
}

func TestMeminfoCutAnywhereIsNeverAFault(t *testing.T) {
	const whole = "MemTotal:       67108864 kB\nMemFree: 1024 kB\nMemAvailable:   41943040 kB\nHugePages_Total: 1024\nHugepagesize: 2048 kB\n"
	h := hosttest.New(t)
	b := checktest.NewBench(t, "memory.available", h, "")
	for length := range whole {
		h.Write("proc/meminfo", whole[:length])
		if f := b.Probe(); f.Reason != "Healthy" {
			checktest.Want(t, f, "unknown Unreadable", "meminfo")
		} else if length < strings.Index(whole, "\nHugePages") {
			t.Errorf("%q passes for a whole file", whole[:length])
		}
	}
}

func TestCorrectedErrorsFromCounters(t *testing.T) {
	h := hosttest.New(t)
	h.Log(ce)
	edac(h, "5000", "0")
	b := checktest.NewBench(t, "memory.ecc", h, "")
	checktest.Want(t, b.Probe(), "ok Healthy")
	edac(h, "5060", "0") // the same 60 that the log tells of
	checktest.Want(t, b.Probe(), "ok Healthy")
	edac(h, "5100", "0")
	checktest.Want(t, b.Probe(), "warning CorrectedErrors", "100 in the last 10m")
	b.Now += 10 * time.Minute
	checktest.Want(t, b.Probe(), "ok Healthy")
}
