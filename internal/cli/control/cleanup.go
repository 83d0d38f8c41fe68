package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/tainter"
)

// Removed is what cleanup took from one Node, or would take.
type Removed struct {
	Taints      []string `json:"taints,omitempty"`
	Conditions  []string `json:"conditions,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	// Slots and Claims are written as namespace/name.
	Slots  []string `json:"slots,omitempty"`
	Claims []string `json:"claims,omitempty"`
}

func (r Removed) String() string {
	words := slices.Concat(r.Taints, r.Conditions, r.Annotations)
	if len(r.Slots) > 0 {
		words = append(words, text.Count(len(r.Slots), "slot"))
	}
	if len(r.Claims) > 0 {
		words = append(words, text.Count(len(r.Claims), "claim"))
	}
	return strings.Join(words, ", ")
}

// A CleanupClient makes the requests of a Cleanup.
type CleanupClient interface {
	NodeWriter
	NodeRereader
	LeaseDeleter
	Node(ctx context.Context, name string) (*corev1.Node, error)
	Nodes(ctx context.Context, selection apiclient.Selection) ([]*corev1.Node, error)
	NodesWithAgentPods(ctx context.Context, namespace string) (sets.Set[string], error)
	RemoveConditions(ctx context.Context, node *corev1.Node, kinds []corev1.NodeConditionType) (*corev1.Node, error)
	Leases(ctx context.Context, namespace string) (leases apiclient.Leases, warnings []string, err error)
	Prefixes(ctx context.Context) (nodestate.Prefixes, error)
}

// A Cleanup removes all that agents have left on some Nodes.
type Cleanup struct {
	Client CleanupClient
	Clock  clock.Clock
	Nodes  apiclient.Selection
	// Namespace is the agent's. If it is empty, all namespaces are searched.
	Namespace string
	// TaintPrefixes and StartupTaints are those that the operator confirms, beside the admission policy's.
	TaintPrefixes []string
	StartupTaints []string
	// DryRun reports what would be removed, and changes nothing.
	DryRun bool

	// Run sets these. policyErr is why the admission policy could not be read.
	prefixes  nodestate.Prefixes
	policyErr error
}

// A cleanupTarget is a Node to clean, and its Leases.
type cleanupTarget struct {
	name string
	// node is nil for a Node that is gone, and has left Leases.
	node   *corev1.Node
	leases nodeLeases
}

// Run cleans the Nodes, and reports those that had anything to remove. It changes
// nothing unless it can read both the slots and the Nodes.
func (c Cleanup) Run(ctx context.Context) (Report, error) {
	// The slots are read first. One that is taken or renewed after this is not
	// deleted, since its taint may be added after the old taints have gone.
	leases, warnings, err := c.Client.Leases(ctx, c.Namespace)
	if err != nil {
		return Report{}, err
	}
	nodes, err := c.Client.Nodes(ctx, c.Nodes)
	if err != nil {
		return Report{}, err
	}
	warnings = append(warnings, apiclient.WrongNamespaceWarnings(c.Namespace, leases.Slots, nodestate.ParseAll(nodes...))...)
	c.prefixes, c.policyErr = c.Client.Prefixes(ctx)
	c.prefixes.Confirmed = slices.Concat(c.prefixes.Confirmed, c.TaintPrefixes)
	c.prefixes.Gates = slices.Concat(c.prefixes.Gates, c.StartupTaints)

	targets := c.targets(nodes, leases)
	report := Report{
		DryRun:   c.DryRun,
		Nodes:    make([]Outcome, len(targets)),
		Warnings: warnings,
	}
	// The Nodes that are gone come last.
	order := taintedFirst(nodes)
	for i := len(nodes); i < len(targets); i++ {
		order = append(order, i)
	}
	inParallel(order, func(i int) {
		report.Nodes[i] = c.clean(ctx, targets[i])
	})

	agentsMayRun := c.warnOfRunningAgents(ctx, &report, nodes)
	warnOfDeadNodes(&report, nodes)
	warnOfLostQuarantines(&report, nodes)
	c.warnOfLeftoverTaints(&report, nodes)
	if c.Nodes.All() {
		c.removePauses(ctx, &report, leases.Pauses, agentsMayRun)
	}
	report.Nodes = slices.DeleteFunc(report.Nodes, func(outcome Outcome) bool {
		return outcome.Result == Unchanged
	})
	return report, nil
}

// targets returns the Nodes in their order. If the whole cluster is cleaned, the
// holders of Leases that are no Node any more follow them.
func (c Cleanup) targets(nodes []*corev1.Node, leases apiclient.Leases) []cleanupTarget {
	names := sets.New[string]()
	for _, node := range nodes {
		names.Insert(node.Name)
	}
	leasesOf := leasesByNode(leases, names)
	var targets []cleanupTarget
	for _, node := range nodes {
		targets = append(targets, cleanupTarget{name: node.Name, node: node, leases: leasesOf[node.Name]})
		delete(leasesOf, node.Name)
	}
	if c.Nodes.All() {
		for _, name := range slices.Sorted(maps.Keys(leasesOf)) {
			targets = append(targets, cleanupTarget{name: name, leases: leasesOf[name]})
		}
	}
	return targets
}

// clean removes the conditions, then the taints, then the slots. That keeps the
// agent's own rules: a condition is True only while its taint is there, and a
// taint is there only while its slot is held.
func (c Cleanup) clean(ctx context.Context, target cleanupTarget) Outcome {
	removed := &Removed{}
	err := c.removeAll(ctx, target, removed)

	outcome := Outcome{Name: target.name, Result: Cleaned, Detail: removed.String(), Removed: removed}
	if err != nil {
		outcome.Result = Failed
		outcome.Detail = err.Error()
	} else if outcome.Detail == "" {
		outcome.Result = Unchanged
	}
	return outcome
}

// removeAll notes in removed what has gone, also if it then fails.
func (c Cleanup) removeAll(ctx context.Context, target cleanupTarget, removed *Removed) error {
	if target.node == nil {
		return c.removeLeases(ctx, target.leases, removed)
	}
	// The taint may well be the agent's, and then needs its slot and its record in the state.
	view := c.prefixes.Parse(target.node)
	if c.policyErr != nil && len(view.Unconfirmed) > 0 {
		key := view.Unconfirmed[0]
		advice := "pass its prefix with --taint-prefix"
		if key == view.State.RecordedGate() {
			advice = "pass it with --startup-taint"
		}
		return fmt.Errorf("the taint %s is not confirmed as the agent's; if it is, %s. The admission policy would tell, but %w",
			key, advice, c.policyErr)
	}
	// Somebody who may not write the status must still get the taints off. The
	// state then stays, to tell a later run whose the conditions are.
	node, conditionsErr := c.removeConditions(ctx, target.node, removed)
	keepState := conditionsErr != nil
	err := c.removeTaints(ctx, node, keepState, removed)
	if apierrors.IsNotFound(err) {
		// The Node has been deleted meanwhile, and its conditions with it.
		return c.removeLeases(ctx, target.leases, removed)
	}
	if err != nil {
		return err
	}
	if err := c.removeLeases(ctx, target.leases, removed); err != nil {
		return err
	}
	return conditionsErr
}

// removeConditions returns the newest version of the Node that it saw, also with an error.
func (c Cleanup) removeConditions(ctx context.Context, node *corev1.Node, removed *Removed) (*corev1.Node, error) {
	for {
		kinds := nodestate.Parse(node).Conditions()
		if len(kinds) == 0 || c.DryRun {
			removed.Conditions = conditionNames(kinds)
			return node, nil
		}
		written, err := c.Client.RemoveConditions(ctx, node, kinds)
		if err == nil {
			removed.Conditions = conditionNames(kinds)
			return written, nil
		}
		if !apierrors.IsConflict(err) {
			return node, err
		}
		latest, err := c.Client.Node(ctx, node.Name)
		if err != nil {
			return node, err
		}
		node = latest
	}
}

func conditionNames(kinds []corev1.NodeConditionType) []string {
	var names []string
	for _, kind := range kinds {
		names = append(names, string(kind))
	}
	return names
}

// A taintRemoval is the write that takes the agent's taints off a Node. It takes
// the annotations too, since the state says which taints are the agent's.
type taintRemoval struct {
	change tainter.Change
	// taints are those that the change removes.
	taints []string
}

// planTaintRemoval plans the removal for one version of a Node. With keepState
// it leaves the state's annotation.
func planTaintRemoval(view nodestate.View, keepState bool) taintRemoval {
	removal := taintRemoval{
		change: tainter.Change{Owns: view.Owns, Annotations: map[string]string{}},
	}
	for _, taint := range view.Taints() {
		removal.taints = append(removal.taints, taint.ToString())
	}
	for key := range view.Annotations {
		if keepState && key == nodestate.StateAnnotation {
			continue
		}
		if strings.HasPrefix(key, nodestate.OwnDomain) {
			removal.change.Annotations[key] = ""
		}
	}
	return removal
}

func (r taintRemoval) isEmpty() bool {
	return len(r.taints) == 0 && len(r.change.Annotations) == 0
}

func (c Cleanup) removeTaints(ctx context.Context, node *corev1.Node, keepState bool, removed *Removed) error {
	removal := planTaintRemoval(c.prefixes.Parse(node), keepState)
	if !c.DryRun && !removal.isEmpty() {
		written, err := c.Client.Apply(ctx, node, func(current *corev1.Node) tainter.Change {
			removal = planTaintRemoval(c.prefixes.Parse(current), keepState)
			return removal.change
		})
		if err != nil {
			return err
		}
		for _, taint := range written.Spec.Taints {
			if removal.change.Owns(taint.Key) {
				return errors.New("the API server kept a taint that was removed; look for a mutating webhook")
			}
		}
	}
	removed.Taints = removal.taints
	removed.Annotations = slices.Sorted(maps.Keys(removal.change.Annotations))
	return nil
}
