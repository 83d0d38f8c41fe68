package budget

import (
	"context"
	"time"
)

// A poolSize is a count of the Nodes in a pool.
type poolSize struct {
	pool  Pool
	nodes int
	// countedAt is zero before the first count.
	countedAt time.Time
}

// lastKnownLimit returns the limit of an effect by the last count of the Nodes,
// which may be out of date. It is 0 for a share of a pool that has not been counted.
func (h *Holder) lastKnownLimit(r Request, effect Effect) int {
	limit := r.Config.Limit(effect)
	counted := !h.size.countedAt.IsZero() && h.size.pool == r.Pool
	if limit.Share && !counted {
		return 0
	}
	return limit.Of(h.size.nodes)
}

// countCluster counts all Nodes. Where there is no pool label, that is the size of the pool too.
// To count a pool by its label costs the server too much to do it at every start.
func (h *Holder) countCluster(ctx context.Context, r Request) error {
	nodes, err := h.api.countNodes(ctx, allNodes)
	if err != nil {
		return err
	}
	h.clusterNodes = nodes
	if r.Pool == allNodes {
		h.size = poolSize{pool: allNodes, nodes: nodes, countedAt: h.clock.Now()}
	}
	return nil
}

// ClusterNodes returns how many Nodes the cluster had at the start, or 0 if they have not been counted.
func (h *Holder) ClusterNodes() int {
	return h.clusterNodes
}

// A nodeCount is a count of a pool's Nodes that runs beside other requests.
type nodeCount struct {
	holder *Holder
	pool   Pool
	// done is nil if no request was needed. It is closed once nodes and err are set.
	done  chan struct{}
	nodes int
	err   error
}

// startNodeCount starts to count the pool's Nodes. It makes no request if no
// limit is a share, or if the last count was made after the given time.
func (h *Holder) startNodeCount(ctx context.Context, via api, r Request, after time.Time) *nodeCount {
	count := &nodeCount{holder: h, pool: r.Pool}
	needed := r.Config.NoSchedule.Share || r.Config.NoExecute.Share || (h.ofRepair && r.Config.Repair.Share)
	fresh := h.size.pool == r.Pool && h.size.countedAt.After(after)
	if !needed || fresh {
		return count
	}
	count.done = make(chan struct{})
	go func() {
		defer close(count.done)
		count.nodes, count.err = via.countNodes(ctx, r.Pool)
	}()
	return count
}

// wait returns the number of Nodes, and has the Holder remember it.
func (count *nodeCount) wait() (int, error) {
	h := count.holder
	if count.done == nil {
		return h.size.nodes, nil
	}
	<-count.done
	if count.err != nil {
		return 0, count.err
	}
	h.size = poolSize{pool: count.pool, nodes: count.nodes, countedAt: h.clock.Now()}
	return count.nodes, nil
}
