package gpu_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/check/groups"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/probes"
	"github.com/taintd/taintd/probes/gpu"
)

func TestMain(m *testing.M) {
	// Under the race detector each NVML process would linger for a second.
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0")
	checktest.Main(m)
}

type (
	host = *hosttest.Host
	nvml = hosttest.NVML
	card = hosttest.GPU
)

// The GPU that most tests make faulty.
const (
	sick     = "0000:11:00.0"
	sickUUID = "GPU-5a5a5a5a-0000-4000-8000-000000000001"
)

// waitTimeout bounds each wait for something that happens in real time.
const waitTimeout = 25 * time.Second

// second is two GPUs, of which the second is as given.
func second(c card) nvml { return nvml{Count: 2, GPUs: map[int]card{1: c}} }

// gpuHost has GPUs on the bus, and a stand-in for NVML.
func gpuHost(onBus int, answer nvml, flags ...string) func(host) {
	return func(h host) {
		h.GPUs(onBus)
		h.Driver(flags...)
		h.Answer(answer)
	}
}

// An agent is the GPU checks and the policy, on a clock that the test can put
// forward. NVML's process is real, so what it says has to be awaited.
type agent struct {
	*hosttest.Host
	t *testing.T

	ahead    atomic.Int64
	woken    atomic.Bool
	label    atomic.Pointer[string]
	nodeErr  atomic.Pointer[error]
	settings atomic.Pointer[check.Settings]
	state    atomic.Pointer[policy.State]

	policy  policy.Config
	log     *kmsg.Log
	specs   []check.Spec
	probes  []probes.Probe
	stop    func()
	running func() *nvidia.Answer
	ctx     context.Context
	input   policy.Input
	verdict policy.Verdict
	// history has each change of the taints, and starts with none.
	history []string
}

// newAgent gives a parallel test an agent that has not probed yet.
func newAgent(t *testing.T, yaml string, build func(host)) *agent {
	t.Helper()
	t.Parallel()
	a := &agent{Host: hosttest.New(t), t: t, stop: func() {}, history: []string{""}}
	build(a.Host)
	a.label.Store(new(string))
	a.nodeErr.Store(new(error))
	a.state.Store(&policy.State{})
	a.configure(yaml)
	a.restart()
	return a
}

func (a *agent) configure(yaml string) {
	a.t.Helper()
	cfg, err := config.Parse("test.yaml", []byte(yaml), catalog.Checks())
	if err != nil {
		a.t.Fatal(err)
	}
	a.policy = cfg.Policy()
	a.settings.Store(cfg.Settings())
}

func (a *agent) now() time.Duration { return boot.Now() + time.Duration(a.ahead.Load()) }

// restart keeps only what is stored on the Node.
func (a *agent) restart() {
	a.stop()
	a.ctx, a.stop = context.WithCancel(a.t.Context())
	a.probes = nil
	a.specs, a.running = gpu.WatchedChecks()
	var err error
	if a.log, err = kmsg.New(a.Root, check.Rules(a.specs)); err != nil {
		a.t.Fatal(err)
	}
	go a.log.Follow(a.ctx, func(string) {})
	for _, spec := range a.specs {
		a.probes = append(a.probes, spec.New(check.Env{
			Name: spec.Name, Root: a.Root, Log: a.log, Settings: a.settings.Load, Now: a.now,
			Wake:       func() { a.woken.Store(true) },
			Memo:       func(subject string) string { memo, _ := a.state.Load().Recall(spec.Name, subject); return memo },
			Held:       func(subject string) string { _, held := a.state.Load().Recall(spec.Name, subject); return held },
			Label:      func(string) string { return *a.label.Load() },
			Conditions: func() (map[string]check.Condition, error) { return nil, *a.nodeErr.Load() },
		}))
	}
}

func (a *agent) step() {
	a.judge(a.probe())
}

// probe returns what the enabled checks make of one snapshot. A poll can end between
// two probes. That wakes the checks, which then all probe again, as in a real agent.
func (a *agent) probe() []probes.Finding {
	for {
		a.woken.Store(false)
		var findings []probes.Finding
		for i, probe := range a.probes {
			name := a.specs[i].Name
			if a.settings.Load().Disabled[name] {
				continue
			}
			for _, f := range probe.Probe(a.ctx) {
				f.Check = name
				findings = append(findings, f)
			}
		}
		if !a.woken.Load() {
			return findings
		}
	}
}

// judge has the policy take one step.
func (a *agent) judge(findings []probes.Finding) {
	id, _ := boot.ID(a.Root)
	a.input = policy.Input{Boot: id, Now: a.now(), Findings: findings, Applied: a.verdict.Taints}
	var state policy.State
	state, a.verdict = policy.Step(a.policy, *a.state.Load(), a.input)
	a.state.Store(&state)
	checktest.WantDescribed(a.t, a.policy, a.verdict.Findings)
	if a.history[len(a.history)-1] != a.taints() {
		a.history = append(a.history, a.taints())
	}
}

// pass puts the clock forward between two polls, and lets a poll that is then due end.
func (a *agent) pass(d time.Duration) {
	a.t.Helper()
	a.quiet()
	a.jump(d)
	a.quiet()
}

// jump puts the clock forward whatever is running.
func (a *agent) jump(d time.Duration) {
	a.step()
	a.ahead.Add(int64(d))
	a.step()
}

func (a *agent) until(what string, done func() bool) {
	a.t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(10 * time.Millisecond) {
		if a.step(); done() {
			return
		}
		if time.Now().After(deadline) {
			a.t.Fatalf("gave up waiting for %s; the taints are %q, and the trouble is %q", what, a.taints(), a.trouble())
		}
	}
}

// awaitReplay waits until the kernel log has been read, and probes nothing meanwhile.
func (a *agent) awaitReplay() {
	a.t.Helper()
	deadline := time.Now().Add(waitTimeout)
	for a.log.Err() != nil {
		if time.Now().After(deadline) {
			a.t.Fatalf("gave up waiting for the kernel log: %v", a.log.Err())
		}
		time.Sleep(time.Millisecond)
	}
}

// ready waits until every check has reported.
func (a *agent) ready() *agent {
	a.t.Helper()
	a.until("every check", func() bool { return a.verdict.Reported })
	return a
}

// await waits for a finding to be "status Reason", and checks its message.
func (a *agent) await(name, subject, want string, words ...string) probes.Finding {
	a.t.Helper()
	var f probes.Finding
	a.until(fmt.Sprint(name, " ", subject, " ", want), func() bool {
		f = a.finding(name, subject)
		return f.Status.String()+" "+f.Reason == want
	})
	checktest.Want(a.t, f, want, words...)
	return f
}

func (a *agent) finding(name, subject string) probes.Finding {
	if i := slices.IndexFunc(a.verdict.Findings, func(f probes.Finding) bool { return f.Check == name && f.Subject == subject }); i >= 0 {
		return a.verdict.Findings[i]
	}
	return probes.Finding{}
}

// poll has the stand-in give an answer at the next regular poll.
func (a *agent) poll(answer nvml) {
	a.t.Helper()
	a.quiet()
	before := len(a.Polls())
	a.Answer(answer)
	if a.pass(30 * time.Second); len(a.Polls()) == before {
		a.t.Fatal("NVML was not asked")
	}
}

// quiet waits until no poll runs, and no process holds NVML.
func (a *agent) quiet() {
	a.t.Helper()
	a.until("the poll to end", func() bool { return a.running() == nil && !slices.ContainsFunc(a.Polls(), alive) })
	a.step()
}

// hanging waits until the nth start of NVML has come as far as it will, with
// answers from so many GPUs.
func (a *agent) hanging(n, answers int) {
	a.t.Helper()
	a.until("NVML to hang", func() bool {
		sofar := a.running()
		return len(a.Polls()) == n && sofar != nil && sofar.Stage != nvidia.Searching &&
			len(slices.DeleteFunc(slices.Clone(sofar.GPUs), func(g *nvidia.GPU) bool { return g == nil })) == answers
	})
}

func (a *agent) wantPolls(n int) {
	a.t.Helper()
	if a.quiet(); len(a.Polls()) != n {
		a.t.Errorf("NVML was started %d times, want %d", len(a.Polls()), n)
	}
}

func alive(pid int) bool {
	_, err := os.Stat(fmt.Sprintf("/proc/%d", pid))
	return err == nil
}

// say adds lines to the kernel log, and waits until they have been read.
func (a *agent) say(lines ...string) {
	a.t.Helper()
	want := a.log.Position() + uint64(len(lines))
	a.Log(lines...)
	a.until("the kernel log", func() bool { return a.log.Position() >= want })
	a.step()
}

func (a *agent) clear() {
	a.step()
	state := policy.Clear(a.policy, *a.state.Load(), a.input, []string{groups.GPU})
	a.state.Store(&state)
}

func (a *agent) taints() string {
	var all []string
	for _, taint := range a.verdict.Taints {
		all = append(all, taint.Reason+":"+string(taint.Effect))
	}
	return strings.Join(all, " ")
}

func (a *agent) trouble() string { return checktest.Findings(a.verdict.Findings).Trouble() }

func (a *agent) wantTaints(want string) {
	a.t.Helper()
	if a.step(); a.taints() != want {
		a.t.Fatalf("the taints are %q, want %q; the trouble is %q", a.taints(), want, a.trouble())
	}
}

func (a *agent) wantHistory(want ...string) {
	a.t.Helper()
	if !slices.Equal(a.history, want) {
		a.t.Errorf("the taints were %q, want %q", a.history, want)
	}
}
