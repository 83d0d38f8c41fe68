package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/tainter"
)

// Clear asks a Node's agent to clear the named checks or groups, or all, and
// waits until it has. If ctx ends first the request is withdrawn, so that it
// cannot clear some later fault.
func Clear(ctx context.Context, config *rest.Config, name string, names []string) error {
	t, err := tainter.New(config, name)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		names = []string{"all"}
	}
	annotate := func(ctx context.Context, value func(waiting string) string) (*corev1.Node, error) {
		return t.Apply(ctx, nil, func(n *corev1.Node) (tainter.Change, error) {
			return tainter.Change{Annotations: map[string]string{ClearAnnotation: value(n.Annotations[ClearAnnotation])}}, nil
		})
	}
	n, err := annotate(ctx, func(waiting string) string {
		return strings.Join(slices.Concat(strings.FieldsFunc(waiting, func(r rune) bool { return r == ',' }), names), ",")
	})
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		if err == nil && n.Annotations[ClearAnnotation] == "" {
			return nil
		}
		time.Sleep(250 * time.Millisecond)
		n, err = t.Apply(ctx, nil, func(*corev1.Node) (tainter.Change, error) { return tainter.Change{}, nil })
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	if _, err := annotate(ctx, func(string) string { return "" }); err != nil {
		return fmt.Errorf("no agent on Node %s answered, and the request is still in its annotation %s: %w", name, ClearAnnotation, err)
	}
	return fmt.Errorf("no agent on Node %s answered, so nothing was cleared; check that taintd runs there", name)
}
