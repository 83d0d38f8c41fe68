package tainter

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/kube"
)

const taintsPath = "/spec/taints"

// A Basis names what a Change was decided on, beside the Node's UID, the
// taints that the caller has, and the annotations that the Change has.
type Basis struct {
	Annotations []string
	Labels      []string
}

// jsonPatch returns a patch that fails if anything in the change's basis is not
// as on this version of the Node. It touches only the caller's taints, one by
// one. taints is the whole list that this version should have.
func jsonPatch(node *corev1.Node, change Change, taints []corev1.Taint) []kube.Operation {
	annotations := slices.Concat(change.Basis.Annotations, slices.Collect(maps.Keys(change.Annotations)))
	slices.Sort(annotations)
	annotations = slices.Compact(annotations)
	return slices.Concat(
		[]kube.Operation{kube.Test(kube.UIDPath, node.UID)},
		kube.TestKeys(kube.LabelsPath, node.Labels, change.Basis.Labels),
		kube.TestKeys(kube.AnnotationsPath, node.Annotations, annotations),
		annotationOperations(node.Annotations, change.Annotations),
		taintOperations(node.Spec.Taints, taints, change),
	)
}

func annotationOperations(have, want map[string]string) []kube.Operation {
	var operations []kube.Operation
	if len(have) == 0 {
		operations = append(operations, kube.Add(kube.AnnotationsPath, map[string]string{}))
	}
	for key, value := range changedAnnotations(have, want) {
		if value == nil {
			operations = append(operations, kube.Remove(kube.KeyPath(kube.AnnotationsPath, key)))
		} else {
			operations = append(operations, kube.Add(kube.KeyPath(kube.AnnotationsPath, key), *value))
		}
	}
	return operations
}

func taintOperations(have, want []corev1.Taint, change Change) []kube.Operation {
	if len(have) == 0 && len(want) > 0 {
		return []kube.Operation{kube.TestAbsent(taintsPath), kube.Add(taintsPath, want)}
	}
	var operations []kube.Operation
	// Going from the end, a removal moves no taint that is still to come.
	for i, taint := range slices.Backward(have) {
		if !change.owns(taint.Key) {
			continue
		}
		path := taintsPath + "/" + strconv.Itoa(i)
		operations = append(operations, kube.Test(path+"/key", taint.Key), kube.Test(path+"/effect", taint.Effect))
		kept := indexOf(want, taint)
		if kept < 0 {
			operations = append(operations, kube.Remove(path))
			continue
		}
		if want[kept].Value != taint.Value {
			operations = append(operations, kube.Add(path+"/value", want[kept].Value))
		}
		if !want[kept].TimeAdded.Equal(taint.TimeAdded) {
			operations = append(operations, kube.Add(path+"/timeAdded", want[kept].TimeAdded))
		}
	}
	for _, taint := range want {
		if indexOf(have, taint) < 0 {
			operations = append(operations, kube.Add(taintsPath+"/-", taint))
		}
	}
	return operations
}
