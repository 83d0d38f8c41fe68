//go:build e2e

package vm

import (
	"testing"

	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/internal/testing/vm"
)

// nodeName is that of the guest's Node.
const nodeName = "guest"

// startCluster starts an API server with the shipped manifest and the guest's Node.
// It is not shared, so that it takes no time from the guests of other tests.
func startCluster(t *testing.T) (*rig.Rig, *rig.Node) {
	t.Helper()
	plane := rig.StartInstalled(t, cluster.Options{APIOnly: true})
	node := plane.FutureNode(t, nodeName)
	rig.Must(t, plane.CreateNode(t.Context(), cluster.NewNode(nodeName)))
	return plane, node
}

// podOn returns the DaemonSet's pod on the guest's Node.
func podOn(t *testing.T, plane *rig.Rig) vm.Pod {
	t.Helper()
	return vm.Pod{NodeName: nodeName, Credentials: plane.As(plane.TokenFor(t, nodeName))}
}
