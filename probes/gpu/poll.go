package gpu

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/nvidia"
)

const (
	pollEvery = 30 * time.Second
	// Without persistence mode each query initialises the GPUs again, for seconds.
	gentlePoll = 5 * time.Minute
	// A query that takes slowAfter is unknown, and one that takes hungAfter a fault.
	slowAfter = 30 * time.Second
	hungAfter = 2 * time.Minute
)

// poller runs one NVML query at a time, and never makes its caller wait.
type poller struct {
	env   check.Env
	query func(ctx context.Context, library string) (nvidia.Answer, error)

	mu      sync.Mutex
	running bool
	due     time.Duration
	// about is the library and the bus that the result is for.
	about  string
	result result
}

type result struct {
	done   bool
	answer nvidia.Answer
	err    error
	// silentSince is the start of the first query that has not been answered, or 0.
	silentSince time.Duration
}

func (p *poller) latest(ctx context.Context, library, about string) result {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.env.Now()
	if about != p.about {
		p.about, p.due, p.result.done = about, 0, false
	}
	if !p.running && now >= p.due {
		p.running = true
		go p.poll(ctx, library, about)
	}
	if p.running && p.result.silentSince == 0 {
		p.result.silentSince = now
	}
	return p.result
}

// forget drops the result, which a new driver or a missing library outdates.
func (p *poller) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.about, p.result = "", result{}
}

func (p *poller) poll(ctx context.Context, library, about string) {
	ctx, cancel := context.WithTimeout(ctx, hungAfter)
	defer cancel()
	answer, err := p.query(ctx, library)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = false
	if about != p.about || (err != nil && ctx.Err() != nil) {
		return
	}
	p.result = result{done: true, answer: answer, err: err}
	p.due = p.env.Now() + pollEvery
	if slices.ContainsFunc(answer.GPUs, func(g nvidia.GPU) bool { return g.Code == 0 && !g.Persistent }) {
		p.due = p.env.Now() + gentlePoll
	}
}
