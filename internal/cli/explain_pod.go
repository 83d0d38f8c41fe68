package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/cli/explain"
)

type explainPodCommand struct {
	nodeFlags
}

func newExplainPod() *cobra.Command {
	c := &explainPodCommand{}
	cmd := &cobra.Command{
		Use:     "pod [NAMESPACE/]NAME [NODE...]",
		Aliases: []string{"pods", "po"},
		Short:   "Show, Node by Node, what keeps a pod out and which toleration would admit it",
		Args:    requirePod,
		RunE:    c.run,
	}
	c.add(cmd, nodeFlagsHelp{
		all:       helpAllByDefault,
		namespace: "the pod's namespace (default: the context's)",
	})
	return cmd
}

func requirePod(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("name a pod; see %s --help", cmd.CommandPath())
	}
	return nil
}

func (c *explainPodCommand) run(cmd *cobra.Command, args []string) error {
	namespace, name, err := parsePodName(args[0])
	if err != nil {
		return err
	}
	client, nodes, err := c.readNodes(cmd, args[1:])
	if err != nil {
		return err
	}
	if namespace == "" {
		// As in kubectl, this is what -n names, or else the context's namespace.
		namespace, _, err = c.loader().Namespace()
		if err != nil {
			return fmt.Errorf("cannot use the kubeconfig: %w", err)
		}
	}
	pod, err := client.Pod(cmd.Context(), namespace, name)
	if err != nil {
		return Failed(err)
	}
	now := time.Now()
	report := explain.Pod(*pod, nodes, readPodsOfBusyAgents(cmd.Context(), client, nodes), now)
	table := func() string { return report.Table(now) }
	return printReport(cmd, c.format, report, table, nil)
}

// parsePodName reads NAME or NAMESPACE/NAME. The namespace is empty if none is given.
func parsePodName(arg string) (namespace, name string, err error) {
	// `kubectl get -o name` prints pod/NAME.
	path := strings.TrimPrefix(arg, "pod/")
	namespace, name, hasNamespace := strings.Cut(path, "/")
	if hasNamespace && fitsInURL(namespace) && fitsInURL(name) {
		return namespace, name, nil
	}
	if !hasNamespace && fitsInURL(path) {
		return "", path, nil
	}
	return "", "", fmt.Errorf("%q is not NAME or NAMESPACE/NAME", arg)
}
