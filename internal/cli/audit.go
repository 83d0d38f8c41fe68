package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/cli/audit"
	"github.com/taintd/taintd/internal/nodestate"
)

type auditCommand struct {
	nodeFlags
}

func newAudit() *cobra.Command {
	c := &auditCommand{}
	cmd := &cobra.Command{
		Use:   "audit [NODE...]",
		Short: "Find what defeats taints, and what taints would break",
		Long: "Find workloads that tolerate everything, DaemonSets that repair nodes and do not tolerate\n" +
			"the agent's taints, Nodes so tainted that no workload fits, Nodes with no agent, and agents\n" +
			"that have a bad file or keep crashing.",
		RunE: c.run,
	}
	c.add(cmd, nodeFlagsHelp{
		all:       helpAllByDefault,
		namespace: "only the workloads of this namespace (default: all)",
	})
	return cmd
}

func (c *auditCommand) run(cmd *cobra.Command, args []string) error {
	client, nodes, err := c.readNodes(cmd, args)
	if err != nil {
		return err
	}
	inventory, err := readInventory(cmd.Context(), client, c.namespace())
	if err != nil {
		return Failed(withNamespaceHint(err, c.namespace()))
	}
	prefixes := readPrefixes(cmd.Context(), client, nodestate.ParseAll(nodes...))
	report := audit.Run(nodes, prefixes, inventory)
	return printReport(cmd, c.format, report, report.Table, report.Warnings)
}

// readInventory reads the workloads and the pods of one namespace, or of all.
func readInventory(ctx context.Context, client *apiclient.Client, namespace string) (*audit.Inventory, error) {
	workloads, err := client.Workloads(ctx, namespace)
	if err != nil {
		return nil, err
	}
	inventory := audit.NewInventory(namespace, workloads)
	if err := client.EachPod(ctx, namespace, inventory.AddPod); err != nil {
		return nil, err
	}
	return inventory, nil
}
