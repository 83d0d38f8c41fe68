package main

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/agent"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/nodestate"
)

// exitNoteTimeout is how long an agent that ends tries to say so on its Node. With its
// last Events and log lines, that must fit into the unit's TimeoutStopSec.
const exitNoteTimeout = 2 * time.Second

// noteExit tells the Node that the agent has ended.
func (d *daemon) noteExit(f *runFlags, exit nodestate.Exit) {
	if f.writesToCluster() {
		d.tryToWriteExit(func(ctx context.Context) error { return d.writeExit(ctx, f, exit) })
	}
}

func (f *runFlags) writesToCluster() bool {
	return !f.dryRun && !f.standalone
}

// exitNoter returns the NoteExit of an agent that runs. Its notes name no Self, so one
// that is still under way when the agent has got to work and written is dropped.
func (d *daemon) exitNoter(options *agent.Options) func(nodestate.Exit) {
	return func(exit nodestate.Exit) {
		note := node.ExitNote{
			Config:    d.cluster,
			Name:      d.nodeName,
			Exit:      exit,
			BootID:    options.BootID,
			IsRunning: options.IsRunning,
		}
		go d.tryToWriteExit(note.Write)
	}
}

// tryToWriteExit makes one try, and logs its failure.
func (d *daemon) tryToWriteExit(write func(context.Context) error) {
	if err := callWithin(exitNoteTimeout, write); err != nil {
		d.log.Warn("the Node was not told that the agent has ended, so taintd status may not show it", "error", err)
	}
}

// callWithin gives up in time even if a disk or a credential plugin hangs, which no context would end.
func callWithin(timeout time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		done <- call(ctx)
	}()

	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("no answer within %s: %w", timeout, ctx.Err())
	}
}

func (d *daemon) writeExit(ctx context.Context, f *runFlags, exit nodestate.Exit) error {
	cluster, root, err := d.clusterAndRoot(f)
	if err != nil {
		return err
	}
	self, err := readIdentity(root)
	if err != nil {
		return err
	}
	note := node.ExitNote{
		Config:    cluster,
		Name:      d.nodeName,
		Exit:      exit,
		BootID:    self.bootID,
		Self:      self.id,
		IsRunning: self.isRunning,
	}
	return note.Write(ctx)
}

// clusterAndRoot loads the two from the flags, if the agent did not get that far.
func (d *daemon) clusterAndRoot(f *runFlags) (cluster *rest.Config, root string, err error) {
	if d.cluster != nil {
		return d.cluster, d.root, nil
	}
	root, err = resolveDirectory(f.root)
	if err != nil {
		return nil, "", err
	}
	cluster, err = f.loadCluster(d.nodeName)
	return cluster, root, err
}
