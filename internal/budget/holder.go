package budget

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Timing paces a Holder.
type Timing struct {
	// Wait is the first pause of a Node that was refused. It doubles twice.
	Wait time.Duration
	// Recheck is the longest time for which a slot is believed to be there.
	Recheck time.Duration
	// Linger is how late a request that got no answer may still take effect.
	Linger time.Duration
}

// DefaultTiming allows for the API server's own time-out of one minute.
func DefaultTiming() Timing {
	return Timing{Wait: 8 * time.Second, Recheck: time.Minute, Linger: 75 * time.Second}
}

// A Claim says who wants slots, and under which budget.
type Claim struct {
	Node   string
	UID    types.UID
	Pool   Pool
	Config Config
}

// A Holder keeps the slots of one Node. It is not safe for concurrent use.
//
// Its caller keeps one rule, which no race can then break: the write that adds
// a taint is conditional on a read of the Node from before Take, and between
// Spare and Release comes a write that makes all such earlier reads outdated.
type Holder struct {
	api    api
	timing Timing

	// slots are the Node's as last read or written, if uid is the Node's.
	slots []held
	uid   types.UID
	// written is the version of the last slot written, which no list may be older than.
	written string
	// recheck is when to see that they are still there, and relist when to look
	// for one that a request with no answer has made. Zero is never.
	recheck, relist time.Time
	size            poolSize
}

type held struct {
	Slot
	// superseded is set once another slot has taken this one's place.
	superseded bool
}

// NewHolder makes no request yet.
func NewHolder(client rest.Interface, namespace string, timing Timing) *Holder {
	h := &Holder{api: api{client: client, namespace: namespace}, timing: timing}
	h.Doubt()
	return h
}

// Doubt says that slots may have been made unseen, as by another agent.
func (h *Holder) Doubt() {
	h.uid = ""
	h.Linger()
}

// Linger says that a slot may yet be made unseen, by a request that is on its way.
func (h *Holder) Linger() { h.relist = time.Now().Add(h.timing.Linger) }

// Try asks the API server, with a write that stores nothing, whether a slot may
// be taken. It also learns what lets the first Take skip a round trip.
func (h *Holder) Try(ctx context.Context, c Claim) error {
	_, err := send(ctx, h.api.leases("POST").Param("dryRun", metav1.DryRunAll), NewLease(NoSchedule, c.Pool, 0, c.Node, c.UID))
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create a Lease: %w", err)
	}
	// Counting a pool by its label costs the server too much to do it at every start.
	if c.Pool == "" {
		if _, err := h.count(ctx, h.api, c, time.Now())(); err != nil {
			return err
		}
	}
	return h.sync(ctx, c)
}

func due(at time.Time) bool { return !at.IsZero() && !time.Now().Before(at) }

func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2) }

// sync lists the Node's slots, unless they are known.
func (h *Holder) sync(ctx context.Context, c Claim) error {
	last := due(h.relist)
	if h.uid == c.UID && !last {
		return nil
	}
	slots, err := h.api.heldBy(ctx, c, cmp.Or(h.written, anyVersion))
	if apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
		h.written = "" // etcd may have been restored from a backup
		h.Linger()
	}
	if err != nil {
		return fmt.Errorf("list the Node's Leases: %w", err)
	}
	// Those of an earlier Node of this name stay, to be given back.
	h.drop(func(s held) bool { return s.NodeUID == c.UID })
	for _, s := range slots {
		h.remember(s)
	}
	if h.uid = c.UID; last {
		h.relist = time.Time{}
	}
	return nil
}

func (h *Holder) remember(s Slot) {
	h.forget(s)
	h.slots, h.recheck = append(h.slots, held{Slot: s}), time.Now().Add(jitter(h.timing.Recheck))
}

func (h *Holder) forget(s Slot) { h.drop(func(old held) bool { return old.Name == s.Name }) }

func (h *Holder) drop(which func(held) bool) {
	if h.slots = slices.DeleteFunc(h.slots, which); len(h.slots) == 0 {
		h.recheck = time.Time{}
	}
}

// own returns the Node's slot for an effect in its present pool, and whether it has no other.
func (h *Holder) own(c Claim, effect Effect) (s *Slot, alone bool) {
	n := 0
	for _, candidate := range h.slots {
		if candidate.NodeUID != c.UID || candidate.Effect != effect || candidate.superseded {
			continue
		}
		if n++; s == nil && candidate.Pool == c.Pool {
			s = &candidate.Slot
		}
	}
	return s, s != nil && n == 1
}

// adopt makes a slot that was just written the Node's one for its effect.
func (h *Holder) adopt(s Slot) {
	h.written = s.lease.ResourceVersion
	h.remember(s)
	for i := range h.slots {
		if other := &h.slots[i]; other.Effect == s.Effect && other.Name != s.Name {
			other.superseded = true
		}
	}
}

// Unsettled reports whether Keep has work to do.
func (h *Holder) Unsettled(c Claim, effects []Effect) bool {
	return h.uid != c.UID || due(h.relist) || due(h.recheck) || h.mismatched(c, effects)
}

func (h *Holder) mismatched(c Claim, effects []Effect) bool {
	return slices.ContainsFunc(effects, func(effect Effect) bool { _, alone := h.own(c, effect); return !alone })
}

// Keep gives the Node one slot in its pool for each effect that it has already.
// No limit applies, since nothing is revoked, and what is not counted would let
// yet another Node in.
func (h *Holder) Keep(ctx context.Context, c Claim, effects []Effect) error {
	if h.mismatched(c, effects) {
		h.uid = "" // whoever added the taint may have taken its slot
	}
	if err := h.sync(ctx, c); err != nil {
		return err
	}
	if due(h.recheck) {
		for _, old := range slices.Clone(h.slots) {
			switch now, err := h.api.get(ctx, old.Name); {
			case apierrors.IsNotFound(err), err == nil && now.NodeUID != old.NodeUID:
				h.forget(old.Slot)
			case err != nil:
				h.recheck = time.Now()
				return fmt.Errorf("read Lease %s: %w", old.Name, err)
			default:
				h.remember(now)
			}
		}
	}
	for _, effect := range effects {
		var err error
		switch s, alone := h.own(c, effect); {
		case alone:
		case s != nil:
			_, err = h.renew(ctx, *s)
		default:
			err = h.force(ctx, c, effect)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *Holder) force(ctx context.Context, c Claim, effect Effect) error {
	pool, err := h.api.census(ctx, c.Pool, anyVersion, metav1.IncludeNone)
	if err != nil {
		return err
	}
	limit, _ := h.knownLimit(c, effect)
	_, err = h.create(ctx, c, effect, freeIndex(pool, c.Pool, effect, max(limit, pool.held(effect)+1)))
	return err
}

func (h *Holder) create(ctx context.Context, c Claim, effect Effect, index int) (Slot, error) {
	s, err := h.api.create(ctx, NewLease(effect, c.Pool, index, c.Node, c.UID))
	if err != nil {
		if !apierrors.IsAlreadyExists(err) && !apierrors.IsForbidden(err) && !apierrors.IsTooManyRequests(err) {
			h.Doubt()
		}
		return s, fmt.Errorf("create a Lease: %w", err)
	}
	h.adopt(s)
	return s, nil
}

func (h *Holder) renew(ctx context.Context, old Slot) (Slot, error) {
	s, err := h.api.touch(ctx, old)
	if err != nil {
		h.uid = ""
		return s, fmt.Errorf("update Lease %s: %w", old.Name, err)
	}
	h.adopt(s)
	return s, nil
}

// Spare returns the slots that a Node with just these effects has no use for.
func (h *Holder) Spare(c Claim, effects []Effect) []Slot {
	var spare []Slot
	for _, s := range h.slots {
		if s.superseded || s.NodeUID != c.UID || !slices.Contains(effects, s.Effect) {
			spare = append(spare, s.Slot)
		}
	}
	return spare
}

// Release deletes slots that Spare returned, unless they have changed since.
func (h *Holder) Release(ctx context.Context, slots []Slot) error {
	for _, s := range slots {
		err := h.api.remove(ctx, s)
		if apierrors.IsConflict(err) {
			h.Doubt()
		} else if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete Lease %s: %w", s.Name, err)
		}
		h.forget(s)
	}
	return nil
}
