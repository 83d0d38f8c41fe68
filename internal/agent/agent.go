// Package agent is the loop that joins the probes, the policy and the Node.
//
// The loop never waits for a disk or for the API server. The probes, the watch
// and the writer run beside it, and wake it when they have news. It then takes
// one step, whose stages are in step.go.
package agent

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/runner"
	"github.com/taintd/taintd/internal/serve/metrics"
	"github.com/taintd/taintd/probes"
)

const (
	// busyInterval is the time between steps while a timer runs, and so the
	// precision of the policy's timers.
	busyInterval = time.Second
	// idleInterval is the time between steps otherwise. News wakes the loop at once.
	idleInterval = 10 * time.Second
)

// Probes runs the checks. It is a *runner.Runner.
type Probes interface {
	Findings() []probes.Finding
	Runs() []runner.Run
	Changed() <-chan struct{}
	Configure(ctx context.Context, settings *check.Settings)
	SetNodeInfo(info runner.NodeInfo)
	Invalidate(check string)
}

// Writer writes plans to the Node. It is a *node.Writer.
type Writer interface {
	Submit(plan node.Plan)
	RetryNow()
	Status() node.Status
	Changed() <-chan struct{}
}

// KernelLog tells how the reader of the kernel log is doing. It is a *kmsg.Log.
type KernelLog interface {
	Err() error
	Lost() uint64
	Complete() bool
}

// Options is what an Agent needs. The caller starts and stops all of its parts.
type Options struct {
	NodeName string
	Version  string
	// Config is in force at the start, and Reloads brings later ones. With a
	// cluster it is the file's BeforeLabels, and else what Labels make of the file.
	Config  *config.Config
	Reloads <-chan config.Reload
	// Labels choose the profiles of an agent that has no cluster.
	Labels map[string]string

	Probes    Probes
	KernelLog KernelLog
	// NodeUpdates is nil for an agent that has no cluster.
	NodeUpdates <-chan node.Update
	// Writer is nil for an agent that has no cluster, and in a dry run.
	Writer Writer
	// History is nil whenever Writer is.
	History HistoryWriter
	// Notices is nil whenever Writer is.
	Notices NoticeWriter
	// Repairer is nil where Writer is.
	Repairer Repairer
	// NoteExit tells the Node why this agent does not get to work. It must not block, and is nil where Writer is.
	NoteExit func(nodestate.Exit)

	// BootID tells this boot of the host from others.
	BootID string
	// Self is this agent, and IsRunning reports whether another on this host still runs.
	Self      nodestate.AgentID
	IsRunning func(nodestate.AgentID) bool
	// PodNamespace is empty unless the agent runs in a pod that the operator's commands can find.
	PodNamespace string
	// Locked says that the executable is locked in memory.
	Locked bool

	Log      *slog.Logger
	Counters *metrics.Counters
}

// An Agent is one node's agent. Any goroutine may call its exported methods.
type Agent struct {
	Options

	// These three are shared with other goroutines.
	snapshot atomic.Pointer[metrics.Snapshot]
	// lastStep is when the last step ended, on the boot clock.
	lastStep atomic.Int64
	// stepRequests asks for a step, and brings a channel to close after it.
	stepRequests chan chan struct{}

	// Only the loop uses the fields from here on.
	policy      policy.Config
	configErr   error
	keptObserve keptObserve
	selection   selection
	// lifetime ends when the agent stops, and ends the probes that a new configuration has started.
	lifetime context.Context
	// customGroups names the custom checks, and pastCustomGroups also those of
	// earlier configurations, whose taints may still be on the Node.
	customGroups     []string
	pastCustomGroups []string

	state   policy.State
	verdict policy.Verdict
	repair  repairLoop
	drill   drillLoop
	// bootTime is when the host booted, on the wall clock.
	bootTime time.Time

	// node is nil until it has been read, and while it does not exist.
	node        *corev1.Node
	watchErr    error
	stored      storedState
	handover    handover
	crashRecord crashRecord
	// pause is nil unless an operator's pause is in force.
	pause *nodestate.Pause
	// clearDone is the request to clear that has been carried out, while it is still on the Node.
	clearDone string
	// writerStatus is as it was at the start of this step.
	writerStatus node.Status

	history   historyLoop
	carryover carryover
	changeLog changeLog
	// noticeLogs has an entry for each check with the status "event", by name.
	noticeLogs map[string]*noticeLog
}

// New returns an Agent that has taken its first step.
func New(o Options) *Agent {
	a := newAgent(o)
	a.stepNow()
	return a
}

func newAgent(o Options) *Agent {
	a := &Agent{
		Options:      o,
		stepRequests: make(chan chan struct{}),
		watchErr:     check.ErrNotRead,
		changeLog:    changeLog{log: o.Log},
		selection:    selection{labels: o.Labels, known: o.NodeUpdates == nil},
		lifetime:     context.Background(),
	}
	a.setConfig(o.Config)
	if o.Config.AwaitsLabels() {
		a.Log.Info("the configuration has profiles, so the mode is observe until the Node's labels are known")
	}
	if o.Config.Omission() != "" && a.hasCluster() {
		a.observeUntilNodeIsRead()
	}
	return a
}

// Run takes steps until ctx ends. The taints stay as they are.
func (a *Agent) Run(ctx context.Context) {
	a.lifetime = ctx
	var writerChanged <-chan struct{}
	if a.Writer != nil {
		writerChanged = a.Writer.Changed()
	}
	var orderEnded <-chan struct{}
	if a.Repairer != nil {
		orderEnded = a.Repairer.Changed()
		defer a.Repairer.Wait()
	}
	timer := time.NewTimer(busyInterval)
	defer timer.Stop()
	for {
		var stepDone chan struct{}
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-a.Probes.Changed():
		case <-writerChanged:
		case <-orderEnded:
		case stepDone = <-a.stepRequests:
		case reload := <-a.Reloads:
			a.onReload(reload)
		case update := <-a.NodeUpdates:
			a.onNodeUpdate(update)
		}
		a.stepNow()
		if stepDone != nil {
			close(stepDone)
		}
		timer.Reset(boot.UntilNextTick(a.interval()))
	}
}

func (a *Agent) stepNow() {
	a.step(moment{wall: time.Now(), sinceBoot: boot.Now()})
	a.lastStep.Store(int64(boot.Now()))
}

// interval returns the time to the next step, should no news come.
func (a *Agent) interval() time.Duration {
	timerRuns := a.state.IsBusy() || a.repair.state.IsBusy()
	starting := !a.verdict.Reported || (a.writes() && !a.writerStatus.Started)
	if timerRuns || a.drill.isBusy() || a.pause != nil || a.handover.yielded || starting {
		return busyInterval
	}
	return idleInterval
}

func (a *Agent) onNodeUpdate(update node.Update) {
	a.watchErr = update.Err
	if update.Err != nil {
		return
	}
	if !update.Fresh {
		a.node = node.Newer(a.node, update.Node)
		return
	}
	a.node = update.Node
	if a.Writer != nil {
		// The API server answers, so a write that failed need not wait out its delay.
		a.Writer.RetryNow()
	}
}

func (a *Agent) hasCluster() bool {
	return a.NodeUpdates != nil
}

// writes reports whether this agent is the one that writes the Node's taints.
func (a *Agent) writes() bool {
	return a.Writer != nil && !a.handover.yielded
}
