package node

import (
	"context"
	"sync"

	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/policy"
)

// A mailbox is all that the Writer's goroutine shares with others. It holds only
// the latest plan and the latest status, so neither side ever waits for the other.
type mailbox struct {
	// arrived wakes the Writer, and statusChanged wakes the agent.
	arrived       chan struct{}
	statusChanged chan struct{}

	mu       sync.Mutex
	plan     Plan
	retryNow bool
	status   Status
	// taken has the taints of the plan that the Writer took last, and interrupt
	// ends its work on that plan.
	taken     []policy.Taint
	interrupt context.CancelFunc
	// hurry ends a write of conditions, which a plan stronger than hurryAbove must not wait for.
	hurry      context.CancelFunc
	hurryAbove []policy.Taint
	// claimSeen is true if the Node's slot has been claimed since the Writer last asked.
	claimSeen bool
}

func newMailbox() *mailbox {
	return &mailbox{
		arrived:       make(chan struct{}, 1),
		statusChanged: make(chan struct{}, 1),
	}
}

func (m *mailbox) putPlan(p Plan) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.plan = p
	inCharge := p.Node != nil && !p.Yielded
	if inCharge && policy.Weakens(m.taken, p.Taints) {
		m.interrupt()
	}
	m.hurryIfStronger()
	change.Signal(m.arrived)
}

// interruptOnlyFor has the attempt under way interrupted only by a plan that
// lacks one of these taints.
func (m *mailbox) interruptOnlyFor(taints []policy.Taint) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.taken = taints
}

// cancelIfStronger calls cancel once a plan has a NoSchedule or NoExecute that taints lacks.
func (m *mailbox) cancelIfStronger(taints []policy.Taint, cancel context.CancelFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hurry = cancel
	m.hurryAbove = taints
	m.hurryIfStronger()
}

func (m *mailbox) hurryIfStronger() {
	if m.hurry != nil && len(strongTaintsNotIn(m.plan.Taints, m.hurryAbove)) > 0 {
		m.hurry()
		m.hurry = nil
	}
}

// wake has the Writer take a step with the plan that it has.
func (m *mailbox) wake() {
	change.Signal(m.arrived)
}

func (m *mailbox) putClaimSeen() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.claimSeen = true
	change.Signal(m.arrived)
}

func (m *mailbox) takeClaimSeen() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	seen := m.claimSeen
	m.claimSeen = false
	return seen
}

// putRetryNow does not wake the Writer, whose plan may be from before the
// outage. The plan that follows it does.
func (m *mailbox) putRetryNow() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.retryNow = true
}

// dropRetryNow forgets a call of RetryNow that came during a write. If that write
// has failed, its failure is the later news of the server.
func (m *mailbox) dropRetryNow() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.retryNow = false
}

// takePlan returns the latest plan, and whether RetryNow has been called since
// the last time. A weaker plan that comes later calls interrupt.
func (m *mailbox) takePlan(interrupt context.CancelFunc) (p Plan, retryNow bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.taken = m.plan.Taints
	m.interrupt = interrupt
	retryNow = m.retryNow
	m.retryNow = false
	return m.plan, retryNow
}

func (m *mailbox) putStatus(status Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.status.equal(status) {
		m.status = status
		change.Signal(m.statusChanged)
	}
}

func (m *mailbox) getStatus() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.status
}
