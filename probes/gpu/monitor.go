package gpu

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/intercept"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/nvidia"
)

const (
	// nodeReadTimeout is how long the first poll waits for the Node to be read,
	// since the Node may have a label by which the GPU Operator pauses polls.
	nodeReadTimeout = 10 * time.Second

	// busyRefreshInterval is the time between two refreshes while a poll runs, or
	// waits to start. It is also the shortest timeout that can be enforced.
	busyRefreshInterval = time.Second
)

// A monitor holds all that the GPU checks know about the bus and from NVML. It
// runs one poll at a time, and never makes a check wait for it.
type monitor struct {
	// mu guards all the other fields, and the polls that they point to.
	mu sync.Mutex
	// checks has the Env of each check. The monitor itself uses the first.
	checks []check.Env
	// timer calls refresh when no probe does.
	timer *time.Timer
	// startedAt is the time of the first refresh. All times are on the boot clock.
	startedAt time.Duration

	// scanner reads the PCI bus.
	scanner nvidia.Scanner
	// bus is the result of the last scan.
	bus nvidia.Bus
	// busErr is why the last scan failed, or nil.
	busErr error
	// scannedAt is the time of the last scan, or 0.
	scannedAt time.Duration
	// busChangedAt is when a GPU was last seen to come, go or change its driver, or 0.
	busChangedAt time.Duration

	// pollTarget names the library and the GPUs that the polls are for, and their
	// timeout. When it changes, earlier polls are discarded.
	pollTarget string
	// running is the poll whose process has not ended yet, or nil.
	running *poll
	// last is the latest poll that has ended and was not discarded, or nil.
	last *poll
	// schedule says when the next poll is due.
	schedule schedule
	// suspended is true while a GPU is being reset. Neither the bus nor NVML is read then.
	suspended bool
	// resetEndedAt is when the latest reset ended, or 0 once that no longer matters.
	resetEndedAt time.Duration

	// uuids has the last known UUID at each address, so that a lost GPU can be named.
	uuids map[string]string
	// snapshot is what the checks judge.
	snapshot *snapshot
	// inputs is what the snapshot was built from.
	inputs snapshotInputs
}

// register adds a check to those that are woken for each new snapshot.
func (m *monitor) register(env check.Env) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.checks = append(m.checks, env)
}

// pollSoon makes sure that the next poll comes within the shortest regular interval.
func (m *monitor) pollSoon() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.schedule.shortenDelay()
}

// refresh scans the bus and starts or kills a poll, as far as each is due, and
// returns the latest snapshot. It is called by every probe, by the timer, and at
// the end of a poll.
func (m *monitor) refresh(ctx context.Context) *snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	env := m.checks[0]
	now := env.Now()
	settings := env.Settings()
	library := settings.GPU.Library
	timeout := nvmlTimeout(settings)
	if m.startedAt == 0 {
		m.startedAt = now
		m.uuids = map[string]string{}
	}

	// A new line in the kernel log can call for a scan and a poll at once.
	replayingLog := errors.Is(env.Log.Err(), kmsg.ErrReplaying)
	triggered := false
	if !replayingLog {
		triggered = m.schedule.triggerFromLog(env.Log, settings.GPU, now)
	}
	if triggered || m.scanIsDue(now) {
		m.scanBus(env.Root, now)
	}

	// Discard what NVML has said if it must be left alone, or if the GPUs have changed.
	inputs := snapshotInputs{
		bus:           fmt.Sprint(m.bus),
		busErr:        fmt.Sprint(m.busErr),
		pollTarget:    fmt.Sprint(library, m.bus.ForNVML, timeout),
		operatorPause: findOperatorPause(env.Label),
		nvmlDisabled:  !m.anyCheckNeedsNVML(settings),
		suspended:     m.suspended,
	}
	mayHaveGPUs := len(m.bus.ForNVML) > 0 || library != ""
	wantPolls := mayHaveGPUs && m.busErr == nil && inputs.operatorPause == "" && !inputs.nvmlDisabled && !m.suspended
	if !wantPolls || inputs.pollTarget != m.pollTarget {
		m.discardPolls()
		m.pollTarget = inputs.pollTarget
	}

	// Start a poll if one is due, and enforce the timeouts of the one that runs.
	_, nodeErr := env.Conditions()
	waitingForNode := errors.Is(nodeErr, check.ErrNotRead) && now-m.startedAt < nodeReadTimeout
	startingUp := replayingLog || waitingForNode
	if wantPolls && !startingUp && m.pollIsDue(now) {
		m.startPoll(ctx, env, now)
	}
	if m.running != nil {
		inputs.running = m.running.enforceTimeouts(now, timeout)
	}

	inputs.last = m.last
	m.updateSnapshot(inputs, library, timeout)

	// With no GPU, or with NVML disabled, the probes' own calls are frequent enough.
	noGPUs := !mayHaveGPUs && m.busErr == nil
	if inputs.nvmlDisabled || noGPUs {
		return m.snapshot
	}
	delay := scanInterval
	if m.running != nil || startingUp {
		delay = busyRefreshInterval
	} else if wantPolls {
		untilPoll := m.schedule.nextPollAt() - now
		delay = min(scanInterval, untilPoll)
	}
	m.refreshAfter(ctx, delay)
	return m.snapshot
}

// anyCheckNeedsNVML reports whether a check other than gpu.xid is enabled. An
// operator who turns off all of those wants NVML to be left alone.
func (m *monitor) anyCheckNeedsNVML(settings *check.Settings) bool {
	for _, env := range m.checks {
		if env.Name != xidCheckName && !settings.Disabled[env.Name] {
			return true
		}
	}
	return false
}

// nvmlTimeout returns how long NVML may be silent before it counts as hung.
func nvmlTimeout(settings *check.Settings) time.Duration {
	timeout := settings.Limits[driverCheckName]["timeout"].Duration
	return max(timeout, busyRefreshInterval)
}

// updateSnapshot builds a new snapshot and wakes the checks, if the inputs have changed.
func (m *monitor) updateSnapshot(inputs snapshotInputs, library string, timeout time.Duration) {
	if m.snapshot != nil && inputs == m.inputs {
		return
	}
	m.inputs = inputs
	m.snapshot = m.buildSnapshot(inputs, library, timeout)
	if m.snapshot.rebinding {
		m.schedule.shortenDelay()
	}
	m.wakeChecks()
}

// wakeChecks has each check probe again, which also calls refresh.
func (m *monitor) wakeChecks() {
	for _, env := range m.checks {
		env.Wake()
	}
}

// refreshAfter sets the timer, in place of any earlier setting.
func (m *monitor) refreshAfter(ctx context.Context, delay time.Duration) {
	if m.timer != nil {
		m.timer.Reset(delay)
		return
	}
	m.timer = time.AfterFunc(delay, func() {
		if ctx.Err() == nil {
			m.refresh(ctx)
		}
	})
}

func (m *monitor) pollIsDue(now time.Duration) bool {
	return m.running == nil && now >= m.schedule.nextPollAt()
}

// discardPolls drops what NVML has said, and kills the poll that is running.
func (m *monitor) discardPolls() {
	m.last = nil
	m.schedule.reset()
	if m.running != nil {
		m.running.discarded = true
		m.running.kill()
	}
}

// startPoll queries NVML in a goroutine of its own.
func (m *monitor) startPoll(ctx context.Context, env check.Env, now time.Duration) {
	request := nvidia.Request{
		Root:    env.Root,
		Library: env.Settings().GPU.Library,
		OnBus:   m.bus.ForNVML,
	}
	if m.last != nil {
		request.FirstGPU = m.last.firstGPUOfNextPoll()
	}
	m.schedule.onPollStarted(now)
	queryCtx, kill := context.WithCancel(ctx)
	p := &poll{
		start:          pollStart{at: now, logPosition: m.schedule.logPosition},
		firstGPU:       request.FirstGPU,
		kill:           kill,
		ended:          make(chan struct{}),
		lastProgressAt: now,
	}
	m.running = p

	go func() {
		defer close(p.ended)
		defer kill()
		answer, err := nvidia.Query(queryCtx, request, func(partial nvidia.Answer) {
			m.onPollProgress(env, p, partial)
		})
		if ctx.Err() != nil {
			return
		}
		m.onPollEnded(env, p, answer, err)
		m.refresh(ctx)
	}()
}

// onPollProgress records the answer so far of a running poll.
func (m *monitor) onPollProgress(env check.Env, p *poll, partial nvidia.Answer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p.answer = partial
	p.lastProgressAt = env.Now()
}

// onPollEnded records the result of a poll whose process is gone, and schedules the next.
func (m *monitor) onPollEnded(env check.Env, p *poll, answer nvidia.Answer, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p.answer = answer
	p.err = err
	if err == nil {
		// The answer was complete before any kill took effect.
		p.hung = false
	}
	if errors.Is(err, intercept.ErrNoAnswer) {
		// A replay does not wait for a poll that hung when it was captured.
		p.hung = true
	}
	m.running = nil
	if p.discarded {
		return
	}

	m.last = p
	busHasGPUs := len(m.bus.ForNVML) > 0
	m.schedule.onPollEnded(p, env.Now(), busHasGPUs)
	if !m.isSoonAfterReset(p) {
		m.resetEndedAt = 0
	} else if !p.hung {
		m.schedule.limitDelay(afterResetPollInterval)
	}

	// A GPU that went to another driver during the poll must not count as
	// missing, so the bus is scanned again if NVML counts too few.
	now := env.Now()
	tooFew := len(answer.GPUs)+len(answer.Excluded) < len(m.bus.ForNVML)
	if tooFew || m.scanIsDue(now) {
		m.scanBus(env.Root, now)
	}
}
