package fleet

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

func TestALostReply(t *testing.T) {
	for _, kind := range []string{"POST lease", "LIST leases", "PATCH node", "PATCH status", "DELETE lease"} {
		t.Run(kind, func(t *testing.T) {
			s := stage(t, 1, "noSchedule: 5")
			s.Proxy.Once(kind, rig.Fate{Mute: true})
			s.set(0, probes.Critical, closed)
			s.awaitSlots("0:NoSchedule")
			s.finish(1, 0)
		})
	}
}

// The waiter ends up in just the state that its Node has, so only the fence changes that Node's version.
func TestAPatchThatLandsLate(t *testing.T) {
	s := stage(t, 2, "noSchedule: 1")
	s.set(0, probes.Critical, closed)
	s.set(1, probes.Critical, preferred)
	s.agents[0].Kill()
	s.awaitSlots("0:NoSchedule")
	first := s.Slots()[0]
	rig.Must(t, plane.EditNode(t.Context(), first.Node, func(n *corev1.Node) { n.Spec.Taints = nil }))
	rig.Must(t, plane.Client.Patch(types.MergePatchType).Resource("nodes").Name(first.Node).SubResource("status").
		Body([]byte(`{"status":{"conditions":null}}`)).Do(t.Context()).Error())

	late := s.holdNext("PATCH node")
	s.kubectl("delete", "lease", "--namespace", rig.Namespace, first.Name)
	late.awaitRequest()
	other, err := json.Marshal(budget.NewLease(first.Effect, first.Pool, 7, first.Node, first.NodeUID))
	rig.Must(t, err)
	rig.Must(t, plane.Client.Post().AbsPath(fleet.Leases).SetHeader("Content-Type", "application/json").Body(other).Do(t.Context()).Error())
	s.drop()
	s.awaitSlots("0:NoSchedule")
	late.land()
	s.agents[0] = s.hosts[0].Start(configWith("noSchedule: 1"))
	s.finish(1, 0)
}

func TestAnAgentThatYieldsLeavesNoSlot(t *testing.T) {
	s := stage(t, 1, "noSchedule: 5")
	// The younger agent never looks again for slots, and never sees the older one's fault.
	s.Timing.RelistAfter = time.Hour
	created, goOn := make(chan struct{}), make(chan struct{})
	s.Proxy.Once("POST lease", rig.Fate{Hold: func() {
		close(created)
		select {
		case <-goOn:
		case <-t.Context().Done():
		}
	}})
	s.hosts[0].Set(fleet.Memory, probes.Critical)
	rig.Receive(t, "the agent asks for a slot", created)
	younger := s.hosts[0].Start("mode: observe")
	rig.Await(t, "the younger agent is ready", true, func() bool { return younger.Status().Ready })
	close(goOn)
	rig.Await(t, "the slot is freed", true, func() bool { return slices.Contains(s.Proxy.Requests(), "DELETE lease") })
	s.finish(1, 0)
}

func TestAHungBudgetDelaysNoRemoval(t *testing.T) {
	s := stage(t, 1, "noSchedule: 1")
	s.set(0, probes.Critical, closed)
	s.agents[0].Kill()
	// The removal must come while the first of these is still waited for.
	hung := make(chan struct{}, 100)
	s.Proxy.SetRule(func(r rig.Request) rig.Fate {
		if r.Kind != "TRY lease" {
			return rig.Fate{}
		}
		// This is the fault. It ends with the test.
		return rig.Fate{Hold: func() { hung <- struct{}{}; <-t.Context().Done() }}
	})
	s.agents[0] = s.hosts[0].Start(configWith("noSchedule: 1"))
	rig.Receive(t, "the agent tries the Leases", hung)
	s.set(0, probes.OK, "")
	if problems := strings.Join(s.agents[0].Status().Problems, "; "); strings.Contains(problems, "deadline") {
		t.Errorf("the removal waited for a time-out: %s", problems)
	}
}

func TestADeletionThatLandsLate(t *testing.T) {
	s := stage(t, 1, "noSchedule: 1")
	s.set(0, probes.Critical, closed)
	late := s.holdNext("DELETE lease")
	s.set(0, probes.OK, "")
	late.awaitRequest()
	s.set(0, probes.Critical, closed)
	late.land()
	s.drop()
	s.finish(1, 0)
}

func TestASlotThatLandsAfterItsAgentDied(t *testing.T) {
	s := stage(t, 1, "noSchedule: 1")
	late := s.holdNext("POST lease")
	s.hosts[0].Set(fleet.Memory, probes.Critical)
	late.awaitRequest()
	s.agents[0].Kill()
	s.hosts[0].Set(fleet.Memory, probes.OK)
	s.Timing.RelistAfter *= 2
	s.agents[0] = s.hosts[0].Start(configWith("noSchedule: 1"))
	s.awaitReady()
	late.land()
	s.awaitSlots("0:NoSchedule")
	s.finish(1, 0)
}

func TestADeletedNodeFreesItsSlot(t *testing.T) {
	for _, cascade := range []string{"background", "orphan"} {
		t.Run(cascade, func(t *testing.T) {
			s := stage(t, 2, "noSchedule: 1")
			s.set(0, probes.Critical, closed)
			s.set(1, probes.Critical, preferred)
			s.agents[0].Kill()
			s.kubectl("delete", "node", s.hosts[0].Name, "--cascade="+cascade)
			s.await(1, closed)
			s.awaitSlots("1:NoSchedule")

			// Registered again it is another Node, which waits its turn.
			s.hosts[0].Register(s.pool)
			s.agents[0] = s.hosts[0].Start(configWith("noSchedule: 1"))
			s.await(0, preferred)
			s.hosts[0].Set(fleet.Memory, probes.OK)
			s.hosts[1].Set(fleet.Memory, probes.OK)
			s.awaitSlots("")
		})
	}
}

func TestANodeRegisteredAgainUnderItsAgent(t *testing.T) {
	s := stage(t, 1, "noSchedule: 1")
	s.set(0, probes.Critical, closed)
	s.awaitSlots("0:NoSchedule")
	before := s.Slots()[0].NodeUID
	s.kubectl("delete", "node", s.hosts[0].Name, "--cascade=orphan")
	s.await(0, "(no Node)")
	s.hosts[0].Register(s.pool)
	s.await(0, closed)
	rig.Await(t, "the slot is the new Node's", true, func() bool { slots := s.Slots(); return len(slots) == 1 && slots[0].NodeUID != before })
	s.finish(1, 0)
}

func TestLeasesDeletedUnderATaintedNode(t *testing.T) {
	s := stage(t, 3, "noSchedule: 1, noExecute: 1")
	s.set(0, probes.Fatal, evicting)
	s.agents[0].Kill()
	s.awaitSlots("0:NoExecute 0:NoSchedule")
	remove := func(slots ...*budget.Slot) {
		for _, slot := range slots {
			s.kubectl("delete", "lease", "--namespace", rig.Namespace, slot.Name)
		}
	}
	remove(s.Slots()...)
	s.set(1, probes.Critical, closed)

	// It keeps its taints, and is counted again though the budget is full.
	s.agents[0] = s.hosts[0].Start(configWith("noSchedule: 1, noExecute: 1"))
	s.awaitSlots("0:NoExecute 0:NoSchedule 1:NoSchedule")
	s.set(1, probes.OK, "")
	s.awaitSlots("0:NoExecute 0:NoSchedule")

	// A running agent notices by itself.
	gone := s.Slots()[1]
	remove(gone)
	rig.Await(t, "a new slot", true, func() bool { slots := s.Slots(); return len(slots) == 2 && slots[1] != gone })
	s.set(2, probes.Critical, preferred)
	s.await(0, evicting)

	// The audit sees what the deletions did, which shows that it can fail.
	_, err := s.Audit(func(string, budget.Effect) int { return 1 })
	if err == nil {
		t.Fatal("the audit found nothing")
	}
	rig.Contains(t, err.Error(), ".0 has NoSchedule and no slot", "over the limit of 1")
}

func TestTwoAgentsOnOneNodeHoldOneSlot(t *testing.T) {
	s := stage(t, 1, "noSchedule: 100")
	for range 3 {
		// The twin starts just as the first is taking its slot.
		s.hosts[0].Set(fleet.Memory, probes.Critical)
		twin := s.hosts[0].Start(configWith("noSchedule: 100"))
		s.await(0, closed)
		rig.Await(t, "the older agent writes", false, func() bool { return s.agents[0].Status().Writes })
		s.awaitSlots("0:NoSchedule")
		twin.Kill()
		s.set(0, probes.OK, "")
		s.awaitSlots("")
	}
	s.finish(1, 0)
}

func TestAnOverloadedServerIsAskedAgainWithNoWeakerTaintBetween(t *testing.T) {
	s := stage(t, 1, "noSchedule: 1")
	s.Proxy.Once("POST lease", rig.Fate{Busy: true})
	before := len(s.Proxy.Requests())
	s.set(0, probes.Critical, closed)
	sent := slices.DeleteFunc(s.Proxy.Requests()[before:], func(kind string) bool { return kind != "POST lease" && kind != "PATCH node" })
	if want := []string{"POST lease", "POST lease", "PATCH node"}; !slices.Equal(sent[:min(len(sent), 3)], want) {
		t.Errorf("the agent sent %q, want %q", sent, want)
	}
	s.finish(1, 0)
}

// A second agent leaves such a slot if it dies before its first write of the Node.
func TestAWaiterUsesASlotThatItsNodeHasUnknownToIt(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.Timing.RelistAfter = time.Hour
	s.add(s.pool, neverEvicting("noSchedule: 1"))
	s.awaitReady()
	s.set(0, probes.Warning, preferred)
	n, err := plane.Node(t.Context(), s.hosts[0].Name)
	rig.Must(t, err)
	body, err := json.Marshal(budget.NewLease(budget.NoSchedule, budget.Pool(cluster.PoolLabel+"="+s.pool), 0, n.Name, n.UID))
	rig.Must(t, err)
	rig.Must(t, plane.Client.Post().AbsPath(fleet.Leases).SetHeader("Content-Type", "application/json").Body(body).Do(t.Context()).Error())

	s.set(0, probes.Critical, closed)
	s.finish(1, 0)
}
