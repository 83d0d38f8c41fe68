package gpu

import (
	"slices"
	"time"

	"github.com/taintd/taintd/internal/host/nvidia"
)

// deadline ends a poll of which no GPU has answered. It is long, because without
// persistence mode NVML may initialise every GPU before it says anything.
const deadline = 2 * time.Minute

// A stamp is when a poll began, on the boot clock and in the kernel log.
type stamp struct {
	at       time.Duration
	position uint64
}

// A poll is one run of the NVML process.
type poll struct {
	stamp
	first int
	kill  func()

	answer  nvidia.Answer
	err     error
	heardAt time.Duration
	// hung is set once it has been killed for its silence, and outdated once
	// its answer is no longer wanted.
	hung, outdated bool
}

func (p *poll) answered() (n int) {
	for _, gpu := range p.answer.GPUs {
		n += oneIf(gpu != nil)
	}
	return n
}

// watch enforces the deadlines of a running poll. A process stuck in the driver
// may outlive its kill, and then what it said before becomes stale.
func (p *poll) watch(now, timeout time.Duration) (answered int, silent, stale bool) {
	quiet := now - p.heardAt
	silent, stale = quiet >= timeout, quiet >= max(deadline, 2*timeout)
	// The GPUs that answer are not kept waiting long for their next poll.
	if stale || (silent && p.answered() > 0) {
		p.hung = true
		p.kill()
	}
	if now-p.at >= tick && !p.outdated {
		answered = p.answered()
	}
	return answered, silent, stale || (silent && p.outdated)
}

// nextFirst puts last the GPU at which this poll crashed or stuck, so that it
// cannot hide the others from the next.
func (p *poll) nextFirst() int {
	gpus := p.answer.GPUs
	if len(gpus) == 0 {
		return p.first
	}
	first := p.first % len(gpus)
	return (first + slices.Index(slices.Concat(gpus[first:], gpus[:first]), nil) + 1) % len(gpus)
}
