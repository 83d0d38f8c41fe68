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
		t.Run(fmt.Sprint(size, "-agents"), func(t *testing.T) { measureStorm(t, size) })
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

// A storm is a cluster of scripted agents, with a record of what they store and send.
type storm struct {
	t      *testing.T
	name   string
	ledger *fleet.Ledger
	meter  *meter
	hosts  []*fleet.Host
	agents []*fleet.Agent
	// began is when the faults came.
	began time.Time
}

// newStorm returns once the agents have come to rest.
func newStorm(t *testing.T, name string, size int, config string) *storm {
	begin(t)
	plane := newPlane(t, false)
	s := &storm{
		t: t, name: fmt.Sprint(name, " of ", size),
		ledger: fleet.NewLedger(t, plane, "node-"), meter: &meter{},
		hosts: make([]*fleet.Host, size), agents: make([]*fleet.Agent, size),
	}
	s.meter.reset()
	f := newFleet(t, plane)
	f.Every = time.Hour
	f.Route = func(h *fleet.Host) *rest.Config { return s.meter.attach(t, plane.As(""), h.Name) }

	began := time.Now()
	forEach(t, size, func(i int) { s.hosts[i] = f.AddLasting("node-"+strconv.Itoa(i), "") })
	forEach(t, size, func(i int) {
		s.agents[i] = s.hosts[i].Start(config)
		rig.Await(t, s.hosts[i].Name+"'s problems", "", func() string { return strings.Join(s.agents[i].Status().Problems, "; ") })
	})
	t.Logf("%d agents are ready after %s", size, brief(time.Since(began)))
	time.Sleep(warmUp()) // The warm-up is part of the method.
	return s
}

// limit returns how many Nodes the default budget allows an effect.
func (s *storm) limit(effect budget.Effect) int {
	return budget.Default().Limit(effect).Of(len(s.hosts))
}

// breakOut gives every host its fault at once.
func (s *storm) breakOut(faultOf func(i int) (check string, status probes.Status)) {
	s.meter.reset()
	s.began = time.Now()
	for i, h := range s.hosts {
		h.Set(faultOf(i))
	}
	for i, h := range s.hosts {
		check, _ := faultOf(i)
		h.Wake(check)
	}
}

// awaitCalm follows the storm until its state is the wanted one, or the limit has passed.
func (s *storm) awaitCalm(limit time.Duration, want string, state func() string) (took string, settled bool) {
	// Each poll looks at every host, and must leave the cores to the server.
	pollInterval := max(100*time.Millisecond, time.Duration(len(s.hosts))*200*time.Microsecond)
	for logged := s.began; ; time.Sleep(pollInterval) {
		got := state()
		took = brief(time.Since(s.began))
		if got == want {
			return took, true
		}
		if time.Since(logged) < 30*time.Second {
			continue
		}
		logged = time.Now()
		r := s.meter.read()
		s.t.Logf("after %s: %s. Sent: %s. Failed: %s.", took, got, r.kinds, r.failures)
		if time.Since(s.began) > limit {
			return fmt.Sprintf("NOT in %s: %s", took, got), false
		}
	}
}

// audit ends the agents, and holds every stored version against every budget.
func (s *storm) audit() {
	for _, a := range s.agents {
		a.Kill()
	}
	s.ledger.CatchUp()
	versions, err := s.ledger.Audit(func(_ string, effect budget.Effect) int { return s.limit(effect) })
	verdict := "within all three"
	if err != nil {
		verdict = "BREACHED"
	}
	report(s.t, row{s.name + ": budgets", "", fmt.Sprintf("%s, in %d versions", verdict, versions), "never over", err == nil})
	rig.Must(s.t, err)
}

func measureStorm(t *testing.T, size int) {
	s := newStorm(t, "storm", size, usualRepair)
	s.breakOut(func(int) (string, probes.Status) { return fleet.Memory, probes.Critical })
	firstMinute := make(chan reading, 1)
	time.AfterFunc(time.Until(s.began.Add(time.Minute)), func() { firstMinute <- s.meter.read() })

	// The budget is used up, with no slot spare and the weaker taint on every other Node.
	const state = "%d closed, %d held back, %d slots"
	limit := s.limit(budget.NoSchedule)
	took, settled := s.awaitCalm(stormLimit, fmt.Sprintf(state, limit, size-limit, limit), func() string {
		heldBack := s.ledger.Count("", budget.Effect(corev1.TaintEffectPreferNoSchedule))
		return fmt.Sprintf(state, s.ledger.Count("", budget.NoSchedule), heldBack, len(s.ledger.Slots()))
	})
	inTime := settled && time.Since(s.began) <= stormTarget
	minute := rig.Receive(t, "the reading of the first minute", firstMinute)

	mean := float64(minute.requests) / float64(size)
	most := len(minute.busiest)
	// Agents that get no answers send little, which is no merit.
	report(t, row{s.name + ": requests in the first minute", "", fmt.Sprintf("%.1f an agent, %d at most", mean, most), "at most 12 an agent, if it settles", most <= 12 && settled})
	report(t, row{Measure: s.name + ": bytes in the first minute", Result: fmt.Sprintf("%s, %d KiB an agent", mebibytes(float64(minute.bytes)/(1<<20)), minute.bytes>>10/int64(size))})
	report(t, row{s.name + ": time to settle", "", took, "within 90 s", inTime})
	note(t, "Storm of %d, first minute: %s. Of those, failed: %s.", size, minute.kinds, minute.failures)
	note(t, "Storm of %d, the busiest agent: %s.", size, strings.Join(minute.busiest, ", "))
	s.audit()
}
