// Package fleet tests the budget, with many agents on a real control plane.
package fleet

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/klog/v2"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

var plane = rig.Rig{DrainRights: true}

func TestMain(m *testing.M) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go tells of each broken connection
	os.Exit(rig.Main(m, &plane))
}

const (
	preferred = "PreferNoSchedule"
	closed    = "NoSchedule"
	evicting  = "NoExecute NoSchedule"
)

// A scene is a pool of the test's own, whose agents keep a quick pace.
type scene struct {
	*fleet.Fleet
	*fleet.Ledger
	t      *testing.T
	pool   string
	hosts  []*fleet.Host
	agents []*fleet.Agent
}

func configWith(limits string) string {
	return "policy: {clearAfter: 0s, evictAfter: 1s}\nbudget: {poolLabel: " + cluster.PoolLabel + ", " + limits + "}"
}

func neverEvicting(limits string) string {
	return strings.Replace(configWith(limits), "evictAfter: 1s", "evictAfter: never", 1)
}

func newScene(t *testing.T) *scene {
	t.Helper()
	pool := strings.ToLower(strings.NewReplacer("/", "-", "_", "-").Replace(strings.TrimPrefix(t.Name(), "Test")))
	s := &scene{Fleet: fleet.New(t, &plane), t: t, pool: strings.Trim(pool[max(len(pool)-45, 0):], "-")}
	s.Ledger = fleet.NewLedger(t, &plane, s.pool+".")
	s.Timing.Wait = time.Second
	s.Timing.Recheck = 4 * time.Second
	s.Timing.RelistAfter = 15 * time.Second
	return s
}

// stage starts a parallel test with some healthy Nodes.
func stage(t *testing.T, nodes int, limits string) *scene {
	t.Helper()
	t.Parallel()
	s := newScene(t)
	for range nodes {
		s.add(s.pool, configWith(limits))
	}
	s.awaitReady()
	return s
}

func (s *scene) add(pool, config string) {
	h := s.Add(fmt.Sprintf("%s.%d", s.pool, len(s.hosts)), pool)
	s.hosts, s.agents = append(s.hosts, h), append(s.agents, h.Start(config))
}

func (s *scene) awaitReady() {
	s.t.Helper()
	for _, a := range s.agents {
		rig.Await(s.t, a.Host.Name+"'s problems", "", func() string { return strings.Join(a.Status().Problems, "; ") })
	}
}

// set scripts a Node's memory, and waits for the effects that follow.
func (s *scene) set(i int, status probes.Status, effects string) {
	s.t.Helper()
	s.hosts[i].Set(fleet.Memory, status)
	s.await(i, effects)
}

func (s *scene) await(i int, effects string) {
	s.t.Helper()
	rig.Await(s.t, s.hosts[i].Name, effects, func() string { return s.Effects(s.hosts[i].Name) })
}

// awaitWaiting waits until an agent is held back, as in "NoExecute StormBrake".
func (s *scene) awaitWaiting(i int, want string) {
	s.t.Helper()
	rig.Await(s.t, s.hosts[i].Name+" waits for", want, func() string {
		for _, w := range s.agents[i].Status().Waiting {
			return string(w.Effect) + " " + w.Reason
		}
		return ""
	})
}

// awaitSlots waits until just these are held, as in "0:NoSchedule 1:NoSchedule".
func (s *scene) awaitSlots(want string) {
	s.t.Helper()
	rig.Await(s.t, "the slots", want, func() string {
		var held []string
		for _, slot := range s.Slots() {
			held = append(held, strings.TrimPrefix(slot.Node, s.pool+".")+":"+string(slot.Effect))
		}
		return strings.Join(held, " ")
	})
}

// awaitClaimants waits until just these Nodes have claims, as in "1 3".
func (s *scene) awaitClaimants(want string) {
	s.t.Helper()
	rig.Await(s.t, "the claimants", want, func() string {
		return strings.ReplaceAll(strings.Join(s.Claimants(), " "), s.pool+".", "")
	})
}

// finish heals every Node, waits for nothing to be left, and audits the whole run.
func (s *scene) finish(noSchedule, noExecute int) {
	s.t.Helper()
	s.CatchUp()
	for _, h := range s.hosts {
		h.Set(fleet.Memory, probes.OK)
		h.Set(fleet.GPU, probes.OK)
	}
	for i := range s.hosts {
		s.await(i, "")
	}
	s.awaitSlots("")
	s.awaitClaimants("")
	s.CatchUp()
	versions, err := s.Audit(func(_ string, effect budget.Effect) int {
		return map[budget.Effect]int{budget.NoSchedule: noSchedule, budget.NoExecute: noExecute}[effect]
	})
	s.t.Logf("%d versions audited", versions)
	rig.Must(s.t, err)
}

func (s *scene) kubectl(args ...string) {
	s.t.Helper()
	_, err := plane.Kubectl(s.t.Context(), args...)
	rig.Must(s.t, err)
}

// A gate holds a request in the proxy until the test opens it.
type gate struct {
	t                       *testing.T
	reached, opened, landed chan struct{}
}

// holdNext cuts off the sender of the next request of a kind, which lands later
// all the same. Further ones of that kind are dropped, until the rule is changed.
func (s *scene) holdNext(kind string) gate {
	g := gate{t: s.t, reached: make(chan struct{}), opened: make(chan struct{}), landed: make(chan struct{})}
	var held atomic.Bool
	s.Proxy.SetRule(func(r rig.Request) rig.Fate {
		if r.Kind != kind || held.Swap(true) {
			return rig.Fate{Drop: r.Kind == kind}
		}
		return rig.Fate{Mute: true, After: func() { close(g.landed) }, Hold: func() {
			close(g.reached)
			select {
			case <-g.opened:
			case <-s.t.Context().Done():
			}
		}}
	})
	return g
}

func (g gate) awaitRequest() {
	g.t.Helper()
	rig.Receive(g.t, "the request reaches the proxy", g.reached)
}

func (g gate) land() {
	g.t.Helper()
	close(g.opened)
	rig.Receive(g.t, "the held request is answered", g.landed)
}

// drop keeps all requests of some kinds from the API server.
func (s *scene) drop(kinds ...string) {
	s.Proxy.SetRule(func(r rig.Request) rig.Fate {
		return rig.Fate{Drop: strings.Contains(strings.Join(kinds, ",")+",", r.Kind+",")}
	})
}
