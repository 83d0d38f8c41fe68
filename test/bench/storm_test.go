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
	"github.com/taintd/taintd/probes"
	"github.com/taintd/taintd/test/internal/fleet"
	"github.com/taintd/taintd/test/internal/rig"
)

// stormLimit is how long a storm is followed if it does not settle.
const stormLimit = 4 * time.Minute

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
	if workers.Wait(); t.Failed() {
		t.FailNow()
	}
}

func storm(t *testing.T, size int) {
	begin(t)
	began, plane := time.Now(), newPlane(t, false)
	f, ledger, m := fleet.New(t, plane), fleet.NewLedger(t, plane, "node-"), &meter{}
	m.reset()
	f.Every, f.Route = time.Hour, func(h *fleet.Host) *rest.Config { return m.attach(plane.As(""), h.Name) }
	hosts, agents := make([]*fleet.Host, size), make([]*fleet.Agent, size)
	forEach(t, size, func(i int) { hosts[i] = f.AddLasting("node-"+strconv.Itoa(i), "") })
	forEach(t, size, func(i int) {
		agents[i] = hosts[i].Start("")
		rig.Await(t, hosts[i].Name+"'s problems", "", func() string { return strings.Join(agents[i].Status().Problems, "; ") })
	})
	t.Logf("%d agents are ready after %s", size, brief(time.Since(began)))
	time.Sleep(warmUp())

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

	// It has settled when the budget is used up, no slot is spare, and every other Node has the weaker taint.
	limit, settled := budget.Default().NoSchedule.Of(size), ""
	for ; settled == ""; time.Sleep(100 * time.Millisecond) {
		closed, preferred := ledger.Count("", budget.NoSchedule), ledger.Count("", budget.Effect(corev1.TaintEffectPreferNoSchedule))
		if closed == limit && preferred == size-limit && len(ledger.Slots()) == limit {
			settled = "settled in " + brief(time.Since(failed))
		} else if time.Since(failed) > stormLimit {
			settled = fmt.Sprintf("NOT settled in %s: %d closed, %d held back, %d slots", stormLimit, closed, preferred, len(ledger.Slots()))
		}
	}
	minute, whole := <-firstMinute, m.read()

	name, mean := fmt.Sprintf("storm of %d", size), float64(minute.requests)/float64(size)
	report(t, row{name + ": requests in the first minute", "", fmt.Sprintf("%.1f an agent, %d at most", mean, minute.most), "at most 12 an agent", minute.most <= 12})
	report(t, row{Measure: name + ": bytes in the first minute", Result: fmt.Sprintf("%s, %d KiB an agent", mebibytes(float64(minute.bytes)/(1<<20)), minute.bytes>>10/int64(size))})
	note(t, "Storm of %d, in %s: %s. Failed: %s.", size, time.Since(failed).Round(time.Second), whole.kinds, whole.failures)

	for _, a := range agents {
		a.Kill()
	}
	ledger.CatchUp()
	versions, err := ledger.Audit(func(_ string, effect budget.Effect) int { return budget.Default().Limit(effect).Of(size) })
	report(t, row{name + ": budget", fmt.Sprint(limit, " slots"), fmt.Sprintf("%s; %d versions audited", settled, versions), "never over", err == nil})
	rig.Must(t, err)
}
