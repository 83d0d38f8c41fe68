package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newExplain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain",
		Short: "Show what taints do to a Node's pods, or where a pod may go",
		Args:  requireKind,
		RunE:  showHelp,
	}
	cmd.AddCommand(newExplainNode(), newExplainPod())
	return cmd
}

// requireKind refuses a name that comes straight after `explain`.
func requireKind(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		path := cmd.CommandPath()
		return fmt.Errorf("say what %q is: %s node NAME, or %s pod NAME", args[0], path, path)
	}
	return nil
}
