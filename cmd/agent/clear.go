package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/policy"
)

func newClear() *cobra.Command {
	var kubeconfig string
	var timeout time.Duration
	names := catalog.Names()
	for _, name := range catalog.Names() {
		names = append(names, policy.GroupOf(name))
	}
	slices.Sort(names)
	names = slices.Compact(names)

	cmd := &cobra.Command{
		Use:   "clear NODE [CHECK|GROUP...]",
		Short: "Tell a Node's agent that a fault is repaired",
		Long: "Tell a Node's agent that a fault is repaired. It drops the latches, counted errors and\n" +
			"remembered values of the named checks, or of all. A fault that is still measured stays.",
		Args: cobra.MinimumNArgs(1),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, name := range args[1:] {
				if !slices.Contains(names, name) {
					return fmt.Errorf("%q is no check or group; choose from %s", name, strings.Join(names, ", "))
				}
			}
			cluster, err := loadCluster(kubeconfig)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			if err := node.Clear(ctx, cluster, args[0], args[1:]); err != nil {
				return failed(exitFailure, err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Cleared on %s. A fault that is still measured keeps its taint.\n", args[0])
			return failed(exitFailure, err)
		},
	}
	addKubeconfigFlag(cmd, &kubeconfig)
	cmd.Flags().DurationVar(&timeout, "timeout", time.Minute, "how long to wait for the agent")
	return cmd
}
