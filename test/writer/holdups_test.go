package writer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	diskClosed    = "taintd.io/disk=Bad:NoSchedule"
	diskPreferred = "taintd.io/disk=Bad:PreferNoSchedule"
	gate          = "taintd.io/unverified:NoSchedule"
)

func hasTaint(taint string) func(node.Status) bool {
	return func(s node.Status) bool { return s.Node != nil && strings.Contains(rig.Taints(s.Node), taint) }
}

// hang holds the requests that match, until the function that it returns is called.
func (h *host) hang(matches func(kind string) bool) (letThrough func()) {
	ctx, letThrough := context.WithCancel(h.t.Context())
	h.proxy.SetRule(func(r rig.Request) rig.Fate {
		if !matches(r.Kind) {
			return rig.Fate{}
		}
		return rig.Fate{Hold: func() { <-ctx.Done() }}
	})
	return letThrough
}

func isAboutLeases(kind string) bool {
	return strings.Contains(kind, "lease")
}

// awaitWeakerTaint is for a Writer whose Leases have hung for long enough.
func (d *driver) awaitWeakerTaint() {
	d.t.Helper()
	d.driveUntil("the weaker taint", func(s node.Status) bool {
		if s.Waiting == nil && hasProblem(s) {
			// On a busy machine the Node may not have been read promptly. The writer tries again later.
			d.clock.Step(time.Second)
		}
		return hasTaint(diskPreferred)(s)
	})
}

func TestWarningsThatFlapDoNotKeepAFaultFromItsSlot(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	// Each plan removes the warning of the plan before it.
	plans := 0
	d.edit = func(p *node.Plan) {
		plans++
		warning := policy.Taint{Group: fmt.Sprint("flap", plans), Reason: "Flaps", Effect: policy.PreferNoSchedule}
		p.Taints = append(slices.Clone(p.Taints), warning)
	}
	d.want()
	// The writer goes on until its rate limit is used up, and then sleeps.
	d.driveUntil("the writes that the limit allows", func(s node.Status) bool { return s.Attempts > 20 && d.clock.HasWaiters() })

	d.want(policy.NoSchedule)
	d.awaitRequest("POST lease")
	d.driveWithin(9*time.Second, 100*time.Millisecond, "NoSchedule", hasTaint(diskClosed))
}

func TestLeasesThatHangDelayOnlyTheSlot(t *testing.T) {
	for name, start := range map[string]func(*host) (*driver, func()){
		"Later": func(h *host) (*driver, func()) {
			d := h.startWriter()
			return d, h.hang(isAboutLeases)
		},
		"AtTheStart": func(h *host) (*driver, func()) {
			letThrough := h.hang(isAboutLeases)
			d := h.launchWriter()
			d.awaitRequest("TRY lease")
			return d, letThrough
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, letThrough := start(newHost(t, "a"))
			d.skipRequests()
			d.want(policy.NoSchedule)
			d.driveUntil("the writer asks for a slot", func(node.Status) bool {
				return slices.ContainsFunc(d.proxy.Requests()[d.seen:], isAboutLeases)
			})
			if got := rig.Taints(d.node()); got != "" {
				t.Fatalf("before the budget could answer, the taints are %s", got)
			}

			d.passTime(budget.DefaultTiming().Fallback)
			d.awaitWeakerTaint()
			rig.Contains(t, strings.Join(d.writer.Status().Problems, ";"), "has not answered the budget's requests for Leases")
			letThrough()
			d.awaitTaints(diskClosed)
			d.driveUntil("readiness", func(s node.Status) bool { return s.Started && len(s.Problems) == 0 })
		})
	}
}

func TestAServerThatIsSlowAsAWholeIsSparedTheWeakerTaint(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	letThrough := d.hang(func(string) bool { return true })
	d.want(policy.NoSchedule)
	d.awaitRequest("POST lease")
	d.passTime(budget.DefaultTiming().Fallback)
	d.driveUntil("the problem", hasProblem)
	letThrough()
	d.awaitTaints(diskClosed)
	d.wantRequests("a slow server", "POST lease", "GET node", "LIST leases", "PATCH node", "PATCH status")
}

func TestAServerThatAnswersSlowlyIsNotCalledSilent(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	// Each of the slot's two requests takes two thirds of the time that one may take.
	slow := budget.DefaultTiming().Fallback * 2 / 3
	listing, answerList := context.WithCancel(t.Context())
	defer answerList()
	d.proxy.SetRule(func(r rig.Request) rig.Fate {
		switch r.Kind {
		case "POST lease":
			return rig.Fate{Hold: func() { d.clock.Step(slow) }}
		case "LIST leases":
			return rig.Fate{Hold: func() { <-listing.Done() }}
		default:
			return rig.Fate{}
		}
	})
	d.want(policy.NoSchedule)
	d.awaitRequest("LIST leases")
	d.passTime(slow)
	rig.Await(t, "the writer has looked at the job again", true, d.clock.HasWaiters)
	if problems := d.writer.Status().Problems; len(problems) > 0 {
		t.Errorf("the problems are %q", problems)
	}
	answerList()
	d.awaitTaints(diskClosed)
}

func TestASlotThatCannotBeGivenBackDelaysNoTaint(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	d.want(policy.NoSchedule)
	d.awaitTaints(diskClosed)
	d.hang(func(kind string) bool { return kind == "DELETE lease" })
	d.want()
	d.awaitTaints("")
	d.awaitRequest("DELETE lease")
	d.want(policy.NoSchedule)
	d.awaitTaints(diskClosed)
}

func TestConditionsThatHangDelayNoEviction(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	d.hang(func(kind string) bool { return kind == "PATCH status" })
	d.want(policy.NoSchedule)
	d.awaitRequest("PATCH status")
	d.want(policy.NoSchedule, policy.NoExecute)
	d.driveUntil("NoExecute", func(status node.Status) bool {
		if len(status.Problems) > 0 {
			t.Fatalf("the write waited for a time-out: %q", status.Problems)
		}
		return strings.Contains(rig.Taints(d.node()), "NoExecute")
	})
}

func TestAnotherClientThatWritesDuringEveryRequest(t *testing.T) {
	t.Parallel()
	h := newHost(t, "a")
	var writes atomic.Int64
	meddle := func() {
		err := plane.EditNode(t.Context(), h.name, func(n *corev1.Node) {
			value := strconv.FormatInt(writes.Add(1), 10)
			metav1.SetMetaDataAnnotation(&n.ObjectMeta, "other.invalid/note", value)
			n.Labels["other.invalid/label"] = value
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "other.invalid/t" + value, Effect: corev1.TaintEffectPreferNoSchedule})
		})
		if err != nil && t.Context().Err() == nil {
			t.Error(err)
		}
	}
	meddle()
	h.proxy.SetRule(func(r rig.Request) rig.Fate {
		if r.Kind == "POST events" {
			return rig.Fate{}
		}
		return rig.Fate{Hold: meddle}
	})

	d := h.startWriter()
	d.want(policy.NoSchedule)
	d.await("the taint", hasTaint(diskClosed))
	d.wantRequests("a fault", "POST lease", "LIST leases", "PATCH node", "PATCH status")
	d.want()
	d.await("its end", func(s node.Status) bool { return s.Node != nil && !hasTaint(diskClosed)(s) })
	d.awaitRequest("DELETE lease")
	d.wantRequests("its end", "PATCH status", "PATCH node", "DELETE lease")
	// The other client has added a taint before the start, and one for each request.
	requests := slices.DeleteFunc(d.proxy.Requests(), func(kind string) bool { return kind == "POST events" })
	rig.Await(t, "the other client's taints", len(requests)+1, func() int {
		return len(slices.DeleteFunc(d.node().Spec.Taints, func(t corev1.Taint) bool { return !strings.HasPrefix(t.Key, "other.invalid/") }))
	})
}

func TestAPatchFailsIfWhatItRestsOnChangesOnItsWay(t *testing.T) {
	for name, edit := range map[string]func(*corev1.Node){
		"Pause": func(n *corev1.Node) { n.Annotations["taintd.io/pause"] = "" },
		"Fence": func(n *corev1.Node) { n.Annotations["taintd.io/state"] = `{"version":1,"fence":"OTHER"}` },
		"Pool":  func(n *corev1.Node) { n.Labels[oneSlot.PoolLabel] = "elsewhere" },
		"Role":  func(n *corev1.Node) { n.Labels["node-role.kubernetes.io/control-plane"] = "" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newHost(t, "a").startWriter()
			d.proxy.Once("PATCH node", rig.Fate{Hold: func() {
				if err := plane.EditNode(t.Context(), d.name, edit); err != nil {
					t.Error(err)
				}
			}})
			before := d.writer.Status().Attempts
			d.want(policy.NoSchedule)
			rig.Await(t, "attempts", before+1, func() uint64 { return d.writer.Status().Attempts })
			if got := rig.Taints(d.node()); got != "" {
				t.Errorf("the taints are %s", got)
			}
		})
	}
}

func TestALostRaceLeavesTheGateShut(t *testing.T) {
	t.Parallel()
	h := newHost(t, "a")
	rig.Must(t, plane.EditNode(t.Context(), h.name, func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "taintd.io/unverified", Effect: corev1.TaintEffectNoSchedule}}
	}))
	d := h.startWriter()

	// A rival has the slot for just as long as each of this Node's requests for it takes.
	rival := newHost(t, "rival").request()
	lease := budget.NewLease(budget.NoSchedule, rival.Pool, 0, rival.Node, rival.UID)
	body, err := json.Marshal(lease)
	rig.Must(t, err)
	check := func(err error) {
		if err != nil {
			t.Error(err)
		}
	}
	race := rig.Fate{
		Hold: func() {
			check(plane.Client.Post().AbsPath(fleet.Leases).SetHeader("Content-Type", "application/json").Body(body).Do(t.Context()).Error())
		},
		After: func() {
			check(plane.Client.Delete().AbsPath(fleet.Leases, lease.Name).Do(t.Context()).Error())
			// A consistent list waits until the server's cache has seen the deletion.
			check(plane.Client.Get().AbsPath(fleet.Leases).Do(t.Context()).Error())
		},
	}
	d.proxy.SetRule(func(r rig.Request) rig.Fate {
		if r.Kind == "POST lease" {
			return race
		}
		return rig.Fate{}
	})

	d.edit = func(p *node.Plan) { p.OpenGate = true }
	d.want(policy.NoSchedule)
	d.awaitTaints(diskPreferred + " " + gate)
	d.proxy.SetRule(func(rig.Request) rig.Fate { return rig.Fate{} })
	d.passTime(2 * time.Second)
	d.awaitTaints(diskClosed)
}

func TestARequestThatWasOnlyQueuedGivesNoWeakerTaint(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	// The slot's first request is answered while the Writer asks whether the server is prompt.
	asking, hasAsked := context.WithCancel(t.Context())
	defer hasAsked()
	listing, hasListed := context.WithCancel(t.Context())
	defer hasListed()
	d.proxy.SetRule(func(r rig.Request) rig.Fate {
		switch r.Kind {
		case "POST lease":
			return rig.Fate{Hold: func() { <-asking.Done() }}
		case "GET node":
			hasAsked()
			return rig.Fate{Hold: func() { <-listing.Done() }}
		case "LIST leases":
			hasListed()
		}
		return rig.Fate{}
	})
	d.want(policy.NoSchedule)
	d.awaitRequest("POST lease")
	d.passTime(budget.DefaultTiming().Fallback)
	d.awaitTaints(diskClosed)
	d.wantRequests("a queued request", "POST lease", "GET node", "LIST leases", "PATCH node", "PATCH status")
}
