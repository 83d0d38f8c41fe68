package node

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// watchFor is the least time after which the server ends a watch.
const watchFor = 5 * time.Minute

// An Update is news of the Node. With no Err and no Node, it does not exist.
type Update struct {
	Node *corev1.Node
	// Fresh marks a consistent read, which replaces whatever was known.
	Fresh bool
	Err   error
}

// Watch sends updates until ctx ends, through outages and a Node that is not there.
func (c *Client) Watch(ctx context.Context, updates chan<- Update) {
	send := func(u Update) {
		select {
		case updates <- u:
		case <-ctx.Done():
		}
	}
	for retry := (Backoff{}); ; {
		began := time.Now()
		version, err := c.list(ctx, send)
		for err == nil {
			version, err = c.follow(ctx, version, send)
		}
		if ctx.Err() != nil {
			return
		}
		if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) && !errors.Is(err, errWatchCut) {
			send(Update{Err: c.failure(OpWatch, "list and watch", fmt.Errorf("watch Node %s: %w", c.Name, err))})
		}
		if time.Since(began) > time.Minute {
			retry = Backoff{}
		}
		// The pause stays short, since this is how the agent learns that the server is back.
		if !retry.wait(ctx, nil) {
			return
		}
	}
}

func (c *Client) ownNode() *rest.Request {
	return c.rest.Get().Resource("nodes").Param("fieldSelector", fields.OneTermEqualSelector(metav1.ObjectNameField, c.Name).String())
}

// list gives a version to watch from, even when the Node does not exist.
func (c *Client) list(ctx context.Context, send func(Update)) (version string, err error) {
	var list corev1.NodeList
	if err := c.ownNode().Timeout(requestTimeout).Do(ctx).Into(&list); err != nil {
		return "", err
	}
	update := Update{Fresh: true}
	if len(list.Items) > 0 {
		update.Node = &list.Items[0]
	}
	send(update)
	return list.ResourceVersion, nil
}

// client-go reports a broken connection as a watch that ends.
var errWatchCut = errors.New("the watch ended early")

func (c *Client) follow(ctx context.Context, version string, send func(Update)) (string, error) {
	lasts, began := watchFor+rand.N(watchFor), time.Now()
	ctx, cancel := context.WithTimeout(ctx, lasts+time.Minute)
	defer cancel()
	w, err := c.ownNode().Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", version).
		Param("timeoutSeconds", strconv.Itoa(int(lasts.Seconds()))).Watch(ctx)
	if err != nil {
		return "", err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		n, ok := event.Object.(*corev1.Node)
		if !ok {
			return "", apierrors.FromObject(event.Object)
		}
		version = n.ResourceVersion
		if event.Type == watch.Deleted {
			send(Update{Fresh: true})
		} else if event.Type != watch.Bookmark {
			send(Update{Node: n})
		}
	}
	if time.Since(began) < watchFor-time.Second {
		return "", errWatchCut
	}
	return version, nil
}

// Newer returns the later of two versions of the Node. The watch and the answers
// to writes overtake each other.
func Newer(known, seen *corev1.Node) *corev1.Node {
	if known == nil {
		return seen
	}
	a, errA := strconv.ParseUint(known.ResourceVersion, 10, 64)
	b, errB := strconv.ParseUint(seen.ResourceVersion, 10, 64)
	if errA == nil && errB == nil && b < a {
		return known
	}
	return seen
}
