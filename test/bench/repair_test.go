//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

const (
	repairTarget = 5 * time.Second
	repairPods   = 10
	noWaits      = defaultBudget + clearAtOnce + promptRepair
)

// TestRepair times all that lies between a fault and the Node's return, where
// nothing is waited for but the agent and the API server.
func TestRepair(t *testing.T) {
	t.Run("reset", func(t *testing.T) {
		measureRepair(t, "an Xid to its reset, and back in service", func(t *testing.T, plane *rig.Rig, node string) (fault func(), stage func() repair.Status) {
			register(t, plane, node)
			h := newHost(t, layout{GPUs: true, Pipe: true})
			a := h.startAgent(plane, node, noWaits+everyGroup)
			// The pod behind the agent's token belongs to no DaemonSet, so it would block the drain.
			ownByDaemonSet(t, plane, node)
			return func() { rig.Must(t, h.log(fatalXid)) }, func() repair.Status { return a.Status().Repair }
		})
	})
	t.Run("reboot", func(t *testing.T) {
		measureRepair(t, "a fault to its reboot, and back in service", func(t *testing.T, plane *rig.Rig, node string) (fault func(), stage func() repair.Status) {
			h := newFleet(t, plane).AddLasting(node, "")
			a := h.Start(noWaits)
			rig.Await(t, "the agent is ready", true, func() bool { return a.Status().Ready })
			fault = func() {
				h.Set(fleet.GPU, probes.Critical)
				h.Wake(fleet.GPU)
			}
			return fault, func() repair.Status {
				if h.IsDown() {
					a = h.Start(noWaits)
				}
				return a.Status().Repair
			}
		})
	})
}

func measureRepair(t *testing.T, name string, prepare func(*testing.T, *rig.Rig, string) (fault func(), stage func() repair.Status)) {
	begin(t)
	plane := newPlane(t, false)
	allowPods(t, plane)
	var trials []time.Duration
	for i := range scaled(10, 2) {
		node := fmt.Sprint("node-", i)
		passed := t.Run(node, func(t *testing.T) {
			fault, status := prepare(t, plane, node)
			addPods(t, plane, node)
			// The admission policy learns of a pod a moment after it is made.
			time.Sleep(time.Second)

			began := time.Now()
			fault()
			rig.AwaitEvery(t, 20*time.Millisecond, "the Node is back, with a strike", true, func() bool {
				now := status()
				if now.Stage != repair.InService || now.Strikes == 0 {
					return false
				}
				n, err := plane.Node(t.Context(), node)
				return err == nil && !strings.Contains(rig.Taints(n), "taintd.io/")
			})
			trials = append(trials, time.Since(began))

			wantDrained(t, plane, node)
		})
		if !passed {
			t.FailNow()
		}
		rig.Must(t, plane.Client.Delete().AbsPath(fleet.Leases).Do(t.Context()).Error())
	}
	longest := slices.Max(trials)
	report(t, row{name, "", fmt.Sprintf("%s, and %s at most", brief(median(trials)), brief(longest)), "within " + repairTarget.String(), longest <= repairTarget})
}

// allowPods makes the account that pods need, as a controller would.
func allowPods(t *testing.T, plane *rig.Rig) {
	_, err := plane.Kubectl(t.Context(), "create", "serviceaccount", "default")
	rig.Must(t, err)
}

// addPods gives a Node some pods to drain.
func addPods(t *testing.T, plane *rig.Rig, node string) {
	for i := range repairPods {
		pod := cluster.NewPod(fmt.Sprint(node, "-", i), node)
		pod.Spec.NodeName = node
		rig.Must(t, plane.CreatePod(t.Context(), pod))
	}
}

// wantDrained ends the test unless the pods of addPods are gone.
func wantDrained(t *testing.T, plane *rig.Rig, node string) {
	for i := range repairPods {
		place, err := plane.Placement(t.Context(), fmt.Sprint(node, "-", i))
		rig.Must(t, err)
		if place != cluster.Gone {
			t.Fatal("the Node was not drained")
		}
	}
}

// ownByDaemonSet gives the agents' pods on a Node the owner that they have in a real cluster.
func ownByDaemonSet(t *testing.T, plane *rig.Rig, node string) {
	pods, err := plane.Kubectl(t.Context(), "get", "pods", "--namespace", rig.Namespace, "--field-selector", "spec.nodeName="+node, "--output", "name")
	rig.Must(t, err)
	owner := `{"metadata": {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "taintd", "uid": "1", "controller": true}]}}`
	for pod := range strings.FieldsSeq(pods) {
		_, err := plane.Kubectl(t.Context(), "patch", pod, "--namespace", rig.Namespace, "--patch", owner)
		rig.Must(t, err)
	}
}
