package budget

import (
	"crypto/sha256"
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"time"
)

// A Pool is the Nodes that share a budget, as a label selector: "" for all of
// them, "label=value", or "!label" for those that lack the label.
type Pool string

const allNodes Pool = ""

// Pool returns the pool of a Node with these labels.
func (c Config) Pool(labels map[string]string) Pool {
	if c.PoolLabel == "" {
		return allNodes
	}
	if value, ok := labels[c.PoolLabel]; ok {
		return Pool(c.PoolLabel + "=" + value)
	}
	return Pool("!" + c.PoolLabel)
}

// Name returns the pool as it is shown to an operator.
func (p Pool) Name() string {
	if p == allNodes {
		return "(all)"
	}
	return string(p)
}

// hash stands for the pool in names and label values, where a selector is not allowed.
func (p Pool) hash() string {
	sum := sha256.Sum256([]byte(p))
	return hex.EncodeToString(sum[:6])
}

// poolSlots are the slots of one pool, as one list showed them.
type poolSlots struct {
	view
	// version is what a further list asks for, so as to be no older than this one.
	version string
	// holders has the Node of each slot, by the slot's name.
	holders map[string]string
	// claims are by the name of the slot that they ask for, which need not exist.
	claims map[string]listedClaim
	// hasPause is true if the fleet's pause exists. It may have expired.
	hasPause bool
	// ownerless names the slots that no Node owns. It is filled only on request.
	ownerless []string
}

type listedClaim struct {
	node string
	age  time.Duration
	// served is true if the Node that claims has a NoSchedule slot by now.
	served bool
}

// isLive reports whether a claim is to be obeyed. A claim that is too old may be that of a dead agent.
func (c listedClaim) isLive(life time.Duration) bool {
	return c.node != "" && c.age < life && !c.served
}

func parsePool(part view, list *table) poolSlots {
	p := poolSlots{
		view:    part,
		version: list.Metadata.ResourceVersion,
		holders: make(map[string]string, len(list.Rows)),
		claims:  map[string]listedClaim{},
	}
	var claims []tableRow
	served := map[string]bool{}
	for _, row := range list.Rows {
		switch name := row.name(); {
		case name == FleetPauseName:
			p.hasPause = true
		case strings.HasPrefix(name, claimPrefix):
			claims = append(claims, row)
		case part.hides(name):
			// The slot has no sectionLabel. Its index counts as held already.
		default:
			p.holders[name] = row.holder()
			if strings.HasPrefix(name, namePrefix(NoSchedule)) {
				served[row.holder()] = true
			}
			if row.isOwnerless() {
				p.ownerless = append(p.ownerless, name)
			}
		}
	}
	for _, row := range claims {
		p.claims[slotOfClaim(row.name())] = listedClaim{node: row.holder(), age: row.age(), served: served[row.holder()]}
	}
	return p
}

// isHeld reports whether a slot is held, or counts as held because it is hidden.
func (p poolSlots) isHeld(slot string) bool {
	_, held := p.holders[slot]
	return held || p.hides(slot)
}

// hasSlotOf reports whether a Node holds a slot for an effect.
func (p poolSlots) hasSlotOf(node string, effect Effect) bool {
	for name, holder := range p.holders {
		if holder == node && strings.HasPrefix(name, namePrefix(effect)) {
			return true
		}
	}
	return false
}

// hasLiveClaimOfOthers reports whether another Node has a live claim.
func (p poolSlots) hasLiveClaimOfOthers(self string, life time.Duration) bool {
	for _, claim := range p.claims {
		if claim.isLive(life) && claim.node != self {
			return true
		}
	}
	return false
}

// reserveClaimed counts each free slot that another Node has a live claim on as
// held by that Node. So a slot that was given up goes to the Node that asked for it.
func (p poolSlots) reserveClaimed(self string, life time.Duration) {
	for slot, claim := range p.claims {
		if claim.isLive(life) && claim.node != self && !p.isHeld(slot) {
			p.holders[slot] = claim.node
		}
	}
}

// count returns how many slots are held for an effect. For a sample, that is the most there can be.
func (p poolSlots) count(effect Effect) int {
	prefix := namePrefix(effect)
	held := 0
	if effect == NoSchedule {
		held = p.hiddenSlots()
	}
	for name := range p.holders {
		if strings.HasPrefix(name, prefix) {
			held++
		}
	}
	return held
}

// size returns how many slots count as held, of any effect.
func (p poolSlots) size() int {
	return len(p.holders) + p.hiddenSlots()
}

// freeIndex returns a free index below limit, which must be more than the slots
// held. The index is random: if every Node took the lowest, only one would win
// each round of a storm.
func (p poolSlots) freeIndex(effect Effect, limit int) int {
	for {
		index := rand.N(limit)
		if !p.isHeld(slotName(effect, p.pool, index)) {
			return index
		}
	}
}
