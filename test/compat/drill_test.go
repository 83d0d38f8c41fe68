package compat

import (
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/drill"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestAReleasedAgentAnswersNoDrill(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, c comparison) {
		node := c.plane.NewNode(t)
		c.released.newAgent(node, hosttest.New(t).Root, "").Start().Ready()
		got := run(t, c.current.binary, "drill", node.Name, "memory.available", "--timeout", "1s", "--kubeconfig", c.plane.Kubeconfig)
		rig.Contains(t, got.stderr, "the request is withdrawn", "its version has drills")
		if request := node.Get().Annotations[nodestate.DrillAnnotation]; got.exitCode != 1 || request != "" {
			t.Errorf("it exits with %d, and leaves the request %q", got.exitCode, request)
		}
	})
}

func TestADrillUnderTheReleasedManifestHoldsUpNoTaint(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, c comparison) {
		node := c.plane.NewNode(t)
		host := hosttest.New(t)
		agent := c.current.newAgent(node, host.Root, "checks: {memory.available: {for: 0s}}\n").Start().Ready()
		output := succeed(t, c.current.binary, "drill", node.Name, "memory.available", "--timeout", bounded.Timeout.String(), "--kubeconfig", c.plane.Kubeconfig)
		rig.Contains(t, output, "PolicyOutdated", "apply this version's manifest")

		// No command withdraws this request, and the agent may not.
		request := drill.Request{ID: "left", Check: "no.such", Seconds: 60}
		node.Edit(func(n *corev1.Node) {
			metav1.SetMetaDataAnnotation(&n.ObjectMeta, nodestate.DrillAnnotation, request.Encode())
		})
		rig.Await(t, "the log tells of the request", true, func() bool { return strings.Contains(agent.Log(), "the request for a drill stays") })

		host.Memory(100<<30, 1<<30)
		node.Await("taintd.io/memory=LowMemory:NoSchedule")
		agent.Ready()
		node.WantHistory("", "taintd.io/memory=LowMemory:NoSchedule")
	})
}

func TestADrillUnderTheReleasedManifestKeepsNoSlotOfAFault(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, c comparison) {
		const settings = "policy: {clearAfter: 0s}\nchecks: {memory.available: {for: 0s}}\n"
		node := c.plane.NewNode(t)
		host := hosttest.New(t)
		host.Memory(100<<30, 1<<30)
		c.current.newAgent(node, host.Root, settings).Start().Ready()
		node.Await("taintd.io/memory=LowMemory:NoSchedule")
		succeed(t, c.current.binary, "drill", node.Name, "memory.available", "--timeout", bounded.Timeout.String(), "--kubeconfig", c.plane.Kubeconfig)

		host.Memory(100<<30, 50<<30)
		node.Await()
		rig.Await(t, "the Node's slots", 0, func() int {
			var slots coordinationv1.LeaseList
			rig.Must(t, slotsOf(c.plane, node.Get())().Do(t.Context()).Into(&slots))
			return len(slots.Items)
		})
		rig.Await(t, "the drill waits for a newer policy", true, func() bool {
			state, err := nodestate.ReadState(node.Get())
			rig.Must(t, err)
			wait, _ := state.ReportedWait(policy.NoSchedule)
			return wait.Drill && wait.Reason == budget.PolicyOutdated
		})

		host.Memory(100<<30, 1<<30)
		node.Await("taintd.io/memory=LowMemory:NoSchedule")
	})
}

func TestARollbackEndsADrillAtOnce(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, c comparison) {
		host := hosttest.New(t)
		node := c.plane.NewNode(t)
		agent := c.current.newAgent(node, host.Root, "").Start().Ready()
		agent.Kill()

		// No drill gets a slot under the release's admission policy, so the test stores what one would.
		node.Edit(func(n *corev1.Node) {
			state, err := nodestate.ReadState(n)
			rig.Must(t, err)
			state.DrillGroup = "memory"
			n.Annotations[nodestate.StateAnnotation], err = state.Encode()
			rig.Must(t, err)
			n.Spec.Taints = []corev1.Taint{{Key: "taintd.io/memory", Value: drill.Value, Effect: corev1.TaintEffectNoSchedule}}
		})
		before := node.Condition("MemoryUnhealthy")

		// A taint that the release adopted would stay for as long as its group cannot be measured.
		host.Write("proc/meminfo", "")
		c.released.newAgent(node, host.Root, "policy: {clearAfter: 1s}\n").Start().Ready()
		node.Await()
		if after := node.Condition("MemoryUnhealthy"); after.Status != corev1.ConditionFalse || !after.LastTransitionTime.Equal(&before.LastTransitionTime) {
			t.Errorf("the condition has gone from %+v to %+v", before, after)
		}
	})
}
