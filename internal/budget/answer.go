package budget

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/taintd/taintd/internal/backoff"
	"github.com/taintd/taintd/internal/policy"
)

const (
	// The server ends a watch after longestWatch at the latest. One that is still
	// open watchGrace later is given up.
	longestWatch = 10 * time.Minute
	watchGrace   = time.Minute
)

// ClaimableSlot returns the name of the Node's slot, if it has one that a higher rank could claim.
func (h *Holder) ClaimableSlot(r Request) (string, bool) {
	slot, found := h.slotInPool(r, NoSchedule)
	rank := r.rankFor(NoSchedule)
	return slot.Name, found && rank != policy.NoRank && rank != policy.RankFatal
}

// WatchClaims calls seen for the claim that a slot has, and for each later one.
// It returns nil when the server ends the watch. It may run beside the Holder's other methods.
func (h *Holder) WatchClaims(ctx context.Context, slot string, seen func()) error {
	timeout := backoff.Jitter(longestWatch)
	ctx, cancel := context.WithTimeout(ctx, timeout+watchGrace)
	defer cancel()
	stream, err := h.api.leases("GET").
		Param("watch", "true").
		Param("fieldSelector", fields.OneTermEqualSelector(metav1.ObjectNameField, claimOfSlot(slot)).String()).
		Param("resourceVersion", anyVersion).
		Param("timeoutSeconds", strconv.Itoa(int(timeout.Seconds()))).
		Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()

	events := json.NewDecoder(stream)
	for {
		var event struct {
			Type watch.EventType `json:"type"`
		}
		err := events.Decode(&event)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if event.Type == watch.Added || event.Type == watch.Modified {
			seen()
		}
	}
}

// AnswerClaim reads the claim on the Node's slot. If the Node must give way, it
// returns the Refusal under which the Node then waits. The caller removes the
// NoSchedule, and gives the slot back as any other. Any other claim is deleted,
// since one that stays marks a holder that does not answer.
func (h *Holder) AnswerClaim(ctx context.Context, r Request) (*Refusal, error) {
	slot, found := h.slotInPool(r, NoSchedule)
	if !found {
		return nil, nil
	}
	// The claim would be over before a later try.
	via := h.api.persistent()
	lease, err := via.get(ctx, claimOfSlot(slot.Name))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the claim on Lease %s: %w", slot.Name, err)
	}
	claim := ClaimOf(lease)

	leases, err := via.listClaimWithSlots(ctx, r, claim)
	if err != nil {
		return nil, err
	}
	if leases.holders[slot.Name] != r.Node {
		// Somebody has deleted the slot, so the claim is not this Node's to answer.
		h.stale = true
		return nil, nil
	}
	// The life of a claim depends on the pool's size, which an agent that has been restarted may not know.
	if _, err := h.startNodeCount(ctx, via, r, time.Time{}).wait(); err != nil {
		return nil, err
	}
	listed := leases.claims[slot.Name]
	if !listed.isLive(h.claimLife(r)) || claim.Rank <= r.Rank {
		return nil, h.removeClaim(ctx, claim)
	}
	pause, err := h.readPause(ctx, via)
	if err != nil {
		return nil, err
	}
	if pause != nil {
		return nil, h.removeClaim(ctx, claim)
	}
	return &Refusal{
		Reason:     Exhausted,
		Message:    "this node has given its slot to " + claim.Node + ", which has a worse fault",
		RetryAfter: h.timing.retryDelay(attempt{request: r, effect: NoSchedule}, h.size.nodes, h.lastKnownLimit(r, NoSchedule)),
		GiveWayFor: h.claimLife(r) - listed.age,
	}, nil
}
