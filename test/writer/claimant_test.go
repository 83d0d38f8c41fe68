package writer

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestAClaimantGetsPastFifteenDeadHoldersInFifteenSeconds(t *testing.T) {
	t.Parallel()
	p := newFullPool(t, 16, policy.RankOther)
	p.asking.Rank = policy.RankFatal
	began := p.clock.Now()
	var claimedAfter []time.Duration
	for refusals := 0; len(claimedAfter) < 16 && p.clock.Since(began) < time.Minute; refusals++ {
		refusal, err := p.holder.Take(t.Context(), p.asking, budget.NoSchedule, refusals)
		if err != nil || refusal == nil {
			t.Fatalf("no holder has given way, but the answer is %+v, %v", refusal, err)
		}
		made := len(p.claimed()) - len(claimedAfter)
		if made > 1 {
			t.Fatalf("%d slots were claimed at once", made)
		}
		if made == 1 {
			claimedAfter = append(claimedAfter, p.clock.Since(began))
		}
		p.clock.Step(refusal.RetryAfter)
	}
	if len(claimedAfter) < 16 || claimedAfter[1] < budget.DefaultTiming().Handover || claimedAfter[15] > 15*time.Second {
		t.Errorf("the slots were claimed after %s", claimedAfter)
	}
}

func TestAClaimantDoesNotWaitBecauseItsWeakerTaintFailed(t *testing.T) {
	t.Parallel()
	p := newFullPool(t, 1, policy.RankOther)
	d := newHost(t, "claimant").startWriter()
	var failures atomic.Int64
	d.proxy.SetRule(func(r rig.Request) rig.Fate {
		return rig.Fate{Drop: r.Kind == "PATCH node" && failures.Add(1) <= 6}
	})
	d.wantRanked(policy.RankFatal)
	d.driveUntil("the weaker taint has failed six times", func(node.Status) bool {
		if d.clock.HasWaiters() && failures.Load() < 6 {
			d.clock.Step(250 * time.Millisecond)
		}
		return failures.Load() == 6
	})
	p.free(p.slot(0, policy.RankOther).Name)

	// The next write is not due for 4 s at least, but the slot is asked for within 3 s.
	d.driveWithin(3500*time.Millisecond, 250*time.Millisecond, "the taint", hasTaint(diskClosed))
}

// A server can store a Lease and still answer that it is too busy. The next try then finds the name taken.
func TestACreateThatWasRepeatedIsFollowedByALateList(t *testing.T) {
	t.Parallel()
	relistAfter := budget.DefaultTiming().RelistAfter
	p := newFullPool(t, 1, policy.RankFatal)
	p.clock.Step(relistAfter)
	rig.Must(t, p.holder.Reconcile(t.Context(), p.asking, nil))

	rig.Contains(t, p.askInStorm(policy.RankOther, 0), "1 have it")
	p.clock.Step(relistAfter)
	p.wantSync("after a create that was sent once", p.holder, nil, false)

	p.proxy.Once("POST lease", rig.Fate{Busy: true})
	rig.Contains(t, p.askInStorm(policy.RankFatal, 0), "1 have it")
	p.clock.Step(relistAfter)
	p.wantSync("after a create that was sent again", p.holder, nil, true)
}
