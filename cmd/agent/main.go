// Command taintd probes a Kubernetes node's disks, memory and GPUs, and taints
// the Node while they are faulty.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/credentials"
	"github.com/taintd/taintd/internal/text"
)

const (
	exitFailure = 1
	exitUnknown = 3
	// exitUsage is EX_USAGE of sysexits.h, clear of the codes that `check` gives.
	exitUsage = 64
)

// exitError ends the program with a code. Any other error is a bad call or configuration.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func failed(code int, err error) error {
	if err == nil {
		return nil
	}
	return exitError{code, err}
}

func main() {
	catalog.ServeChild()
	credentials.ServeChild()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := newRoot().ExecuteContext(ctx)
	stop()
	if err == nil {
		return
	}
	prefix := "taintd: "
	for line := range strings.Lines(strings.ReplaceAll(err.Error(), "\t", "  ")) {
		fmt.Fprintln(os.Stderr, prefix+text.Plain(strings.TrimSuffix(line, "\n")))
		prefix = ""
	}
	exit := exitError{code: exitUsage}
	errors.As(err, &exit)
	os.Exit(exit.code)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "taintd",
		Short:         "Taint a Kubernetes node while its disks, memory or GPUs are faulty",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	addGroup(root, "Commands for a host:", newRun(), newCheck(), newConfig())
	addGroup(root, "Commands for a cluster:", newClear(), newCredentials())
	root.AddCommand(newVersion())
	// Left alone, cobra answers an unknown shell with help and success.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
