//go:build bench

// Package bench measures what the agent costs a node.
package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/hosttest"
	"github.com/taintd/taintd/test/internal/rig"
)

var plane rig.Rig

func TestMain(m *testing.M) { os.Exit(rig.Main(m, &plane, "-ldflags=-s -w")) }

// BenchmarkIdle runs the agent on a host with four watched directories for two
// minutes, with a scrape every 15 s. The figures include its child process.
func BenchmarkIdle(b *testing.B) {
	const lasts = 2 * time.Minute
	a := plane.NewNode(b).NewAgent(hosttest.New(b).Server().Root, "").Start().Ready()
	cpuBefore, _ := usage(b, a.Process.Pid)
	for b.Loop() {
		for range lasts / (15 * time.Second) {
			time.Sleep(15 * time.Second)
			a.Get("/metrics")
		}
	}
	cpu, memory := usage(b, a.Process.Pid)
	b.ReportMetric(1000*(cpu-cpuBefore)/b.Elapsed().Seconds(), "millicores")
	b.ReportMetric(float64(memory)/(1<<20), "MiB-PSS")
}

func usage(b *testing.B, pid int) (cpuSeconds float64, memory uint64) {
	all, err := procfs.AllProcs()
	rig.Must(b, err)
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && (p.PID == pid || stat.PPID == pid) {
			maps, err := p.ProcSMapsRollup()
			rig.Must(b, err)
			cpuSeconds, memory = cpuSeconds+stat.CPUTime(), memory+maps.Pss
		}
	}
	return cpuSeconds, memory
}

// BenchmarkKernelLogFlood replays a log with every rule: half of it errors on
// 5,000 devices, and half lines that match nothing.
func BenchmarkKernelLogFlood(b *testing.B) {
	var lines []string
	for i := range 50000 {
		lines = append(lines, fmt.Sprintf("I/O error, dev rbd%d, sector 8 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2", i%5000),
			fmt.Sprintf("cni0: port %d(veth0) entered forwarding state", i))
	}
	h := hosttest.New(b)
	h.Log(lines...)
	for b.Loop() {
		log, err := kmsg.New(h.Root, check.Rules(catalog.Checks()))
		rig.Must(b, err)
		replayed := make(chan string, 1)
		go log.Follow(b.Context(), func(device string) { replayed <- device })
		<-replayed
	}
	b.ReportMetric(float64(b.N*len(lines))/b.Elapsed().Seconds(), "lines/s")
}
