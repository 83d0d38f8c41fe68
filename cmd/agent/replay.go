package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/capture"
	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/checkrun"
	"github.com/taintd/taintd/internal/cli"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/text"
)

// mayBeCapture reports whether a path is a file or a pipe, and so is meant as a capture.
func mayBeCapture(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (info.Mode().IsRegular() || info.Mode()&os.ModeNamedPipe != 0)
}

// replay runs the checks on the capture that --host-root names.
func (c *checkCommand) replay(cmd *cobra.Command) (report.Report, error) {
	captured, err := awaitCapture(cmd.Context(), c.root)
	if cmd.Context().Err() != nil {
		return report.Report{}, cli.ExitError{Code: exitUnknown, Err: checkrun.ErrUnfinished}
	}
	if err != nil {
		return report.Report{}, fmt.Errorf("--host-root: %w", err)
	}
	cfg, err := c.replayConfig(captured)
	if err != nil {
		return report.Report{}, err
	}

	capture.Isolate()
	replayed, err := captured.Replay(cmd.Context(), checkOptions(cfg))
	if err != nil {
		return report.Report{}, cli.ExitError{Code: exitUnknown, Err: err}
	}
	cmd.PrintErrf("Replay of %s.\n", captured.Facts.Origin())
	if captured.Facts.Warning != "" {
		cli.Warn(cmd.ErrOrStderr(), captured.Facts.Warning)
	}
	if len(replayed.Missing) > 0 {
		cli.Warn(cmd.ErrOrStderr(), "the capture has no answer to: "+text.Some(replayed.Missing)+
			"; the verdict may be wrong, so capture again with this configuration and this taintd")
	}
	return replayed.Report, nil
}

// awaitCapture is readCapture until ctx ends. A pipe may never get a writer, or an end.
func awaitCapture(ctx context.Context, path string) (*capture.Capture, error) {
	type result struct {
		captured *capture.Capture
		err      error
	}
	read := make(chan result, 1)
	go func() {
		captured, err := readCapture(path)
		read <- result{captured: captured, err: err}
	}()
	select {
	case r := <-read:
		return r.captured, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func readCapture(path string) (*capture.Capture, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	captured, err := capture.Read(file)
	if err != nil {
		return nil, fmt.Errorf("cannot replay %s: %w", path, err)
	}
	return captured, nil
}

// replayConfig returns the configuration that --config names, or else the capture's own.
func (c *checkCommand) replayConfig(captured *capture.Capture) (*config.Config, error) {
	if c.config != "" {
		return c.labels.loadConfig(c.config)
	}
	cfg, err := config.Parse("the capture's config.yaml", captured.Config, catalog.Checks())
	if err != nil {
		return nil, fmt.Errorf("%w\nreplay it with taintd %s, which made it, or give --config", err, captured.Facts.Taintd)
	}
	return cfg, nil
}
