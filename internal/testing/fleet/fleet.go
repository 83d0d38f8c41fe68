// Package fleet runs many agents in one process: the real loop, policy, node,
// budget and tainter, with scripted probes, against a real API server.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/taintd/taintd/internal/agent"
	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/check/groups"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/repair/worker"
	"github.com/taintd/taintd/internal/runner"
	"github.com/taintd/taintd/internal/serve/metrics"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

// The scripted checks borrow the names of two real ones, of different groups.
// A fault of Memory has no remedy, and one of GPU has one, so it ranks higher.
const (
	Memory = "memory.available"
	GPU    = "gpu.presence"
)

// A Fleet is Nodes whose agents reach the API server through one Proxy.
type Fleet struct {
	Proxy *rig.Proxy
	// Timing and Every, the pace of the probes, apply to agents started later.
	Timing budget.Timing
	Every  time.Duration
	// Route gives an agent another way to the API server than the Proxy, if set.
	Route func(*Host) *rest.Config
	// KeepsHistory has the agents that are started later write their history, as real ones do.
	KeepsHistory bool
	// MoreChecks has further entries of the checks section, for agents started later.
	MoreChecks string
	// OnAction is called as a stand-in resets, reboots or verifies a Host, if set.
	OnAction func(*Host, repair.ActionKind)

	t    testing.TB
	rig  *rig.Rig
	root string
	// agents has each one that runs, by its user agent.
	agents  sync.Map
	started atomic.Uint64
}

// New returns a Fleet with no Node.
func New(t testing.TB, r *rig.Rig) *Fleet {
	t.Helper()
	// For a plain file each agent would take one of the user's few inotify instances, or poll.
	host := hosttest.New(t)
	host.Remove("dev/kmsg")
	rig.Must(t, syscall.Mkfifo(host.Path("dev/kmsg"), 0o600))
	return &Fleet{Proxy: r.NewProxy(t), Timing: budget.DefaultTiming(), Every: 200 * time.Millisecond, t: t, rig: r, root: host.Root}
}

// A Host is a Node, and the script of its probes.
type Host struct {
	Name string
	// NetworkRoot is a tree on which the real checks of the group network run too, if set.
	NetworkRoot string

	fleet *Fleet
	token string
	// statuses has a probes.Status for each check that is not ok.
	statuses sync.Map
	// wakes has, for each check, what wakes the youngest agent's probe.
	wakes   sync.Map
	machine machine
}

// Add registers a Node, with a value for cluster.PoolLabel unless that is "".
func (f *Fleet) Add(name, pool string) *Host {
	f.t.Helper()
	h := &Host{Name: name, fleet: f, token: f.rig.TokenFor(f.t, name)}
	h.Register(pool)
	return h
}

// AddLasting is Add for a Node that is never deleted. Its token is bound to the Node, which saves a pod.
func (f *Fleet) AddLasting(name, pool string) *Host {
	f.t.Helper()
	h := &Host{Name: name, fleet: f}
	h.Register(pool)
	h.token = f.rig.HostTokenFor(f.t, name)
	return h
}

// Register creates the Host's Node.
func (h *Host) Register(pool string) {
	h.fleet.t.Helper()
	n := cluster.NewNode(h.Name)
	if n.Labels[cluster.PoolLabel] = pool; pool == "" {
		n.Labels = nil
	}
	rig.Must(h.fleet.t, h.fleet.rig.CreateNode(h.fleet.t.Context(), n))
}

// Set scripts a check.
func (h *Host) Set(check string, status probes.Status) { h.statuses.Store(check, status) }

// Rank returns that of the worst fault in the script.
func (h *Host) Rank() policy.Rank {
	switch {
	case max(h.Status(Memory), h.Status(GPU)) == probes.Fatal:
		return policy.RankFatal
	case h.Status(GPU) == probes.Critical:
		return policy.RankRemedy
	case h.Status(Memory) == probes.Critical:
		return policy.RankOther
	default:
		return policy.NoRank
	}
}

// Wake has a check probed now, and not at its next turn.
func (h *Host) Wake(check string) {
	if wake, ok := h.wakes.Load(check); ok {
		wake.(func())()
	}
}

// Status returns what a check is scripted to say.
func (h *Host) Status(check string) probes.Status {
	if status, ok := h.statuses.Load(check); ok {
		return status.(probes.Status)
	}
	return probes.OK
}

func (h *Host) checks() []check.Spec {
	specs := []check.Spec{h.spec(Memory), h.spec(GPU)}
	if h.NetworkRoot == "" {
		return specs
	}
	for _, spec := range catalog.Checks() {
		if policy.GroupOf(spec.Name) == groups.Network {
			spec.Every = h.fleet.Every
			specs = append(specs, spec)
		}
	}
	return specs
}

func (h *Host) spec(name string) check.Spec {
	return check.Spec{Name: name, Kind: check.Measured, Every: h.fleet.Every, New: func(env check.Env) probes.Probe {
		h.wakes.Store(name, env.Wake)
		return check.OfHost(func() probes.Finding { return check.Finding(h.Status(name), "Scripted", "as the script says") })
	}}
}

// An Agent is one run of a Host's agent.
type Agent struct {
	*agent.Agent
	Host    *Host
	name    string
	cancel  context.CancelFunc
	reloads chan config.Reload
}

func (f *Fleet) parse(text string) *config.Config {
	c, err := config.Parse("test", []byte(text+"\nchecks: {"+Memory+": {for: 0s}, "+GPU+": {for: 0s, remedy: reboot}, "+f.MoreChecks+"}"), catalog.Checks())
	rig.Must(f.t, err)
	return c
}

func agentName(id nodestate.AgentID) string { return fmt.Sprint("agent-", id.Started) }

// Start starts an agent, which is younger than any before it. The
// configuration must have no checks section.
func (h *Host) Start(configuration string) *Agent {
	f := h.fleet
	self := nodestate.AgentID{PID: 1, Started: f.started.Add(1)}
	ctx, cancel := context.WithCancel(f.t.Context())
	a := &Agent{Host: h, name: agentName(self), cancel: cancel, reloads: make(chan config.Reload)}
	way := rest.CopyConfig(f.Proxy.Config)
	if f.Route != nil {
		way = f.Route(h)
	}
	way.BearerToken, way.UserAgent, way.QPS, way.Burst = h.token, a.name, 20, 40

	f.agents.Store(a.name, a)
	cfg := f.parse(configuration)
	kernelLog, err := kmsg.New(f.root, nil)
	rig.Must(f.t, err)
	log := slog.New(slog.DiscardHandler)
	counters := metrics.NewCounters(node.Operations())
	watcher, writer, err := node.New(node.Options{
		Config: way, Name: h.Name, Namespace: rig.Namespace, Timing: f.Timing, Clock: clock.RealClock{}, Log: log, Counters: counters,
	})
	rig.Must(f.t, err)
	actions := standIns{host: h}
	repairer, err := worker.New(ctx, worker.Options{
		Config: way, NodeName: h.Name, Namespace: rig.Namespace, Timing: f.Timing, Clock: clock.RealClock{}, Counters: counters,
		Resetter: actions, Rebooter: actions, Verifier: actions,
	})
	rig.Must(f.t, err)
	probing := runner.Start(ctx, runner.Options{
		Checks: h.checks(), Settings: cfg.Settings(), Root: cmp.Or(h.NetworkRoot, f.root),
		Log: kernelLog, Volumes: volumes.NewWatcher(f.root, h.Name), Cluster: true,
	})
	var history agent.HistoryWriter
	if f.KeepsHistory {
		historyWriter := writer.NewHistoryWriter()
		go historyWriter.Run(ctx)
		history = historyWriter
	}
	a.Agent = agent.New(agent.Options{
		History:  history,
		NodeName: h.Name, Config: cfg, Reloads: a.reloads,
		Probes: probing, KernelLog: kernelLog, NodeUpdates: watcher.Updates(), Writer: writer, Repairer: repairer,
		BootID: h.boot(), Self: self, IsRunning: func(id nodestate.AgentID) bool { return f.Agent(agentName(id)) != nil },
		Log: log, Counters: counters,
	})
	go watcher.Run(ctx)
	go writer.Run(ctx)
	go a.Run(ctx)
	return a
}

// Agent returns the one that sends a user agent, or nil if it has been killed.
func (f *Fleet) Agent(userAgent string) *Agent {
	a, _ := f.agents.Load(userAgent)
	running, _ := a.(*Agent)
	return running
}

// Reload gives the agent another configuration.
func (a *Agent) Reload(configuration string) {
	reload := config.Reload{Config: a.Host.fleet.parse(configuration)}
	rig.Must(a.Host.fleet.t, bounded.Call(bounded.Timeout, func() { a.reloads <- reload }))
}

// Kill ends the agent wherever it is. It makes no further write but Events.
func (a *Agent) Kill() {
	a.cancel()
	a.Host.fleet.agents.Delete(a.name)
}

// Dead reports whether the agent has been killed.
func (a *Agent) Dead() bool { return a.Host.fleet.Agent(a.name) == nil }
