package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/taintd/taintd/internal/backoff"
	"github.com/taintd/taintd/internal/cli/agents"
	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/cli/explain"
	"github.com/taintd/taintd/internal/cli/forget"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/tainter"
)

// ClearableNames returns the checks and groups that the Nodes' agents have, or that their state still tracks.
func ClearableNames(nodes []*corev1.Node) []string {
	var names []string
	for _, node := range nodes {
		view := nodestate.Parse(node)
		names = append(names, view.Groups()...)
		names = append(names, view.Checks()...)
		for _, track := range view.State.Tracks {
			names = append(names, track.Check, policy.GroupOf(track.Check))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// A ClearClient makes the requests of a Clear.
type ClearClient interface {
	NodeWriter
	NodeRereader
	LeaseDeleter
	Leases(ctx context.Context, namespace string) (leases apiclient.Leases, warnings []string, err error)
}

// A Clear tells agents that a fault is repaired.
type Clear struct {
	Client ClearClient
	Clock  clock.Clock
	// Names are those of the checks and groups to clear. With none, all are cleared.
	Names []string
	// Timeout is how long the agents have to answer.
	Timeout time.Duration
	// Namespace is the agent's. If it is empty, all namespaces are searched for repair slots.
	Namespace string
}

// Preview says what Run would do, going by the Nodes' states. It makes no request.
func (c Clear) Preview(nodes []*corev1.Node) Report {
	report := newReport(nodes)
	report.DryRun = true
	var unreadable, noAgent []string
	for i, node := range nodes {
		view := nodestate.Parse(node)
		report.Nodes[i] = Outcome{Name: node.Name, Result: Cleared, Forgets: new(forget.On(view, c.Names))}
		if view.StateErr != nil {
			unreadable = append(unreadable, node.Name)
		} else if agents.Diagnose(view, agents.Pods{}).IsAbsent() {
			noAgent = append(noAgent, node.Name)
		}
	}
	report.warn(unreadable, "the state cannot be read, so what the agent would forget is not known")
	report.warn(noAgent, "there seems to be no agent, and only an agent can clear")
	return report
}

// Run asks the Nodes' agents to clear, and waits until they have. A request that
// gets no answer is withdrawn, also when ctx ends, so that it cannot clear some
// later fault. Only that of a Node whose repair slot has been freed stays.
func (c Clear) Run(ctx context.Context, nodes []*corev1.Node) Report {
	run := clearRun{
		Clear:      c,
		request:    newClearRequest(c.Names),
		nodes:      nodes,
		asked:      slices.Clone(nodes),
		report:     newReport(nodes),
		sendErrors: make([]error, len(nodes)),
		slotErrors: make([]error, len(nodes)),
	}
	inParallel(taintedFirst(nodes), func(i int) {
		run.send(ctx, i)
	})
	run.awaitAnswers(ctx)
	run.freeRepairSlots(ctx)
	inParallel(run.undecided(), func(i int) {
		run.withdraw(ctx, i)
	})
	run.addForgotten()
	return run.report
}

// A clearRun is the progress of one Clear. Its slices have an entry for each Node, in one order.
type clearRun struct {
	Clear
	request clearRequest
	nodes   []*corev1.Node
	// asked has each Node as it was when it got the request.
	asked []*corev1.Node
	// report has the result Unchanged for each Node whose outcome is not known yet.
	report Report
	// sendErrors has the error of each write that may have happened all the same.
	sendErrors []error
	// slotErrors has the error of each repair slot that could not be freed.
	slotErrors []error
}

// send puts the request on one Node.
func (r *clearRun) send(ctx context.Context, i int) {
	node := r.nodes[i]
	if ctx.Err() != nil {
		r.report.Nodes[i] = failure(node.Name, errors.New("interrupted"))
		return
	}
	written, err := r.Client.Apply(ctx, node, r.request.planSend)
	if err == nil {
		r.asked[i] = written
	}
	if wasRefused(err) {
		r.report.Nodes[i] = failure(node.Name, err)
		return
	}
	r.sendErrors[i] = err
}

// addForgotten says what each agent has forgotten, or will when it returns.
func (r *clearRun) addForgotten() {
	for i, node := range r.asked {
		if r.report.Nodes[i].Result != Failed {
			r.report.Nodes[i].Forgets = new(forget.On(nodestate.Parse(node), r.Names))
		}
	}
}

// undecided returns the indices of the Nodes whose outcome is not known yet, in the order in which to write them.
func (r *clearRun) undecided() []int {
	var indices []int
	for _, i := range taintedFirst(r.nodes) {
		if r.report.Nodes[i].Result == Unchanged {
			indices = append(indices, i)
		}
	}
	return indices
}

// awaited returns the indices of the Nodes that certainly have the request, and have not answered.
func (r *clearRun) awaited() []int {
	var indices []int
	for _, i := range r.undecided() {
		if r.sendErrors[i] == nil {
			indices = append(indices, i)
		}
	}
	return indices
}

// awaitAnswers reads the Nodes until every agent has answered, the time is up, or ctx ends.
func (r *clearRun) awaitAnswers(ctx context.Context) {
	deadline := r.Clock.Now().Add(r.Timeout)
	delays := backoff.Doubling(firstPollDelay, maxPollDelay)
	for {
		awaited := r.awaited()
		if len(awaited) == 0 {
			return
		}
		delay := min(delays.Step(), r.timeUntil(deadline))
		interrupted := sleep(ctx, r.Clock, delay)
		if interrupted {
			return
		}
		timeLeft := r.timeUntil(deadline)
		if timeLeft <= 0 {
			return
		}
		r.poll(ctx, awaited, timeLeft)
	}
}

func (r *clearRun) timeUntil(deadline time.Time) time.Duration {
	return deadline.Sub(r.Clock.Now())
}

// poll reads some of the Nodes once, and records those that have answered.
func (r *clearRun) poll(ctx context.Context, indices []int, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var names []string
	for _, i := range indices {
		names = append(names, r.nodes[i].Name)
	}
	// An error that lasts is reported by the withdrawal, which meets it too.
	latest, _ := r.Client.Reread(ctx, names)
	for _, i := range indices {
		node := latest[r.nodes[i].Name]
		if node != nil && r.request.isAnswered(node) {
			r.report.Nodes[i] = r.clearedOutcome(i, node)
		}
	}
}

// withdraw takes the request off one Node, and records why it was not answered.
// The agent may yet have answered since the last poll.
func (r *clearRun) withdraw(ctx context.Context, i int) {
	name := r.nodes[i].Name
	var answered bool
	node, err := withdrawRequest(ctx, r.Client, name, nodestate.ClearAnnotation, func(current *corev1.Node) tainter.Change {
		answered = r.request.isAnswered(current)
		return r.request.planWithdrawal(current)
	})

	switch {
	case err != nil:
		r.report.Nodes[i] = failure(name, err)
	case r.sendErrors[i] != nil:
		// The request may never have arrived, so its absence is no answer.
		r.report.Nodes[i] = failure(name, r.sendErrors[i])
	case answered:
		r.report.Nodes[i] = r.clearedOutcome(i, node)
	case r.slotErrors[i] != nil:
		r.report.Nodes[i] = failure(name, r.slotErrors[i])
	default:
		r.report.Nodes[i] = failure(name, fmt.Errorf("no agent on Node %s answered, so nothing was cleared; check that taintd runs there", name))
	}
}

// clearedOutcome says what has become of a repair, and names the agent's taints that
// the Node has even so. A taint that is on its way out is not called one that stays.
func (r *clearRun) clearedOutcome(i int, after *corev1.Node) Outcome {
	foreseen := forget.On(nodestate.Parse(r.asked[i]), r.Names)
	var leaving, staying []corev1.Taint
	for _, taint := range nodestate.Parse(after).Taints() {
		if foreseen.Removes(taint) {
			leaving = append(leaving, taint)
		} else {
			staying = append(staying, taint)
		}
	}

	phrases := describeRepairChange(r.asked[i], after)
	if len(staying) > 0 {
		phrases = append(phrases, "still has "+explain.FormatTaints(staying))
	}
	if len(leaving) > 0 {
		phrases = append(phrases, "will lose "+explain.FormatTaints(leaving)+" once its checks have passed; status shows when")
	}
	return Outcome{Name: after.Name, Result: Cleared, Detail: joinPhrases(phrases)}
}
