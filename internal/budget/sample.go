package budget

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// To list a large pool costs the API server more than a write does, and when thousands of
// Nodes fail together those lists would be most of its work. So the NoSchedule slots are
// divided into sections by their index, and a Node can list a sample that hides most of them.
//
// Every index of a hidden section counts as held. A sample therefore never counts too few
// slots, and the limit holds just as with the whole list. It can only miss a free slot.
const (
	// sectionLabel is on a NoSchedule slot, and on the claim for it. A Lease without it is never hidden.
	sectionLabel = "taintd.io/section"
	sectionSize  = 50

	// largePool is the number of NoSchedule slots from which a pool is read in samples.
	largePool = 4 * sectionSize
)

func sectionOf(slot string) int {
	return indexOf(slot) / sectionSize
}

// setSection writes sectionLabel for a slot, or for the claim on it.
func setSection(labels map[string]string, slot string) {
	if strings.HasPrefix(slot, namePrefix(NoSchedule)) {
		labels[sectionLabel] = strconv.Itoa(sectionOf(slot))
	}
}

// A view is the part of a pool that a list shows.
type view struct {
	pool Pool
	// hidden are the sections that are left out. With none, the view is of the whole pool.
	hidden []int
	// effect is the one whose slots a sample shows beside those for NoSchedule.
	effect Effect
}

func wholePool(pool Pool) view {
	return view{pool: pool}
}

// drawSample returns a view of one section at random, and of those in which the Node has
// a slot or a claim. In a pool that is not large, it returns the view of the whole.
func (h *Holder) drawSample(r Request, effect Effect) view {
	limit := h.lastKnownLimit(r, NoSchedule)
	if limit < largePool {
		return wholePool(r.Pool)
	}
	sections := limit / sectionSize
	shown := []int{rand.N(sections)}
	for _, slot := range h.candidates(r, NoSchedule) {
		shown = append(shown, sectionOf(slot.Name))
	}
	for _, claim := range h.claims {
		shown = append(shown, sectionOf(claim.Slot))
	}

	sample := view{pool: r.Pool, effect: effect}
	for section := range sections {
		if !slices.Contains(shown, section) {
			sample.hidden = append(sample.hidden, section)
		}
	}
	return sample
}

func (v view) isSample() bool {
	return len(v.hidden) > 0
}

// hides reports whether a slot is in a section that the view leaves out.
func (v view) hides(slot string) bool {
	return v.isSample() && strings.HasPrefix(slot, namePrefix(NoSchedule)) && slices.Contains(v.hidden, sectionOf(slot))
}

// hiddenSlots returns how many indexes the view leaves out.
func (v view) hiddenSlots() int {
	return len(v.hidden) * sectionSize
}

// narrow adds to a selector what leaves out the hidden sections, and the slots of other effects.
func (v view) narrow(selector string) string {
	if !v.isSample() {
		return selector
	}
	var sections []string
	for _, section := range v.hidden {
		sections = append(sections, strconv.Itoa(section))
	}
	var effects []string
	for _, effect := range []Effect{NoExecute, Repair} {
		if effect != v.effect {
			effects = append(effects, string(effect))
		}
	}
	return selector + "," + noneOf(sectionLabel, sections...) + "," + noneOf(EffectLabel, effects...)
}

// goesBeyond reports whether a list counts a NoSchedule slot whose index is not below the limit.
// That may be a drill's, or one from the time of a higher limit. An index that is free then no longer
// means that there is room, so only the whole list can tell.
func (p poolSlots) goesBeyond(limit int) bool {
	for slot := range p.holders {
		if strings.HasPrefix(slot, namePrefix(NoSchedule)) && indexOf(slot) >= limit {
			return true
		}
	}
	for slot := range p.claims {
		if indexOf(slot) >= limit {
			return true
		}
	}
	return slices.ContainsFunc(p.hidden, func(section int) bool { return (section+1)*sectionSize > limit })
}
