//go:build bench

package bench

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

const (
	stormTarget = 90 * time.Second
	// stormLimit is how long a storm is followed if it does not settle.
	stormLimit = 4 * time.Minute
)

func TestStorm(t *testing.T) {
	for _, size := range []int{100, 1000, 5000} {
		t.Run(fmt.Sprint(size, "-agents"), func(t *testing.T) { storm(t, size) })
	}
}

// forEach calls do for each number below n, a few at a time.
func forEach(t *testing.T, n int, do func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range 32 {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && !t.Failed(); i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	rig.Must(t, bounded.Call(turnTimeout, workers.Wait))
	if t.Failed() {
		t.FailNow()
	}
}

func storm(t *testing.T, size int) {
	begin(t)
	began, plane := time.Now(), newPlane(t, false)
	f, ledger, m := newFleet(t, plane), fleet.NewLedger(t, plane, "node-"), &meter{}
	m.reset()
	f.Every, f.Route = time.Hour, func(h *fleet.Host) *rest.Config { return m.attach(plane.As(""), h.Name) }
	hosts, agents := make([]*fleet.Host, size), make([]*fleet.Agent, size)
	forEach(t, size, func(i int) { hosts[i] = f.AddLasting("node-"+strconv.Itoa(i), "") })
	forEach(t, size, func(i int) {
		agents[i] = hosts[i].Start(usualRepair)
		rig.Await(t, hosts[i].Name+"'s problems", "", func() string { return strings.Join(agents[i].Status().Problems, "; ") })
	})
	t.Logf("%d agents are ready after %s", size, brief(time.Since(began)))
	time.Sleep(warmUp()) // The warm-up is part of the method.

	m.reset()
	failed := time.Now()
	for _, h := range hosts {
		h.Set(fleet.Memory, probes.Critical)
	}
	for _, h := range hosts {
		h.Wake(fleet.Memory)
	}
	firstMinute := make(chan reading, 1)
	time.AfterFunc(time.Until(failed.Add(time.Minute)), func() { firstMinute <- m.read() })

	limit := budget.Default().NoSchedule.Of(size)
	took, settled := awaitCalm(t, ledger, m, failed, size, limit)
	inTime := settled && time.Since(failed) <= stormTarget
	minute := rig.Receive(t, "the reading of the first minute", firstMinute)

	name, mean := fmt.Sprintf("storm of %d", size), float64(minute.requests)/float64(size)
	// Agents that get no answers send little, which is no merit.
	report(t, row{name + ": requests in the first minute", "", fmt.Sprintf("%.1f an agent, %d at most", mean, minute.most), "at most 12 an agent, if it settles", minute.most <= 12 && settled})
	report(t, row{Measure: name + ": bytes in the first minute", Result: fmt.Sprintf("%s, %d KiB an agent", mebibytes(float64(minute.bytes)/(1<<20)), minute.bytes>>10/int64(size))})
	report(t, row{name + ": time to settle", "", took, "within 90 s", inTime})
	note(t, "Storm of %d, first minute: %s. Of those, failed: %s.", size, minute.kinds, minute.failures)

	for _, a := range agents {
		a.Kill()
	}
	ledger.CatchUp()
	versions, err := ledger.Audit(func(_ string, effect budget.Effect) int { return budget.Default().Limit(effect).Of(size) })
	verdict := "within it"
	if err != nil {
		verdict = "BREACHED"
	}
	report(t, row{name + ": budget", "", fmt.Sprintf("%d slots; %s, in %d versions", limit, verdict, versions), "never over", err == nil})
	rig.Must(t, err)
}

// awaitCalm tells when the budget was used up, with no slot spare and the weaker taint on every other Node.
func awaitCalm(t *testing.T, ledger *fleet.Ledger, m *meter, failed time.Time, size, limit int) (took string, settled bool) {
	// The sleep is the poll interval, and stormLimit is the deadline.
	for logged := failed; ; time.Sleep(100 * time.Millisecond) {
		closed, preferred := ledger.Count("", budget.NoSchedule), ledger.Count("", budget.Effect(corev1.TaintEffectPreferNoSchedule))
		if closed == limit && preferred == size-limit && len(ledger.Slots()) == limit {
			return brief(time.Since(failed)), true
		}
		if time.Since(logged) < 30*time.Second {
			continue
		}
		logged = time.Now()
		state, r := fmt.Sprintf("%d closed, %d held back, %d slots", closed, preferred, len(ledger.Slots())), m.read()
		t.Logf("after %s: %s. Sent: %s. Failed: %s.", brief(time.Since(failed)), state, r.kinds, r.failures)
		if time.Since(failed) > stormLimit {
			return fmt.Sprintf("NOT in %s: %s", brief(time.Since(failed)), state), false
		}
	}
}
