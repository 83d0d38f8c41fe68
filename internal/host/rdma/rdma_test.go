package rdma_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taintd/taintd/internal/host/rdma"
	"github.com/taintd/taintd/internal/host/sysfs"
	"github.com/taintd/taintd/internal/testing/hosttest"
)

func list(t *testing.T, h *hosttest.Host) []rdma.Port {
	t.Helper()
	ports, err := rdma.List(h.Root)
	if err != nil {
		t.Fatal(err)
	}
	return ports
}

func TestList(t *testing.T) {
	h := hosttest.New(t)
	h.EFA("0000:10:1b.0", "efa_0")
	physical := h.InfiniBand("0000:40:00.0", "mlx5_0")
	physical.AddNetdev("ib0")
	h.Write(physical.NetdevDir()+"/ifindex", "4\n")
	physical.AddNetdev("a-partition")
	h.Write(physical.NetdevDir()+"/ifindex", "9\n")
	h.InfiniBand("0000:40:00.2", "mlx5_1").MakeVirtual(physical)
	h.InfiniBand("0000:40:00.0", "smi0")
	switchdev := h.RoCE("10000:41:00.0", "mlx5_2", "eth0")
	h.Write(switchdev.PortDir()+"/../2/link_layer", "Ethernet\n")

	want := []rdma.Port{
		{Device: "efa_0", Number: 1, Address: "0000:10:1b.0", Kind: rdma.EFA},
		{Device: "mlx5_0", Number: 1, Address: "0000:40:00.0", Kind: rdma.InfiniBand, Netdev: "ib0"},
		{Device: "mlx5_1", Number: 1, Address: "0000:40:00.2", Kind: rdma.InfiniBand, Virtual: true},
		{Device: "mlx5_2", Number: 1, Address: "10000:41:00.0", Kind: rdma.RoCE, Netdev: "eth0"},
		{Device: "mlx5_2", Number: 2, Address: "10000:41:00.0", Kind: rdma.RoCE, Virtual: true},
	}
	if got := list(t, h); !slices.Equal(got, want) {
		t.Errorf("got\n%#v\nwant\n%#v", got, want)
	}
}

func TestAHungAdapterHoldsUpNoOther(t *testing.T) {
	h := hosttest.New(t)
	for i := range 3 {
		h.InfiniBand(hosttest.AdapterAddress(i), fmt.Sprint("mlx5_", i))
	}
	ports := list(t, h)

	synctest.Test(t, func(t *testing.T) {
		answer := make(chan struct{})
		var hungReads atomic.Int64
		reader := rdma.NewReader(h.Root, func(_ context.Context, path string) (string, error) {
			if strings.Contains(path, "mlx5_1") {
				hungReads.Add(1)
				<-answer
			}
			return sysfs.Text(path)
		})

		for call := range 3 {
			started := time.Now()
			got := reader.Statuses(t.Context(), ports)
			if got[0].Rate != 400 || !errors.Is(got[1].Err, rdma.ErrNoAnswer) || got[2].Rate != 400 {
				t.Errorf("call %d gave %+v", call, got)
			}
			if waited := time.Since(started); call > 0 && waited > 0 {
				t.Errorf("call %d waited for %s", call, waited)
			}
		}
		if hungReads.Load() != 1 {
			t.Errorf("the hung adapter got %d reads, want 1", hungReads.Load())
		}

		close(answer)
		synctest.Wait()
		if got := reader.Statuses(t.Context(), ports)[1]; !got.Active() {
			t.Errorf("the adapter answers again, and has %+v", got)
		}
	})
}

func TestRefusedCounters(t *testing.T) {
	names := []string{"counters/symbol_error", "counters/link_downed", "hw_counters/out_of_buffer", "hw_counters/absent"}
	h := hosttest.New(t)
	h.InfiniBand(hosttest.AdapterAddress(0), "mlx5_0").SetCounter("hw_counters/out_of_buffer", 1<<63)
	ports := list(t, h)
	refuses := true
	refusals := 0
	readFile := func(_ context.Context, path string) (string, error) {
		if refuses && strings.Contains(path, "/counters/") {
			refusals++
			return "", syscall.EINVAL
		}
		return sysfs.Text(path)
	}
	lastOf := func(reader *rdma.Reader, calls int) (last rdma.Counters) {
		for range calls {
			last = reader.Counters(t.Context(), ports, names)[0]
		}
		return last
	}

	// A day has 1,440 calls.
	reader := rdma.NewReader(h.Root, readFile)
	got := lastOf(reader, 1440)
	if refusals != 9 || !got.Restricted || !maps.Equal(got.Values, map[string]uint64{"hw_counters/out_of_buffer": 1 << 63}) {
		t.Errorf("a restricted port was asked %d times, and gave %+v", refusals, got)
	}
	refuses = false
	got = lastOf(reader, 321)
	if got.Restricted || len(got.Values) != 3 {
		t.Errorf("a port that is no longer restricted gave %+v", got)
	}

	refusals = 0
	refuses = true
	lastOf(reader, 5)
	refuses = false
	got = lastOf(reader, 7)
	if refusals != 1 || got.Restricted || len(got.Values) != 3 {
		t.Errorf("a port that refused for a while was refused %d times, and then gave %+v", refusals, got)
	}
}
