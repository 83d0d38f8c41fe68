package status

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/agents"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/probes"
)

func TestAFindingHasTheRemedyThatTheAgentGoesBy(t *testing.T) {
	const withoutRemedy = `"reason":"GPULost"}`
	cfg := policy.Config{Remedies: map[string]policy.Remedies{"gpu.presence": {"GPULost": probes.RemedyReboot}}}
	in := policy.Input{
		Now:      time.Hour,
		Findings: []probes.Finding{{Check: "gpu.presence", Status: probes.Critical, Reason: "GPULost"}},
	}
	stored := nodestate.State{}
	// Each configuration takes over the state of the one before it.
	for _, c := range []struct {
		configured probes.Remedy
		want       string
	}{
		{configured: probes.RemedyReplace, want: `"remedy":"replace"`},
		{configured: probes.RemedyNone, want: withoutRemedy},
		{configured: "", want: `"remedy":"reboot"`},
	} {
		cfg.Default.Remedy = c.configured
		stored.State, _ = policy.Step(cfg, stored.State, in)
		annotation, err := stored.Encode()
		if err != nil {
			t.Fatal(err)
		}
		n := &corev1.Node{}
		n.Annotations = map[string]string{nodestate.StateAnnotation: annotation}
		got, err := json.Marshal(New(nodestate.ParseAll(n), nodestate.Prefixes{}, agents.Pods{}, true, time.Now()))
		if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(string(got), c.want) {
			t.Errorf("with the remedy %q configured, %s is not in %s", c.configured, c.want, got)
		}
	}
}
