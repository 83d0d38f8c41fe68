package volumes

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/fsworker"
)

// The longer intervals are multiples of the first, so that they cost no wake-up of their own.
const (
	statInterval = time.Second
	// resolveInterval is the pace of resolveMounts, and also of the stats of known
	// directories that the host lacks.
	resolveInterval = 4 * time.Second
	writeInterval   = 10 * time.Second
)

// One fault is a handful of kernel lines, and each line has its directories
// measured at once. In a flood, a directory gets requestBurst more stats straight
// after the first, and then one in each requestInterval.
const (
	requestBurst    = 20
	requestInterval = 250 * time.Millisecond
)

func newRequestLimiter() *rate.Limiter {
	return rate.NewLimiter(rate.Every(requestInterval), 1+requestBurst)
}

// untilRequestAllowed returns how long a requested stat has to wait for the limiter.
func (d *watchedDir) untilRequestAllowed(now time.Time) time.Duration {
	missingTokens := 1 - d.requestLimiter.TokensAt(now)
	return time.Duration(missingTokens * float64(requestInterval))
}

// isFlooded reports whether recent requests have used up half of the burst.
func (d *watchedDir) isFlooded() bool {
	return d.requestLimiter.Tokens() <= 1+requestBurst/2
}

// A periodic comes due once in each multiple of its interval since boot.
type periodic struct {
	interval time.Duration
	next     time.Time
}

// advance reports whether the time has come, and if so moves on to the next one.
func (p *periodic) advance(now time.Time) (due bool) {
	if now.Before(p.next) {
		return false
	}
	p.next = now.Add(boot.UntilNextTick(p.interval))
	return true
}

// A schedule says when each kind of periodic work is due next.
type schedule struct {
	// slowNotice is the notification that is repeated while a call is slow.
	slowNotice periodic
	stat       periodic
	resolve    periodic
	write      periodic
}

// runRounds starts the stats, until ctx ends.
func (w *Watcher) runRounds(ctx context.Context) {
	s := schedule{
		slowNotice: periodic{interval: slowCall},
		stat:       periodic{interval: statInterval},
		resolve:    periodic{interval: resolveInterval},
		write:      periodic{interval: writeInterval},
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.wakeRounds:
		case <-timer.C:
		}
		delay := w.runRound(ctx, &s)
		timer.Reset(delay)
	}
}

// runRound sends all the stats that are due to the worker together, and returns
// the delay until the next round.
func (w *Watcher) runRound(ctx context.Context, s *schedule) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	slowNoticeDue := s.slowNotice.advance(now)
	statDue := s.stat.advance(now)
	resolveDue := s.resolve.advance(now)
	writeDue := s.write.advance(now)
	delay := boot.UntilNextTick(statInterval)

	if writeDue {
		w.scheduleWrites()
	}

	var requests []fsworker.Request
	anyCallSlow := false
	for _, d := range w.watched {
		if d.hasSlowCall() {
			anyCallSlow = true
		}
		if statDue {
			d.countDownToWrite()
		}
		if writeDue {
			d.mapperDue = true
		}
		if d.shouldQueryMapper() {
			requests = append(requests, d.startMapperQuery())
		}
		d.endOverdueFailure(ctx)
		if d.stat.pending != nil {
			continue
		}
		// A requested stat takes a token even if a periodic one is due anyway.
		requestAllowed := d.statRequested && d.requestLimiter.AllowN(now, 1)
		expectedToExist := d.presence != absent || d.configured
		periodicDue := resolveDue || (statDue && expectedToExist)
		if requestAllowed || periodicDue {
			requests = append(requests, d.startStat(ctx))
		} else if d.statRequested {
			delay = min(delay, d.untilRequestAllowed(now))
		}
	}
	w.worker.Send(ctx, requests...)

	if resolveDue || (statDue && w.rereadMountsLater) {
		if w.rereadMountsLater {
			w.rereadMounts = true
			w.rereadMountsLater = false
		}
		change.Signal(w.wakeResolver)
	}
	if anyCallSlow {
		delay = min(delay, boot.UntilNextTick(slowCall))
		if slowNoticeDue {
			w.notify()
		}
	}
	return delay
}

// hasSlowCall reports whether a stat or a write is slow, or nearly so. A call that
// began just after one tick is not quite slowCall old at the next.
func (d *watchedDir) hasSlowCall() bool {
	return d.stat.age() > slowCall/2 || d.write.age() > slowCall/2
}
