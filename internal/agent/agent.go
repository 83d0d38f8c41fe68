// Package agent is the one loop that joins probes, policy and Node. The loop
// itself waits for nothing: probes, the watch and writes all report to it.
package agent

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/process"
	"github.com/taintd/taintd/internal/metrics"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/runner"
)

// tick is the precision of the policy's timers.
const tick = time.Second

// Options is what an Agent needs.
type Options struct {
	Checks  []check.Spec
	Config  *config.Config
	Reloads <-chan config.Reload
	// Root is absolute and has no symlinks.
	Root                string
	NodeName, Namespace string
	// Cluster is nil for an agent that stands alone.
	Cluster *rest.Config
	DryRun  bool
	Version string
	Log     *slog.Logger
}

// Agent is one node's agent. Only view and stepped are used outside the loop.
type Agent struct {
	Options
	runner    *runner.Runner
	metrics   *metrics.Metrics
	client    *node.Client
	processes *process.Table
	boot      string

	view    atomic.Pointer[metrics.View]
	stepped atomic.Int64

	policy    policy.Config
	configErr error
	state     policy.State
	verdict   policy.Verdict

	// node is nil until it is seen, and while it does not exist.
	node     *corev1.Node
	watchErr error
	// loaded is true once the state on the Node has been taken over.
	loaded, yielded bool
	loadedFrom      string
	// cleared is the request to clear that state has taken in.
	cleared string
	writes  writes
	logged  logged
}

// New starts the probes, which run until ctx ends.
func New(ctx context.Context, o Options) (*Agent, error) {
	a := &Agent{Options: o, policy: o.Config.Policy(), writes: newWrites(), watchErr: check.ErrNotRead}
	a.metrics = metrics.New(o.Checks, a.view.Load)
	for _, operation := range []string{node.OpWatch, node.OpTaints, node.OpConditions, node.OpEvents} {
		a.metrics.APIErrors.WithLabelValues(operation)
	}
	a.metrics.Reloads.WithLabelValues("success")
	a.metrics.Reloads.WithLabelValues("failure")

	var err error
	if a.boot, err = boot.ID(o.Root); err != nil {
		return nil, err
	}
	if a.processes, err = process.Open(o.Root); err != nil {
		return nil, err
	}
	if o.Cluster != nil {
		a.client, err = node.NewClient(node.Options{
			Config: o.Cluster, Name: o.NodeName, Namespace: o.Namespace, Log: o.Log,
			Failed: func(operation string) { a.metrics.APIErrors.WithLabelValues(operation).Inc() },
		})
		if err != nil {
			return nil, err
		}
	}
	if a.runner, err = runner.Start(ctx, runner.Options{Checks: o.Checks, Root: o.Root, NodeName: o.NodeName, Settings: o.Config.Settings(), Cluster: o.Cluster != nil}); err != nil {
		return nil, err
	}
	a.step(ctx)
	return a, nil
}

// Run returns once ctx has ended. The taints stay as they are.
func (a *Agent) Run(ctx context.Context) {
	var background sync.WaitGroup
	defer background.Wait()
	updates := make(chan node.Update)
	if a.client != nil {
		go a.client.Watch(ctx, updates)
		background.Go(func() { a.client.SendEvents(ctx) })
	}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-a.runner.Changed():
		case reload := <-a.Reloads:
			a.reload(ctx, reload)
		case update := <-updates:
			a.see(update)
		case done := <-a.writes.done:
			a.wrote(done)
		}
		a.step(ctx)
	}
}

func (a *Agent) reload(ctx context.Context, r config.Reload) {
	if a.configErr = r.Err; r.Err != nil {
		a.metrics.Reloads.WithLabelValues("failure").Inc()
		a.Log.Error("the configuration is bad, so the one before it stays in force", "error", r.Err)
		return
	}
	a.Config, a.policy = r.Config, r.Config.Policy()
	a.runner.Configure(ctx, r.Config.Settings())
	a.metrics.Reloads.WithLabelValues("success").Inc()
	a.Log.Info("configuration reloaded")
}

// step takes the latest findings through the policy, and on to the Node.
func (a *Agent) step(ctx context.Context) {
	in := policy.Input{Boot: a.boot, Now: boot.Now()}
	own := node.Ownership{Prefix: a.Config.TaintPrefix}
	if a.node != nil {
		own = a.takeOver(own)
		in.Applied, in.ControlPlane = own.Applied(a.node), node.ControlPlane(a.node)
	}
	applied := in.Applied
	if a.client == nil || a.DryRun {
		in.Applied = a.verdict.Taints // as if they had been written
	}
	in.Findings = a.runner.Findings()
	a.clear(&in)

	a.state, a.verdict = policy.Step(a.policy, a.state, in)
	a.tellProbes()
	if a.writing() && a.node != nil {
		a.write(ctx, node.Plan{
			Node: a.node, Ownership: own, Taints: a.verdict.Taints, OpenGate: a.verdict.Settled, Cleared: a.cleared != "",
			State: node.State{Agent: a.processes.Self, State: a.state},
		})
	}
	a.publish(ctx, own, applied)
}

func (a *Agent) writing() bool { return a.client != nil && !a.DryRun && !a.yielded }

func (a *Agent) tellProbes() {
	facts := runner.Facts{Recall: a.state.Recall, NodeErr: a.watchErr}
	switch {
	case a.client == nil:
		facts.NodeErr = check.ErrNoCluster
	case a.node == nil:
		facts.NodeErr = cmp.Or(a.watchErr, check.ErrNotRead)
	default:
		facts.Labels, facts.Conditions = a.node.Labels, map[string]check.Condition{}
		for _, c := range a.node.Status.Conditions {
			facts.Conditions[string(c.Type)] = check.Condition{Status: string(c.Status), Reason: c.Reason, Message: c.Message}
		}
	}
	a.runner.Tell(facts)
}
