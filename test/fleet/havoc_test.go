package fleet

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/testing/rig"
)

var mishaps = []string{"dropped", "reply lost", "slow", "late", "killed before", "killed after", "killed, and late"}

// havoc decides the fate of requests. Each step meets the mishaps in turn.
type havoc struct {
	scene *scene
	steps []string
	// chance is that of a mishap, for a step that has met them all.
	chance float64
	mu     sync.Mutex
	dice   *rand.Rand
	met    map[string]int
	// underWay counts the requests that are being held.
	underWay int
}

func (h *havoc) fate(r rig.Request) rig.Fate {
	a := h.scene.Agent(r.UserAgent)
	if a == nil {
		return rig.Fate{Drop: true}
	}
	return h.fateOf(r, a.Kill)
}

// fateOf is fate for a sender that the given function kills.
func (h *havoc) fateOf(r rig.Request, kill func()) rig.Fate {
	if !slices.Contains(h.steps, r.Kind) {
		return rig.Fate{}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	// A step that is seldom made is hit each time, until it has met them all.
	if h.met[r.Kind] >= len(mishaps) && h.dice.Float64() > h.chance {
		return rig.Fate{}
	}
	mishap, delay := mishaps[h.met[r.Kind]%len(mishaps)], time.Duration(h.dice.Int64N(int64(5*time.Second)))
	h.met[r.Kind]++
	switch mishap {
	case "dropped":
		return rig.Fate{Drop: true}
	case "reply lost":
		return rig.Fate{Mute: true}
	case "killed before":
		kill()
		return rig.Fate{Drop: true}
	case "killed after":
		return rig.Fate{Mute: true, After: kill}
	case "killed, and late":
		kill()
	}
	h.underWay++
	// The delay is the length of the fault.
	return rig.Fate{Mute: mishap != "slow", Hold: func() { time.Sleep(delay) }, After: func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.underWay--
	}}
}

// startOver has a step meet every mishap again.
func (h *havoc) startOver(step string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.met[step] = 0
}

func (h *havoc) held() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.underWay
}

// unmet returns a step that has not met every mishap, or "".
func (h *havoc) unmet() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, step := range h.steps {
		if h.met[step] < len(mishaps) {
			return step
		}
	}
	return ""
}
