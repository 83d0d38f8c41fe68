package compat

import (
	"encoding/json"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
)

// docs/install.md says what a rollback to a release with no repair loses.
func TestARollbackEndsAQuarantineOnceTheGroupIsHealthy(t *testing.T) {
	t.Parallel()
	const (
		quick       = "policy: {clearAfter: 0s}\n"
		strikesOnce = "checks: {memory.available: {for: 0s, remedy: reboot}}\nrepair: {quarantine: {strikes: 1}}\n"
		quarantined = "taintd.io/memory=Quarantined:NoSchedule"
	)
	forEachRelease(t, func(t *testing.T, c comparison) {
		node := c.plane.NewNode(t)
		host := starvedHost(t)
		agent := c.current.newAgent(node, host.Root, quick+strikesOnce).Start()
		node.Await(quarantined)
		host.Memory(100<<30, 50<<30)
		agent.AwaitMetric(`taintd_check_status{check="memory.available",status="ok",subject="host"}`, "1")
		agent.Kill()

		// The release's admission policy lets no agent take a repair slot, so the administrator makes it.
		slot := budget.NewLease(budget.Repair, budget.Pool(cluster.PoolLabel+"="+node.Name), 0, node.Name, node.Get().UID)
		const leases = "/apis/coordination.k8s.io/v1/namespaces/" + rig.Namespace + "/leases"
		body, err := json.Marshal(slot)
		rig.Must(t, err)
		rig.Must(t, c.plane.Client.Post().AbsPath(leases).SetHeader("Content-Type", "application/json").Body(body).Do(t.Context()).Error())
		c.released.newAgent(node, host.Root, quick+lesserFault).Start().Ready()

		node.Await()
		rig.Await(t, "the repair slot is gone", true, func() bool {
			return apierrors.IsNotFound(c.plane.Client.Get().AbsPath(leases, slot.Name).Do(t.Context()).Error())
		})
		if state := node.Get().Annotations[nodestate.StateAnnotation]; strings.Contains(state, `"repair"`) {
			t.Errorf("the release has kept %s", state)
		}
	})
}
