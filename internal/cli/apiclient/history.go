package apiclient

import (
	"context"

	"github.com/taintd/taintd/internal/nodestate"
)

// historyOfNode is the little that Histories decodes of a Node.
type historyOfNode struct {
	Metadata struct {
		Name        string `json:"name"`
		Annotations struct {
			History string `json:"taintd.io/history"`
		} `json:"annotations"`
	} `json:"metadata"`
}

// Histories calls visit with the name and the stored history of each selected Node, in
// the order of their names. Of a list of Nodes, it asks the server only for the metadata.
func (c *Client) Histories(ctx context.Context, selection Selection, visit func(node, history string)) error {
	if len(selection.Names) > 0 {
		nodes, err := c.namedNodes(ctx, selection.Names)
		for _, node := range nodes {
			visit(node.Name, node.Annotations[nodestate.HistoryAnnotation])
		}
		return err
	}
	found := false
	q := query{resource: "nodes", labelSelector: selection.Selector, mediaType: metadataListType}
	err := list(ctx, c, q, func(node historyOfNode) {
		found = true
		visit(node.Metadata.Name, node.Metadata.Annotations.History)
	})
	if err == nil && !found && selection.Selector != "" {
		return noMatchError(selection.Selector)
	}
	return err
}
