package apiclient

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
)

// Placement is the part of a pod's spec that says which Nodes it may be on.
type Placement struct {
	NodeName     string              `json:"nodeName"`
	NodeSelector map[string]string   `json:"nodeSelector"`
	Tolerations  []corev1.Toleration `json:"tolerations"`
	Affinity     struct {
		Node *corev1.NodeAffinity `json:"nodeAffinity"`
	} `json:"affinity"`
}

// A Pod has the fields of a pod that the commands need.
type Pod struct {
	Meta   `json:"metadata"`
	Spec   Placement `json:"spec"`
	Status struct {
		Conditions []Condition       `json:"conditions"`
		Containers []ContainerStatus `json:"containerStatuses"`
	} `json:"status"`
}

// A ContainerStatus says whether a container runs, and how it last ended.
type ContainerStatus struct {
	Name      string                `json:"name"`
	State     corev1.ContainerState `json:"state"`
	LastState corev1.ContainerState `json:"lastState"`
}

// slimPod returns what the commands use of a pod.
func slimPod(whole *corev1.Pod) Pod {
	pod := Pod{
		Meta: slimMeta(whole.ObjectMeta),
		Spec: Placement{NodeName: whole.Spec.NodeName, NodeSelector: whole.Spec.NodeSelector, Tolerations: whole.Spec.Tolerations},
	}
	if whole.Spec.Affinity != nil {
		pod.Spec.Affinity.Node = whole.Spec.Affinity.NodeAffinity
	}
	for _, c := range whole.Status.Conditions {
		pod.Status.Conditions = append(pod.Status.Conditions, Condition{Type: string(c.Type), Status: string(c.Status), Since: c.LastTransitionTime.UTC()})
	}
	for _, c := range whole.Status.ContainerStatuses {
		pod.Status.Containers = append(pod.Status.Containers, ContainerStatus{Name: c.Name, State: c.State, LastState: c.LastTerminationState})
	}
	return pod
}

// IsReady reports whether the pod counts as healthy for a PodDisruptionBudget.
func (p Pod) IsReady() bool {
	_, ready := trueSince(p.Status.Conditions, string(corev1.PodReady))
	return ready && !p.IsTerminating()
}

// IsTerminating reports whether the pod has been deleted, and has not gone yet.
func (p Pod) IsTerminating() bool {
	return !p.Deleted.IsZero()
}

// IsStatic reports whether a kubelet runs the pod from a file, whatever the Node's taints.
func (p Pod) IsStatic() bool {
	return p.Annotations.Mirror != nil
}

// RunsAgent is IsAgent, but for the pod of a Job. One that runs cleanup may well carry the agent's label.
func (p Pod) RunsAgent() bool {
	owner, _ := p.Controller()
	return p.IsAgent() && owner.Kind != "Job"
}

// ScheduledAt returns when the pod came to its Node.
func (p Pod) ScheduledAt() time.Time {
	since, _ := trueSince(p.Status.Conditions, string(corev1.PodScheduled))
	if since.IsZero() {
		return p.Created
	}
	return since
}

// unfinishedPods is the query for the pods that run, or have yet to.
func unfinishedPods(namespace string) query {
	return query{
		resource:      "pods",
		namespace:     namespace,
		fieldSelector: "status.phase!=Succeeded,status.phase!=Failed",
	}
}

// listPods calls visit with each pod of a query. It asks for protobuf, as listNodes does.
func (c *Client) listPods(ctx context.Context, q query, visit func(Pod)) error {
	q.mediaType = runtime.ContentTypeProtobuf
	return c.eachPage(ctx, q, func(answer rest.Result) (string, error) {
		var pods corev1.PodList
		if err := answer.Into(&pods); err != nil {
			return "", err
		}
		for i := range pods.Items {
			visit(slimPod(&pods.Items[i]))
		}
		return pods.Continue, nil
	})
}

// Pod reads one pod.
func (c *Client) Pod(ctx context.Context, namespace, name string) (*Pod, error) {
	q := query{resource: "pods", namespace: namespace}
	pod, err := kube.Decode[corev1.Pod](q.setPath(c.rest.Get()).Name(name).Do(ctx))
	if apierrors.IsNotFound(err) {
		hint := c.suggest(ctx, q, name, "name its namespace with -n")
		return nil, fmt.Errorf("there is no pod %q in the namespace %s; %s", name, namespace, hint)
	}
	if err != nil {
		return nil, withAdvice(err, "get "+q.String())
	}
	return new(slimPod(pod)), nil
}

// EachPod calls visit with every pod that has not finished, in one namespace or in all.
func (c *Client) EachPod(ctx context.Context, namespace string, visit func(Pod)) error {
	return c.listPods(ctx, unfinishedPods(namespace), visit)
}

// PodsOn returns the pods on some Nodes that have not finished, by the name of their Node.
func (c *Client) PodsOn(ctx context.Context, namespace string, nodes []*corev1.Node) (map[string][]Pod, error) {
	wanted := sets.New[string]()
	for _, node := range nodes {
		wanted.Insert(node.Name)
	}
	pods := map[string][]Pod{}
	add := func(pod Pod) {
		nodeName := pod.Spec.NodeName
		if wanted.Has(nodeName) {
			pods[nodeName] = append(pods[nodeName], pod)
		}
	}

	if len(nodes) > maxSingleRequests {
		err := c.EachPod(ctx, namespace, add)
		return pods, err
	}
	for _, node := range nodes {
		q := unfinishedPods(namespace)
		q.fieldSelector += ",spec.nodeName=" + node.Name
		if err := c.listPods(ctx, q, add); err != nil {
			return nil, err
		}
	}
	return pods, nil
}

// EachAgentPod calls visit with the pods of a namespace that have the agent's label and
// have not finished. Given a single Node, it reads only those on that one.
func (c *Client) EachAgentPod(ctx context.Context, namespace string, nodes []nodestate.View, visit func(Pod)) error {
	q := unfinishedPods(namespace)
	q.labelSelector = agentLabel + "=" + AgentLabelValue
	if len(nodes) == 1 {
		q.fieldSelector += ",spec.nodeName=" + nodes[0].Name
	}
	return c.listPods(ctx, q, visit)
}

// NodesWithAgentPods returns the names of the Nodes that have a pod of the
// agent's. With an error it returns those that it has found so far.
func (c *Client) NodesWithAgentPods(ctx context.Context, namespace string) (sets.Set[string], error) {
	names := sets.New[string]()
	err := c.EachAgentPod(ctx, namespace, nil, func(pod Pod) {
		if pod.RunsAgent() {
			names.Insert(pod.Spec.NodeName)
		}
	})
	return names, err
}

// A DisruptionBudget has the fields of a PodDisruptionBudget that the commands need.
type DisruptionBudget struct {
	Meta `json:"metadata"`
	Spec struct {
		Selector *metav1.LabelSelector `json:"selector"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		Allowed            int   `json:"disruptionsAllowed"`
		Healthy            int   `json:"currentHealthy"`
		Desired            int   `json:"desiredHealthy"`
	} `json:"status"`
}

// DisruptionBudgets returns the PodDisruptionBudgets of a namespace. With an
// error it returns those that it has read so far.
func (c *Client) DisruptionBudgets(ctx context.Context, namespace string) ([]DisruptionBudget, error) {
	var budgets []DisruptionBudget
	q := query{group: "policy", resource: "poddisruptionbudgets", namespace: namespace}
	err := list(ctx, c, q, func(budget DisruptionBudget) {
		budgets = append(budgets, budget)
	})
	return budgets, err
}
