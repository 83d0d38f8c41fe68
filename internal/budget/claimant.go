package budget

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/backoff"
	"github.com/taintd/taintd/internal/policy"
)

const (
	// handoverTries is how often a Node asks for a slot that it has claimed, at least, before it claims another.
	handoverTries = 4
	// maxSpeedUp is how many times shorter the wait for a holder can get.
	maxSpeedUp = 6
)

// A madeClaim is one of the Node's own.
type madeClaim struct {
	Claim
	// at is when this Holder made it, and is the same for claims that it made together.
	// It is zero for the claim of an earlier agent.
	at time.Time
	// settled is true once the Node has a slot, unless the claimed one has not been given up.
	settled bool
}

// claimLesserSlots claims enough slots of lower ranks to make room in a pool that
// is full. It returns the refusal that holds meanwhile. If there are too few to
// claim, that is the refusal which it was given.
func (h *Holder) claimLesserSlots(ctx context.Context, try attempt, nodes int, pool poolSlots, refusal Refusal) (*Refusal, error) {
	if len(h.claimsMadeWithin(try.request, h.handoverTime(try))) > 0 {
		return h.awaitingHandover(try), nil
	}
	// After the limit has fallen, several holders must give way before there is room.
	needed := max(pool.count(NoSchedule)-try.request.Config.NoSchedule.Of(nodes)+1, 1)
	if needed > 1 && pool.hasLiveClaimOfOthers(try.request.Node, h.claimLife(try.request)) {
		return h.timing.lostRace(try, "another node is bringing the pool back under its limit"), nil
	}
	if len(h.ownLiveClaims(try.request)) > 0 {
		// A slow holder may yet give way, and its slot is kept only while the claim lives.
		soon := max(h.timing.Handover, h.handoverTime(try)/handoverTries)
		refusal.RetryAfter = min(refusal.RetryAfter, soon)
		refusal.Temporary = true
	}

	slots, err := chooseLesserSlots(ctx, try.via, try.request, pool, needed)
	if err != nil {
		return nil, err
	}
	if len(slots) == 0 {
		return &refusal, nil
	}
	var claimedAt time.Time
	for _, slot := range slots {
		lease, err := h.createLease(ctx, try.via, NewClaimLease(slot, try.request))
		switch {
		case apierrors.IsAlreadyExists(err):
			lost := h.timing.lostRace(try, "another node claimed the slot of a lesser fault first")
			// The Node must still be there in time for a slot that it has claimed before.
			lost.RetryAfter = min(lost.RetryAfter, refusal.RetryAfter)
			return lost, nil
		case apierrors.IsForbidden(err):
			// The policy of an earlier release knows no claims. All else works under it.
			refusal.Message += "; a lesser fault has a slot, but these credentials may not claim it: apply this version's manifest or chart"
			return &refusal, nil
		case err != nil:
			return nil, err
		}
		if claimedAt.IsZero() {
			claimedAt = h.clock.Now()
		}
		h.rememberClaim(ClaimOf(lease), claimedAt)
	}
	return h.awaitingHandover(try), nil
}

// chooseLesserSlots returns as many slots to claim as are needed, of the lowest
// ranks that have any. It returns none if there are too few.
func chooseLesserSlots(ctx context.Context, via api, r Request, pool poolSlots, needed int) ([]string, error) {
	ranks := namesBelow(r.Rank)
	candidates, err := listClaimable(ctx, via, r, pool, ranks...)
	if err != nil || len(candidates) < needed {
		return nil, err
	}
	// order has the place in ranks of each candidate. What no list shows is of the last rank.
	order := map[string]int{}
	for _, slot := range candidates {
		order[slot] = len(ranks) - 1
	}
	for place, rank := range ranks[:len(ranks)-1] {
		slots, err := via.listRanked(ctx, pool, rank)
		if err != nil {
			return nil, err
		}
		for _, slot := range slots {
			order[slot] = place
		}
	}
	// Within a rank the choice is random, so that claimants seldom want the same slot.
	rand.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	slices.SortStableFunc(candidates, func(a, b string) int { return cmp.Compare(order[a], order[b]) })
	return candidates[:needed], nil
}

// listClaimable lists the slots of other Nodes that have one of the ranks, and no
// claim. A slot that has one is changing hands, or its holder does not answer.
func listClaimable(ctx context.Context, via api, r Request, pool poolSlots, ranks ...string) ([]string, error) {
	slots, err := via.listRanked(ctx, pool, ranks...)
	return slices.DeleteFunc(slots, func(slot string) bool {
		_, claimed := pool.claims[slot]
		holder, listed := pool.holders[slot]
		return claimed || !listed || holder == r.Node
	}), err
}

// claimLife returns how long a claim is obeyed in the request's pool.
func (h *Holder) claimLife(r Request) time.Duration {
	return h.timing.ClaimLifeIn(h.lastKnownLimit(r, NoSchedule))
}

// handoverTime returns how long the Node waits for the slots that it has claimed last, before it
// claims others. The wait gets shorter each time, so that many dead holders do not add up to a long delay.
// But in a storm the holder is only slow, and a second claim would make a second Node give way.
func (h *Holder) handoverTime(try attempt) time.Duration {
	if try.inLargeStorm() {
		return h.claimLife(try.request) / 2
	}
	rounds := map[time.Time]bool{}
	for _, claim := range h.ownLiveClaims(try.request) {
		rounds[claim.at] = true
	}
	speedUp := min(max(len(rounds), 1), maxSpeedUp)
	return h.timing.Handover / time.Duration(speedUp)
}

func (h *Holder) awaitingHandover(try attempt) *Refusal {
	return &Refusal{
		Reason:     Exhausted,
		Message:    "every slot is held, so this node has claimed that of a lesser fault",
		RetryAfter: backoff.Jitter(h.handoverTime(try) / handoverTries),
		Temporary:  true,
	}
}

// ownLiveClaims returns the Node's claims that are still open, and young enough to be obeyed.
func (h *Holder) ownLiveClaims(r Request) []madeClaim {
	return h.claimsMadeWithin(r, h.claimLife(r))
}

// claimsMadeWithin returns the Node's claims that are still open, and were made within the given time.
func (h *Holder) claimsMadeWithin(r Request, within time.Duration) []madeClaim {
	var open []madeClaim
	for _, claim := range h.claims {
		if !claim.at.IsZero() && h.clock.Since(claim.at) < within && !claim.isSpare(r) {
			open = append(open, claim)
		}
	}
	return open
}

// settleClaims is called once the Node has its slot. It settles each claim whose
// slot no other Node holds. The rest stay, so that the whole pool can see which
// holders do not answer.
func (h *Holder) settleClaims(r Request, pool poolSlots) {
	for i, claim := range h.claims {
		if !pool.isHeld(claim.Slot) || pool.holders[claim.Slot] == r.Node {
			h.claims[i].settled = true
		}
	}
}

func (c madeClaim) isSpare(r Request) bool {
	return c.settled || r.Rank == policy.NoRank || c.Pool != r.Pool || c.NodeUID != r.UID
}

func (h *Holder) spareClaims(r Request) []Claim {
	var spare []Claim
	for _, claim := range h.claims {
		if claim.isSpare(r) {
			spare = append(spare, claim.Claim)
		}
	}
	return spare
}

func (h *Holder) withdrawSpareClaims(ctx context.Context, r Request) error {
	for _, claim := range h.spareClaims(r) {
		if err := h.removeClaim(ctx, claim); err != nil {
			return err
		}
	}
	return nil
}

// removeClaim deletes any Node's claim. It is no failure if that is gone or has
// been replaced. Nor is a refusal, by the policy of an earlier release: a claim
// that stays holds no slot.
func (h *Holder) removeClaim(ctx context.Context, claim Claim) error {
	err := h.api.remove(ctx, claim.lease)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && !apierrors.IsForbidden(err) {
		return fmt.Errorf("delete Lease %s: %w", claim.Name, err)
	}
	h.claims = slices.DeleteFunc(h.claims, claim.isSameAs)
	return nil
}

func (h *Holder) rememberClaim(claim Claim, at time.Time) {
	if !slices.ContainsFunc(h.claims, claim.isSameAs) {
		h.claims = slices.DeleteFunc(h.claims, func(old madeClaim) bool { return old.Name == claim.Name })
		h.claims = append(h.claims, madeClaim{Claim: claim, at: at})
	}
}

func (c Claim) isSameAs(made madeClaim) bool {
	return c.lease.UID == made.lease.UID
}
