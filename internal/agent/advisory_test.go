package agent

import (
	"testing"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/probes"
)

var optInCheck = check.Spec{Name: "network.test", Kind: check.Measured}

// withOptInFinding adds one finding to those of the scene's probes.
type withOptInFinding struct {
	*scriptedProbes
	finding *probes.Finding
}

func (p withOptInFinding) Findings() []probes.Finding {
	return append(p.scriptedProbes.Findings(), *p.finding)
}

// newOptInScene returns a scene that also has optInCheck, and that check's finding. It has not reported yet.
func newOptInScene(t *testing.T, configuration string) (*scene, *probes.Finding) {
	t.Helper()
	cfg, err := config.Parse("test", []byte(configuration), []check.Spec{theCheck, optInCheck})
	if err != nil {
		t.Fatal(err)
	}
	finding := check.Waiting()
	finding.Check = optInCheck.Name
	s := newScene(t, "", func(o *Options) {
		o.Config = cfg
		o.Probes = withOptInFinding{o.Probes.(*scriptedProbes), &finding}
	})
	s.finishWrite()
	return s, &finding
}

func TestNothingWaitsForAnAdvisoryCheck(t *testing.T) {
	for configuration, waits := range map[string]bool{"": false, "{}": false, "checks: {network: {mode: observe}}": true} {
		s, _ := newOptInScene(t, configuration)
		s.annotate(nodestate.ClearAnnotation, "all")
		ready := s.snapshot.Load().Status.Ready
		if plan := s.writer.plan; ready == waits || plan.OpenGate == waits || plan.Cleared == waits {
			t.Errorf("with %q: ready is %t, the gate is open is %t, cleared is %t", configuration, ready, plan.OpenGate, plan.Cleared)
		}
		if s.snapshot.Load().Carryover.Known[optInCheck.Name] {
			t.Errorf("with %q, the check's counts would be taken for new ones", configuration)
		}
	}
}

func TestAClearWaitsForAnAdvisoryCheckThatItNames(t *testing.T) {
	for _, name := range []string{"network", optInCheck.Name} {
		s, finding := newOptInScene(t, "{}")
		s.annotate(nodestate.ClearAnnotation, name)
		if s.writer.plan.Cleared {
			t.Errorf("%s is cleared before it has reported", name)
		}
		*finding = probes.Finding{Check: optInCheck.Name, Status: probes.OK}
		s.pass(time.Second)
		if !s.writer.plan.Cleared {
			t.Errorf("%s is not cleared", name)
		}
	}
}

func TestAnAdvisoryFaultIsShownAndCountsForNothing(t *testing.T) {
	s, finding := newOptInScene(t, "mode: enforce")
	*finding = probes.Finding{Check: optInCheck.Name, Subject: "eth0", Status: probes.Fatal, Reason: "Down"}
	s.pass(time.Hour)
	s.pass(time.Hour)
	s.wantPlanned("with no mode", "")
	if plan := s.writer.plan; !plan.OpenGate || len(plan.CustomGroups) > 0 || len(plan.Notes.WouldTaint) != 1 {
		t.Errorf("the plan is %+v", plan)
	}
	status := s.snapshot.Load().Status
	if shown := status.Findings[1]; status.Status != probes.OK || shown.Status != probes.Fatal || !shown.Advisory {
		t.Errorf("the report is %+v", status.Report)
	}
}
