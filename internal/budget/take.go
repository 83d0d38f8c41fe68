package budget

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/kube"
)

// Why a Node is held back.
const (
	Exhausted  = "BudgetExhausted"
	StormBrake = "StormBrake"
	// Unreadable is for an error: if the budget cannot be read, the answer is no.
	Unreadable = "BudgetUnreadable"
)

// A Refusal is the budget's no.
type Refusal struct {
	Reason, Message string
	// Pause is the time to wait before asking again.
	Pause time.Duration
}

const (
	// Each held slot lengthens the list that waiters read, and so their pause.
	pausePerSlot = 25 * time.Millisecond
	// In a pool of more slots than this, only some waiters look for ownerless ones.
	sweepAll = 100
)

// Take gets the Node a slot that is within the limit, or is refused, or fails.
// refusals is how many there have been in a row. Whatever the outcome, a slot
// may be left for Spare to find.
func (h *Holder) Take(ctx context.Context, c Claim, effect Effect, refusals int) (*Refusal, error) {
	began := time.Now()
	limit, known := h.knownLimit(c, effect)
	// A guess saves a round trip. The census that follows is what makes it safe.
	guess := known && limit > 0 && effect == NoSchedule && refusals == 0
	for last := false; ; last, guess = true, false {
		if h.uid != c.UID {
			if err := h.sync(ctx, c); err != nil {
				return nil, err
			}
		}
		var slot Slot
		var err error
		switch own, _ := h.own(c, effect); {
		case own != nil:
			slot, err = h.renew(ctx, *own)
		case guess:
			slot, err = h.create(ctx, c, effect, rand.N(limit))
		default:
			var refusal *Refusal
			if slot, refusal, err = h.pick(ctx, c, effect, refusals); refusal != nil {
				return refusal, nil
			}
		}
		switch {
		case err == nil:
			return h.confirm(ctx, c, slot, refusals, began)
		case apierrors.IsAlreadyExists(err) && !guess:
			// In a storm all waiters want the same last slots, and a second try would lose too.
			return &Refusal{Reason: Exhausted, Message: "other nodes took the free slots first", Pause: jitter(h.pause(limit, refusals))}, nil
		case last, !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err):
			return nil, err
		}
	}
}

// pick creates a slot at a free index. Were it the lowest, a storm would be quadratic.
func (h *Holder) pick(ctx context.Context, c Claim, effect Effect, refusals int) (Slot, *Refusal, error) {
	limit, _ := h.knownLimit(c, effect)
	include := metav1.IncludeNone
	if refusals%3 == 1 && rand.N(limit+1) <= sweepAll {
		include = metav1.IncludeMetadata
	}
	// The first no rests on a fresh count of the Nodes, and further ones may on an older.
	size := h.count(ctx, h.api, c, time.Now().Add(-time.Duration(min(refusals, 1))*2*h.pause(limit, 2)))
	pool, err := h.api.census(ctx, c.Pool, anyVersion, include)
	if err == nil {
		err = h.sweep(ctx, pool)
	}
	nodes, sizeErr := size()
	if err = cmp.Or(err, sizeErr); err != nil {
		return Slot{}, nil, err
	}
	if refusal := h.judge(c.Config, nodes, pool, effect, refusals); refusal != nil {
		return Slot{}, refusal, nil
	}
	slot, err := h.create(ctx, c, effect, freeIndex(pool, c.Pool, effect, c.Config.Limit(effect).Of(nodes)))
	return slot, nil, err
}

// confirm counts the pool, since slots from the time of a higher limit may have
// any index. Of all who race, the last to write sees every other.
func (h *Holder) confirm(ctx context.Context, c Claim, slot Slot, refusals int, began time.Time) (*Refusal, error) {
	// A Node that has a slot asks again if the server is busy, or the slot would lie idle.
	insistent := h.api
	insistent.retries = 10
	size := h.count(ctx, insistent, c, began)
	pool, err := insistent.census(ctx, c.Pool, slot.lease.ResourceVersion, metav1.IncludeNone)
	nodes, sizeErr := size()
	if err = cmp.Or(err, sizeErr); err != nil {
		return nil, err
	}
	if !pool.names[slot.Name] {
		h.forget(slot)
		return nil, fmt.Errorf("the Lease %s was deleted as soon as it was written", slot.Name)
	}
	delete(pool.names, slot.Name)
	return h.judge(c.Config, nodes, pool, slot.Effect, refusals), nil
}

// judge refuses a slot that would come on top of the others.
func (h *Holder) judge(config Config, nodes int, others census, effect Effect, refusals int) *Refusal {
	r := &Refusal{Pause: jitter(h.pause(len(others.names), refusals))}
	switch held, limit, sick := others.held(effect), config.Limit(effect).Of(nodes), others.held(NoSchedule); {
	case held >= limit:
		r.Reason, r.Message = Exhausted, fmt.Sprintf("the budget allows %s on %d of the pool's nodes, and %d have it", effect, limit, held)
	case effect == NoExecute && sick >= config.NoSchedule.Of(nodes) && sick > limit:
		r.Reason, r.Message = StormBrake, fmt.Sprintf("all %d NoSchedule slots of the pool are held, which points to a bad check or a shared cause", sick)
	default:
		return nil
	}
	return r
}

func (h *Holder) pause(slots, refusals int) time.Duration {
	return (h.timing.Wait + time.Duration(slots)*pausePerSlot) << min(refusals, 2)
}

// sweep frees the slots that `kubectl delete node --cascade=orphan` leaves behind.
func (h *Holder) sweep(ctx context.Context, pool census) error {
	for _, name := range pool.ownerless {
		s, err := h.api.get(ctx, name)
		if err == nil && len(s.lease.OwnerReferences) == 0 && s.Node != "" {
			var n *metav1.PartialObjectMetadata
			n, err = kube.Decode[metav1.PartialObjectMetadata](h.api.client.Get().Resource("nodes").Name(s.Node).Do(ctx))
			if apierrors.IsNotFound(err) || (err == nil && n.UID != s.NodeUID) {
				err = h.api.remove(ctx, s)
				delete(pool.names, name)
			}
		}
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return fmt.Errorf("free the ownerless Lease %s: %w", name, err)
		}
	}
	return nil
}

// freeIndex returns a random one below limit, which is more than the slots held.
func freeIndex(taken census, pool Pool, effect Effect, limit int) int {
	for {
		if index := rand.N(limit); !taken.names[slotName(effect, pool, index)] {
			return index
		}
	}
}
