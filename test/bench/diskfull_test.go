//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/testing/kubelet"
	"github.com/taintd/taintd/internal/testing/rig"
)

var kubeletPlane rig.Rig

// TestDiskFull runs itself again inside the kubelet's sandbox.
func TestDiskFull(t *testing.T) {
	if os.Getenv(roleVariable) == "kubelet" {
		raceTheKubelet(t, &kubeletPlane)
		return
	}
	begin(t)
	t.Parallel()
	awaitTurn(t)
	rig.Must(t, inRole("kubelet", "-test.run=^TestDiskFull$", "-test.v", "-test.timeout=20m", fmt.Sprint("-test.short=", testing.Short())).Run())
}

// raceTheKubelet fills the kubelet's own filesystem under both. Only the time
// that each takes to recover is shortened.
func raceTheKubelet(t *testing.T, plane *rig.Rig) {
	const dir = "/var/lib/kubelet"
	plane.Binary = inWork("taintd")
	_, err := plane.Kubectl(t.Context(), "delete", "daemonset", "--all", "--namespace", rig.Namespace)
	rig.Must(t, err)
	grantDrainRights(t, plane)
	rig.Must(t, mountExt4("/run/image", dir))
	n := kubelet.Start(t, plane, kubelet.Options{Config: "evictionPressureTransitionPeriod: 1s"})
	n.BecomeReady()
	n.NewAgent("/", everythingOn+clearAtOnce).Start().Ready()
	w := newWatcher(t, plane)

	var ours, theirs []time.Duration
	for range scaled(15, 2) {
		// Both poll, the kubelet every 10 s. This delay puts the fault at a random point of that cycle.
		time.Sleep(time.Second + rand.N(10*time.Second))
		full := time.Now()
		free := fill(t, dir)
		ours, theirs = append(ours, w.await(n.Name, diskTaint, full)), append(theirs, w.await(n.Name, corev1.TaintNodeDiskPressure, full))
		free()
		w.awaitGone(n.Name, diskTaint)
		w.awaitGone(n.Name, corev1.TaintNodeDiskPressure)
	}
	sooner := ratio(theirs, ours)
	report(t, row{"disk full to `NoSchedule`", "the kubelet: " + spread(theirs), fmt.Sprintf("%s: %.1f times sooner", spread(ours), sooner), "5 times sooner", sooner >= 5})
}
