package writer

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/serve/metrics"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/rig"
)

// A driver stands in for the agent. It answers each status of a Writer with a new plan.
type driver struct {
	*host
	writer *node.Writer
	taints []policy.Taint
	// edit changes each plan before it is submitted, if set.
	edit func(*node.Plan)
}

func (h *host) newNodeClients() (*node.Watcher, *node.Writer) {
	h.t.Helper()
	watcher, writer, err := node.New(node.Options{
		Config:    h.config,
		Name:      h.name,
		Namespace: rig.Namespace,
		Timing:    budget.DefaultTiming(),
		Clock:     h.clock,
		Log:       slog.New(slog.DiscardHandler),
		Counters:  metrics.NewCounters(nil),
	})
	rig.Must(h.t, err)
	return watcher, writer
}

// launchWriter starts a Writer with the plan of a healthy Node.
func (h *host) launchWriter() *driver {
	h.t.Helper()
	d := &driver{host: h}
	_, d.writer = h.newNodeClients()
	go d.writer.Run(h.t.Context())
	d.want()
	return d
}

// startWriter returns once a healthy start is over.
func (h *host) startWriter() *driver {
	h.t.Helper()
	d := h.launchWriter()
	d.await("the start", func(s node.Status) bool { return s.Started })
	h.wantRequests("a healthy start", "TRY node", "TRY lease", "LIST nodes", "LIST leases", "PATCH node", "PATCH status")
	return d
}

// want plans the disk's taint with these effects.
func (d *driver) want(effects ...policy.Effect) {
	d.taints = nil
	for _, effect := range effects {
		d.taints = append(d.taints, policy.Taint{Group: "disk", Reason: "Bad", Effect: effect})
	}
	d.submit(d.writer.Status())
}

func (d *driver) submit(status node.Status) {
	n := d.node()
	stored, err := nodestate.ReadState(n)
	rig.Must(d.t, err)
	plan := node.Plan{
		Node:        n,
		Stored:      stored,
		Attempts:    status.Attempts,
		Ownership:   nodestate.Ownership{Prefix: nodestate.OwnDomain},
		Taints:      d.taints,
		Budget:      oneSlot,
		AllReported: true,
		Agent:       nodestate.AgentID{PID: 1},
	}
	if d.edit != nil {
		d.edit(&plan)
	}
	d.writer.Submit(plan)
}

// await answers the Writer until its status is as wanted.
func (d *driver) await(what string, wanted func(node.Status) bool) {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), bounded.Timeout)
	defer cancel()
	for {
		select {
		case <-d.writer.Changed():
		case <-ctx.Done():
			d.t.Fatalf("%s: the status is still %+v", what, d.writer.Status())
		}
		status := d.writer.Status()
		d.submit(status)
		if wanted(status) {
			return
		}
	}
}

// awaitTaints waits for an attempt that leaves these taints.
func (d *driver) awaitTaints(want string) {
	d.t.Helper()
	d.await("the taints "+want, func(s node.Status) bool { return s.Node != nil && rig.Taints(s.Node) == want })
}

// passTime moves the clock once the Writer sleeps on it. No new plan is submitted.
func (d *driver) passTime(duration time.Duration) {
	d.t.Helper()
	rig.Await(d.t, "the writer has set its timer", true, d.clock.HasWaiters)
	d.clock.Step(duration)
}

func TestTheOrderOfWrites(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	d.want(policy.NoSchedule)
	d.awaitTaints("taintd.io/disk=Bad:NoSchedule")
	d.wantRequests("a fault", "POST lease", "LIST leases", "PATCH node", "PATCH status")
	d.want()
	d.awaitTaints("")
	d.awaitRequest("DELETE lease")
	d.wantRequests("its end", "PATCH status", "PATCH node", "DELETE lease")
}

func TestARefusedWriterAsksAgainByItself(t *testing.T) {
	t.Parallel()
	other := newHost(t, "other")
	holder := other.takeSlot()
	awaitSlotInCache(t, other)
	d := newHost(t, "a").startWriter()
	d.want(policy.NoSchedule)
	d.awaitTaints("taintd.io/disk=Bad:PreferNoSchedule")
	d.wantRequests("a refusal", "POST lease", "LIST leases", "PATCH node", "PATCH status")
	if waiting := d.writer.Status().Waiting; len(waiting) != 1 || waiting[0].Reason != budget.Exhausted {
		t.Fatalf("the writer waits for %+v", waiting)
	}

	rig.Must(t, holder.Release(t.Context(), holder.Spare(other.request(), nil)))
	rig.Await(t, "the slots in the server's cache", 0, func() int { return len(other.newHolder().Spare(other.request(), nil)) })
	d.wantRequests("while the clock stands still")
	d.passTime(9 * time.Second)
	d.awaitTaints("taintd.io/disk=Bad:NoSchedule")
}

func TestAFailedWriteIsRetried(t *testing.T) {
	for name, endDelay := range map[string]func(*driver){
		"AfterItsDelay":       func(d *driver) { d.passTime(250 * time.Millisecond) },
		"WhenTheServerIsBack": func(d *driver) { d.writer.RetryNow(); d.submit(d.writer.Status()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newHost(t, "a").startWriter()
			d.proxy.Once("PATCH node", rig.Fate{Drop: true})
			d.want(policy.PreferNoSchedule)
			d.await("the failure", func(s node.Status) bool { return strings.Contains(strings.Join(s.Problems, ";"), "patch Node") })
			d.wantRequests("the failure", "PATCH node")
			endDelay(d)
			d.awaitTaints("taintd.io/disk=Bad:PreferNoSchedule")
			d.await("the end of the problem", func(s node.Status) bool { return len(s.Problems) == 0 })
		})
	}
}

func TestAPlanFromBeforeTheLastAttemptIsIgnored(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	outdated := d.writer.Status()
	outdated.Attempts--
	d.taints = []policy.Taint{{Group: "disk", Reason: "Old", Effect: policy.PreferNoSchedule}}
	d.submit(outdated)
	// A writer with no plan to act on drops its timer, which shows that it has seen this one.
	rig.Await(t, "the writer has a timer", false, d.clock.HasWaiters)
	d.wantRequests("an outdated plan")
}

func TestNewsOfTheServerFromBeforeAFailureDoesNotEndItsDelay(t *testing.T) {
	t.Parallel()
	d := newHost(t, "a").startWriter()
	d.proxy.SetRule(func(r rig.Request) rig.Fate {
		d.writer.RetryNow()
		return rig.Fate{Drop: r.Kind == "PATCH node"}
	})
	d.want(policy.PreferNoSchedule)
	d.await("the failure", func(s node.Status) bool { return len(s.Problems) > 0 })
	rig.Await(t, "the writer waits out its delay", true, d.clock.HasWaiters)
	d.wantRequests("the failure", "PATCH node")
}
