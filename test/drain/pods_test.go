package drain

import (
	"fmt"
	"math"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	noExecute  = corev1.TaintEffectNoExecute
	noSchedule = corev1.TaintEffectNoSchedule
)

func TestOnlyPodsThatCanRunElsewhereAreEvicted(t *testing.T) {
	h := newHost(t)
	h.addPod("daemon", ownedBy("DaemonSet"))
	h.addPod("static", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"} })
	h.addPod("succeeded")
	h.setPhase("succeeded", corev1.PodSucceeded)
	h.addPod("failed")
	h.setPhase("failed", corev1.PodFailed)
	h.addPod("elsewhere", func(p *corev1.Pod) { p.Spec.NodeName = "another" })
	h.addPod("bare")
	h.addPod("slow", withGrace(3600))

	if got := h.look(); got != "bare:Evicting slow:Evicting" {
		t.Errorf("Inspect gives %q", got)
	}
	h.wantPods("bare daemon elsewhere failed slow static succeeded")
	h.await("slow:Terminating")
	h.wantCounts(1, 0)
	h.removePod("slow")
	h.await("")
	h.wantCounts(0, 0)
	h.wantPods("daemon elsewhere failed static succeeded")
}

func TestTolerationsKeepTheirMeaning(t *testing.T) {
	h := newHost(t)
	h.addPod("all", tolerating("", "", nil))
	h.addPod("gpu", tolerating(gpuKey, noExecute, nil))
	h.addPod("huge", tolerating(gpuKey, noExecute, new(int64(math.MaxInt64))))
	h.addPod("ten-minutes", tolerating(gpuKey, noExecute, new(int64(600))))
	h.addPod("negative", tolerating(gpuKey, noExecute, new(int64(-1))))
	h.addPod("no-schedule", tolerating(gpuKey, noSchedule, nil))
	h.addPod("other-key", tolerating(diskKey, noExecute, nil))

	h.elapsed = 590 * time.Second
	h.await("all:Tolerates gpu:Tolerates huge:Tolerates ten-minutes:TolerationSeconds")
	h.wantCounts(4, 3)
	if h.next != 10*time.Second {
		t.Errorf("the next pass is in %s, and the toleration ends in 10s", h.next)
	}
	h.elapsed = 600 * time.Second
	h.await("all:Tolerates gpu:Tolerates huge:Tolerates")

	t.Log("With a second fault, a pod must tolerate both.")
	h.keys = append(h.keys, diskKey)
	h.await("all:Tolerates")
	h.wantPods("all")
}

func TestAPodIsLeftToFinishUntilTheTimeout(t *testing.T) {
	h := newHost(t)
	h.addPod("long")
	h.addPod("short")
	h.addPod("web")

	h.waitFor = "app in ("
	rig.Contains(t, fmt.Sprint(h.pass()), "repair.drain.waitFor")
	h.wantPods("long short web")

	h.waitFor = "app in (long, short)"
	h.await("long:WaitFor short:WaitFor")
	h.wantCounts(2, 0)
	h.setPhase("short", corev1.PodSucceeded)
	h.await("long:WaitFor")
	h.waitFor = ""
	h.await("")
	h.wantPods("short")
}

func TestCriticalPodsGoLast(t *testing.T) {
	h := newHost(t)
	h.addPod("stays", tolerating("", "", nil))
	h.addPod("web", withGrace(3600))
	h.addPod("dns", func(p *corev1.Pod) { p.Spec.PriorityClassName = "system-cluster-critical" })
	h.await("stays:Tolerates dns:Critical web:Terminating")
	h.wantPods("dns stays")
	h.removePod("web")
	h.await("stays:Tolerates")
}

func TestAPodThatComesBackIsNotEvictedInALoop(t *testing.T) {
	for name, nodeClockAhead := range map[string]time.Duration{"right": 0, "ahead": time.Hour, "behind": -time.Hour} {
		t.Run("the node's clock is "+name, func(t *testing.T) {
			h := newHost(t)
			h.addPod("pinned", ownedBy("ReplicaSet"))
			began := time.Now()
			h.taintedAt = began.Add(nodeClockAhead)

			// The test is a controller that sets spec.nodeName, and the agent is killed after every pass.
			replacements := 0
			rig.Await(t, "the pods that are left", "pinned:ComesBack", func() string {
				h.restart()
				h.elapsed = time.Since(began)
				if err := h.pass(); err != nil {
					return err.Error()
				}
				if h.look() == "" {
					replacements++
					h.addPod("pinned", ownedBy("ReplicaSet"))
					return "replaced"
				}
				if replacements == 0 {
					return "not evicted yet"
				}
				return describe(h.progress)
			})
			h.wantCounts(1, 1)
			h.wantPods("pinned")
			if replacements > 2 {
				t.Errorf("the pod was evicted %d times", replacements)
			}
		})
	}
}

func TestAFurtherTaintMayKeepAwayAPodThatCameBack(t *testing.T) {
	h := newHost(t)
	h.elapsed = time.Hour
	h.taintedAt = time.Now().Add(-time.Hour)
	h.addPod("back", tolerating(gpuKey, noSchedule, nil))
	h.await("back:ComesBack")
	h.keys = append(h.keys, diskKey)
	h.taintedAt = time.Time{}
	h.await("")
}

func TestAPodThatNeverEndsCountsAsGoneByTheServersClock(t *testing.T) {
	h := newHost(t)
	h.addPod("stuck", withGrace(3600))
	h.await("stuck:Terminating")

	t.Log("The node's clock jumps, and that means nothing.")
	h.clock.Step(30 * 24 * time.Hour)
	h.elapsed = 30 * 24 * time.Hour
	if got := h.look(); got != "stuck:Terminating" {
		t.Errorf("Inspect gives %q", got)
	}
	h.serverAhead.Store(int64(time.Hour + time.Minute + 2*time.Second))
	h.restart()
	h.await("")
	if got := h.look(); got != "" {
		t.Errorf("Inspect gives %q", got)
	}
}

func TestTheBlockedPodsAreNamedFirst(t *testing.T) {
	h := newHost(t)
	h.waitFor = "app!=z"
	for i := range repair.MaxShownPods + 1 {
		h.addPod(fmt.Sprint("job-", i))
	}
	h.addPod("z", tolerating("", "", nil))
	h.await("z:Tolerates job-0:WaitFor job-1:WaitFor job-2:WaitFor job-3:WaitFor")
	h.wantCounts(7, 1)
}

func TestNothingIsEvictedForNoTaint(t *testing.T) {
	h := newHost(t)
	h.addPod("web")
	h.keys = nil
	rig.Contains(t, fmt.Sprint(h.pass()), "no taint")
	h.wantPods("web")
}
