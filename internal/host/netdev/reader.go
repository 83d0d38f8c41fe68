package netdev

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/taintd/taintd/internal/host/intercept"
	"github.com/taintd/taintd/internal/host/sysfs"
)

const (
	// callsPerDiscovery is how often the links are looked for with no event. An agent
	// outside the host's network namespace gets none.
	callsPerDiscovery = 30
	// maxDisabled bounds what is kept of the events while nobody calls Links.
	maxDisabled = 1024
)

// A Reader reads the links of one host. It is for one probe, and not for concurrent use.
type Reader struct {
	root string
	wake func()
	// known are the links as they were last discovered, with no state.
	known []Link
	// callsLeft counts down to the next discovery.
	callsLeft int

	// following is true while a subscription is open.
	following atomic.Bool
	// changed is true if an event has come since the last discovery.
	changed atomic.Bool

	mu sync.Mutex
	// disabled has the index of each interface that an event has shown down by command
	// since the last call of Links. The mutex guards it.
	disabled map[uint64]bool
}

// NewReader returns a reader of the host under root. From the first call of Links on,
// it calls wake whenever a link or a bond may have changed. Wake may be nil.
func NewReader(root string, wake func()) *Reader {
	return &Reader{root: root, wake: wake, disabled: map[uint64]bool{}}
}

// Links returns the links and their present state, in the order of their IDs. It leaves
// out USB adapters, the virtual functions of this host's adapters, those that are paired
// with another adapter, representors, and IPoIB's children. Events are followed until ctx ends.
func (r *Reader) Links(ctx context.Context) ([]Link, error) {
	if !r.following.Load() {
		r.callsLeft = 0
		r.startFollowing(ctx)
	}
	links, err := r.read()
	if err != nil {
		return nil, err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range links {
		links[i].WasDisabled = r.disabled[links[i].Index]
	}
	clear(r.disabled)
	return links, nil
}

// read reads the known links, and first discovers them anew if they may have changed.
func (r *Reader) read() ([]Link, error) {
	hasChanged := r.changed.Swap(false)
	if !hasChanged && r.callsLeft > 0 {
		r.callsLeft--
		links, complete := readStates(r.known)
		if complete {
			return links, nil
		}
	}

	r.callsLeft = 0
	known, err := discover(r.root)
	if err != nil {
		return nil, err
	}
	r.known = known
	// A tree of plain files changes with no event.
	if sysfs.Live(r.root) {
		r.callsLeft = callsPerDiscovery
	}
	links, _ := readStates(known)
	return links, nil
}

// startFollowing subscribes to events. If that fails, the probe's own pace finds a
// change, and each call of Links tries again.
func (r *Reader) startFollowing(ctx context.Context) {
	if intercept.Active(r.root) {
		return
	}
	events, err := subscribe()
	if err != nil {
		return
	}
	r.following.Store(true)
	go func() {
		defer r.following.Store(false)
		events.follow(ctx, r.onEvent)
	}()
}

func (r *Reader) onEvent(e event) {
	r.mu.Lock()
	if e.disabled && len(r.disabled) < maxDisabled {
		r.disabled[e.index] = true
	}
	r.mu.Unlock()

	r.changed.Store(true)
	if r.wake != nil {
		r.wake()
	}
}

// readStates returns a copy of the links with their state. It leaves out those that have
// been removed or renamed since, and then returns false.
func readStates(known []Link) (links []Link, complete bool) {
	links = slices.Clone(known)
	for i := range links {
		link := &links[i]
		link.State, link.Err = ReadState(link.Dir)
		if link.Err == nil {
			link.Bond, link.Err = readBond(link.Dir)
		}
	}
	links = slices.DeleteFunc(links, hasVanished)
	return links, len(links) == len(known)
}

// hasVanished tells a link that is gone from one that cannot be read.
func hasVanished(link Link) bool {
	if !isGone(link.Err) {
		return false
	}
	_, err := sysfs.UnguardedUint(filepath.Join(link.Dir, "ifindex"))
	return isGone(err)
}
