package budget

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
)

// ErrNoSlot means that the Node has no repair slot in its present pool.
var ErrNoSlot = errors.New("the node has no repair slot")

// A RepairHolder takes, checks and gives back the repair slot of one Node. It is
// not safe for concurrent use.
//
// The caller stores on the Node that it relies on the slot once Take has granted
// it, and that it no longer does before it calls Release or Take.
type RepairHolder struct {
	holder *Holder
	// refusals is how many the Node has had in a row.
	refusals int
}

// NewRepairHolder returns a RepairHolder for the slots in a namespace. It makes no request yet.
func NewRepairHolder(client rest.Interface, namespace string, timing Timing, clock clock.PassiveClock) *RepairHolder {
	holder := NewHolder(client, namespace, timing, clock)
	holder.ofRepair = true
	return &RepairHolder{holder: holder}
}

// Take gets the Node a repair slot that is within the limit, while the storm brake
// is off and the fleet is not paused. It returns a Refusal if there is none.
func (r *RepairHolder) Take(ctx context.Context, request Request) (*Refusal, error) {
	h := r.holder
	refusal, err := h.Take(ctx, request, Repair, r.refusals)
	if err != nil {
		return nil, err
	}
	r.count(refusal)
	// A Node that has lost a race has written a slot, and one that has changed pools has an old one.
	var kept []Effect
	if refusal == nil {
		kept = []Effect{Repair}
	}
	return refusal, h.Release(ctx, h.Spare(request, kept))
}

// Check reads whether a Node that has been granted a slot may act on it now. The
// limit is not applied again, or Nodes would hold each other up once it has been lowered.
// A limit of zero stops them all.
func (r *RepairHolder) Check(ctx context.Context, request Request) (*Refusal, error) {
	h := r.holder
	try := h.newAttempt(request, Repair, r.refusals)
	pool, nodes, err := r.readPool(ctx, try)
	if err != nil {
		return nil, err
	}
	if !pool.hasSlotOf(request.Node, Repair) {
		h.stale = true
		return nil, ErrNoSlot
	}
	pause, err := h.pauseInForce(ctx, h.api, pool)
	if err != nil {
		return nil, err
	}
	var refusal *Refusal
	switch {
	case pause != nil:
		refusal = h.timing.pausedRefusal(try, nodes, *pause)
	case request.Config.Repair.Value == 0:
		refusal = h.timing.refuseIfFull(try, nodes, pool)
	default:
		refusal, err = h.checkBrake(ctx, try, nodes, pool)
	}
	r.count(refusal)
	return refusal, err
}

// ReadBrake returns a Refusal if the storm brake is on for the Node.
func (r *RepairHolder) ReadBrake(ctx context.Context, request Request) (*Refusal, error) {
	try := r.holder.newAttempt(request, Repair, 0)
	pool, nodes, err := r.readPool(ctx, try)
	if err != nil {
		return nil, err
	}
	return r.holder.checkBrake(ctx, try, nodes, pool)
}

// ReadPause returns a Refusal if the fleet is paused.
func (r *RepairHolder) ReadPause(ctx context.Context) (*Refusal, error) {
	h := r.holder
	pause, err := h.readPause(ctx, h.api)
	if pause == nil || err != nil {
		return nil, err
	}
	return h.timing.pausedRefusal(attempt{}, 0, *pause), nil
}

// Release gives back the Node's repair slots. If a request that got no answer may
// still make one, it returns the time after which to call it again.
func (r *RepairHolder) Release(ctx context.Context, request Request) (again time.Duration, err error) {
	h := r.holder
	r.refusals = 0
	h.stale = true
	if err := h.listIfNeeded(ctx, request); err != nil {
		return 0, err
	}
	if err := h.Release(ctx, h.Spare(request, nil)); err != nil {
		return 0, err
	}
	if h.relistAt.IsZero() {
		return 0, nil
	}
	return max(h.relistAt.Sub(h.clock.Now()), time.Second), nil
}

// readPool reads the pool's slots as they are now, and counts its Nodes unless that was done lately.
func (r *RepairHolder) readPool(ctx context.Context, try attempt) (poolSlots, int, error) {
	h := r.holder
	return h.readPool(ctx, try, poolQuery{version: latestVersion, countedAfter: try.began.Add(-h.timing.Recheck), sample: true})
}

func (r *RepairHolder) count(refusal *Refusal) {
	if refusal == nil {
		r.refusals = 0
	} else {
		r.refusals++
	}
}
