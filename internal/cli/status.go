package cli

import (
	"time"

	"github.com/spf13/cobra"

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
