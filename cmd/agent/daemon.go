package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/taintd/taintd/internal/agent"
	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/cli"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/credentials/keeper"
	"github.com/taintd/taintd/internal/host/process"
	"github.com/taintd/taintd/internal/host/systemd"
	"github.com/taintd/taintd/internal/kube/steady"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/repair/worker"
	"github.com/taintd/taintd/internal/runner"
	"github.com/taintd/taintd/internal/serve"
	"github.com/taintd/taintd/internal/serve/metrics"
)

// A daemon is what `taintd run` has been given. Its methods wire the agent's parts together.
type daemon struct {
	log      *slog.Logger
	systemd  systemd.Notifier
	endpoint endpoint

	config     *config.Config
	configPath string
	hangups    <-chan os.Signal
	// labels choose the profiles of an agent that stands alone.
	labels map[string]string
	// root is the host's root directory.
	root string

	nodeName  string
	namespace string
	// cluster is nil for an agent that stands alone.
	cluster *rest.Config
	// kubeconfig is the file that cluster came from, if the operator named one.
	kubeconfig string
	dryRun     bool
}

// run starts every part, and returns once ctx has ended and they have stopped.
func (d *daemon) run(ctx context.Context) error {
	tokenExpiry, err := d.keepCredentials(ctx)
	if err != nil {
		return err
	}
	probing, err := newProbes(d.config, d.root, d.nodeName)
	if err != nil {
		return cli.Failed(err)
	}
	self, err := readIdentity(d.root)
	if err != nil {
		return cli.Failed(err)
	}
	reloads := make(chan config.Reload)
	options := agent.Options{
		NodeName:  d.nodeName,
		Version:   version(),
		Config:    d.config,
		Reloads:   reloads,
		Labels:    d.labels,
		KernelLog: probing.Log,
		Log:       d.log,
		Counters:  metrics.NewCounters(append(node.Operations(), worker.Operation)),

		BootID:       self.bootID,
		Self:         self.id,
		IsRunning:    self.isRunning,
		PodNamespace: d.podNamespace(),
	}
	var background sync.WaitGroup
	defer background.Wait()
	if err := d.connect(ctx, probing.Checks, &options, &background); err != nil {
		return cli.Failed(err)
	}
	probing.Cluster = d.cluster != nil
	options.Probes = runner.Start(ctx, probing)
	options.Locked = d.lockExecutable()
	a := agent.New(options)

	go config.Watch(ctx, config.WatchOptions{
		Path:   d.configPath,
		Checks: probing.Checks,
		Read:   probing.Volumes.ReadFile,
		Loaded: d.config,
		Force:  d.hangups,
	}, reloads)

	metricsHandler := metrics.Handler(metrics.Options{
		Checks:      probing.Checks,
		Counters:    options.Counters,
		Snapshot:    a.Snapshot,
		TokenExpiry: tokenExpiry,
	})
	server := d.endpoint.serve(serve.Routes(a, metricsHandler), d.log)
	defer server.Close()

	go d.systemd.Run(ctx, a.Stalled, d.log)
	a.Run(ctx)
	return nil
}

// keepCredentials replaces the way to the cluster by one that no disk can hold up. It
// renews the token if the kubeconfig is one that `taintd credentials` writes, and then
// returns a function that tells when the token expires.
func (d *daemon) keepCredentials(ctx context.Context) (expiry func() time.Time, err error) {
	if d.cluster == nil {
		return nil, nil
	}
	loaded := d.cluster
	d.cluster, err = steady.Config(ctx, loaded, d.log)
	if err != nil {
		return nil, cli.Failed(fmt.Errorf("make a client for %s: %w", loaded.Host, err))
	}
	tokens, err := keeper.New(keeper.Options{
		Cluster: loaded,
		Base:    d.cluster,
		Path:    d.kubeconfig,
		Node:    d.nodeName,
		DryRun:  d.dryRun,
		Log:     d.log,
	})
	if tokens == nil || err != nil {
		return nil, err
	}
	d.cluster = tokens.Config()
	go tokens.Run(ctx)
	return tokens.Expires, nil
}

// connect starts the watch of the Node if there is a cluster, and the writer and
// the worker of repairs unless this is a dry run. The writer is added to background, since it has
// Events to send when it stops.
func (d *daemon) connect(ctx context.Context, checks []check.Spec, options *agent.Options, background *sync.WaitGroup) error {
	if d.cluster == nil {
		return nil
	}
	watcher, writer, err := node.New(node.Options{
		Config:    d.cluster,
		Name:      d.nodeName,
		Namespace: d.namespace,
		Timing:    budget.DefaultTiming(),
		Clock:     clock.RealClock{},
		Log:       d.log,
		Counters:  options.Counters,
	})
	if err != nil {
		return err
	}
	options.NodeUpdates = watcher.Updates()
	go watcher.Run(ctx)
	if d.dryRun {
		return nil
	}
	options.Repairer, err = d.newRepairer(ctx, d.cluster, checks, options.Counters)
	if err != nil {
		return err
	}
	options.Writer = writer
	options.NoteExit = d.exitNoter(options)
	background.Go(func() { writer.Run(ctx) })
	noticeWriter := writer.NewNoticeWriter()
	options.Notices = noticeWriter
	background.Go(func() { noticeWriter.Run(ctx) })
	historyWriter := writer.NewHistoryWriter()
	options.History = historyWriter
	go historyWriter.Run(ctx)
	return nil
}

// lockExecutable reports whether the executable could be locked in memory.
func (d *daemon) lockExecutable() bool {
	if err := process.Lock(); err != nil {
		d.log.Warn("a hang of the disk that holds this program can stall it", "error", err)
		return false
	}
	return true
}
