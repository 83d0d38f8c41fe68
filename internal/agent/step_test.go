package agent

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/probes"
)

func TestEvictionIsTimedFromTheWriteOfNoSchedule(t *testing.T) {
	s := newScene(t, "")
	s.find(probes.Fatal)
	s.pass(time.Hour)
	s.wantPlanned("while nothing is written", "NoSchedule")
	s.finishWrite()
	if next := s.writer.plan.Next; len(next) != 1 || !next[0].At.Equal(s.now.wall.Add(5*time.Minute)) {
		t.Errorf("the plan foresees %+v", next)
	}
	s.pass(5*time.Minute - time.Second)
	s.wantPlanned("a second early", "NoSchedule")
	s.pass(time.Second)
	s.wantPlanned("on time", "NoSchedule NoExecute")
}

func TestADryRunGoesOnAsIfItHadWritten(t *testing.T) {
	s := newScene(t, "", func(o *Options) { o.Writer = nil })
	s.find(probes.Fatal)
	s.pass(10 * time.Second)
	s.pass(time.Second)
	s.pass(5 * time.Minute)
	if got := effects(s.verdict.Taints); got != "NoSchedule NoExecute" {
		t.Errorf("the verdict has %q", got)
	}
	s.wantProblems("a dry run")
	s.wantLogged("would add a taint", 2)
}

func TestStoredTimesFollowASetClockButNotDrift(t *testing.T) {
	s := newScene(t, "")
	s.find(probes.Fatal)
	s.pass(10 * time.Second)
	s.finishWrite()
	due := s.writer.plan.Next[0].At
	for _, c := range []struct{ shift, want time.Duration }{{4 * time.Second, 0}, {time.Hour, time.Hour + 4*time.Second}} {
		s.now.wall = s.now.wall.Add(c.shift)
		s.pass(0)
		if moved := s.writer.plan.Next[0].At.Sub(due); moved != c.want {
			t.Errorf("after a shift of %s the eviction has moved by %s, want %s", c.shift, moved, c.want)
		}
		s.wantPlanned("after the shift", "NoSchedule")
	}
}

func TestTheGateStaysShutUntilTheVerdictIsFinal(t *testing.T) {
	s := newScene(t, "")
	wantGate := func(when string, open bool) {
		t.Helper()
		if s.writer.plan.OpenGate != open {
			t.Errorf("%s: OpenGate is %t", when, !open)
		}
	}
	wantGate("healthy", true)
	s.find(probes.Critical)
	wantGate("while a fault waits out its delay", false)
	s.pass(10 * time.Second)
	wantGate("with NoSchedule", true)
	s.annotate(nodestate.PauseAnnotation, "true")
	wantGate("while a pause holds NoSchedule back", false)
	s.annotate(nodestate.PauseAnnotation, "release")
	wantGate("released", true)
}

func TestAPauseEndsOnTimeAndRestartsTheEvictionClock(t *testing.T) {
	s := newScene(t, "")
	s.find(probes.Fatal)
	s.pass(10 * time.Second)
	s.finishWrite()
	s.annotate(nodestate.PauseAnnotation, nodestate.Pause{Until: s.now.wall.Add(time.Hour)}.Annotation())
	s.pass(time.Hour - time.Second)
	s.wantPlanned("paused", "NoSchedule")
	if plan := s.writer.plan; !plan.Paused || plan.Resumed {
		t.Errorf("a second early, Paused is %t and Resumed %t", plan.Paused, plan.Resumed)
	}
	s.pass(time.Second)
	if plan := s.writer.plan; plan.Paused || !plan.Resumed {
		t.Errorf("on time, Paused is %t and Resumed %t", plan.Paused, plan.Resumed)
	}
	s.pass(5*time.Minute - time.Second)
	s.wantPlanned("soon after the pause", "NoSchedule")
	s.pass(time.Second)
	s.wantPlanned("evictAfter after the pause", "NoSchedule NoExecute")
}

func TestARequestToClearIsCarriedOutOnce(t *testing.T) {
	const logged = "cleared by an operator"
	s := newScene(t, "")
	s.probes.finding = probes.Finding{Check: theCheck.Name, Reason: probes.NotReported, Status: probes.Unknown}
	s.annotate(nodestate.ClearAnnotation, "all")
	s.wantLogged(logged, 0)
	s.find(probes.OK)
	s.pass(time.Minute)
	s.wantLogged(logged, 1)
	if !s.writer.plan.Cleared {
		t.Error("the plan does not remove the request")
	}

	// The operator repeats it so soon that the agent never sees the Node without it.
	s.writer.status = node.Status{Attempts: 1, Cleared: "all"}
	s.annotate(nodestate.ClearAnnotation, "all")
	s.pass(time.Minute)
	s.wantLogged(logged, 2)
}

func heldState(reason string) policy.State {
	track := policy.Track{Check: theCheck.Name, Subject: "/data", Held: probes.Critical, Reason: reason}
	return policy.State{Boot: "boot", Tracks: []policy.Track{track}}
}

func TestAnOlderAgentsStateCountsUntilTheFirstWrite(t *testing.T) {
	older := nodestate.AgentID{PID: 2, Started: 50}
	s := newScene(t, "")
	s.running = older
	s.find(probes.Critical)
	s.storeState(older, heldState("First"))
	s.wantPlanned("with the older agent's fault", "NoSchedule")
	if s.writer.plan.Yielded || s.probes.invalidated == 0 {
		t.Errorf("Yielded is %t, and %d checks are measured again", s.writer.plan.Yielded, s.probes.invalidated)
	}
	s.finishWrite()
	s.storeState(older, policy.State{Boot: "boot"})
	s.wantPlanned("after a late write of the older agent's", "NoSchedule")
}

func TestItYieldsToAYoungerAgentOnlyWhileThatRuns(t *testing.T) {
	s := newScene(t, "")
	s.finishWrite()
	s.running = nodestate.AgentID{PID: 2, Started: 200}
	s.find(probes.Critical)
	s.storeState(s.running, heldState("Theirs"))
	if snapshot := s.snapshot.Load(); !s.writer.plan.Yielded || snapshot.Status.Writes || snapshot.Enforcing {
		t.Errorf("it has not yielded: %+v", snapshot)
	}
	s.running = nodestate.AgentID{}
	s.pass(time.Second)
	if s.writer.plan.Yielded {
		t.Error("it has not taken the Node back")
	}
	s.wantPlanned("with the state that the younger agent left", "NoSchedule")
}

func TestWhichVersionOfTheNodeIsPlannedOn(t *testing.T) {
	s := newScene(t, "")
	first := s.node
	s.finishWrite()
	if plan := s.writer.plan; plan.Node.ResourceVersion != "2" || plan.Attempts != 1 {
		t.Fatalf("after a write the plan has version %s and %d attempts", plan.Node.ResourceVersion, plan.Attempts)
	}
	s.onNodeUpdate(node.Update{Node: first})
	s.pass(0)
	if s.writer.plan.Node == first {
		t.Error("a late event of the watch has replaced a newer version")
	}
	retries := s.writer.retries
	s.onNodeUpdate(node.Update{Node: first, Fresh: true})
	s.pass(0)
	if s.writer.plan.Node != first || s.writer.retries != retries+1 {
		t.Error("a consistent read, as after a restore of etcd, has not replaced it and ended the writer's delay")
	}
	s.onNodeUpdate(node.Update{Fresh: true})
	s.writer.status = node.Status{Attempts: 2, Node: &corev1.Node{}}
	s.pass(0)
	if s.writer.plan.Node != nil {
		t.Error("the answer to a write has brought back a deleted Node")
	}
}

func TestReadiness(t *testing.T) {
	s := newScene(t, "")
	s.wantProblems("at the start", "the first verdict has not been written yet")
	s.finishWrite()
	s.wantProblems("after the first write")
	for _, text := range []string{"dial port 1: refused", "dial port 22: refused"} {
		s.onNodeUpdate(node.Update{Err: errors.New(text)})
		s.writer.status.Problems = []string{text, "another"}
		s.pass(time.Second)
		s.wantProblems("in an outage", text, "another")
	}
	s.wantLogged("refused", 1)
}

func TestItStepsEverySecondOnlyWhileATimerRuns(t *testing.T) {
	s := newScene(t, "")
	wantInterval := func(when string, want time.Duration) {
		t.Helper()
		if got := s.interval(); got != want {
			t.Errorf("%s: got %s, want %s", when, got, want)
		}
	}
	wantInterval("not ready", time.Second)
	s.finishWrite()
	wantInterval("healthy", 10*time.Second)
	s.find(probes.Critical)
	wantInterval("while a fault waits out its delay", time.Second)
	s.find(probes.OK)
	wantInterval("healthy again", 10*time.Second)
	s.annotate(nodestate.PauseAnnotation, "true")
	wantInterval("paused", time.Second)
	s.onNodeUpdate(node.Update{Node: s.nextVersion(func(n *corev1.Node) { delete(n.Annotations, nodestate.PauseAnnotation) })})
	s.find(probes.Critical)
	s.pass(time.Minute)
	wantInterval("while a critical fault lasts", 10*time.Second)
	s.find(probes.Fatal)
	s.pass(time.Minute)
	wantInterval("while a fatal fault lasts", time.Second)
}

func TestABadReloadKeepsTheConfiguration(t *testing.T) {
	s := newScene(t, "mode: observe")
	s.onReload(config.Reload{Err: errors.New("a typo")})
	s.find(probes.Critical)
	s.pass(time.Minute)
	s.wantPlanned("in observe mode", "")
	if status := s.snapshot.Load().Status; status.ConfigError != "a typo" || len(status.Observed) != 1 {
		t.Errorf("the status is %+v", status)
	}
}

func TestAConditionFromBeforeTheBootIsMarked(t *testing.T) {
	s := newScene(t, "")
	for _, c := range []struct {
		age  time.Duration
		want bool
	}{{age: 2 * time.Hour, want: true}, {age: time.Minute}} {
		condition := corev1.NodeCondition{Type: "KernelDeadlock", Status: corev1.ConditionTrue}
		condition.LastHeartbeatTime.Time = s.now.wall.Add(-c.age)
		s.onNodeUpdate(node.Update{Node: s.nextVersion(func(n *corev1.Node) { n.Status.Conditions = []corev1.NodeCondition{condition} })})
		s.step(s.now)
		if got := s.probes.info.Conditions["KernelDeadlock"].EarlierBoot; got != c.want {
			t.Errorf("written %s ago, in a boot of an hour: EarlierBoot is %t", c.age, got)
		}
	}
}
