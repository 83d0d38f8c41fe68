package vm

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/vm/wire"
)

const (
	// agentAddress is on the guest's own loopback.
	agentAddress = "127.0.0.1:20258"
	// agentOutput is the serial port that QEMU writes to agentLog.
	agentOutput = "/dev/ttyS1"
)

// Check returns the verdict of `taintd check`. That is a new process, so it
// also shows what an agent can know after a restart.
func (g *Guest) Check() Verdict {
	g.t.Helper()
	g.writeConfig()
	var verdict Verdict
	poll(stepTimeout, func() bool {
		verdict = g.checkOnce()
		return verdict.isComplete()
	})
	return verdict
}

func (g *Guest) checkOnce() Verdict {
	g.t.Helper()
	// The exit status follows from the verdict, so it is not looked at.
	output, _ := g.Start("taintd check --config " + configFile + " --output json 2>" + agentOutput).Wait()
	verdict := Verdict{t: g.t}
	if err := json.Unmarshal([]byte(output), &verdict.Report); err != nil {
		g.t.Fatalf("WRONG VERDICT: taintd check printed no report: %v\n%s", err, output)
	}
	return verdict
}

// An Agent is `taintd run` in a guest.
type Agent struct {
	guest *Guest
	// PID is its process ID in the guest.
	PID string
}

// StartAgent starts an agent that uses no cluster, and waits until every check has reported.
func (g *Guest) StartAgent() *Agent {
	g.t.Helper()
	return g.startAgent("taintd run --standalone --config " + configFile + " --listen " + agentAddress)
}

// StartAgentIn is StartAgent in another root directory, which has taintd and the configuration.
func (g *Guest) StartAgentIn(root, config string) *Agent {
	g.t.Helper()
	return g.startAgent("chroot " + root + " taintd run --standalone --config " + config + " --listen " + agentAddress)
}

func (g *Guest) startAgent(command string) *Agent {
	g.t.Helper()
	g.writeConfig()
	// The kubelet gives this score to a node-critical pod.
	pid := g.Runf("echo -997 >/proc/self/oom_score_adj; %s &>%s & echo $!", command, agentOutput)
	return g.awaitAgent(pid)
}

// awaitAgent returns the agent with a process ID, once every check has reported.
func (g *Guest) awaitAgent(pid string) *Agent {
	g.t.Helper()
	a := &Agent{guest: g, PID: pid}
	a.Verdict()
	return a
}

// Stop sends SIGTERM, and waits for the agent to end.
func (a *Agent) Stop() {
	a.guest.t.Helper()
	a.guest.Run("kill " + a.PID)
	if !poll(bounded.Timeout, func() bool { return !a.isRunning() }) {
		a.guest.t.Fatal("WRONG VERDICT: the agent does not end after SIGTERM")
	}
}

func (a *Agent) isRunning() bool {
	_, err := a.guest.send(wire.Read, "/proc/"+a.PID+"/stat", nil).Wait()
	return err == nil
}

// get asks for a route, and waits for an agent that does not listen yet.
func (a *Agent) get(route string) string {
	g := a.guest
	g.t.Helper()
	var body string
	var err error
	poll(stepTimeout, func() bool {
		body, err = g.send(wire.Get, "http://"+agentAddress+route, nil).Wait()
		return err == nil || !a.isRunning()
	})
	if err != nil {
		g.t.Fatalf("WRONG VERDICT: the agent has ended, or does not serve %s: %v\n%s", route, err, body)
	}
	return body
}

// Status returns /status.
func (a *Agent) Status() report.Status {
	a.guest.t.Helper()
	var status report.Status
	if err := json.Unmarshal([]byte(a.get("/status")), &status); err != nil {
		a.guest.t.Fatalf("WRONG VERDICT: /status is no report: %v", err)
	}
	return status
}

// Verdict returns what the agent says now, or as soon as no check's answer is late.
func (a *Agent) Verdict() Verdict {
	a.guest.t.Helper()
	return a.awaitWithin(stepTimeout, Verdict.isComplete, "every check to report")
}

// AwaitFinding waits until a check has one of these findings, and returns that verdict.
func (a *Agent) AwaitFinding(check string, findings ...string) Verdict {
	a.guest.t.Helper()
	isRight := func(v Verdict) bool { return v.has(check, findings) }
	return a.await(isRight, check+" to be "+strings.Join(findings, " or "))
}

// AwaitMessage waits until a worst finding of a check has this text in its message, and returns that verdict.
func (a *Agent) AwaitMessage(check, text string) Verdict {
	a.guest.t.Helper()
	isRight := func(v Verdict) bool { return v.hasMessage(check, text) }
	return a.await(isRight, check+" to say '"+text+"'")
}

// AwaitOverall waits until the worst status of all checks is one of these, and returns that verdict.
func (a *Agent) AwaitOverall(statuses ...string) Verdict {
	a.guest.t.Helper()
	isRight := func(v Verdict) bool { return slices.Contains(statuses, v.Status.String()) }
	return a.await(isRight, "the host to be "+strings.Join(statuses, " or "))
}

func (a *Agent) await(isRight func(Verdict) bool, what string) Verdict {
	a.guest.t.Helper()
	return a.awaitWithin(bounded.Timeout, isRight, what)
}

func (a *Agent) awaitWithin(timeout time.Duration, isRight func(Verdict) bool, what string) Verdict {
	g := a.guest
	g.t.Helper()
	g.note("await %s", what)
	var verdict Verdict
	cameRight := poll(timeout, func() bool {
		verdict = Verdict{Report: a.Status().Report, t: g.t}
		return isRight(verdict)
	})
	if !cameRight {
		verdict.wrong("waited %s for %s", timeout, what)
		g.t.FailNow()
	}
	return verdict
}

// AwaitRound waits until a check has been probed once more, and returns the
// verdict. It is how a case gives the agent its chance to do something wrong.
func (a *Agent) AwaitRound(check string) Verdict {
	a.guest.t.Helper()
	before := a.lastSuccess(check)
	a.await(func(Verdict) bool { return a.lastSuccess(check) != before }, "another round of "+check)
	return a.Verdict()
}

func (a *Agent) lastSuccess(check string) string {
	a.guest.t.Helper()
	series := `taintd_check_last_success_timestamp_seconds{check="` + check + `"} `
	_, after, _ := strings.Cut(a.get("/metrics"), "\n"+series)
	value, _, _ := strings.Cut(after, "\n")
	return value
}
