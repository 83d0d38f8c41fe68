package budget

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A poolQuery says how a pool is to be read.
type poolQuery struct {
	// version is the oldest that the list may have.
	version string
	// countedAfter lets a count of the Nodes be reused, if it was made after this time.
	countedAfter time.Time
	// sample is true if a sample of a large pool will do.
	sample bool
	// findOwnerless asks for the longer list that shows which slots have no owner.
	findOwnerless bool
}

// readPool lists the pool's slots, and counts its Nodes meanwhile.
func (h *Holder) readPool(ctx context.Context, try attempt, query poolQuery) (pool poolSlots, nodes int, err error) {
	r := try.request
	count := h.startNodeCount(ctx, try.via, r, query.countedAfter)
	part := wholePool(r.Pool)
	if query.sample {
		if h.lastKnownLimit(r, NoSchedule) == 0 {
			// Only the count tells whether the pool is large.
			if _, err := count.wait(); err != nil {
				return poolSlots{}, 0, err
			}
		}
		part = h.drawSample(r, try.effect)
	}
	include := metav1.IncludeNone
	if query.findOwnerless {
		include = metav1.IncludeMetadata
	}

	pool, err = try.via.listPool(ctx, part, query.version, include)
	nodes, countErr := count.wait()
	if err != nil {
		return poolSlots{}, 0, err
	}
	if countErr != nil {
		return poolSlots{}, 0, countErr
	}
	if pool.isSample() && pool.goesBeyond(r.Config.NoSchedule.Of(nodes)) {
		pool, err = try.via.listPool(ctx, wholePool(r.Pool), pool.version, include)
	}
	return pool, nodes, err
}
