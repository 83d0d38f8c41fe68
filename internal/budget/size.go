package budget

import (
	"context"
	"sync"
	"time"
)

type poolSize struct {
	pool  Pool
	nodes int
	at    time.Time
}

// knownLimit makes no request, and so may be out of date.
func (h *Holder) knownLimit(c Claim, effect Effect) (int, bool) {
	limit := c.Config.Limit(effect)
	if limit.Share && (h.size.at.IsZero() || h.size.pool != c.Pool) {
		return 0, false
	}
	return limit.Of(h.size.nodes), true
}

// count starts to count the pool's Nodes, beside whatever is done next. It does
// so only if a share needs it, and the last count is from before the given time.
func (h *Holder) count(ctx context.Context, via api, c Claim, after time.Time) (wait func() (nodes int, err error)) {
	if (!c.Config.NoSchedule.Share && !c.Config.NoExecute.Share) || (h.size.pool == c.Pool && h.size.at.After(after)) {
		return func() (int, error) { return h.size.nodes, nil }
	}
	request := sync.OnceValues(func() (int, error) { return via.size(ctx, c.Pool) })
	go func() { _, _ = request() }()
	return func() (int, error) {
		nodes, err := request()
		if err == nil {
			h.size = poolSize{c.Pool, nodes, time.Now()}
		}
		return nodes, err
	}
}
