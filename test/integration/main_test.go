// Package integration tests the real binary against a real control plane. The
// hosts are captured trees, so it needs no root.
package integration

import (
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

var plane rig.Rig

func TestMain(m *testing.M) { os.Exit(rig.Main(m, &plane, "-race")) }

const (
	gi = 1 << 30

	prefer     = "taintd.io/memory=LowMemory:PreferNoSchedule"
	noSchedule = "taintd.io/memory=LowMemory:NoSchedule"
	noExecute  = "taintd.io/memory=LowMemory:NoExecute"

	// Most tests use memory.available as their fault, with no delays.
	quick    = "policy: {clearAfter: 0s}\nchecks: {memory.available: {for: 0s}}\n"
	evicting = "policy: {clearAfter: 0s, evictAfter: 2s}\nchecks: {memory.available: {for: 0s, evict: true}}\n"
	// A host with disks has them on the test machine's, whose state must not count.
	notOurDisk = "checks: {disk.space: {enabled: false}, disk.inodes: {enabled: false}, disk.latency: {enabled: false}, disk.filling: {enabled: false}}\n"
)

var (
	gate    = corev1.Taint{Key: "taintd.io/unverified", Effect: corev1.TaintEffectNoSchedule}
	foreign = corev1.Taint{Key: "dedicated", Value: "ml", Effect: corev1.TaintEffectPreferNoSchedule}
)

func heal(h *hosttest.Host)   { h.Memory(100*gi, 50*gi) }
func strain(h *hosttest.Host) { h.Memory(100*gi, 4*gi) }
func starve(h *hosttest.Host) { h.Memory(100*gi, gi) }

// setUp gives a parallel test a healthy host, its Node, and an agent that is not started.
func setUp(t *testing.T, config string, taints ...corev1.Taint) (*hosttest.Host, *rig.Node, *rig.Agent) {
	t.Helper()
	t.Parallel()
	return newHost(t, config, taints...)
}

func newHost(t *testing.T, config string, taints ...corev1.Taint) (*hosttest.Host, *rig.Node, *rig.Agent) {
	t.Helper()
	h, n := hosttest.New(t), plane.NewNode(t, taints...)
	return h, n, n.NewAgent(h.Root, config)
}

// wantEvictionAfter checks that the Node's NoExecute came no sooner than evictAfter after its NoSchedule.
func wantEvictionAfter(t *testing.T, n *rig.Node, evictAfter time.Duration) {
	t.Helper()
	waited := n.TimeAdded(corev1.TaintEffectNoExecute).Sub(n.TimeAdded(corev1.TaintEffectNoSchedule))
	// A taint's time has only whole seconds.
	if waited < evictAfter-time.Second {
		t.Errorf("NoExecute came %s after NoSchedule, and evictAfter is %s", waited, evictAfter)
	}
}
