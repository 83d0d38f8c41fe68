//go:build bench

package bench

import (
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/flood"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	// maxFloodedMiB is the memory that the DaemonSet requests.
	maxFloodedMiB = 64
	// These are the time-outs of the DaemonSet's probes, and Prometheus's default.
	readinessTimeout = 5 * time.Second
	livenessTimeout  = 10 * time.Second
	scrapeTimeout    = 10 * time.Second
)

// A floodResult is what one or more floods of clients did to an agent.
type floodResult struct {
	peakMiB float64
	// probes and scrapes have the time of each request that was answered.
	probes  []time.Duration
	scrapes []time.Duration
	// toTaint has the time from a fault to its taint, for each flood.
	toTaint       []time.Duration
	failedProbes  int
	failedScrapes int
}

func (r *floodResult) add(other floodResult) {
	r.peakMiB = max(r.peakMiB, other.peakMiB)
	r.probes = append(r.probes, other.probes...)
	r.scrapes = append(r.scrapes, other.scrapes...)
	r.toTaint = append(r.toTaint, other.toTaint...)
	r.failedProbes += other.failedProbes
	r.failedScrapes += other.failedScrapes
}

func TestClients(t *testing.T) {
	begin(t)
	plane := newPlane(t, false)
	w := newWatcher(t, plane)
	// Probes and scrapes come from the local address, so the agent cannot tell them from a local flood.
	local := net.IP{127, 0, 0, 1}
	remote := net.IP{127, 0, 0, 2}
	t.Run("remote", func(t *testing.T) {
		floodWithEachKind(t, plane, w, "another address", remote, slices.Concat(flood.Plain, flood.Protected))
	})
	t.Run("local", func(t *testing.T) {
		floodWithEachKind(t, plane, w, "the kubelet's address", local, flood.Plain)
	})
	t.Run("local-tls", func(t *testing.T) {
		floodWithEachKind(t, plane, w, "the kubelet's address, with TLS", local, flood.Protected)
	})
}

// floodWithEachKind reports the worst of the kinds, and has a note for each.
func floodWithEachKind(t *testing.T, plane *rig.Rig, w *watcher, origin string, from net.IP, kinds []flood.Kind) {
	var all floodResult
	for _, kind := range kinds {
		t.Run(kind.Name, func(t *testing.T) {
			node := "flooded-" + strings.ToLower(rand.Text())
			r := floodAgent(t, plane, w, node, kind, from)
			all.add(r)
			note(t, "2,000 clients from %s, %s: %s; taint in %s; probes: %s; scrapes: %s", origin, kind.Name, mebibytes(r.peakMiB),
				brief(r.toTaint[0]), answered(r.probes, r.failedProbes), answered(r.scrapes, r.failedScrapes))
		})
	}
	if len(all.toTaint) == 0 {
		return
	}
	slowest := slices.Max(all.toTaint)
	report(t, row{"2,000 bad clients from " + origin + ": memory", "", mebibytes(all.peakMiB), "below 64 MiB", all.peakMiB < maxFloodedMiB})
	report(t, row{"the same: Xid line to `NoSchedule`", "", brief(slowest), "at most 2 s", slowest <= 2*time.Second})
	report(t, row{"the same: the kubelet's probes", "", answered(all.probes, all.failedProbes), "all pass", all.failedProbes == 0})
	report(t, row{"the same: good scrapes", "", answered(all.scrapes, all.failedScrapes), "", false})
}

func answered(times []time.Duration, failed int) string {
	if len(times) == 0 {
		return fmt.Sprintf("0 of %d", failed)
	}
	return fmt.Sprintf("%d of %d, within %s", len(times), len(times)+failed, brief(slices.Max(times)))
}

// floodAgent floods a new agent, and probes and scrapes it each second. A fault comes in the middle.
func floodAgent(t *testing.T, plane *rig.Rig, w *watcher, node string, kind flood.Kind, from net.IP) floodResult {
	register(t, plane, node)
	h := newHost(t, layout{GPUs: true, Pipe: true})
	a := plane.FutureNode(t, node).NewAgent(h.Root, rig.OwnPool+everyGroup+usualRepair)
	a.Wrapper = h.wrapper()
	var target flood.Target
	if kind.NeedsProtection {
		target, _ = flood.StartProtected(t, a)
	} else {
		target.Address = a.Start().Address
	}
	rig.Await(t, "/readyz", nil, func() error { return target.Get(t.Context(), "/readyz", bounded.Timeout) })
	rig.Must(t, target.Get(t.Context(), "/metrics", bounded.Timeout))

	lasts := scaled(15*time.Second, 5*time.Second)
	target.From = from
	clients := flood.Start(t, target, kind)
	defer clients.Stop()

	var result floodResult
	var mu sync.Mutex
	var requests sync.WaitGroup
	ask := func(route string, timeout time.Duration, times *[]time.Duration, failed *int) {
		began := time.Now()
		err := target.Get(t.Context(), route, timeout)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			t.Log(err)
			*failed++
			return
		}
		*times = append(*times, time.Since(began))
	}
	var used series
	var fault time.Time
	const perSecond = 10
	ticks := int(lasts.Seconds()) * perSecond
	ticker := time.Tick(time.Second / perSecond)
	for tick := range ticks {
		<-ticker // The ticks make up the measured span.
		used = append(used, h.usage(t))
		if tick%perSecond == 0 {
			requests.Go(func() { ask("/healthz", livenessTimeout, &result.probes, &result.failedProbes) })
			requests.Go(func() { ask("/readyz", readinessTimeout, &result.probes, &result.failedProbes) })
			requests.Go(func() { ask("/metrics", scrapeTimeout, &result.scrapes, &result.failedScrapes) })
		}
		if tick == ticks/2 {
			fault = time.Now()
			rig.Must(t, h.log(fatalXid))
		}
	}
	rig.Must(t, bounded.Call(bounded.Timeout, requests.Wait))
	t.Logf("%d connections; %.0f millicores", clients.Sent(), used.millicores())
	result.peakMiB = used.peakTree()
	result.toTaint = []time.Duration{w.await(node, gpuTaint, fault)}
	return result
}
