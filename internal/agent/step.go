package agent

import (
	"runtime"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/runner"
)

// clockJump is how far the wall clock must move against the boot clock to count
// as set. Following mere drift would change the stored times, and so cause writes.
const clockJump = 5 * time.Second

// A moment is one time on both clocks. The policy's timers use the boot clock,
// which cannot be set. What operators read and write is on the wall clock.
type moment struct {
	wall      time.Time
	sinceBoot time.Duration
}

// step takes the latest findings through the policy, and on to the Node.
func (a *Agent) step(now moment) {
	a.followWallClock(now)
	a.readWriterStatus()
	a.followLabels()
	if a.lacksConfig() {
		a.verdict = policy.Verdict{}
		a.noteLackOfConfig(now)
		a.publish()
		return
	}
	a.readNode(now)
	a.decide(now)
	a.decideRepair(now)
	a.decideDrill(now)
	a.informProbes()
	a.submitPlan(now)
	a.submitOrder()
	a.recordHistory(now)
	a.recordNotices(now)
	a.findCarryover(now)
	a.publish()
}

func (a *Agent) followWallClock(now moment) {
	// Round(0) drops the monotonic reading, which would hide a jump.
	bootTime := now.wall.Round(0).UTC().Add(-now.sinceBoot)
	if bootTime.Sub(a.bootTime).Abs() > clockJump {
		a.bootTime = bootTime
	}
}

// readWriterStatus takes in the outcome of the writer's last attempt.
func (a *Agent) readWriterStatus() {
	if a.Writer == nil {
		return
	}
	status := a.Writer.Status()
	attemptEnded := status.Attempts != a.writerStatus.Attempts
	a.writerStatus = status
	if !attemptEnded {
		return
	}
	// The answer to a write must not bring back a Node that has been deleted since.
	if a.node != nil && status.Node != nil {
		a.node = node.Newer(a.node, status.Node)
	}
	if status.Cleared == a.clearDone {
		// The request is off the Node, so the same text would be a new one.
		a.clearDone = ""
	}
}

// readNode takes in what other agents and operators have stored on the Node.
func (a *Agent) readNode(now moment) {
	if a.node == nil {
		return
	}
	a.stored.update(a.node)
	a.yieldOrTakeOver(now)
	a.readPause(now)
	a.forgetWithdrawnClear()
}

// decide moves the policy's state forward, and reaches the verdict.
func (a *Agent) decide(now moment) {
	input := policy.Input{
		Boot:     a.BootID,
		Now:      now.sinceBoot,
		Findings: a.Probes.Findings(),
		Applied:  a.appliedTaints(),
	}
	if a.node != nil {
		input.ControlPlane = nodestate.IsControlPlane(a.node)
		input.Paused = a.pause != nil
	}
	if a.Writer == nil {
		// An agent that never writes goes on as if its taints had been written.
		input.Applied = a.verdict.Taints
	}
	if request := a.pendingClear(input.Findings); request != "" {
		a.clear(request, input)
		input.Findings = a.Probes.Findings()
	}
	a.state, a.verdict = policy.Step(a.policy, a.state, input)
}

// informProbes gives the probes the Node's labels and conditions, and what the
// state remembers for them.
func (a *Agent) informProbes() {
	info := runner.NodeInfo{Recall: a.state.Recall, NodeErr: a.watchErr}
	switch {
	case !a.hasCluster():
		info.NodeErr = check.ErrNoCluster
	case a.node != nil:
		info.Labels = a.node.Labels
		info.Conditions = map[string]check.Condition{}
		for _, c := range a.node.Status.Conditions {
			info.Conditions[string(c.Type)] = check.Condition{
				Status:      string(c.Status),
				Reason:      c.Reason,
				Message:     c.Message,
				EarlierBoot: nodestate.WrittenBefore(c, a.bootTime),
			}
		}
	case a.watchErr == nil:
		info.NodeErr = check.ErrNotRead
	}
	a.Probes.SetNodeInfo(info)
}

func (a *Agent) submitPlan(now moment) {
	if a.Writer != nil {
		a.Writer.Submit(a.plan(now))
		// The agent has one processor, and the writer's request is more urgent than the rest of the step.
		runtime.Gosched()
	}
}
