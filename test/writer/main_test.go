// Package writer tests the timing of the Node's writer and of the budget's
// Holder. The API server is real, and the clock moves only when a test says so.
package writer

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
)

var plane rig.Rig

func TestMain(m *testing.M) {
	// client-go would tell of each broken connection.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "set up the tests:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	ctx := context.Background()
	binaries, err := cluster.FindBinaries(ctx)
	if err != nil {
		return err
	}
	plane.Cluster, err = cluster.Options{APIOnly: true}.Start(ctx, binaries)
	if err != nil {
		return err
	}
	defer plane.Stop()
	if _, err := plane.Install(ctx, rig.Manifest); err != nil {
		return err
	}
	m.Run()
	return nil
}

// A host is a Node, with the agent's credentials for it and a clock that stands still.
type host struct {
	t     *testing.T
	name  string
	proxy *rig.Proxy
	// config leads through the proxy.
	config *rest.Config
	clock  *clocktesting.FakeClock
	// seen is how many requests have been checked or skipped.
	seen int
}

// newHost registers a Node in a pool of the test's own.
func newHost(t *testing.T, name string) *host {
	t.Helper()
	pool := strings.ToLower(strings.ReplaceAll(t.Name(), "/", "-"))
	h := &host{t: t, name: pool + "." + name, proxy: plane.NewProxy(t), clock: clocktesting.NewFakeClock(time.Now())}
	n := cluster.NewNode(h.name)
	n.Labels[cluster.PoolLabel] = pool
	rig.Must(t, plane.CreateNode(t.Context(), n))
	h.config = rest.CopyConfig(h.proxy.Config)
	h.config.BearerToken = plane.HostTokenFor(t, h.name)
	h.config.QPS = -1
	return h
}

func (h *host) node() *corev1.Node {
	h.t.Helper()
	n, err := plane.Node(h.t.Context(), h.name)
	rig.Must(h.t, err)
	return n
}

// oneSlot is a budget of one Node for each effect.
var oneSlot = budget.Config{NoSchedule: budget.Limit{Value: 1}, NoExecute: budget.Limit{Value: 1}, PoolLabel: cluster.PoolLabel}

func (h *host) request() budget.Request {
	n := h.node()
	return budget.Request{Node: n.Name, UID: n.UID, Pool: oneSlot.Pool(n.Labels), Config: oneSlot}
}

// wantRequests checks the requests since it was last called, but for Events, which go their own way.
func (h *host) wantRequests(when string, want ...string) {
	h.t.Helper()
	all := h.proxy.Requests()
	got := slices.DeleteFunc(all[h.seen:], func(kind string) bool { return kind == "POST events" })
	h.seen = len(all)
	if !slices.Equal(got, want) {
		h.t.Errorf("%s: the requests were %q, want %q", when, got, want)
	}
}

// awaitRequest waits for a request of a kind that has not been checked or skipped.
func (h *host) awaitRequest(kind string) {
	h.t.Helper()
	rig.Await(h.t, "the request "+kind, true, func() bool { return slices.Contains(h.proxy.Requests()[h.seen:], kind) })
}

func (h *host) skipRequests() {
	h.seen = len(h.proxy.Requests())
}
