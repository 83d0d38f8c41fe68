package drain

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/testing/rig"
)

// awaitListed waits until a pass would evict so many pods, and lets it evict none.
func (h *host) awaitListed(pods int) {
	h.t.Helper()
	rig.Await(h.t, "the pods in the API server's cache", pods, func() int {
		progress, _, _ := h.drainer.Pass(h.t.Context(), h.request(), func(context.Context) error { return errors.New("not yet") })
		return progress.Left
	})
}

func TestADisruptionBudgetHoldsItsPodAndNoOther(t *testing.T) {
	h := newHost(t)
	h.awaitRights()
	h.addPod("db")
	h.addBudget("quorum", "db")
	h.addPod("web")
	h.await("db:DisruptionBudget")
	h.wantCounts(1, 1)
	h.wantPods("db")
	rig.Contains(t, h.progress.Pods[0].Message, "budget quorum")
	first := h.progress

	t.Log("A refusal is no overload: the tries never grow rarer.")
	for range 10 {
		wait := h.next
		if wait < 5*time.Second || wait > longestRetry {
			t.Fatalf("the next try is in %s", wait)
		}
		before := h.evictions
		h.clock.Step(wait - time.Millisecond)
		rig.Must(t, h.pass())
		early := h.evictions - before
		h.clock.Step(time.Millisecond)
		rig.Must(t, h.pass())
		if early != 0 || h.evictions != before+1 {
			t.Fatalf("there were %d evictions before their time, and %d in all", early, h.evictions-before)
		}
	}

	t.Log("Other counts in the refusal are no news.")
	h.patch(h.budgets()+"/quorum/status", `{"status": {"currentHealthy": 0}}`)
	h.await("db:DisruptionBudget")
	if !reflect.DeepEqual(h.progress, first) {
		t.Errorf("the progress was %+v, and is now %+v", first, h.progress)
	}
	h.allow("quorum", 1)
	h.await("")
}

func TestABudgetWithNoStatusYetHoldsUpNoOtherPod(t *testing.T) {
	h := newHost(t)
	h.addPod("db")
	h.setPhase("db", corev1.PodRunning)
	// The API server answers with Retry-After: 10, which client-go would sleep through ten times.
	h.create(h.budgets(), `{"metadata": {"name": "new"}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}}`)
	h.addPod("web")
	h.await("db:DisruptionBudget")
	if sent := h.count("POST eviction"); sent > h.evictions {
		t.Errorf("%d evictions were sent, and %d were allowed", sent, h.evictions)
	}
}

func TestTwoBudgetsBlockAPod(t *testing.T) {
	h := newHost(t)
	h.addPod("db")
	h.addBudget("one", "db")
	h.addBudget("two", "db")
	h.addPod("web")
	h.await("db:SeveralBudgets")
	h.wantCounts(1, 1)
}

func TestAPodOfATerminatingNamespaceIsWaitedFor(t *testing.T) {
	h := newHost(t)
	h.addPod("web")
	rig.Must(t, h.plane.Client.Delete().Resource("namespaces").Name(h.name).Do(t.Context()).Error())
	rig.Await(t, "admission knows of the deletion", true, func() bool {
		err := h.plane.Client.Post().Namespace(h.name).Resource("configmaps").Param("dryRun", "All").
			SetHeader("Content-Type", "application/json").Body([]byte(`{"metadata": {"name": "a"}}`)).Do(t.Context()).Error()
		return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	})
	h.await("web:NamespaceTerminating")
	h.wantCounts(1, 0)
}

func TestAPodThatGoesBeforeItsEvictionIsNoFailure(t *testing.T) {
	for name, meanwhile := range map[string]func(*host){
		"it leaves its namespace empty": func(*host) {},
		"another pod stays":             func(h *host) { h.addPod("daemon", ownedBy("DaemonSet")) },
		"a pod that must stay takes its name": func(h *host) {
			h.addPod("web", ownedBy("DaemonSet"))
			h.t.Cleanup(func() {
				ctx := context.WithoutCancel(h.t.Context())
				rig.Must(h.t, h.plane.Client.Get().Namespace(h.name).Resource("pods").Name("web").Do(ctx).Error())
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.awaitRights()
			h.addPod("web")
			h.awaitListed(1)
			progress, _, err := h.drainer.Pass(t.Context(), h.request(), func(context.Context) error {
				h.removePod("web")
				meanwhile(h)
				return nil
			})
			rig.Must(t, err)
			if got := describe(progress); got != "web:Evicting" || progress.Blocked != 0 {
				t.Errorf("the progress is %+v", progress)
			}
			h.await("")
		})
	}
}

func TestARefusalByAdmissionBlocksOnlyItsPod(t *testing.T) {
	const policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
	for _, reason := range []string{"Forbidden", "Invalid"} {
		t.Run(reason, func(t *testing.T) {
			h := newHost(t)
			h.awaitRights()
			h.create(policies+"ies", `{"metadata": {"name": %q}, "spec": {
				"matchConstraints": {
					"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": %[1]q}},
					"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/eviction"], "operations": ["CREATE"]}]},
				"validations": [{"expression": "request.name != 'db'", "reason": %q, "message": "ask the \u001b[31mowner"}]}}`, h.name, reason)
			h.create(policies+"ybindings", `{"metadata": {"name": %q}, "spec": {"policyName": %[1]q, "validationActions": ["Deny"]}}`, h.name)
			db := h.addPod("db")
			rig.Await(t, "the policy is in force", true, func() bool { return refusedWith(h.evict(db, usualEviction), "ask the") })
			h.addPod("web")
			h.await("db:Refused")
			h.wantCounts(1, 1)
			rig.Contains(t, h.progress.Pods[0].Message, `ask the \x1b[31mowner`)
		})
	}
}

func TestAnOverloadedServerIsLeftAlone(t *testing.T) {
	h := newHost(t)
	h.addPod("a")
	h.addPod("b")
	h.awaitListed(2)
	h.proxy.SetRule(func(r rig.Request) rig.Fate { return rig.Fate{Busy: r.Kind == "POST eviction"} })
	for i, atLeast := range []time.Duration{10 * time.Second, 20 * time.Second, 40 * time.Second, 80 * time.Second} {
		if err := h.pass(); !apierrors.IsTooManyRequests(err) || h.next < atLeast {
			t.Fatalf("pass %d gave %v, and the next is in %s", i, err, h.next)
		}
		if sent := h.count("POST eviction"); sent != i+1 {
			t.Fatalf("%d passes sent %d evictions", i+1, sent)
		}
		h.wantCounts(2, 0)
		h.clock.Step(h.next)
	}
	h.proxy.SetRule(func(rig.Request) rig.Fate { return rig.Fate{} })
	h.await("")
}

func TestAPauseStopsThePassBeforeTheNextEviction(t *testing.T) {
	h := newHost(t)
	h.awaitRights()
	h.addPod("a")
	h.addPod("b")
	h.addPod("c")
	h.awaitListed(3)
	paused := errors.New("paused")
	answers := []error{nil, paused}
	_, _, err := h.drainer.Pass(t.Context(), h.request(), func(context.Context) error {
		answer := answers[0]
		answers = answers[1:]
		return answer
	})
	if sent := h.count("POST eviction"); !errors.Is(err, paused) || sent != 1 {
		t.Errorf("the pass sent %d evictions, and gave %v", sent, err)
	}
}

func TestTheEndOfAPodIsNoticedWithoutPolling(t *testing.T) {
	for name, end := range map[string]func(*host){
		"it is deleted": func(h *host) { h.removePod("job") },
		"it finishes":   func(h *host) { h.setPhase("job", corev1.PodSucceeded) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.waitFor = "app=job"
			h.addPod("job")
			h.await("job:WaitFor")
			before := len(h.proxy.Requests())
			rig.Must(t, h.pass())
			if h.next < time.Minute {
				t.Errorf("nothing is due, and the next pass is in %s", h.next)
			}
			changed := h.drainer.Changed(t.Context())
			rig.Await(t, "the watch", 1, func() int { return h.count("WATCH pods") })
			select {
			case <-changed:
				t.Fatal("nothing has changed yet")
			default:
			}
			end(h)
			rig.Receive(t, "the change", changed)
			if got := h.proxy.Requests()[before:]; !slices.Equal(got, []string{"LIST pods", "WATCH pods"}) {
				t.Errorf("the requests were %q", got)
			}
			h.await("")
		})
	}
}

func (h *host) count(kind string) int {
	return strings.Count(strings.Join(h.proxy.Requests(), "\n"), kind)
}
