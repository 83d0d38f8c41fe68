package gpu

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/nvidia"
)

const (
	// The GPU Operator sets this label while it replaces the driver.
	upgradeLabel, upgradeValue = "nvidia.com/gpu.deploy.client", "paused-for-driver-upgrade"
	// labelWait bounds the first poll's wait for the Node, which may have that label.
	labelWait = 10 * time.Second

	scanEvery, scanEmptyEvery = 5 * time.Second, 30 * time.Second
	// tick is the least time between two polls, and how often a slow one is looked at.
	tick = time.Second
	// settleFor is how long a GPU may take from one driver to the next.
	settleFor = 20 * time.Second
)

// A monitor is all that the GPU checks know of the bus and of NVML. It runs one
// poll at a time, and never makes a check wait for it.
type monitor struct {
	mu sync.Mutex
	// members are the checks. The first lends its Env to the monitor.
	members []check.Env
	timer   *time.Timer
	born    time.Duration

	scanner   nvidia.Scanner
	bus       nvidia.Bus
	busErr    error
	scannedAt time.Duration
	// movedAt is when a GPU was last seen to come, go or change its driver, or 0.
	movedAt time.Duration

	// about is the library and the bus that the polls are for.
	about         string
	running, last *poll
	pace          pace

	// uuids outlast the GPUs' answers, so that a lost one can be named.
	uuids map[string]string
	view  *view
	seen  circumstances
}

// circumstances are what a view is made of. It is made anew when they change.
type circumstances struct {
	bus, busErr, about string
	paused, disabled   bool
	last               *poll
	// These are of a running poll that is taking long.
	answered      int
	silent, stale bool
}

func (m *monitor) join(env check.Env) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.members = append(m.members, env)
}

// look does what is due, and returns the present view, which is never changed.
func (m *monitor) look(ctx context.Context) *view {
	m.mu.Lock()
	defer m.mu.Unlock()
	env := m.members[0]
	now, settings := env.Now(), env.Settings()
	if m.born == 0 {
		m.born, m.uuids = now, map[string]string{}
	}

	replaying := errors.Is(env.Log.Err(), kmsg.ErrReplaying)
	prompted := !replaying && m.pace.listen(env.Log, settings.GPU, now)
	m.scan(env.Root, now, prompted)
	c := circumstances{
		bus: fmt.Sprint(m.bus), busErr: fmt.Sprint(m.busErr), about: fmt.Sprint(settings.GPU.Library, m.bus.Ours),
		paused: env.Label(upgradeLabel) == upgradeValue,
		// Whoever turns off every check that needs NVML wants it left alone.
		disabled: !slices.ContainsFunc(m.members, func(e check.Env) bool { return e.Name != xidCheck && !settings.Disabled[e.Name] }),
	}
	hasGPUs := len(m.bus.Ours) > 0 || settings.GPU.Library != ""
	wanted := hasGPUs && m.busErr == nil && !c.paused && !c.disabled
	if !wanted || c.about != m.about {
		m.forget(c.about)
	}

	_, nodeErr := env.Conditions()
	early := replaying || (errors.Is(nodeErr, check.ErrNotRead) && now-m.born < labelWait)
	if m.running == nil && wanted && !early && now >= m.pace.next() {
		m.start(ctx, env, now)
	}
	timeout := max(settings.Limits[driverCheck]["timeout"].Duration, tick)
	if m.running != nil {
		c.answered, c.silent, c.stale = m.running.watch(now, timeout)
	}
	if c.last = m.last; m.view == nil || c != m.seen {
		m.seen, m.view = c, m.newView(c, settings.GPU.Library, timeout)
		if m.view.settling {
			m.pace.hurry()
		}
		for _, member := range m.members {
			member.Wake()
		}
	}

	switch {
	case c.disabled || (!hasGPUs && m.busErr == nil):
	case m.running != nil || early:
		m.lookAgain(ctx, tick)
	case wanted:
		m.lookAgain(ctx, min(scanEvery, m.pace.next()-now))
	default:
		m.lookAgain(ctx, scanEvery)
	}
	return m.view
}

func (m *monitor) lookAgain(ctx context.Context, after time.Duration) {
	if m.timer != nil {
		m.timer.Reset(after)
		return
	}
	m.timer = time.AfterFunc(after, func() {
		if ctx.Err() == nil {
			m.look(ctx)
		}
	})
}

func (m *monitor) scan(root string, now time.Duration, atOnce bool) {
	period := scanEvery
	if m.busErr == nil && len(m.bus.Ours)+len(m.bus.Others) == 0 {
		period = scanEmptyEvery
	}
	// A poll is judged against the bus as it was at its start.
	polling := m.running == nil && len(m.bus.Ours) > 0 && now >= m.pace.next() && m.last != nil
	if m.scannedAt == 0 || now-m.scannedAt >= period || atOnce || polling {
		before := fmt.Sprint(m.bus)
		if m.bus, m.busErr = m.scanner.Read(root); m.scannedAt != 0 && fmt.Sprint(m.bus) != before {
			m.movedAt = now
		}
		m.scannedAt = now
	}
}

// forget drops what NVML has said, and ends its process.
func (m *monitor) forget(about string) {
	m.about, m.last = about, nil
	m.pace.restart()
	if m.running != nil {
		m.running.outdated = true
		m.running.kill()
	}
}

func (m *monitor) start(ctx context.Context, env check.Env, now time.Duration) {
	request := nvidia.Request{Root: env.Root, Library: env.Settings().GPU.Library}
	if m.last != nil {
		request.First = m.last.nextFirst()
	}
	queryCtx, kill := context.WithCancel(ctx)
	p := &poll{stamp: stamp{at: now, position: m.pace.begin(now)}, first: request.First, heardAt: now, kill: kill}
	m.running = p
	go func() {
		defer kill()
		answer, err := nvidia.Query(queryCtx, request, func(sofar nvidia.Answer) {
			m.mu.Lock()
			defer m.mu.Unlock()
			p.answer, p.heardAt = sofar, env.Now()
		})
		if ctx.Err() != nil {
			return
		}
		m.mu.Lock()
		p.answer, p.err, p.hung = answer, err, p.hung && err != nil
		if m.running = nil; !p.outdated {
			m.last = p
			m.pace.end(p, env.Now(), len(m.bus.Ours) > 0)
			// A GPU that left during the poll is not missing.
			m.scan(env.Root, env.Now(), len(answer.GPUs) < len(m.bus.Ours))
		}
		m.mu.Unlock()
		m.look(ctx)
	}()
}

// confirm has a fault measured again soon. A check's delay must not pass on one reading.
func (m *monitor) confirm() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pace.hurry()
}
