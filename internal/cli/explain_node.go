package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/cli/explain"
)

type explainNodeCommand struct {
	nodeFlags
	// taints are the values of --taint.
	taints []string
}

func newExplainNode() *cobra.Command {
	c := &explainNodeCommand{}
	cmd := &cobra.Command{
		Use:     "node NODE...",
		Aliases: []string{"nodes", "no"},
		Short:   "Show which pods stay, which are evicted and when, and which PodDisruptionBudgets break",
		Args:    c.requireNodes,
		RunE:    c.run,
	}
	cmd.Flags().StringSliceVar(&c.taints, "taint", nil, "suppose this taint too, as key=value:Effect; nothing is changed")
	c.add(cmd, nodeFlagsHelp{
		all:       helpAll,
		namespace: "only the pods of this namespace (default: all)",
	})
	return cmd
}

func (c *explainNodeCommand) run(cmd *cobra.Command, args []string) error {
	supposed, err := parseTaints(c.taints)
	if err != nil {
		return err
	}
	client, nodes, err := c.readNodes(cmd, args)
	if err != nil {
		return err
	}
	namespace := c.namespace()
	pods, err := client.PodsOn(cmd.Context(), namespace, nodes)
	if err != nil {
		return Failed(withNamespaceHint(err, namespace))
	}

	now := time.Now()
	report := explain.Nodes(nodes, pods, readPodsOfBusyAgents(cmd.Context(), client, nodes), supposed, now)
	if namespace != "" {
		report.Warnings = append(report.Warnings, "only the namespace "+namespace+" was read; leave out -n for every pod")
	}
	addDisruptions(cmd.Context(), client, &report)
	table := func() string { return report.Table(now) }
	return printReport(cmd, c.format, report, table, report.Warnings)
}

func parseTaints(values []string) ([]corev1.Taint, error) {
	var taints []corev1.Taint
	for _, value := range values {
		taint, err := explain.ParseTaint(value)
		if err != nil {
			return nil, fmt.Errorf("--taint: %w", err)
		}
		if explain.HasTaint(taints, taint) {
			return nil, fmt.Errorf("--taint: a Node can have %s:%s only once", taint.Key, taint.Effect)
		}
		taints = append(taints, taint)
	}
	return taints, nil
}

// addDisruptions reads the PodDisruptionBudgets of each namespace that loses a
// pod, and adds them to the report. A failure to read them is only a warning.
func addDisruptions(ctx context.Context, client *apiclient.Client, report *explain.NodeReport) {
	evicted := report.EvictedPods()
	for _, namespace := range slices.Sorted(maps.Keys(evicted)) {
		budgets, err := client.DisruptionBudgets(ctx, namespace)
		if err != nil {
			report.Warnings = append(report.Warnings, "PodDisruptionBudgets were not checked: "+err.Error())
		}
		report.AddDisruptions(evicted[namespace], budgets)
	}
}
