package status

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/agents"
	"github.com/taintd/taintd/internal/nodestate"
)

func TestWhatARunningAgentWouldNotLeave(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for state, want := range map[string]string{
		`{"version":1,"boot":"this"}`:    "not known",
		`{"version":1,"boot":"earlier"}`: "stays: no agent",
		`{"version":2}`:                  "n: taintd.io/state is of version 2",
		`{"version":1,"outlook":{"next":[{"group":"disk","action":"clear","at":"2026-01-01T11:00:00Z"}]}}`: "clear overdue by 60m",
	} {
		n := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "taintd.io/disk", Effect: corev1.TaintEffectNoSchedule}}}}
		n.Name, n.Status.NodeInfo.BootID = "n", "this"
		n.Annotations = map[string]string{nodestate.StateAnnotation: state, nodestate.PauseAnnotation: `{"until":"2026-01-01T11:00:00Z"}`}
		r := New(nodestate.ParseAll(n), nodestate.Prefixes{}, agents.Pods{}, false, now)
		if got := r.Table(now, false) + strings.Join(r.Warnings, "\n"); !strings.Contains(got, want) || !strings.Contains(got, "1 tainted, 0 waiting for the budget, 0 paused") {
			t.Errorf("%s: %q is not in\n%s", state, want, got)
		}
	}
}
