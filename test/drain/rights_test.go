package drain

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/repair/drain"
	"github.com/taintd/taintd/internal/testing/rig"
)

// usualEviction is the agent's. It takes a pod's name and UID.
const usualEviction = `{"apiVersion": "policy/v1", "kind": "Eviction",
	"metadata": {"name": %q, "labels": {"taintd.io/eviction": "true"}}, "deleteOptions": {"preconditions": {"uid": %q}}}`

// client has the host's token, and acts as another user if one is named.
func (h *host) client(as string) *rest.RESTClient {
	h.t.Helper()
	config := h.plane.As(h.config.BearerToken)
	config.Impersonate.UserName = as
	client, err := kube.NewClient(config)
	rig.Must(h.t, err)
	return client
}

func (h *host) get(as, uri string) error {
	return h.client(as).Get().RequestURI(uri).Do(h.t.Context()).Error()
}

// evict sends an Eviction as a dry run, in the way that the suite's rights are for.
func (h *host) evict(p *corev1.Pod, format string) error {
	if rights == impersonationRights {
		return h.evictAs("system:node:"+h.name, p, format)
	}
	return h.evictAs("", p, format)
}

func (h *host) evictAs(user string, p *corev1.Pod, format string) error {
	return h.client(user).Post().Namespace(p.Namespace).Resource("pods").Name(p.Name).SubResource("eviction").Param("dryRun", "All").
		SetHeader("Content-Type", "application/json").Body(fmt.Appendf(nil, format, p.Name, p.UID)).Do(h.t.Context()).Error()
}

func refusedWith(err error, words ...string) bool {
	for _, word := range words {
		if err != nil && strings.Contains(err.Error(), word) {
			return true
		}
	}
	return false
}

// awaitRights waits until the rights and their limits are in force. It returns another
// Node, and a pod of that Node which the host may not evict.
func (h *host) awaitRights() (*host, *corev1.Pod) {
	h.t.Helper()
	other := newHostOn(h.t, h.plane, "-other")
	theirs := other.addPod("theirs")
	rig.Await(h.t, "the eviction of another Node's pod is refused", true, func() bool {
		return refusedWith(h.evict(theirs, usualEviction), "only the pods of the Node "+h.name, "can only evict pods with spec.nodeName set to itself")
	})
	return other, theirs
}

func TestTheTokenCannotEvictAnotherNodesPod(t *testing.T) {
	h := newHost(t)
	mine := h.addPod("mine")
	unscheduled := h.addPod("unscheduled", func(p *corev1.Pod) { p.Spec.NodeName = "" })
	other, theirs := h.awaitRights()
	withMyUID := theirs.DeepCopy()
	withMyUID.UID = mine.UID

	for kind, token := range map[string]string{"a systemd host's": h.config.BearerToken, "a pod's": plane.TokenFor(t, h.name)} {
		h.config.BearerToken = token
		rig.Await(t, kind+" token evicts its own pod", nil, func() error { return h.evict(mine, usualEviction) })
		for what, err := range map[string]error{
			"as usual":             h.evict(theirs, usualEviction),
			"with no label":        h.evict(theirs, strings.Replace(usualEviction, "taintd.io/eviction", "other", 1)),
			"with no UID":          h.evict(theirs, strings.Replace(usualEviction, `"uid": %q`, `"uid": "%.0s"`, 1)),
			"with its own pod's":   h.evict(withMyUID, usualEviction),
			"as itself":            h.evictAs("", theirs, usualEviction),
			"as its Node":          h.evictAs("system:node:"+h.name, theirs, usualEviction),
			"as the other Node":    h.evictAs("system:node:"+other.name, theirs, usualEviction),
			"a pod on no Node":     h.evict(unscheduled, usualEviction),
			"by deleting the pod":  h.client("").Delete().Namespace(other.name).Resource("pods").Name("theirs").Do(t.Context()).Error(),
			"deleting its own pod": h.client("system:node:" + h.name).Delete().Namespace(h.name).Resource("pods").Name("mine").Do(t.Context()).Error(),
		} {
			if !refusedWith(err, "is forbidden") {
				t.Errorf("%s token, %s: got %v, want a refusal", kind, what, err)
			}
		}
	}
	if rights == policyRights {
		hasty := strings.Replace(usualEviction, `"preconditions"`, `"gracePeriodSeconds": 0, "preconditions"`, 1)
		rig.Contains(t, fmt.Sprint(h.evict(mine, hasty)), "may not set a grace period")
	}

	h.config.BearerToken = plane.TokenBoundTo(t, nil)
	if err := h.evict(mine, usualEviction); !refusedWith(err, "is forbidden") {
		t.Errorf("a token that names no node: got %v, want a refusal", err)
	}
}

func TestTheDefaultInstallHasNoRightsOverPods(t *testing.T) {
	t.Parallel()
	fresh := newPlane(t)
	h := newHostOn(t, fresh, "")
	web := h.addPod("web")
	for _, as := range []string{"", "system:node:" + h.name} {
		for what, err := range map[string]error{
			"get":   h.get(as, "/api/v1/namespaces/"+h.name+"/pods/web"),
			"list":  h.get(as, "/api/v1/pods?fieldSelector=spec.nodeName%3D"+h.name),
			"evict": h.evictAs(as, web, usualEviction),
		} {
			if !refusedWith(err, `taintd:taintd" cannot`) {
				t.Errorf("%s as %q: got %v, want a refusal", what, as, err)
			}
		}
	}
	wantMissing := func(err error, right string) {
		t.Helper()
		if !errors.Is(err, drain.ErrMissingRights) {
			t.Fatalf("got %v, want ErrMissingRights", err)
		}
		rig.Contains(t, err.Error(), right, "drainRights.enabled", "deploy/drain.yaml", "deploy/drain-policy.yaml")
	}
	wantMissing(h.pass(), "list pods")
	_, err := h.drainer.Inspect(t.Context(), h.request())
	wantMissing(err, "list pods")

	t.Log("Half of the rights are not enough, and the error names the other half.")
	fresh.MustKubectl(t, "create clusterrole reader --verb=list --resource=pods")
	fresh.MustKubectl(t, "create clusterrolebinding reader --clusterrole=reader --serviceaccount=taintd:taintd")
	h.awaitListed(1)
	wantMissing(h.pass(), "create pods/eviction")

	t.Log("Once they are granted, the same Drainer goes on.")
	fresh.MustKubectl(t, "apply -f "+rights)
	h.await("")
	h.wantPods("")
}
