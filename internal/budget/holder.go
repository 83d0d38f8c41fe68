package budget

import (
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/taintd/taintd/internal/backoff"
	"github.com/taintd/taintd/internal/policy"
)

// A Request says which Node wants slots, and under which budget.
type Request struct {
	Node   string
	UID    types.UID
	Pool   Pool
	Config Config
	// Rank is NoRank if the Node should have no NoSchedule.
	Rank policy.Rank
	// KeepsSlot is true for a Node that gives its NoSchedule slot to no other, whatever its rank.
	KeepsSlot bool
}

// rankFor returns the rank that a slot shows. Only NoSchedule slots can be claimed, so only they have one.
func (r Request) rankFor(effect Effect) policy.Rank {
	if effect != NoSchedule || r.KeepsSlot {
		return policy.NoRank
	}
	return r.Rank
}

// A Holder takes, keeps and gives back the slots of one Node. But for WatchClaims,
// it is not safe for concurrent use.
type Holder struct {
	api    api
	timing Timing
	clock  clock.PassiveClock
	// ofRepair is true for the Holder of the Node's repair slot. It sees no other
	// slot and no claim, and the Holder of those does not see this one.
	ofRepair bool

	// slots are the Node's, as they were last read or written.
	slots []heldSlot
	// claims are those that the Node has made, and not withdrawn.
	claims []madeClaim
	// listedFor is the UID of the Node whose slots were last listed.
	listedFor types.UID
	// stale is true if the Node may have slots that are missing from slots.
	stale bool
	// lastWritten is the version of the last slot written. No list may be older.
	lastWritten string
	// created has, for each effect, the version at which this Holder last created a slot.
	created map[Effect]string
	// recheckAt is when to confirm that the slots still exist. It is zero while there are none.
	recheckAt time.Time
	// relistAt is when to search for a slot that a request with no answer has
	// made. It is zero if there is no such request.
	relistAt time.Time

	size poolSize
	// clusterNodes is how many Nodes there were in all pools, when the permissions were checked.
	clusterNodes int
}

type heldSlot struct {
	Slot
	// superseded is true once another slot has taken this one's place.
	superseded bool
}

// NewHolder returns a Holder for the slots in a namespace. It makes no request yet.
func NewHolder(client rest.Interface, namespace string, timing Timing, clock clock.PassiveClock) *Holder {
	h := &Holder{
		api:     api{client: client, namespace: namespace},
		timing:  timing,
		clock:   clock,
		created: map[Effect]string{},
	}
	h.Invalidate()
	return h
}

// Invalidate tells the Holder that the Node may have slots which it has not
// seen, such as those of another agent. It lists them before it next relies on
// them, and once more when any request on its way must have taken effect.
func (h *Holder) Invalidate() {
	h.stale = true
	h.ScheduleRelist()
}

// ScheduleRelist tells the Holder that a request on its way may yet make a slot.
func (h *Holder) ScheduleRelist() {
	h.relistAt = h.clock.Now().Add(h.timing.RelistAfter)
}

// CheckPermissions asks the API server, with a write that stores nothing,
// whether these credentials may take a slot. It also reads what lets the first
// Take save a round trip.
func (h *Holder) CheckPermissions(ctx context.Context, r Request) error {
	err := h.api.createDryRun(ctx, NewLease(NoSchedule, r.Pool, 0, r.Node, r.UID))
	if err != nil {
		return fmt.Errorf("create a Lease: %w", err)
	}
	if err := h.countCluster(ctx, r); err != nil {
		return err
	}
	return h.listIfNeeded(ctx, r)
}

// Spare returns the slots that a Node with only these effects has no use for.
func (h *Holder) Spare(r Request, effects []Effect) []Slot {
	var spare []Slot
	for _, s := range h.slots {
		inUse := !s.superseded && s.NodeUID == r.UID && slices.Contains(effects, s.Effect)
		if !inUse {
			spare = append(spare, s.Slot)
		}
	}
	return spare
}

// SpareOfOwn is Spare for an agent that cannot write the fence, because another
// has the Node. It returns only slots that this Holder has created, and nobody has
// written since. The other agent writes a slot before it relies on it.
func (h *Holder) SpareOfOwn(r Request, effects []Effect) []Slot {
	return slices.DeleteFunc(h.Spare(r, effects), func(s Slot) bool { return s.lease.ResourceVersion != h.created[s.Effect] })
}

// Release deletes slots that Spare returned. It leaves one that has been
// written since, because whoever wrote it relies on it.
func (h *Holder) Release(ctx context.Context, slots []Slot) error {
	for _, s := range slots {
		// Another Node may be waiting for the slot, and a later try would need a new fence.
		err := h.api.persistent().remove(ctx, s.lease)
		if apierrors.IsConflict(err) {
			h.Invalidate()
		} else if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete Lease %s: %w", s.Name, err)
		}
		h.forget(s)
	}
	return nil
}

// isDue reports whether a time is set and has come.
func (h *Holder) isDue(at time.Time) bool {
	return !at.IsZero() && !h.clock.Now().Before(at)
}

// knowsSlots reports whether slots has all those of the request's Node.
func (h *Holder) knowsSlots(r Request) bool {
	return !h.stale && h.listedFor == r.UID
}

// listIfNeeded lists the Node's slots, unless they are known.
func (h *Holder) listIfNeeded(ctx context.Context, r Request) error {
	relistDue := h.isDue(h.relistAt)
	if h.knowsSlots(r) && !relistDue {
		return nil
	}
	version := h.lastWritten
	if version == "" {
		version = anyVersion
	}
	slots, claims, err := h.api.listNodeLeases(ctx, r, version)
	if apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
		// etcd may have been restored from a backup, which turns its versions back.
		h.lastWritten = ""
		h.ScheduleRelist()
	}
	if err != nil {
		return fmt.Errorf("list the Node's Leases: %w", err)
	}
	// The slots of an earlier Node of this name are kept, to be given back.
	h.forgetAll(func(s heldSlot) bool { return s.NodeUID == r.UID })
	for _, s := range slots {
		if (s.Effect == Repair) == h.ofRepair {
			h.remember(s)
		}
	}
	for _, claim := range claims {
		if !h.ofRepair {
			h.rememberClaim(claim, time.Time{})
		}
	}
	h.listedFor = r.UID
	h.stale = false
	if relistDue {
		h.relistAt = time.Time{}
	}
	return nil
}

// candidates returns the Node's slots for an effect, in whatever pool.
func (h *Holder) candidates(r Request, effect Effect) []Slot {
	var found []Slot
	for _, s := range h.slots {
		if s.NodeUID == r.UID && s.Effect == effect && !s.superseded {
			found = append(found, s.Slot)
		}
	}
	return found
}

// slotInPool returns a slot that the Node has for an effect in its present pool.
func (h *Holder) slotInPool(r Request, effect Effect) (Slot, bool) {
	for _, s := range h.candidates(r, effect) {
		if s.Pool == r.Pool {
			return s, true
		}
	}
	return Slot{}, false
}

// create makes a slot at the index, or for a drill at one of those that drills have.
func (h *Holder) create(ctx context.Context, via api, r Request, effect Effect, index int) (Slot, error) {
	if r.rankFor(effect) == policy.RankDrill {
		index = newDrillIndex()
	}
	lease := NewLease(effect, r.Pool, index, r.Node, r.UID)
	setRank(lease.Labels, r.rankFor(effect))
	setSection(lease.Labels, lease.Name)
	created, err := h.createLease(ctx, via, lease)
	if err != nil {
		return Slot{}, err
	}
	h.created[effect] = created.ResourceVersion
	s := SlotOf(created)
	h.adopt(s)
	return s, nil
}

// createLease has the Node's Leases listed again if it cannot tell whether this one was stored.
func (h *Holder) createLease(ctx context.Context, via api, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	created, err := via.create(ctx, lease)
	if err == nil {
		return created, nil
	}
	certainlyNotStored := apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) || apierrors.IsTooManyRequests(err)
	if !certainlyNotStored {
		h.Invalidate()
	}
	if apierrors.IsAlreadyExists(err) && via.retries > 0 {
		// The Lease that exists may be from an earlier try of this very request.
		h.ScheduleRelist()
	}
	return nil, fmt.Errorf("create a Lease: %w", err)
}

// renew gives a slot the Node's present rank, and a new version, so that a
// deletion still on its way fails.
func (h *Holder) renew(ctx context.Context, via api, r Request, old Slot) (Slot, error) {
	old.Rank = r.rankFor(old.Effect)
	renewed, err := via.renew(ctx, old, h.clock.Now())
	if err != nil {
		h.stale = true
		return Slot{}, fmt.Errorf("update Lease %s: %w", old.Name, err)
	}
	s := SlotOf(renewed)
	h.adopt(s)
	return s, nil
}

// adopt makes a slot that was just written the Node's only one for its effect.
func (h *Holder) adopt(s Slot) {
	h.lastWritten = s.lease.ResourceVersion
	h.remember(s)
	for i, other := range h.slots {
		if other.Effect == s.Effect && other.Name != s.Name {
			h.slots[i].superseded = true
		}
	}
}

func (h *Holder) remember(s Slot) {
	h.forget(s)
	h.slots = append(h.slots, heldSlot{Slot: s})
	h.recheckAt = h.clock.Now().Add(backoff.Jitter(h.timing.recheckIn(h.clusterNodes)))
}

func (h *Holder) forget(s Slot) {
	h.forgetAll(func(old heldSlot) bool { return old.Name == s.Name })
}

func (h *Holder) forgetAll(matches func(heldSlot) bool) {
	h.slots = slices.DeleteFunc(h.slots, matches)
	if len(h.slots) == 0 {
		h.recheckAt = time.Time{}
	}
}
