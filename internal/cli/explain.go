package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/agents"
	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/cli/explain"
	"github.com/taintd/taintd/internal/nodestate"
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

// readPodsOfBusyAgents reads the agent's pods as status does, if any of the Nodes has a taint of the agent's.
func readPodsOfBusyAgents(ctx context.Context, client *apiclient.Client, nodes []*corev1.Node) agents.Pods {
	tainted := slices.DeleteFunc(nodestate.ParseAll(nodes...), func(view nodestate.View) bool { return len(view.Taints()) == 0 })
	if len(tainted) == 0 {
		return agents.Pods{}
	}
	// Those who ask about their own pods can seldom read the agent's, and are not warned of that.
	pods, _ := readAgentPods(ctx, client, "", tainted)
	return pods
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
