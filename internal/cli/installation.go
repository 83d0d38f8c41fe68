package cli

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/agents"
	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/nodestate"
)

// This file reads what status, explain and audit need to know of the agent's installation.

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
		// These commands change nothing, so a user who may not read the policy is shown what the state says.
		return nodestate.Prefixes{TrustDated: true}
	}
	return prefixes
}
