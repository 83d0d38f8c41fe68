//go:build bench

package bench

import (
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

// A stress is ten Nodes with the default budget, of which the first is about to have a fatal fault.
type stress struct {
	*fleet.Fleet
	*fleet.Ledger
	t      *testing.T
	plane  *rig.Rig
	hosts  []*fleet.Host
	agents []*fleet.Agent
}

const stressConfig = clearAtOnce + usualRepair

func TestHoldups(t *testing.T) {
	for _, c := range []struct {
		name    string
		prepare func(*stress)
		effect  string
		target  time.Duration
	}{
		{"every slot is held by a lesser fault", func(s *stress) { s.fillBudget(0) }, "NoSchedule", 15 * time.Second},
		{"the same, and the first three holders to be asked are dead", func(s *stress) { s.fillBudget(3) }, "NoSchedule", 15 * time.Second},
		{"a warning flaps", (*stress).flap, "NoSchedule", 10 * time.Second},
		{"requests take 2 s, and another client writes every 1.5 s", (*stress).churn, "NoSchedule", 20 * time.Second},
		{"Leases hang", (*stress).hangLeases, "PreferNoSchedule", 5 * time.Second},
		{"Leases hang at the start", (*stress).restartWithHungLeases, "PreferNoSchedule", 5 * time.Second},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newStress(t)
			c.prepare(s)
			failed := time.Now()
			s.hosts[0].Set(fleet.Memory, probes.Fatal)
			s.hosts[0].Wake(fleet.Memory)
			s.await(0, c.effect)
			took := time.Since(failed)
			report(t, row{"fault to `" + c.effect + "`: " + c.name, "", brief(took), "within " + c.target.String(), took <= c.target})
		})
	}
}

func newStress(t *testing.T) *stress {
	begin(t)
	plane := newPlane(t, false)
	s := &stress{Fleet: newFleet(t, plane), Ledger: fleet.NewLedger(t, plane, "node-"), t: t, plane: plane}
	for i := range 10 {
		host := s.AddLasting("node-"+strconv.Itoa(i), "")
		agent := host.Start(stressConfig)
		rig.Await(t, host.Name+" is ready", true, func() bool { return agent.Status().Ready })
		s.hosts = append(s.hosts, host)
		s.agents = append(s.agents, agent)
	}
	return s
}

func (s *stress) await(i int, effect string) {
	rig.AwaitEvery(s.t, 10*time.Millisecond, s.hosts[i].Name+" has "+effect, true, func() bool {
		return strings.Contains(" "+s.Effects(s.hosts[i].Name), " "+effect)
	})
}

// fillBudget gives all four slots to lesser faults, and kills some of their agents.
// The last holder has a higher rank than the others, so it is claimed last.
func (s *stress) fillBudget(dead int) {
	for i, check := range map[int]string{1: fleet.Memory, 2: fleet.Memory, 3: fleet.Memory, 4: fleet.GPU} {
		s.hosts[i].Set(check, probes.Critical)
		s.await(i, "NoSchedule")
	}
	for _, agent := range s.agents[1 : 1+dead] {
		agent.Kill()
	}
}

// every calls do at an interval, until the test ends.
func (s *stress) every(interval time.Duration, do func(turn int)) {
	go func() {
		for turn := 0; s.t.Context().Err() == nil; turn++ {
			do(turn)
			time.Sleep(interval)
		}
	}()
}

func (s *stress) flap() {
	s.every(150*time.Millisecond, func(turn int) {
		s.hosts[0].Set(fleet.GPU, []probes.Status{probes.Warning, probes.OK}[turn%2])
		s.hosts[0].Wake(fleet.GPU)
	})
	// In this time the flapping uses up the agent's burst of writes.
	time.Sleep(10 * time.Second)
}

func (s *stress) churn() {
	s.Proxy.SetRule(func(rig.Request) rig.Fate { return rig.Fate{Hold: func() { time.Sleep(2 * time.Second) }} })
	s.every(1500*time.Millisecond, func(turn int) {
		// The last write may be cut off by the end of the test.
		_ = s.plane.EditNode(s.t.Context(), s.hosts[0].Name, func(n *corev1.Node) {
			metav1.SetMetaDataAnnotation(&n.ObjectMeta, "other.invalid/turn", strconv.Itoa(turn))
		})
	})
}

func (s *stress) hangLeases() {
	s.Proxy.SetRule(func(r rig.Request) rig.Fate {
		if !strings.Contains(r.Kind, "lease") {
			return rig.Fate{}
		}
		return rig.Fate{Hold: func() { <-s.t.Context().Done() }}
	})
}

func (s *stress) restartWithHungLeases() {
	s.agents[0].Kill()
	s.hangLeases()
	s.hosts[0].Start(stressConfig)
	// The agent's check of its rights hangs by now.
	time.Sleep(time.Second)
}
