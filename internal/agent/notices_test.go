package agent

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/probes"
)

type recordedNotices []node.Notice

func (r *recordedNotices) Record(_ *corev1.Node, notice node.Notice) { *r = append(*r, notice) }

// notice has the check give notice of count lines, of which the last is at a position.
func (s *scene) notice(started time.Duration, count int64, position uint64) {
	notice := &probes.Notice{Started: started, Count: count, Position: position, Reason: "Killed", Message: "a line"}
	s.probes.finding = probes.Finding{Check: "oom", Status: probes.OK, Notice: notice}
	s.step(s.now)
}

func TestAFloodOfNoticesIsCountedWholeAndRecordedInPart(t *testing.T) {
	var recorded recordedNotices
	s := newScene(t, "", func(o *Options) { o.Notices = &recorded })
	for line := range 1000 {
		s.notice(time.Second, int64(line+1), uint64(line+1))
	}
	if len(recorded) != noticeBurst {
		t.Fatalf("%d Events were recorded", len(recorded))
	}
	s.pass(noticeInterval)
	s.pass(time.Hour)
	want := []node.Notice{{Reason: "Killed", Message: "oom: a line (the last of 990)", ID: "boot oom 1000"}}
	if got := recorded[noticeBurst:]; !slices.Equal(got, want) {
		t.Errorf("after the flood, got %+v", got)
	}

	// A changed check counts from 0 again, and the metric goes on.
	s.notice(0, 0, 0)
	s.notice(time.Hour, 0, 1000)
	if len(recorded) != noticeBurst+1 {
		t.Errorf("the old line was recorded again: %+v", recorded[noticeBurst:])
	}
	s.notice(time.Hour, 2, 1002)
	if got := s.eventChecks()[0].Total; got != 1002 {
		t.Errorf("%d lines were counted", got)
	}
	s.wantPlanned("after all that", "")
}

func TestANoticeWaitsForTheNode(t *testing.T) {
	var recorded recordedNotices
	s := newScene(t, "", func(o *Options) { o.Notices = &recorded })
	read := s.node
	s.onNodeUpdate(node.Update{Fresh: true})
	s.notice(time.Second, 0, 7)
	s.onNodeUpdate(node.Update{Node: read, Fresh: true})
	s.pass(time.Second)
	if want := (recordedNotices{{Reason: "Killed", Message: "oom: a line", ID: "boot oom 7"}}); !slices.Equal(recorded, want) {
		t.Errorf("got %+v", recorded)
	}
}

func TestAnEventCheckThatCannotRunIsLoggedOnce(t *testing.T) {
	s := newScene(t, "")
	for _, reason := range []string{"Starting", "CannotRun", "CannotRun"} {
		s.probes.finding = probes.Finding{Check: "dns", Status: probes.Skipped, Reason: reason, Notice: &probes.Notice{}}
		s.pass(time.Second)
	}
	s.wantLogged("an event check cannot measure", 1)
	s.wantLogged("reason=CannotRun", 1)
}

func TestALastingFaultGetsOneEventAcrossRestarts(t *testing.T) {
	starting := probes.Finding{Check: "dns", Status: probes.Skipped, Reason: "Starting", Notice: &probes.Notice{}}
	measured := func(active bool, count int64) probes.Finding {
		return probes.Finding{Check: "dns", Status: probes.OK, Notice: &probes.Notice{Started: time.Second, Active: active, Count: count}}
	}
	var stored nodestate.State
	// Each agent starts from what the one before it has stored.
	for _, agent := range []struct {
		name     string
		boot     string
		findings []probes.Finding
		events   int
		lasts    bool
	}{
		{"a healthy check", "boot", []probes.Finding{measured(false, 0)}, 0, false},
		{"a new fault", "boot", []probes.Finding{measured(true, 1)}, 1, true},
		{"an agent that never measures", "boot", []probes.Finding{starting}, 0, true},
		{"the same fault", "boot", []probes.Finding{starting, measured(true, 1), measured(true, 1)}, 0, true},
		{"a fault that ends and returns", "boot", []probes.Finding{measured(true, 1), measured(false, 1), measured(true, 2)}, 1, true},
		{"a fault that ended while no agent ran", "boot", []probes.Finding{measured(false, 0), measured(true, 1)}, 1, true},
		{"another boot", "next", []probes.Finding{measured(true, 1), measured(false, 1)}, 1, false},
	} {
		var recorded recordedNotices
		s := newScene(t, "", func(o *Options) {
			o.Notices = &recorded
			o.BootID = agent.boot
		})
		encoded, err := stored.Encode()
		if err != nil {
			t.Fatal(err)
		}
		// The first finding comes before the Node.
		read := s.nextVersion(func(n *corev1.Node) { n.Annotations[nodestate.StateAnnotation] = encoded })
		s.Agent = newAgent(s.Options)
		for i, finding := range agent.findings {
			s.probes.finding = finding
			s.pass(time.Second)
			if i == 0 {
				s.onNodeUpdate(node.Update{Node: read, Fresh: true})
				s.pass(time.Second)
			}
		}

		plan := s.writer.plan
		lasts := slices.Contains(plan.Notes.LastingEvents, "dns")
		if total := s.eventChecks()[0].Total; len(recorded) != agent.events || total != int64(agent.events) || lasts != agent.lasts {
			t.Errorf("%s: %d Events, a count of %d, and stored as lasting is %t", agent.name, len(recorded), total, lasts)
		}
		stored = nodestate.State{State: plan.State, Summary: &nodestate.Summary{Notes: plan.Notes}}
	}
}
