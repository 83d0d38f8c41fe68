package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/check/groups"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
)

const (
	conditionsPath = "/status/conditions"
	// conditionTries bounds the conflicts in one write, since a taint may be waiting behind it.
	conditionTries = 3
)

// A conditionChange sets a condition, or removes the one of its type.
type conditionChange struct {
	corev1.NodeCondition
	remove bool
}

// outdatedConditions returns a change for each condition that differs from the
// plan. Of the message only the remedy counts, since its figures change all the time.
func outdatedConditions(p Plan, now time.Time) []conditionChange {
	var changes []conditionChange
	var wantedTypes []corev1.NodeConditionType
	applied := p.applied()
	for _, group := range slices.Concat(groups.AlwaysOn(), p.CustomGroups) {
		want := wantedCondition(group, p.Taints, applied, now)
		wantedTypes = append(wantedTypes, want.Type)
		have := findCondition(p.Node, want.Type)
		if want.Status == corev1.ConditionFalse {
			p.explainFalse(&want, have, group, now)
		}
		if have.Status == want.Status {
			want.LastTransitionTime = have.LastTransitionTime
		}
		sameRemedy := policy.NotedRemedy(have.Message) == policy.NotedRemedy(want.Message)
		if have.Status != want.Status || have.Reason != want.Reason || !sameRemedy {
			changes = append(changes, conditionChange{NodeCondition: want})
		}
	}
	// A custom check that has been removed loses its condition.
	for _, have := range p.Node.Status.Conditions {
		if nodestate.IsCustomCondition(have.Type) && !slices.Contains(wantedTypes, have.Type) {
			changes = append(changes, conditionChange{NodeCondition: corev1.NodeCondition{Type: have.Type}, remove: true})
		}
	}
	return changes
}

// wantedCondition returns a group's condition. It is True only if NoSchedule is
// on the Node already, and is planned to stay.
func wantedCondition(group string, planned, applied []policy.Taint, now time.Time) corev1.NodeCondition {
	want := corev1.NodeCondition{
		Type:               nodestate.ConditionType(group),
		Status:             corev1.ConditionFalse,
		Reason:             reasonNotTainted,
		Message:            fmt.Sprintf("taintd has no NoSchedule taint for %s on this node", group),
		LastHeartbeatTime:  metav1.NewTime(now),
		LastTransitionTime: metav1.NewTime(now),
	}
	if !policy.Has(applied, group, policy.NoSchedule) {
		return want
	}
	for _, taint := range planned {
		if taint.Group == group && taint.Effect == policy.NoSchedule && !taint.Drill {
			want.Status = corev1.ConditionTrue
			want.Reason = taint.Reason
			want.Message = taint.Message
		}
	}
	return want
}

// endingConditions returns the changes to those conditions that are True and
// whose taint is about to go.
func endingConditions(p Plan, now time.Time) []conditionChange {
	var ending []conditionChange
	for _, change := range outdatedConditions(p, now) {
		isTrue := findCondition(p.Node, change.Type).Status == corev1.ConditionTrue
		if isTrue && change.Status != corev1.ConditionTrue {
			ending = append(ending, change)
		}
	}
	return ending
}

// findCondition returns the zero value if the Node has no such condition.
func findCondition(n *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, condition := range n.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// writeConditions makes the changes that choose returns, and chooses again after
// each conflict. It returns the newest version of the Node that it saw.
func (w *Writer) writeConditions(ctx context.Context, p Plan, choose func(Plan, time.Time) []conditionChange) (*corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stateAtStart := p.Node.Annotations[nodestate.StateAnnotation]
	for try := 1; ; try++ {
		changes := choose(p, w.Clock.Now())
		// If the state has changed, a younger agent may have taken over.
		if len(changes) == 0 || p.Node.Annotations[nodestate.StateAnnotation] != stateAtStart {
			return p.Node, nil
		}
		written, err := w.patchConditions(ctx, p.Node, changes)
		if err == nil {
			return written, nil
		}
		latest := &corev1.Node{}
		if kube.PatchDidNotApply(err) && try < conditionTries {
			err = w.rest.Get().Resource("nodes").Name(w.Name).Do(ctx).Into(latest)
		}
		if errors.Is(err, context.Canceled) {
			return p.Node, errOutdated
		}
		if err != nil {
			err = fmt.Errorf("patch the status of Node %s: %w", w.Name, err)
			return p.Node, w.reportFailure(opConditions, "set the conditions of", err)
		}
		p.Node = latest
	}
}

// patchConditions fails unless the Node still has the state that n has, and the
// conditions to change are still in their places.
func (w *Writer) patchConditions(ctx context.Context, n *corev1.Node, changes []conditionChange) (*corev1.Node, error) {
	body, err := json.Marshal(slices.Concat(
		[]kube.Operation{kube.Test(kube.UIDPath, n.UID)},
		kube.TestKeys(kube.AnnotationsPath, n.Annotations, []string{nodestate.StateAnnotation}),
		conditionOperations(n, changes),
	))
	if err != nil {
		return nil, err
	}
	request := w.rest.Patch(types.JSONPatchType).Resource("nodes").Name(w.Name).SubResource("status")
	written := &corev1.Node{}
	err = request.MaxRetries(0).Body(body).Do(ctx).Into(written)
	return written, err
}

func conditionOperations(n *corev1.Node, changes []conditionChange) []kube.Operation {
	have := n.Status.Conditions
	var operations []kube.Operation
	if len(have) == 0 {
		operations = append(operations, kube.TestAbsent(conditionsPath), kube.Add(conditionsPath, []corev1.NodeCondition{}))
	} else {
		// New conditions go first. So this test keeps a patch that lands twice from adding them twice.
		operations = append(operations, kube.Test(conditionsPath+"/0/type", have[0].Type))
	}
	// Going from the end, a removal moves no condition that is still to come.
	for i, condition := range slices.Backward(have) {
		at := slices.IndexFunc(changes, func(change conditionChange) bool { return change.Type == condition.Type })
		if at < 0 {
			continue
		}
		path := conditionsPath + "/" + strconv.Itoa(i)
		operations = append(operations, kube.Test(path+"/type", condition.Type))
		if changes[at].remove {
			operations = append(operations, kube.Remove(path))
		} else {
			operations = append(operations, kube.Replace(path, changes[at].NodeCondition))
		}
	}
	for _, change := range slices.Backward(changes) {
		if findCondition(n, change.Type).Type == "" {
			operations = append(operations, kube.Add(conditionsPath+"/0", change.NodeCondition))
		}
	}
	return operations
}
