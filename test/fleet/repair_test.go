package fleet

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

const (
	// roomy has room for every test's faults, so the storm brake stays off.
	roomy = "noSchedule: 50, repair: 2"
	// staysCooling keeps a repaired Node at a stage that a test can wait for.
	staysCooling = "cooldown: 1h"
)

func TestARepairTellsItsStoryInEvents(t *testing.T) {
	t.Parallel()
	s := newRepairScene(t, 1, repairing(roomy, "cooldown: 0s"))
	// The stand-in would kill the agent before it has sent the last Events.
	mend := s.OnAction
	s.OnAction = func(h *fleet.Host, kind repair.ActionKind) {
		mend(h, kind)
		for !strings.Contains(s.eventsOf(0), "Repairing") && t.Context().Err() == nil {
			time.Sleep(turnLength)
		}
	}
	// A write that is lost must not be told of twice.
	var writes atomic.Int64
	s.Proxy.SetRule(func(r rig.Request) rig.Fate { return rig.Fate{Drop: r.Kind == "PATCH node" && writes.Add(1)%2 == 0} })
	s.blockDrain(0)
	s.awaitEvents(0, "Strike", "Draining", "DrainBlocked")
	s.deletePods()
	s.awaitRepair(0, repair.InService, "")
	s.awaitEvents(0, "DrainDone", "Repairing", "RebootDone", "Verifying", "VerifyDone", "RepairEnded")
	s.wantReboots("1")
	s.awaitSlots("")
	s.audit(1, 1)
}

func (s *repairScene) eventsOf(i int) string {
	events, _ := plane.Events(s.t.Context(), s.hosts[i].Name)
	var reasons []string
	for _, event := range events {
		reasons = append(reasons, event.Reason)
	}
	return strings.Join(reasons, " ")
}

// awaitEvents waits until the Node has had one Event with each of the reasons.
func (s *repairScene) awaitEvents(i int, reasons ...string) {
	s.t.Helper()
	rig.Await(s.t, "the Events", strings.Join(reasons, " "), func() string {
		seen := strings.Fields(s.eventsOf(i))
		return strings.Join(slices.DeleteFunc(seen, func(reason string) bool { return !slices.Contains(reasons, reason) }), " ")
	})
}

func TestAReleasedConfigurationRepairsNothing(t *testing.T) {
	t.Parallel()
	s := newRepairScene(t, 1, neverEvicting("noSchedule: 1"))
	rig.Must(t, addPod(t.Context(), s.pool, s.hosts[0].Name))
	s.hosts[0].Set(fleet.GPU, probes.Fatal)
	s.await(0, closed)
	s.awaitRequest("GET lease")
	s.finish(1, 0)
	s.wantReboots("0")
	for _, kind := range s.Proxy.Requests() {
		if strings.HasSuffix(kind, " pods") || strings.HasSuffix(kind, " eviction") {
			t.Errorf("the agent sent the request %s", kind)
		}
	}
}

func TestAFaultThatEveryNodeGetsInTurn(t *testing.T) {
	t.Parallel()
	const cooldown = 3 * time.Second
	s := newRepairScene(t, 6, repairing(roomy, "cooldown: "+cooldown.String()))
	for i, h := range s.hosts {
		h.Set(fleet.GPU, probes.Critical)
		rig.Await(t, h.Name+" has left service", true, func() bool {
			s.bootAll()
			return s.Effects(h.Name) != "" || s.agents[i].Status().Repair.Strikes > 0
		})
	}
	for i := range s.hosts {
		s.awaitRepair(i, repair.InService, "")
	}
	s.wantReboots("1 1 1 1 1 1")

	hosts := slices.SortedFunc(slices.Values(s.hosts), func(a, b *fleet.Host) int { return firstReboot(a).Compare(firstReboot(b)) })
	for i := range len(hosts) - 2 {
		if span := firstReboot(hosts[i+2]).Sub(firstReboot(hosts[i])); span < cooldown {
			t.Errorf("three Nodes rebooted within %s, and the budget is two in %s", span, cooldown)
		}
	}
	s.awaitSlots("")
	s.audit(6, 2)
}

func TestARepairThatFailsEverywhereStopsAtTheBudget(t *testing.T) {
	t.Parallel()
	s := newRepairScene(t, 5, repairing(roomy, "cooldown: 0s"))
	s.OnAction = s.checkAction
	for i, h := range s.hosts {
		h.Set(fleet.GPU, probes.Critical)
		if i < 2 {
			s.awaitRepair(i, repair.Quarantined, repair.TooManyStrikes)
		} else {
			s.awaitRepair(i, repair.Tainted, repair.BudgetExhausted)
		}
	}
	s.wantReboots("2 2 0 0 0")

	// Each clear lets just one more Node be tried.
	s.hosts[3].Set(fleet.GPU, probes.OK)
	s.hosts[4].Set(fleet.GPU, probes.OK)
	s.awaitRepair(3, repair.InService, "")
	s.awaitRepair(4, repair.InService, "")
	s.hosts[0].Set(fleet.GPU, probes.OK)
	s.hosts[0].Wake(fleet.GPU)
	rig.Await(t, "the mended Node's findings", probes.OK, func() probes.Status { return s.agents[0].Status().Status })
	s.annotate(0, nodestate.ClearAnnotation, "all")
	s.awaitRepair(0, repair.InService, "")
	s.awaitRepair(2, repair.Quarantined, repair.TooManyStrikes)
	s.wantReboots("2 2 2 0 0")
	s.audit(5, 2)
}

func TestAStormStartsNoRepairAndGivesNoStrike(t *testing.T) {
	t.Parallel()
	const limits = "noSchedule: 3, repair: 1"
	s := newRepairScene(t, 3, strings.Replace(repairing(limits, staysCooling), "after: 0s", "after: 1h", 1))
	// No Node reads the brake until all have failed.
	var storm atomic.Bool
	s.Proxy.SetRule(func(r rig.Request) rig.Fate {
		a := s.Agent(r.UserAgent)
		isTainted := a != nil && s.Effects(a.Host.Name) == closed
		return rig.Fate{Drop: r.Kind == "LIST leases" && isTainted && !storm.Load()}
	})
	for i, h := range s.hosts {
		h.Set(fleet.GPU, probes.Critical)
		s.await(i, closed)
	}
	storm.Store(true)
	s.config = repairing(limits, staysCooling)
	for i, a := range s.agents {
		a.Reload(s.config)
		s.awaitRepair(i, repair.Tainted, repair.StormBrake)
		if strikes := a.Status().Repair.Strikes; strikes != 0 {
			t.Errorf("%s has %d strikes", a.Host.Name, strikes)
		}
	}
	s.wantReboots("0 0 0")
	s.awaitSlots("0:NoSchedule 1:NoSchedule 2:NoSchedule")
}

func TestANodeInRepairGivesItsSlotToNoWorseFault(t *testing.T) {
	t.Parallel()
	s := newRepairScene(t, 2, repairing("noSchedule: 1, repair: 1", staysCooling))
	s.blockDrain(0)
	s.awaitRanks("0:")
	s.set(1, probes.Fatal, preferred)
	s.awaitWaiting(1, "NoSchedule BudgetExhausted")
	s.awaitClaimants("")
	s.await(0, "NoSchedule Repair")

	s.deletePods()
	s.awaitRepair(0, repair.InService, repair.CoolingDown)
	s.await(1, closed)
	s.audit(1, 1)
}

// holdIntent calls meddle once the intent to reboot is stored, as the worker begins its last checks.
func (s *repairScene) holdIntent(i int, meddle func()) {
	var once sync.Once
	s.Proxy.SetRule(func(r rig.Request) rig.Fate {
		if r.Kind != "LIST pods" {
			return rig.Fate{}
		}
		return rig.Fate{Hold: func() {
			if s.hasIntent(i) {
				once.Do(meddle)
			}
		}}
	})
}

// It runs alone, since the fleet's pause holds for every pool.
func TestAllIsCheckedAgainBeforeAReboot(t *testing.T) {
	tests := map[string]struct {
		meddle func(s *repairScene)
		stage  repair.Stage
		reason repair.Reason
		undo   func(s *repairScene)
	}{
		"fleet pause": {
			func(s *repairScene) { s.pauseFleet(budget.FleetPause{}) }, repair.Draining, repair.FleetPaused,
			func(s *repairScene) { s.pauseFleet(budget.FleetPause{Until: time.Now()}) },
		},
		"pause": {
			func(s *repairScene) { s.annotate(0, nodestate.PauseAnnotation, "true") }, repair.Draining, repair.Paused,
			func(s *repairScene) { s.annotate(0, nodestate.PauseAnnotation, "false") },
		},
		"a new pod": {
			func(s *repairScene) {
				s.addDisruptionBudget(s.pool, 1)
				rig.Must(s.t, addPod(s.t.Context(), s.pool, s.hosts[0].Name))
			}, repair.Draining, repair.DrainBlocked,
			(*repairScene).deletePods,
		},
		"slot taken": {
			func(s *repairScene) {
				s.kubectl("delete", "lease", "--namespace", rig.Namespace, s.repairSlot())
				s.agents[0].Reload(repairing("noSchedule: 50, repair: 0", staysCooling))
			}, repair.Draining, repair.BudgetExhausted,
			func(s *repairScene) { s.agents[0].Reload(s.config) },
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := newRepairScene(t, 1, repairing(roomy, staysCooling))
			s.holdIntent(0, func() { test.meddle(s) })
			s.hosts[0].Set(fleet.GPU, probes.Critical)
			s.awaitRepair(0, test.stage, test.reason)
			s.wantReboots("0")
			test.undo(s)
			s.awaitRepair(0, repair.InService, repair.CoolingDown)
			s.wantReboots("1")
		})
	}
}

func TestALimitOfNoneStopsARepairThatHasItsSlot(t *testing.T) {
	t.Parallel()
	s := newRepairScene(t, 1, repairing(roomy, staysCooling))
	s.blockDrain(0)
	s.agents[0].Reload(repairing("noSchedule: 50, repair: 0", staysCooling))
	s.awaitRepair(0, repair.Draining, repair.BudgetExhausted)
	s.deletePods()
	// A few more requests are the agent's chance to find the Node empty, and to reboot it.
	requests := len(s.Proxy.Requests())
	rig.Await(t, "further requests", true, func() bool { return len(s.Proxy.Requests()) >= requests+4 })
	s.awaitRepair(0, repair.Draining, repair.BudgetExhausted)
	s.wantReboots("0")
}

func TestARebootThatKeepsFailingItsLastCheckBacksOff(t *testing.T) {
	t.Parallel()
	s := newRepairScene(t, 1, repairing(roomy, staysCooling))
	tries := make(chan time.Time, 100)
	s.Proxy.SetRule(func(r rig.Request) rig.Fate {
		if r.Kind != "LIST pods" || !s.hasIntent(0) {
			return rig.Fate{}
		}
		tries <- time.Now()
		return rig.Fate{Busy: true}
	})
	s.hosts[0].Set(fleet.GPU, probes.Critical)
	var times []time.Time
	for range 4 {
		times = append(times, rig.Receive(t, "the next try", tries))
	}
	if gap := times[3].Sub(times[2]); gap < 2*time.Second {
		t.Errorf("the fourth try came %s after the third", gap)
	}
	s.wantReboots("0")
}

// hasIntent reports whether a Node has an intent stored.
func (s *repairScene) hasIntent(i int) bool {
	n, err := plane.Node(s.t.Context(), s.hosts[i].Name)
	episode := nodestate.Parse(n).State.Repair.Episode
	return err == nil && episode != nil && episode.Intent != nil
}

// repairSlot waits for the scene's one repair slot, and returns its name.
func (s *repairScene) repairSlot() string {
	s.t.Helper()
	s.awaitSlots("0:NoSchedule 0:Repair")
	return s.Slots()[1].Name
}

func TestASlotThatAKilledAgentTookIsGivenBack(t *testing.T) {
	t.Parallel()
	s := newRepairScene(t, 1, strings.Replace(repairing(roomy, staysCooling), "after: 0s", "after: 1h", 1))
	s.hosts[0].Set(fleet.GPU, probes.Critical)
	s.await(0, closed)
	s.Proxy.Once("POST lease", rig.Fate{Mute: true, After: s.agents[0].Kill})
	s.agents[0].Reload(repairing(roomy, staysCooling))
	s.repairSlot()
	rig.Await(t, "the agent is dead", true, s.agents[0].Dead)

	s.agents[0] = s.hosts[0].Start(neverEvicting(roomy))
	s.awaitSlots("0:NoSchedule")
	s.finish(1, 0)
	s.wantReboots("0")
}
