package node

import (
	"time"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
)

// A need is what a plan asks of the budget. A slot that was taken for a need
// may be relied on only by a plan whose own need it serves.
type need struct {
	request budget.Request
	// effect is the one that has no slot yet, or "".
	effect policy.Effect
	// fence is the stored one. If it has changed, somebody may have given the slot back.
	fence string
}

func (p Plan) need() need {
	return need{request: p.request(), effect: p.newEffect(), fence: p.Stored.Fence}
}

// serves reports whether a slot that is taken for this need will do for a later one. It
// does if a real fault has only grown worse, as when a filesystem logs an error and then
// turns read-only. The slot is given its new rank once the taint is written.
func (n need) serves(later need) bool {
	if n.request.Rank > policy.RankDrill {
		n.request.Rank = max(n.request.Rank, later.request.Rank)
	}
	return n == later
}

// A refusal is why the budget holds back an effect, and when to ask again.
type refusal struct {
	nodestate.Wait
	// answer is the budget's last.
	answer budget.Refusal
	// request is what was refused. For another pool, limit or rank, the budget is asked at once.
	request budget.Request
	// givesWay is true if the Node is to remove its NoSchedule, for a worse fault to have the slot.
	// It does so only until claimEnds.
	givesWay  bool
	claimEnds time.Time
	// askFirst is true if the budget is to be asked again before the weaker taint is written.
	askFirst bool
	// count is how many times in a row the budget has answered no.
	count   int
	retryAt time.Time
	// secondTurn is the agent's in the last storm, if any. Before it no write is spent on a condition's reason.
	secondTurn time.Time
	// errorDelays spaces the tries while the budget cannot be read.
	errorDelays kube.RetryDelays
}

func (r *refusal) isDue(now time.Time) bool {
	return !now.Before(r.retryAt)
}

// appliesTo reports whether a plan still asks for what was refused.
func (r *refusal) appliesTo(p Plan, now time.Time) bool {
	if r.request != p.request() {
		return false
	}
	return r.Effect == p.newEffect() || (r.givesWay && now.Before(r.claimEnds))
}

// nextRefusal returns the refusal to fill in for an effect. It is a copy, since
// an unconfirmed plan may still refer to the last.
func (w *Writer) nextRefusal(p Plan, effect policy.Effect) *refusal {
	next := &refusal{request: p.request()}
	next.Effect = effect
	next.Drill = p.Rank == policy.RankDrill
	next.Since = w.Clock.Now().UTC().Truncate(time.Second)
	// A restart does not make the wait seem shorter.
	if reported, found := p.Stored.ReportedWait(effect); found && reported.Drill == next.Drill {
		next.Since = reported.Since
	}
	if last := w.refusal; last != nil && last.Effect == effect && last.Drill == next.Drill {
		next.Since = last.Since
		next.count = last.count
		next.errorDelays = last.errorDelays
	}
	return next
}

// fillIn takes the budget's answer.
func (r *refusal) fillIn(now time.Time, answer budget.Refusal) {
	r.Reason = answer.Reason
	r.answer = answer
	r.retryAt = now.Add(answer.RetryAfter)
}
