//go:build bench

package bench

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/testing/rig"
)

// A watcher is one watch on all Nodes. It notes when it first saw each NoSchedule taint that they have now.
type watcher struct {
	t  *testing.T
	mu sync.Mutex
	// since is by Node, and then by key.
	since map[string]map[string]time.Time
}

func newWatcher(t *testing.T, plane *rig.Rig) *watcher {
	t.Helper()
	w := &watcher{t: t, since: map[string]map[string]time.Time{}}
	events, err := plane.Client.Get().Resource("nodes").Param("watch", "true").Param("resourceVersion", "0").Watch(t.Context())
	rig.Must(t, err)
	go func() {
		for event := range events.ResultChan() {
			if n, ok := event.Object.(*corev1.Node); ok {
				w.see(n, time.Now())
			}
		}
	}()
	return w
}

func (w *watcher) see(n *corev1.Node, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	since := map[string]time.Time{}
	for _, taint := range n.Spec.Taints {
		if taint.Effect != corev1.TaintEffectNoSchedule {
			continue
		}
		since[taint.Key] = w.since[n.Name][taint.Key]
		if since[taint.Key].IsZero() {
			since[taint.Key] = now
		}
	}
	w.since[n.Name] = since
}

func (w *watcher) seen(node, key string) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.since[node][key]
}

// await returns the time from a cause to the taint.
func (w *watcher) await(node, key string, cause time.Time) time.Duration {
	w.t.Helper()
	rig.Await(w.t, key+" on "+node, true, func() bool { return !w.seen(node, key).IsZero() })
	took := w.seen(node, key).Sub(cause)
	if took <= 0 {
		w.t.Fatalf("%s had %s before its cause", node, key)
	}
	return took
}

func (w *watcher) awaitGone(node, key string) {
	w.t.Helper()
	rig.Await(w.t, key+" on "+node, false, func() bool { return !w.seen(node, key).IsZero() })
}

// A request is a line of the audit log. A watch has one when it starts, and one when it ends.
type request struct {
	Verb, Stage string
	User        struct{ Extra map[string][]string }
	ObjectRef   struct{ Resource, Subresource string }
	Received    time.Time `json:"requestReceivedTimestamp"`
	Answered    time.Time `json:"stageTimestamp"`
}

// audited returns the requests that were made with each node's token, in the order of arrival.
func audited(t *testing.T, plane *rig.Rig) map[string][]request {
	t.Helper()
	log, err := os.ReadFile(plane.AuditLog())
	rig.Must(t, err)
	byNode := map[string][]request{}
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var r request
		rig.Must(t, json.Unmarshal(line, &r))
		for _, node := range r.User.Extra["authentication.kubernetes.io/node-name"] {
			byNode[node] = append(byNode[node], r)
		}
	}
	for _, requests := range byNode {
		slices.SortStableFunc(requests, func(a, b request) int { return a.Received.Compare(b.Received) })
	}
	return byNode
}
