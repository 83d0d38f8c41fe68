package apiclient

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/text"
)

// A Lease names the version of a Lease that was read.
type Lease struct {
	Namespace string
	Name      string
	Created   time.Time
	asRead    metav1.Preconditions
}

func (l Lease) String() string {
	return l.Namespace + "/" + l.Name
}

// A Slot is a slot of the budget, as it was read.
type Slot struct {
	budget.Slot
	Stored Lease
}

// A Claim is a claim on a slot, as it was read.
type Claim struct {
	budget.Claim
	Stored Lease
}

// A FleetPause is the fleet's pause, as it was read.
type FleetPause struct {
	budget.FleetPause
	Stored Lease
}

// Leases are all that the budget stores.
type Leases struct {
	Slots  []Slot
	Claims []Claim
	// Pauses has at most one for each namespace.
	Pauses []FleetPause
}

func (l *Leases) add(lease coordinationv1.Lease) {
	stored := Lease{
		Namespace: lease.Namespace,
		Name:      lease.Name,
		Created:   lease.CreationTimestamp.Time,
		asRead:    metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion},
	}
	pause, isPause := budget.FleetPauseOf(&lease)
	switch {
	case isPause:
		l.Pauses = append(l.Pauses, FleetPause{FleetPause: pause, Stored: stored})
	case metav1.HasLabel(lease.ObjectMeta, budget.EffectLabel):
		l.Slots = append(l.Slots, Slot{Slot: budget.SlotOf(&lease), Stored: stored})
	case metav1.HasLabel(lease.ObjectMeta, budget.ClaimLabel):
		l.Claims = append(l.Claims, Claim{Claim: budget.ClaimOf(&lease), Stored: stored})
	}
}

// ClaimOn returns the claim on a slot, if there is one.
func (l Leases) ClaimOn(slot Slot) (Claim, bool) {
	for _, claim := range l.Claims {
		if claim.Slot == slot.Name && claim.Stored.Namespace == slot.Stored.Namespace {
			return claim, true
		}
	}
	return Claim{}, false
}

// budgetLeases is the query for the slots, the claims and the fleet's pause.
func budgetLeases(namespace string) query {
	return query{
		group:         coordinationv1.GroupName,
		resource:      "leases",
		namespace:     namespace,
		labelSelector: budget.LeaseSelector,
	}
}

// Leases returns those in a namespace, or in all if that is empty. A user who may
// not list them in all gets those in the default one, and a warning that says so.
func (c *Client) Leases(ctx context.Context, namespace string) (leases Leases, warnings []string, err error) {
	return c.listLeases(ctx, budgetLeases(namespace))
}

func (c *Client) listLeases(ctx context.Context, q query) (leases Leases, warnings []string, err error) {
	err = list(ctx, c, q, leases.add)
	forbiddenInAll := q.namespace == "" && apierrors.IsForbidden(err)
	if !forbiddenInAll {
		return leases, nil, err
	}

	q.namespace = DefaultNamespace
	fallbackErr := list(ctx, c, q, leases.add)
	if fallbackErr != nil {
		return Leases{}, nil, fmt.Errorf("slots and the fleet's pause are Leases in the agent's namespace, which -n names; without it, %w", err)
	}
	warning := "you may not list leases in all namespaces, so the fleet's pause and slots were sought only in " + DefaultNamespace +
		"; name the agent's namespace with -n"
	return leases, []string{warning}, nil
}

// DeleteLease deletes a Lease. It fails with a conflict if the Lease has been
// renewed or replaced since it was read.
func (c *Client) DeleteLease(ctx context.Context, lease Lease) error {
	body, err := json.Marshal(metav1.DeleteOptions{Preconditions: &lease.asRead})
	if err != nil {
		return err
	}
	q := budgetLeases(lease.Namespace)
	request := q.setPath(c.rest.Delete()).Name(lease.Name).SetHeader("Content-Type", "application/json").Body(body)
	err = request.Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return withAdvice(err, "delete "+q.String())
}

// WrongNamespaceWarnings returns a warning if the namespace that -n names has no
// slot at all, although some of the Nodes have a taint that needs one. Without
// it, the operator would take the empty list for an answer.
func WrongNamespaceWarnings(namespace string, slots []Slot, nodes []nodestate.View) []string {
	if namespace == "" || len(slots) > 0 {
		return nil
	}
	var names []string
	for _, node := range nodes {
		if needsSlot(node) {
			names = append(names, node.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	warning := fmt.Sprintf("%s: tainted, but the namespace %s has no slot; if it is not the agent's, leave out -n", text.Some(names), namespace)
	return []string{warning}
}

// needsSlot reports whether a Node has a taint that the agent adds only with a slot.
func needsSlot(view nodestate.View) bool {
	for _, taint := range view.Spec.Taints {
		group, _ := view.Group(taint.Key)
		if group != "" && taint.Effect != corev1.TaintEffectPreferNoSchedule {
			return true
		}
	}
	return false
}
