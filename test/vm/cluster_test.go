//go:build e2e

package vm

import (
	"slices"
	"strings"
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

// wantHistory fails the test unless the Node has had exactly these sets of taints. A slow
// guest can wait so long for its slot that a NoSchedule taint is PreferNoSchedule at
// first. That counts as the same taint.
func wantHistory(t *testing.T, node *rig.Node, want ...string) {
	t.Helper()
	var got []string
	for _, change := range node.History() {
		last := len(got) - 1
		if last >= 0 && strings.ReplaceAll(got[last], ":PreferNoSchedule", ":NoSchedule") == change.Taints {
			got = got[:last]
		}
		got = append(got, change.Taints)
	}
	if !slices.Equal(got, want) {
		t.Errorf("WRONG VERDICT: the Node's taints were\n%q, want\n%q", got, want)
	}
}
