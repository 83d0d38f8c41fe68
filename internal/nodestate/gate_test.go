package nodestate

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestCheckGate(t *testing.T) {
	for key, words := range map[string]string{
		autoscalerGatePrefix + "health": "",
		"other.example/new":             "",
		"ours.example/unverified":       "",
		"taintd.io/unverified":          "",
		"CriticalAddonsOnly":            "no slash",
		"other.example/new:NoSchedule":  "no effect",
		autoscalerGatePrefix:            "not the key of a taint",
		"node.kubernetes.io/not-ready":  "Kubernetes itself",
		"k8s.io/new":                    "Kubernetes itself",
		autoscalerPrefix + "disk":       "Kubernetes itself",
		"ours.example/disk":             "like the taint of a check",
		"taintd.io/disk":                "like the taint of a check",
	} {
		err := CheckGate(key, "ours.example/")
		if (err == nil) != (words == "") || !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("%s: got %v, want %q", key, err, words)
		}
	}
}

func TestWhichKeysTheAgentTakesForItsGate(t *testing.T) {
	own := Ownership{Prefix: "ours.invalid/", Gate: "ops.invalid/new", FormerGates: []string{"ops.invalid/old"}}
	for key, want := range map[string]bool{
		"ops.invalid/new":               true,
		"ops.invalid/old":               true,
		"ours.invalid/unverified":       true,
		autoscalerGate:                  true,
		"ops.invalid/other":             false,
		autoscalerGatePrefix + "others": false,
	} {
		if own.IsGate(key) != want || own.Owns(key) != want {
			t.Errorf("%s: is the gate %t, is owned %t; want %t", key, own.IsGate(key), own.Owns(key), want)
		}
	}
}

func TestAGateNeedsMoreThanTheStatesWord(t *testing.T) {
	const key = "other.example/new"
	for _, c := range []struct {
		name     string
		taint    string
		recorded string
		prefixes Prefixes
		isGate   bool
	}{
		{"the state alone", key, key, Prefixes{}, false},
		{"a date is no proof", key, key, Prefixes{TrustDated: true}, false},
		{"the policy has another", key, key, Prefixes{Gates: []string{key + "er"}}, false},
		{"the policy has it", key, "", Prefixes{Gates: []string{key}}, true},
		{"it follows a confirmed prefix", "ours.example/unverified", "", Prefixes{Confirmed: []string{"ours.example/"}}, true},
		{"it names taintd", autoscalerGate, "", Prefixes{}, true},
	} {
		node := &corev1.Node{}
		node.Annotations = map[string]string{StateAnnotation: `{"version": 1, "outlook": {"startupTaint": "` + c.recorded + `"}}`}
		node.Spec.Taints = []corev1.Taint{{Key: c.taint, Effect: corev1.TaintEffectNoSchedule, TimeAdded: &metav1.Time{}}}
		view := c.prefixes.Parse(node)
		group, ours := view.Group(c.taint)
		if group != "" || ours != c.isGate || (len(view.Unconfirmed) == 0) != c.isGate {
			t.Errorf("%s: the group is %q, ours is %t, and %q is unconfirmed", c.name, group, ours, view.Unconfirmed)
		}
	}
}

// Commands that change nothing, such as explain, read the state without asking the policy.
func TestAStateCannotNameATaintOfKubernetesAsTheGate(t *testing.T) {
	for key, want := range map[string]bool{"other.example/new": true, corev1.TaintNodeUnschedulable: false} {
		node := &corev1.Node{}
		node.Annotations = map[string]string{StateAnnotation: `{"version": 1, "outlook": {"startupTaint": "` + key + `"}}`}
		if got := Parse(node).Owns(key); got != want {
			t.Errorf("%s is owned: %t", key, got)
		}
	}
}
