package volumes

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
)

// Wish says what to watch.
type Wish struct {
	// Discover adds the Known directories that exist.
	Discover bool
	Paths    []string
	// NoWrite are paths that must not be written to.
	NoWrite []string
	// Write turns the synced writes on.
	Write bool
}

// Watcher keeps every watched directory measured.
type Watcher struct {
	locator locator
	worker  worker
	notify  func()

	mu sync.Mutex
	// watched is in the order of the Wish. all also has the paths dropped from
	// it, so that one which comes back while it hangs gets no second call.
	watched []*watch
	all     map[string]*watch
}

// NewWatcher returns a Watcher of the host under root, which is absolute and
// has no symlinks. node keeps its probe files apart from other nodes' on a
// shared filesystem. notify is called after each measurement and must not block.
func NewWatcher(root, node string, notify func()) *Watcher {
	sum := sha256.Sum256([]byte(node))
	return &Watcher{
		locator: locator{root: root},
		worker:  worker{args: []string{root, fmt.Sprintf(".taintd-probe-%x", sum[:8])}},
		notify:  notify,
		all:     map[string]*watch{},
	}
}

// Watch replaces the set of watched directories. What is known of those that
// stay is kept. Measuring ends with ctx.
func (w *Watcher) Watch(ctx context.Context, wish Wish) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.watched {
		p.active = false
	}
	w.watched = nil
	add := func(path string, role Role) {
		p := w.all[path]
		if p == nil {
			p = newWatch(w, path, role)
			w.all[path] = p
			go p.run(ctx)
		}
		if p.active {
			return
		}
		p.active, p.configured = true, slices.Contains(wish.Paths, path)
		p.writes = wish.Write && !slices.Contains(wish.NoWrite, path)
		w.watched = append(w.watched, p)
		p.kick()
	}
	for _, dir := range Known() {
		if wish.Discover || slices.Contains(wish.Paths, dir.Path) {
			add(dir.Path, dir.Role)
		}
	}
	for _, path := range wish.Paths {
		add(path, "")
	}
}

// Kick measures at once every directory that the named device is beneath.
func (w *Watcher) Kick(device string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.watched {
		if slices.Contains(p.place.stack.Names, device) {
			p.kick()
		}
	}
}

// Volumes returns the configured directories and the discovered ones. faulty
// says whether a fault is already held against a path, as after a restart.
func (w *Watcher) Volumes(faulty func(path string) bool) []Volume {
	w.mu.Lock()
	defer w.mu.Unlock()
	var all []candidate
	for _, p := range w.watched {
		all = append(all, candidate{p.volume(), p.presence})
	}
	return discover(all, faulty)
}
