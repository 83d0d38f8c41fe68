package agent

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/drill"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/probes"
)

const drillTaint = "drill:NoSchedule"

// replaceAgent puts a new agent in the place of the scene's, and has it read the Node.
func (s *scene) replaceAgent() {
	n := s.node
	s.Self.PID++
	s.Agent = newAgent(s.Options)
	s.writer.status = node.Status{}
	s.onNodeUpdate(node.Update{Node: n, Fresh: true})
	s.step(s.now)
}

// askForDrill puts a request on the Node, whose ID is new each time.
func (s *scene) askForDrill(check string, length time.Duration) {
	request := drill.Request{ID: "id" + s.node.ResourceVersion, Check: check, Seconds: int32(length.Seconds())}
	s.annotate(nodestate.DrillAnnotation, request.Encode())
}

// store has the writer put the plan's taints and state on the Node.
func (s *scene) store() {
	s.t.Helper()
	plan := s.writer.plan
	state := nodestate.State{Agent: plan.Agent, State: plan.State, Drill: plan.Drill}
	for _, taint := range plan.Taints {
		if taint.Drill {
			state.DrillGroup = taint.Group
		}
	}
	encoded, err := state.Encode()
	if err != nil {
		s.t.Fatal(err)
	}
	s.node = s.nextVersion(func(n *corev1.Node) { n.Annotations[nodestate.StateAnnotation] = encoded })
	s.finishWrite()
}

// wantTaints compares the plan's taints, as in "Bad:PreferNoSchedule drill:NoSchedule".
func (s *scene) wantTaints(when, want string) {
	s.t.Helper()
	var got []string
	for _, taint := range s.writer.plan.Taints {
		value := taint.Reason
		if taint.Drill {
			value = "drill"
		}
		got = append(got, fmt.Sprintf("%s:%s", value, taint.Effect))
	}
	if strings.Join(got, " ") != want {
		s.t.Errorf("%s: the plan has %q, want %q", when, got, want)
	}
}

func (s *scene) wantHold(want drill.Hold) {
	s.t.Helper()
	if status := s.writer.plan.DrillStatus; status == nil || status.Hold != want {
		s.t.Errorf("the drill is %+v, want the hold %q", status, want)
	}
}

// newDrillScene returns a scene whose Node has the taint of a drill of five minutes.
func newDrillScene(t *testing.T, configuration string) *scene {
	t.Helper()
	s := newScene(t, configuration)
	s.askForDrill(theCheck.Name, 5*time.Minute)
	s.wantTaints("at the start", drillTaint)
	s.store()
	return s
}

func TestADrillEndsOnTime(t *testing.T) {
	for name, meanwhile := range map[string]func(*scene){
		"left alone":             func(*scene) {},
		"across a restart":       (*scene).replaceAgent,
		"across a pause":         func(s *scene) { s.annotate(nodestate.PauseAnnotation, "true") },
		"with the clock set":     func(s *scene) { s.now.wall = s.now.wall.Add(-24 * time.Hour) },
		"while a check is blind": func(s *scene) { s.find(probes.Unknown); s.replaceAgent() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newDrillScene(t, "policy: {evictAfter: 0s}\nchecks: {disk.test: {evict: true}}")
			meanwhile(s)
			s.pass(5*time.Minute - time.Second)
			s.wantTaints("a second before its end", drillTaint)
			if plan := s.writer.plan; plan.Rank != policy.RankDrill || !plan.OpenGate || len(plan.State.Tracks) > 0 {
				t.Errorf("the plan has the rank %d, OpenGate %v and the tracks %+v", plan.Rank, plan.OpenGate, plan.State.Tracks)
			}
			s.pass(time.Second)
			s.wantTaints("at its end", "")

			// The request is still on the Node, as under the admission policy of an earlier release.
			s.store()
			s.replaceAgent()
			s.pass(time.Minute)
			s.wantTaints("afterwards", "")
		})
	}
}

func TestWhatEndsADrillEarly(t *testing.T) {
	forge := func(running drill.Drill) func(*scene) {
		return func(s *scene) {
			s.writer.plan.Drill.Running = &running
			s.store()
			s.replaceAgent()
		}
	}
	for name, end := range map[string]func(*scene){
		"a reboot":           func(s *scene) { s.BootID = "next"; s.replaceAgent() },
		"clear of all":       func(s *scene) { s.annotate(nodestate.ClearAnnotation, "all") },
		"clear of its check": func(s *scene) { s.annotate(nodestate.ClearAnnotation, "gpu,disk.test") },
		"clear of its group": func(s *scene) { s.annotate(nodestate.ClearAnnotation, "disk") },
		"a lost state":       func(s *scene) { s.annotate(nodestate.StateAnnotation, ""); s.replaceAgent() },
		"a forged end":       forge(drill.Drill{Check: theCheck.Name, Boot: "boot", Until: 1000 * time.Hour}),
		"a forged check":     forge(drill.Drill{Check: "not a key!", Boot: "boot", Until: time.Hour + time.Minute}),
	} {
		t.Run(name, func(t *testing.T) {
			s := newDrillScene(t, "")
			s.annotate(nodestate.ClearAnnotation, "gpu")
			s.wantTaints("after a clear of another group", drillTaint)
			end(s)
			s.wantTaints("at once", "")
		})
	}
}

func TestARealFaultTakesOverOnItsOwnClock(t *testing.T) {
	for _, reason := range []string{"Bad", drill.Value} {
		t.Run(reason, func(t *testing.T) {
			s := newDrillScene(t, "policy: {evictAfter: 1m}\nchecks: {disk.test: {evict: true}}")
			s.pass(2 * time.Minute)
			s.probes.finding = probes.Finding{Check: theCheck.Name, Subject: "/data", Status: probes.Critical, Reason: reason}
			s.pass(0)
			s.pass(10 * time.Second)
			s.wantTaints("once the fault counts", reason+":NoSchedule")
			s.wantHold(drill.Outranked)
			if rank := s.writer.plan.Rank; rank != policy.RankFatal {
				t.Errorf("the rank is %d", rank)
			}

			// The eviction clock waits for the fault's own taint, however long that write takes.
			s.pass(time.Minute)
			s.store()
			s.pass(59 * time.Second)
			s.wantTaints("before evictAfter", reason+":NoSchedule")
			s.pass(time.Second)
			s.store()
			s.pass(time.Hour)
			s.replaceAgent()
			s.wantTaints("after the drill", reason+":NoSchedule "+reason+":NoExecute")
		})
	}
}

func TestAFaultWhoseReasonIsDrillOutlastsALostState(t *testing.T) {
	s := newScene(t, "")
	s.probes.finding = probes.Finding{Check: theCheck.Name, Status: probes.Unknown}
	s.node = s.nextVersion(func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "taintd.io/disk", Value: drill.Value, Effect: corev1.TaintEffectNoSchedule}}
		n.Status.Conditions = []corev1.NodeCondition{{Type: "DiskUnhealthy", Status: corev1.ConditionTrue}}
	})
	s.replaceAgent()
	s.wantTaints("while its check is blind", "Drill:NoSchedule")
}

func TestADrillHidesNoWarning(t *testing.T) {
	s := newDrillScene(t, "policy: {taintOnWarning: true}")
	s.find(probes.Warning)
	s.pass(10 * time.Second)
	s.wantTaints("with a warning", "Bad:PreferNoSchedule "+drillTaint)
	if held := effects(policy.Downgrade(s.writer.plan.Taints, policy.NoSchedule)); held != "PreferNoSchedule" {
		t.Errorf("with no slot the Node would have %q", held)
	}
}

func TestADrillLetsNoFaultPastAPause(t *testing.T) {
	s := newDrillScene(t, "")
	s.annotate(nodestate.PauseAnnotation, "true")
	s.find(probes.Critical)
	s.pass(10 * time.Second)
	s.wantTaints("paused", drillTaint)
	s.annotate(nodestate.PauseAnnotation, "release")
	s.wantTaints("released", "")
}

func TestADrillThatAddsNoTaint(t *testing.T) {
	observing := newScene(t, "mode: observe")
	observing.askForDrill(theCheck.Name, time.Minute)
	observing.wantTaints("in observe mode", "")
	observing.wantHold(drill.Observed)
	if observed := observing.snapshot.Load().Status.Observed; len(observed) != 1 || !observed[0].Drill {
		t.Errorf("/status has observed %+v", observed)
	}

	paused := newScene(t, "")
	paused.annotate(nodestate.PauseAnnotation, "true")
	paused.askForDrill(theCheck.Name, time.Minute)
	paused.wantTaints("paused", "")
	paused.wantHold(drill.Paused)
	if !paused.writer.plan.OpenGate {
		t.Error("the drill holds the gate")
	}
	paused.annotate(nodestate.PauseAnnotation, "false")
	paused.wantTaints("resumed", drillTaint)
}

func TestADrillIsInNoHistory(t *testing.T) {
	s := newHistoryScene(t)
	s.askForDrill(theCheck.Name, time.Hour)
	s.store()
	s.pass(time.Minute)
	s.wantNoChange("during a drill")
	if times := s.noScheduleTimes(); len(times) > 0 {
		t.Errorf("an episode could begin at %v", times)
	}
}

func TestRequestsThatStartNoDrill(t *testing.T) {
	for want, c := range map[string]struct {
		configuration string
		check         string
		length        time.Duration
	}{
		`there is no check "disk.tset"; did you mean "disk.test"?`: {"", "disk.tset", time.Minute},
		`there is no check "disk"; choose from disk.test`:          {"", "disk", time.Minute},
		"the check disk.test is disabled, and no other is enabled": {"checks: {disk.test: {enabled: false}}", "disk.test", time.Minute},
		"the check oom only records Events, so it has no taint to rehearse": {
			"custom: [{name: oom, kernelLog: Killed process, status: event}]", "oom", time.Minute,
		},
		"a drill lasts at most 1h":  {"", "disk.test", time.Hour + time.Second},
		"a drill lasts at least 1s": {"", "disk.test", -time.Second},
	} {
		s := newScene(t, c.configuration)
		s.askForDrill(c.check, c.length)
		s.wantTaints(want, "")
		if got := s.writer.plan.Drill.Answer.Refusal; got != want {
			t.Errorf("the refusal is %q, want %q", got, want)
		}
	}
}

func TestARequestFromBeforeTheStartIsStale(t *testing.T) {
	s := newScene(t, "")
	s.askForDrill(theCheck.Name, time.Minute)
	s.replaceAgent()
	s.wantTaints("with the old request", "")
	if answer := s.writer.plan.Drill.Answer; !answer.Stale {
		t.Errorf("the answer is %+v", answer)
	}
	s.askForDrill(theCheck.Name, time.Minute)
	s.wantTaints("with a new one", drillTaint)
}

func TestOnlyARequestThatIsWithdrawnUnansweredEndsItsDrill(t *testing.T) {
	s := newDrillScene(t, "")
	s.annotate(nodestate.DrillAnnotation, "")
	s.wantTaints("once the answered request has gone", drillTaint)
	s.askForDrill("no.such", time.Minute)
	s.store()
	s.wantTaints("after a request that is refused", drillTaint)

	s = newScene(t, "")
	s.askForDrill(theCheck.Name, time.Minute)
	s.annotate(nodestate.DrillAnnotation, "")
	s.wantTaints("withdrawn before the answer was stored", "")
}

func TestMalformedRequestsHoldUpNoTaint(t *testing.T) {
	s := newScene(t, "")
	s.find(probes.Critical)
	for _, value := range []string{"true", "{", "null", `{"check":"disk.test"}`, `{"id":"a","seconds":1e99}`, strings.Repeat("[", 200_000)} {
		s.annotate(nodestate.DrillAnnotation, value)
		s.pass(10 * time.Second)
		s.wantTaints("beside a malformed request", "Bad:NoSchedule")
	}
	if state := s.writer.plan.Drill; state != (drill.State{}) {
		t.Errorf("the state has %+v", state)
	}
	s.wantLogged("the request for a drill is malformed", 1)
}

func TestAForgedAnswerIsNotStoredAgain(t *testing.T) {
	s := newScene(t, "")
	s.writer.plan.Drill.Answer = drill.Answer{ID: "a", Refusal: strings.Repeat("x", nodestate.MaxStateSize)}
	s.store()
	s.replaceAgent()
	if answer := s.writer.plan.Drill.Answer; answer != (drill.Answer{}) {
		t.Errorf("the plan keeps an answer of %d bytes", len(answer.Refusal))
	}
}

func TestDrillsStartNoFasterThanWritesAreAllowed(t *testing.T) {
	s := newDrillScene(t, "")
	first := s.writer.plan.Drill.Answer
	s.askForDrill(theCheck.Name, time.Second)
	s.pass(9 * time.Second)
	if plan := s.writer.plan; plan.Drill.Answer != first || plan.AnsweredDrill != "" {
		t.Errorf("the second request is answered early: %+v", plan.Drill)
	}
	s.pass(time.Second)
	s.pass(time.Second)
	s.wantTaints("after the second drill, which has replaced the first", "")
}

func TestADrillThatMustWaitForItsStartKeepsTheLoopBusy(t *testing.T) {
	s := newScene(t, "")
	s.askForDrill(theCheck.Name, time.Second)
	s.store()
	s.pass(time.Second)
	s.store()

	s.askForDrill(theCheck.Name, time.Minute)
	s.wantTaints("just after another drill", "")
	if got := s.interval(); got != busyInterval {
		t.Errorf("the next step comes after %s", got)
	}
}
