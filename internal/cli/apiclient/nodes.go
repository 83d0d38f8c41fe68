package apiclient

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/tainter"
)

// maxSingleRequests is the most Nodes that are asked about one by one. For more,
// one list of everything is cheaper.
const maxSingleRequests = 20

// A Selection chooses Nodes by name, or else by label. The zero value chooses all of them.
type Selection struct {
	Names    []string
	Selector string
}

// All reports whether the selection is the whole cluster.
func (s Selection) All() bool {
	return len(s.Names) == 0 && s.Selector == ""
}

// slim returns what the commands use of a Node. It leaves out the images and managed fields, which are most of one.
func slim(node *corev1.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:            node.Name,
			UID:             node.UID,
			ResourceVersion: node.ResourceVersion,
			Labels:          node.Labels,
			Annotations:     node.Annotations,
		},
		Spec: node.Spec,
		Status: corev1.NodeStatus{
			Conditions: node.Status.Conditions,
			NodeInfo:   corev1.NodeSystemInfo{BootID: node.Status.NodeInfo.BootID},
		},
	}
}

// listNodes calls visit with each Node that a selector matches. It asks for
// protobuf, which both ends handle several times as fast as JSON.
func (c *Client) listNodes(ctx context.Context, selector string, visit func(*corev1.Node)) error {
	q := query{resource: "nodes", labelSelector: selector, mediaType: runtime.ContentTypeProtobuf}
	return c.eachPage(ctx, q, func(answer rest.Result) (string, error) {
		var nodes corev1.NodeList
		if err := answer.Into(&nodes); err != nil {
			return "", err
		}
		for i := range nodes.Items {
			visit(slim(&nodes.Items[i]))
		}
		return nodes.Continue, nil
	})
}

// Nodes returns the selected Nodes in the order of their names. A name that no
// Node has is an error, and so is a selector that matches none.
func (c *Client) Nodes(ctx context.Context, selection Selection) ([]*corev1.Node, error) {
	if len(selection.Names) > 0 {
		return c.namedNodes(ctx, selection.Names)
	}
	var nodes []*corev1.Node
	err := c.listNodes(ctx, selection.Selector, func(node *corev1.Node) {
		nodes = append(nodes, node)
	})
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 && selection.Selector != "" {
		return nil, noMatchError(selection.Selector)
	}
	return nodes, nil
}

func noMatchError(selector string) error {
	return fmt.Errorf("no Node matches %q; kubectl get nodes --show-labels lists their labels", selector)
}

func (c *Client) namedNodes(ctx context.Context, names []string) ([]*corev1.Node, error) {
	names = slices.Clone(names)
	slices.Sort(names)
	names = slices.Compact(names)

	var nodes []*corev1.Node
	for _, name := range names {
		node, err := c.Node(ctx, name)
		if apierrors.IsNotFound(err) {
			hint := c.suggest(ctx, query{resource: "nodes"}, name, "kubectl get nodes lists them")
			return nil, fmt.Errorf("there is no Node %q; %s", name, hint)
		}
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// Node reads one Node.
func (c *Client) Node(ctx context.Context, name string) (*corev1.Node, error) {
	node, err := kube.Decode[corev1.Node](c.rest.Get().Resource("nodes").Name(name).Do(ctx))
	if err != nil {
		return nil, withAdvice(err, "get nodes")
	}
	return slim(node), nil
}

// Reread returns, by name, those of the named Nodes that still exist. With an
// error it may still return some of them.
func (c *Client) Reread(ctx context.Context, names []string) (map[string]*corev1.Node, error) {
	found := map[string]*corev1.Node{}
	if len(names) > maxSingleRequests {
		wanted := sets.New(names...)
		err := c.listNodes(ctx, "", func(node *corev1.Node) {
			if wanted.Has(node.Name) {
				found[node.Name] = node
			}
		})
		return found, err
	}
	for _, name := range names {
		node, err := c.Node(ctx, name)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		found[name] = node
	}
	return found, nil
}

// A Plan returns the change to make to a Node as it is now.
type Plan func(*corev1.Node) tainter.Change

// Apply changes a Node's taints and annotations, and returns the Node as it then
// is. Whenever somebody else writes first, it reads the Node and calls plan again.
// It also starts with a read if the given Node has no resource version.
func (c *Client) Apply(ctx context.Context, node *corev1.Node, plan Plan) (*corev1.Node, error) {
	writer, err := tainter.New(c.config, node.Name)
	if err != nil {
		return nil, err
	}
	written, err := writer.Apply(ctx, node, func(current *corev1.Node) (tainter.Change, error) {
		return plan(current), nil
	})
	return written, withAdvice(err, "get and patch nodes")
}

// A conditionsPatch is a strategic merge patch that removes conditions.
type conditionsPatch struct {
	// Metadata has the resource version that the Node must still have.
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		Conditions []conditionRemoval `json:"conditions"`
	} `json:"status"`
}

type conditionRemoval struct {
	Type      corev1.NodeConditionType `json:"type"`
	Directive string                   `json:"$patch"`
}

// RemoveConditions removes some of a Node's conditions. It fails with a conflict
// if the Node has changed since it was read.
func (c *Client) RemoveConditions(ctx context.Context, node *corev1.Node, kinds []corev1.NodeConditionType) (*corev1.Node, error) {
	var patch conditionsPatch
	patch.Metadata.ResourceVersion = node.ResourceVersion
	for _, kind := range kinds {
		patch.Status.Conditions = append(patch.Status.Conditions, conditionRemoval{Type: kind, Directive: "delete"})
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	request := c.rest.Patch(types.StrategicMergePatchType).Resource("nodes").Name(node.Name).SubResource("status").Body(body)
	written, err := kube.Decode[corev1.Node](request.Do(ctx))
	if err != nil {
		return nil, withAdvice(err, "patch nodes/status")
	}
	return slim(written), nil
}
