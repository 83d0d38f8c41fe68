package gpu

import (
	"slices"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/nvidia"
)

const (
	pollEvery = 30 * time.Second
	// Without persistence mode each poll initialises the GPUs again, for seconds.
	gentlePoll = 5 * time.Minute
	// A driver that is not there yet is asked for after firstRetry, and then
	// half as often each time.
	firstRetry = 2 * time.Second
	// emptyPoll is for a host with gpu.library set, and no GPU.
	emptyPoll = time.Hour
)

// pace decides when the next poll is due.
type pace struct {
	began, ended time.Duration
	// wait follows the end of the last poll. period is the wait of a healthy host.
	wait, period, retry time.Duration
	// hung keeps the whole wait, so that a stuck GPU is free to be reset.
	hung bool

	// read is the position up to which the kernel log has been listened to.
	read     uint64
	prompted bool
	// promptedAt has when each kind of line last prompted a poll.
	promptedAt map[line]time.Duration
}

func (p *pace) next() time.Duration {
	if p.prompted && !p.hung {
		return p.began + tick
	}
	return p.ended + p.wait
}

func (p *pace) restart() { p.wait, p.retry, p.hung = 0, 0, false }

func (p *pace) hurry() { p.wait = min(p.wait, pollEvery) }

// begin returns the position in the kernel log that the poll comes after.
func (p *pace) begin(now time.Duration) uint64 {
	p.began, p.prompted = now, false
	return p.read
}

func (p *pace) end(done *poll, now time.Duration, onBus bool) {
	switch gpus := done.answer.GPUs; {
	case slices.ContainsFunc(gpus, func(g *nvidia.GPU) bool { return g != nil && g.Code == 0 && !g.Persistent }):
		p.period = gentlePoll
	case !onBus && len(gpus) == 0:
		p.period = emptyPoll
	default:
		p.period = pollEvery
	}
	p.ended, p.wait, p.hung = now, p.period, done.hung
	if done.hung || (done.err == nil && len(done.answer.GPUs) > 0) {
		p.retry = 0
		return
	}
	p.retry = min(max(2*p.retry, firstRetry), p.period)
	p.wait = p.retry
}

// listen reports whether new lines in the kernel log call for a poll at once.
// Each kind of line does so once in a period at most, since an application can
// cause Xids without end.
func (p *pace) listen(log *kmsg.Log, settings check.GPUSettings, now time.Duration) (prompted bool) {
	since := p.read
	if p.read = log.Position(); p.read == since {
		return false
	}
	for _, t := range log.Tallies(kindPrefix) {
		l := parseLine(t)
		if t.Last <= since || l.kind == kindUUID || l.kind == kindDetail {
			continue
		}
		if p.began == 0 { // the first poll is about to start anyway
			return true
		}
		period := pollEvery
		if l.isError() && l.rule(settings).Class == check.XidIgnore {
			period, l.address = max(period, p.period), ""
			if !l.listed() {
				l.code = 0
			}
		}
		if at, before := p.promptedAt[l]; !before || now-at >= period {
			if p.promptedAt == nil {
				p.promptedAt = map[line]time.Duration{}
			}
			p.promptedAt[l], p.prompted, prompted = now, true, true
		}
	}
	return prompted
}
