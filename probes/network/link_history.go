package network

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/netdev"
	"github.com/taintd/taintd/probes"
)

// A linkHistory is what this process has seen of one link's counts.
type linkHistory struct {
	// last is the latest reading.
	last netdev.Link
	// balanceWhenUp is the highest carrierBalance so far, which is that of the link with a carrier.
	balanceWhenUp int64
	// losses are the losses of the carrier that no command has caused.
	losses []probes.Event
	// dismissed is the position up to which losses do not count, since the link was then down by command.
	dismissed uint64
}

// record takes in a reading. The losses from before the first one are old, and do not count.
// Nor do those of a link that was stopped meanwhile.
func (h *linkHistory) record(link netdev.Link, wasStopped bool, now time.Duration) {
	if !wasStopped && link.Downs > h.last.Downs {
		h.addLosses(link.Downs-h.last.Downs, now)
	}
	h.balanceWhenUp = max(h.balanceWhenUp, carrierBalance(link))
	if !link.Enabled && (h.last.Enabled || h.dismissed == 0) {
		h.dismissed = linkPosition(now)
	}
	h.last = link
}

// hasComeUp reports whether the link really has a carrier. For up to a second after a
// quick restart, the kernel still says that it is up. Its counts do not lag.
func (h *linkHistory) hasComeUp() bool {
	return h.last.Carrier && carrierBalance(h.last) == h.balanceWhenUp
}

// carrierBalance returns how much more often the carrier has come than gone. That is one
// higher with a carrier than without. Whether it is then 0 or 1 depends on the driver.
func carrierBalance(link netdev.Link) int64 {
	return int64(link.Ups) - int64(link.Downs)
}

func (h *linkHistory) addLosses(count uint64, now time.Duration) {
	h.losses = kmsg.Append(h.losses, probes.Event{
		At:       now,
		Position: linkPosition(now),
		Count:    int64(min(count, math.MaxInt32)),
	})
}

// linkPosition returns the position of a loss. That must only grow, and a new driver
// starts its count again, so it is the time.
func linkPosition(at time.Duration) uint64 {
	return uint64(at.Microseconds())
}

func (h *linkHistory) flapEvidence(env check.Env) probes.Evidence {
	return probes.Evidence{
		Source:   "flaps",
		Reason:   "LinkFlapping",
		Message:  fmt.Sprintf("%s keeps losing its carrier; check the cable, the transceiver and the switch's port", h.last.Name),
		Events:   slices.Clone(h.losses),
		Warning:  env.Limit("flaps").Count,
		Window:   env.Limit("window").Duration,
		Repaired: h.dismissed,
	}
}
