package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/taintd/taintd/internal/capture"
	"github.com/taintd/taintd/internal/checkrun"
	"github.com/taintd/taintd/internal/cli"
	"github.com/taintd/taintd/internal/credentials"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/internal/units"
)

// standardOutput is the value of --output that names no file.
const standardOutput = "-"

type captureCommand struct {
	hostFlags
	// output is the value of --output.
	output string
}

func newCapture() *cobra.Command {
	c := &captureCommand{}
	cmd := &cobra.Command{
		Use:   "capture --output FILE",
		Short: "Save what the checks read of this host, for a ticket or a bug report",
		Long: "Probe this host once, and save the report and all that the checks read as one .tar.gz.\n" +
			"It has the kernel log and serial numbers, and no credentials or file contents.\n" +
			"\"taintd check --host-root FILE\" replays it on any Linux machine.\n\n" +
			"It exits 0 once the file is written, whatever the checks have found.",
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	c.add(cmd)
	cmd.Flags().StringVarP(&c.output, "output", "o", "", "file to write, or - for standard output")
	// This fails only for a flag that does not exist.
	_ = cmd.MarkFlagFilename("output", "tar.gz", "tgz")
	return cmd
}

func (c *captureCommand) run(cmd *cobra.Command, _ []string) error {
	if err := c.checkOutput(); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	cfg, root, err := c.load()
	if err != nil {
		return err
	}
	host := checkrun.HostAt(root, hostName())
	captured, err := capture.Take(cmd.Context(), checkOptions(cfg), host)
	if err != nil {
		return cli.Failed(err)
	}
	captured.AddFacts(cmd.Context(), host, cmp.Or(os.Getenv("NODE_NAME"), hostName()), version())
	archive, err := captured.Archive()
	if err != nil {
		return cli.Failed(err)
	}
	if err := c.write(archive); err != nil {
		return cli.Failed(fmt.Errorf("cannot write the capture: %w", err))
	}

	if _, err := capture.Read(bytes.NewReader(archive)); err != nil {
		cli.Warn(cmd.ErrOrStderr(), "a replay will refuse this capture: "+err.Error())
	} else if captured.Facts.Warning != "" {
		cli.Warn(cmd.ErrOrStderr(), captured.Facts.Warning)
	}
	where := text.Plain(c.output)
	if c.output == standardOutput {
		where = "standard output"
	}
	cmd.PrintErrf("Wrote %s to %s. The host is %s.\n", units.FormatSize(uint64(len(archive))), where, captured.Report.Status)
	return nil
}

// checkOutput finds a mistake in --output before the host is probed, which can take a while.
func (c *captureCommand) checkOutput() error {
	if c.output == "" {
		return errors.New("name the file to write, such as node.tar.gz, or - for standard output")
	}
	if c.output == standardOutput {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("standard output is a terminal; send it to a file, and give kubectl exec no -t")
		}
		return nil
	}
	info, err := os.Stat(c.output)
	if err == nil && info.IsDir() {
		return fmt.Errorf("%s is a directory; name a file in it", c.output)
	}
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is no regular file; use - for standard output", c.output)
	}
	dir := filepath.Dir(c.output)
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return fmt.Errorf("cannot write in %s: %w; name another directory, or - for standard output", dir, err)
	}
	return nil
}

func (c *captureCommand) write(archive []byte) error {
	if c.output == standardOutput {
		_, err := os.Stdout.Write(archive)
		return err
	}
	// This replaces the file in one step, with mode 0600.
	return credentials.Write(c.output, archive)
}
