package status

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/agents"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/probes"
)

func TestAFindingSaysEachThingOnce(t *testing.T) {
	for want, finding := range map[string]Finding{
		"gpu.xid: GPU 0000:3b:00.0: Xid 79; reboot the node": {
			Check: "gpu.xid", Subject: "0000:3b:00.0", Message: "GPU 0000:3b:00.0: Xid 79; reboot the node", Remedy: probes.RemedyReboot,
		},
		"disk.space /var: /var/log is large":                       {Check: "disk.space", Subject: "/var", Message: "/var/log is large"},
		"ntp host: the host has drifted [remedy: reboot the node]": {Check: "ntp", Subject: "host", Message: "the host has drifted", Remedy: probes.RemedyReboot},
	} {
		if got := finding.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func tableOf(n *corev1.Node) string {
	now := time.Now()
	return New(nodestate.ParseAll(n), nodestate.Prefixes{}, agents.Pods{}, true, now).Table(now, true)
}

func TestAMessageOutlastsTheErrorsBehindIt(t *testing.T) {
	cfg := policy.Config{Default: policy.Rule{ClearAfter: time.Hour}}
	evidence := probes.Evidence{
		Source: "io", Reason: "IOErrors", Message: "sda fails", Critical: 1, Window: time.Minute,
		Events: []probes.Event{{Position: 1, At: time.Hour, Count: 1}},
	}
	in := policy.Input{Now: time.Hour, Findings: []probes.Finding{{Check: "disk.errors", Status: probes.OK, Evidence: []probes.Evidence{evidence}}}}
	var stored nodestate.State
	stored.State, _ = policy.Step(cfg, stored.State, in)
	in.Now += 2 * time.Minute
	stored.State, _ = policy.Step(cfg, stored.State, in)

	annotation, err := stored.Encode()
	if err != nil || len(stored.Tracks[0].Holds) > 0 {
		t.Fatalf("the state is %s: %v", annotation, err)
	}
	n := &corev1.Node{}
	n.Annotations = map[string]string{nodestate.StateAnnotation: annotation}
	if got := tableOf(n); strings.Count(got, "sda fails") != 1 {
		t.Errorf("the message is not once in\n%s", got)
	}
}

func TestTheStateOfAReleasedAgent(t *testing.T) {
	const tracks = `"tracks":[{"check":"disk.space","subject":"/data","held":"critical","reason":"LowSpace"}]`
	observing := &corev1.Node{}
	observing.Annotations = map[string]string{nodestate.StateAnnotation: `{"version":1,"outlook":{"mode":"observe","prefix":"taintd.io/"},` + tracks + `}`}
	if got := tableOf(observing); !strings.Contains(got, "1 that observe mode would taint") {
		t.Errorf("it is not counted in\n%s", got)
	}

	enforcing := &corev1.Node{}
	enforcing.Annotations = map[string]string{nodestate.StateAnnotation: `{"version":1,` + tracks + `}`}
	enforcing.Spec.Taints = []corev1.Taint{{Key: "taintd.io/disk", Value: "LowSpace", Effect: corev1.TaintEffectNoSchedule}}
	enforcing.Status.Conditions = []corev1.NodeCondition{{Type: "DiskUnhealthy", Status: corev1.ConditionTrue, Reason: "LowSpace", Message: "disk.space /data: 1Gi free"}}
	if got := tableOf(enforcing); strings.Count(got, "1Gi free") != 1 {
		t.Errorf("the condition's message is not once in\n%s", got)
	}
}
