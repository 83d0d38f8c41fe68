package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/backoff"
	"github.com/taintd/taintd/internal/host/systemd"
	"github.com/taintd/taintd/internal/nodestate"
)

const (
	// retryUnit goes on trying to tell the Node, once the agent's own unit has stopped.
	retryUnit = "taintd-report-exit.service"
	// retryTimeout bounds one of its tries, and longestRetryDelay the time between two.
	retryTimeout      = 30 * time.Second
	longestRetryDelay = time.Minute
)

// newReportExit returns the command of the unit's ExecStopPost. It takes the flags
// of `taintd run`, so that it finds the same Node, and writes nothing after a dry run.
func newReportExit() *cobra.Command {
	var f runFlags
	var retry bool
	cmd := &cobra.Command{
		Use:    "report-exit",
		Short:  "Tell the Node that the agent has ended; systemd runs this when the service ends",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.reportExit(cmd.Context(), retry)
		},
	}
	f.addTo(cmd)
	cmd.Flags().BoolVar(&retry, "retry", false, "keep trying until the API server answers")
	return cmd
}

// reportExit speaks for an agent that has crashed, or that could not reach the API server
// when it was stopped. One that does not start tells its Node itself, at each new try.
func (f *runFlags) reportExit(ctx context.Context, retry bool) error {
	ending, err := systemd.ReadEnding(os.Getenv)
	if err != nil {
		return err
	}
	if ending.IsFailedStart() || !f.writesToCluster() {
		return nil
	}
	log, err := f.openLog()
	if err != nil {
		return err
	}
	defer log.Flush(logFlushTimeout)

	cause := nodestate.Crashed
	if ending.IsStop() {
		cause = nodestate.Stopped
	}
	exit := nodestate.NewExit(cause, ending.String(), time.Now())
	d := f.newDaemon(log.Logger)
	write := func(ctx context.Context) error { return d.writeExit(ctx, f, exit) }
	if retry {
		return retryDuringOutage(ctx, write)
	}

	err = callWithin(exitNoteTimeout, write)
	if !isOutage(err) {
		return err
	}
	log.Warn("the Node was not told that the agent has ended, so another unit keeps trying", "unit", retryUnit, "error", err)
	return startRetryUnit(ctx, d.nodeName, ending)
}

// startRetryUnit runs this command again where it holds up no stop and no restart.
func startRetryUnit(ctx context.Context, nodeName string, ending systemd.Ending) error {
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find this program: %w", err)
	}
	unit := systemd.TransientUnit{
		Name:        retryUnit,
		Description: "Tell this Kubernetes node that taintd has ended",
		Command:     slices.Concat([]string{self}, os.Args[1:], []string{"--retry", "--node-name", nodeName}),
		Environment: ending.Environment(),
	}
	return unit.Start(ctx)
}

// retryDuringOutage calls write until the API server has answered, or ctx ends.
func retryDuringOutage(ctx context.Context, write func(context.Context) error) error {
	delays := backoff.Jittered(time.Second, longestRetryDelay)
	for {
		err := callWithin(retryTimeout, write)
		if !isOutage(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(delays.Step()):
		}
	}
}

// isOutage reports whether the API server was out of reach or out of order, so that a later try may work.
func isOutage(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err)
	}
	_, isOfRequest := errors.AsType[*url.Error](err)
	return isOfRequest || errors.Is(err, context.DeadlineExceeded)
}
