package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/cli/agents"
	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/cli/status"
	"github.com/taintd/taintd/internal/nodestate"
)

type statusCommand struct {
	nodeFlags
}

func newStatus() *cobra.Command {
	c := &statusCommand{}
	cmd := &cobra.Command{
		Use:   "status [NODE...]",
		Short: "Show which Nodes are tainted, why, and what happens next",
		Long: "Show which Nodes are tainted, why, since when and what happens next; the budget, and who\n" +
			"waits for it; how each repair is going; which slots dead nodes keep; what is paused; and which\n" +
			"agents are stopped, crashing or have a bad file. For a Node that is named it lists every fault and slot.",
		RunE: c.run,
	}
	c.add(cmd, nodeFlagsHelp{
		all:       "list the Nodes with no fault too",
		namespace: helpAgentNamespace,
	})
	return cmd
}

func (c *statusCommand) run(cmd *cobra.Command, args []string) error {
	client, nodes, err := c.readNodes(cmd, args)
	if err != nil {
		return err
	}
	now := time.Now()
	nodesAreNamed := len(args) > 0
	views := nodestate.ParseAll(nodes...)
	pods, podWarnings := readAgentPods(cmd.Context(), client, c.namespace(), views)
	report := status.New(views, readPrefixes(cmd.Context(), client, views), pods, c.all || nodesAreNamed, now)
	report.Warnings = append(report.Warnings, podWarnings...)
	report.SetProgram(cmd.Root().DisplayName())

	wholeCluster := !nodesAreNamed && c.selector == ""
	if err := c.addBudget(cmd, client, &report, views, wholeCluster); err != nil {
		report.Warnings = append(report.Warnings, "the budget is not shown, nor the fleet's pause: "+err.Error())
	}
	table := func() string { return report.Table(now, nodesAreNamed) }
	return printReport(cmd, c.format, report, table, report.Warnings)
}

// readAgentPods reads the agent's pods in the namespaces that the Nodes' states name, and
// in the one that -n names or else the default. It warns only where pods are known to matter.
func readAgentPods(ctx context.Context, client *apiclient.Client, named string, views []nodestate.View) (pods agents.Pods, warnings []string) {
	inUse := agents.Namespaces(views)
	namespaces := append(slices.Clone(inUse), cmp.Or(named, apiclient.DefaultNamespace))
	slices.Sort(namespaces)
	for _, namespace := range slices.Compact(namespaces) {
		err := client.EachAgentPod(ctx, namespace, views, pods.Add)
		if err == nil {
			pods.MarkRead(namespace)
		} else if slices.Contains(inUse, namespace) {
			warnings = append(warnings, "an agent whose pod is gone or does not start may not show: "+err.Error())
		}
	}
	return pods, warnings
}

// readPrefixes asks the admission policy, if any Node's state records a taint
// under a prefix that needs confirming, or the Node may have such a startup gate.
func readPrefixes(ctx context.Context, client *apiclient.Client, views []nodestate.View) nodestate.Prefixes {
	var none nodestate.Prefixes
	needsConfirming := func(stored nodestate.View) bool {
		view := none.Confirm(stored)
		return len(view.Unconfirmed) > 0 || view.MayHaveOtherGate()
	}
	if !slices.ContainsFunc(views, needsConfirming) {
		return none
	}
	prefixes, err := client.Prefixes(ctx)
	if err != nil {
		// Status changes nothing, so a user who may not read the policy is shown what the state says.
		return nodestate.Prefixes{TrustDated: true}
	}
	return prefixes
}

// addBudget reads the Leases, and adds what they tell to the report. The budget
// depends on every Node, so it reads them all unless the selected ones are the whole cluster.
func (c *statusCommand) addBudget(cmd *cobra.Command, client *apiclient.Client, report *status.Report, selected []nodestate.View, wholeCluster bool) error {
	leases, warnings, err := client.Leases(cmd.Context(), c.namespace())
	if err != nil {
		return err
	}
	report.Warnings = append(report.Warnings, warnings...)
	// Reading the Nodes may take long, and the Leases are judged as of when they were read.
	now := time.Now()

	allNodes := selected
	if !wholeCluster {
		nodes, err := client.Nodes(cmd.Context(), apiclient.Selection{})
		if err != nil {
			return err
		}
		allNodes = nodestate.ParseAll(nodes...)
	}
	report.Warnings = append(report.Warnings, apiclient.WrongNamespaceWarnings(c.namespace(), leases.Slots, selected)...)
	report.AddBudget(selected, allNodes, leases.Slots)
	report.AddSlots(selected, allNodes, leases, now)
	report.AddFleetPauses(leases.Pauses, now)
	return nil
}
