package fleet

// This file has the end of the chaos test, and what must hold then.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

// calmDown ends the mishaps, and leaves each Node but those of the dead claimants with one agent and a definite script.
func (c *chaos) calmDown() {
	c.drop()
	for _, a := range c.released {
		a.Kill()
	}
	rig.Await(c.t, "requests still held", 0, func() int { return c.havoc.held() + c.releasedHavoc.held() })
	rig.Must(c.t, bounded.Call(bounded.Timeout, c.returningFaults.Wait))
	for _, twin := range c.twins {
		twin.Kill()
	}
	for _, h := range c.hosts {
		for _, check := range []string{fleet.Memory, fleet.GPU} {
			if h.Status(check) == probes.Unknown {
				h.Set(check, probes.OK)
			}
		}
		// The release cannot be given a quicker pace. Only a new start spares the test
		// the 75 s after which it looks for the slot of a request that got no answer.
		if c.released[h.Name] != nil {
			c.startReleased(h, func(rig.Request, func()) rig.Fate { return rig.Fate{} })
		}
	}
	c.revive(1)
}

// crowdDeadClaimantsPools makes enough of their Nodes sick to want every slot, also one that was claimed.
func (c *chaos) crowdDeadClaimantsPools() {
	for name := range c.deadClaimants {
		others := slices.DeleteFunc(slices.Clone(c.poolOf(c.indexOf(name))), func(h *fleet.Host) bool { return !c.runsThisVersion(h) })
		for _, h := range others[:chaosNoSchedule] {
			h.Set(fleet.Memory, max(h.Status(fleet.Memory), probes.Critical))
		}
	}
}

// unsettled returns the first thing that is not as it should be at the end, or "". No
// slot is held for nothing, none is free while a Node waits, and the worst faults have them.
func (c *chaos) unsettled() string {
	for pool := range slices.Chunk(c.hosts, chaosPoolSize) {
		var waiters, holders []*fleet.Host
		for _, h := range pool {
			if wrong := c.wrongSlot(h); wrong != "" {
				return h.Name + " " + wrong
			}
			if c.noScheduleSlot(h.Name) != nil {
				holders = append(holders, h)
			} else if h.Rank() != policy.NoRank && !c.deadClaimants[h.Name] {
				waiters = append(waiters, h)
			}
		}
		for _, waiter := range waiters {
			if len(holders) < chaosNoSchedule {
				return waiter.Name + " waits while a slot is free"
			}
			// A released agent neither claims nor gives way.
			for _, holder := range holders {
				if c.runsThisVersion(waiter) && c.runsThisVersion(holder) && holder.Rank() < waiter.Rank() {
					return waiter.Name + " waits while the lesser fault of " + holder.Name + " has a slot"
				}
			}
		}
	}
	return ""
}

// wrongSlot says how a Node's slots differ from its taints or from its script, or returns "".
func (c *chaos) wrongSlot(h *fleet.Host) string {
	if c.deadClaimants[h.Name] {
		return ""
	}
	var effects []string
	for _, slot := range c.Slots() {
		if slot.Node != h.Name {
			continue
		}
		effects = append(effects, string(slot.Effect))
		if h.Rank() == policy.NoRank {
			return "has a slot and no fault"
		}
		if slot.Effect == budget.NoSchedule && c.runsThisVersion(h) && slot.Rank != h.Rank() {
			return "has a slot that does not show its rank"
		}
	}
	taints := slices.DeleteFunc(strings.Fields(c.Effects(h.Name)), func(effect string) bool { return effect == preferred })
	if !slices.Equal(effects, taints) {
		return fmt.Sprintf("has the slots %v and the taints %v", effects, taints)
	}
	return ""
}
