package apiclient

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The agent's pods have this label, with this value.
const (
	agentLabel      = "app.kubernetes.io/name"
	AgentLabelValue = "taintd"
)

// Meta is the metadata of a pod, a workload or a PodDisruptionBudget.
type Meta struct {
	Name       string                  `json:"name"`
	Namespace  string                  `json:"namespace"`
	Generation int64                   `json:"generation"`
	Labels     map[string]string       `json:"labels"`
	Owners     []metav1.OwnerReference `json:"ownerReferences"`
	Created    time.Time               `json:"creationTimestamp"`
	// Deleted is zero unless the object is being deleted.
	Deleted     time.Time `json:"deletionTimestamp"`
	Annotations struct {
		// Mirror is set on the copy of a static pod that the kubelet makes in the API.
		Mirror *string `json:"kubernetes.io/config.mirror"`
	} `json:"annotations"`
}

// slimMeta returns what the commands use of an object's metadata.
func slimMeta(whole metav1.ObjectMeta) Meta {
	meta := Meta{
		Name:       whole.Name,
		Namespace:  whole.Namespace,
		Generation: whole.Generation,
		Labels:     whole.Labels,
		Owners:     whole.OwnerReferences,
		Created:    whole.CreationTimestamp.UTC(),
	}
	if whole.DeletionTimestamp != nil {
		meta.Deleted = whole.DeletionTimestamp.UTC()
	}
	if hash, isMirror := whole.Annotations[corev1.MirrorPodAnnotationKey]; isMirror {
		meta.Annotations.Mirror = &hash
	}
	return meta
}

// A Ref names a workload, a pod that belongs to none, or a Node.
type Ref struct {
	Kind      string
	Namespace string
	Name      string
}

// Controller returns the workload that an object belongs to, and whether there
// is one. For the pod of a Deployment that is the Deployment, and not its ReplicaSet.
func (m Meta) Controller() (Ref, bool) {
	for _, owner := range m.Owners {
		if owner.Controller == nil || !*owner.Controller {
			continue
		}
		// A Deployment names its ReplicaSets after itself and the hash in its pods' label.
		deployment, endsInHash := strings.CutSuffix(owner.Name, "-"+m.Labels["pod-template-hash"])
		if owner.Kind == "ReplicaSet" && endsInHash {
			return Ref{Kind: "Deployment", Namespace: m.Namespace, Name: deployment}, true
		}
		return Ref{Kind: owner.Kind, Namespace: m.Namespace, Name: owner.Name}, true
	}
	return Ref{}, false
}

// IsAgent reports whether a pod, or the template of one, is taintd's own.
func (m Meta) IsAgent() bool {
	return m.Labels[agentLabel] == AgentLabelValue
}

// A Condition is a condition of a pod or of a Job.
type Condition struct {
	Type   string    `json:"type"`
	Status string    `json:"status"`
	Since  time.Time `json:"lastTransitionTime"`
}

// trueSince reports whether the condition of a type is True, and returns since when.
func trueSince(conditions []Condition, kind string) (since time.Time, isTrue bool) {
	for _, condition := range conditions {
		if condition.Type == kind && condition.Status == string(corev1.ConditionTrue) {
			return condition.Since, true
		}
	}
	return time.Time{}, false
}
