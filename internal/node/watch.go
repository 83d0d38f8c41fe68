package node

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/taintd/taintd/internal/backoff"
)

// stableAfter is how long a watch must last for the delays after failures to start over.
const stableAfter = time.Minute

// An Update is news of the Node. With no Err and no Node, the Node does not exist.
type Update struct {
	Node *corev1.Node
	// Fresh marks a consistent read or a deletion. It replaces whatever was known,
	// even a version that seems newer, as after etcd has been restored.
	Fresh bool
	Err   error
}

// A Watcher follows one Node, through outages and times when the Node does not exist.
type Watcher struct {
	*client
	updates chan Update
}

func newWatcher(c *client) *Watcher {
	return &Watcher{client: c, updates: make(chan Update)}
}

// Updates gets each version of the Node, and each failure to read it.
func (w *Watcher) Updates() <-chan Update {
	return w.updates
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	send := updateSender(func(update Update) {
		select {
		case w.updates <- update:
		case <-ctx.Done():
		}
	})
	// The delay stays short even for an overloaded server, since this is how the
	// agent learns that the server is back. The Reflector's own Run would start
	// its delays over every two minutes, in the middle of an outage too.
	delays := backoff.Jittered(retryPace.First, retryPace.Longest)
	for {
		began := w.Clock.Now()
		err := w.listAndWatch(ctx, send)
		if ctx.Err() != nil {
			return
		}
		// A version that has expired is no failure, since the next list mends it.
		if err != nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			err = fmt.Errorf("watch Node %s: %w", w.Name, err)
			send(Update{Err: w.reportFailure(opWatch, "list and watch", err)})
		}
		if w.Clock.Since(began) > stableAfter {
			delays = backoff.Jittered(retryPace.First, retryPace.Longest)
		}
		select {
		case <-ctx.Done():
			return
		case <-w.Clock.After(delays.Step()):
		}
	}
}

// listAndWatch reads the Node and follows it until the watch breaks. It returns
// the error of the request that failed, or nil if a connection was only cut.
func (w *Watcher) listAndWatch(ctx context.Context, send updateSender) error {
	source := &nodeSource{client: w.client}
	listWatch := &cache.ListWatch{ListWithContextFunc: source.list, WatchFuncWithContext: source.watch}
	reflector := cache.NewReflectorWithOptions(
		cache.ToListWatcherWithWatchListSemantics(listWatch, source),
		&corev1.Node{},
		send,
		cache.ReflectorOptions{Name: "node", Clock: w.Clock},
	)
	// The Reflector logs some failures and returns others. The source has them all,
	// and the agent logs a lasting one only once.
	_ = reflector.ListAndWatchWithContext(klog.NewContext(ctx, klog.Logger{}))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return source.err
}

// Newer returns the later of two versions of the Node. The watch and the answers
// to writes can overtake each other.
func Newer(known, seen *corev1.Node) *corev1.Node {
	if known == nil {
		return seen
	}
	order, err := resourceversion.CompareResourceVersion(seen.ResourceVersion, known.ResourceVersion)
	if err == nil && order < 0 {
		return known
	}
	return seen
}

// An updateSender is the Reflector's store. It keeps nothing, and passes each change on.
type updateSender func(Update)

func (send updateSender) Add(object any) error {
	return send.Update(object)
}

func (send updateSender) Update(object any) error {
	send(Update{Node: object.(*corev1.Node)})
	return nil
}

func (send updateSender) Delete(any) error {
	send(Update{Fresh: true})
	return nil
}

func (send updateSender) Replace(objects []any, _ string) error {
	update := Update{Fresh: true}
	if len(objects) > 0 {
		update.Node = objects[0].(*corev1.Node)
	}
	send(update)
	return nil
}

func (updateSender) Resync() error {
	return nil
}
