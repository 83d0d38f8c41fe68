package volumes

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/host/fsworker"
)

// usualVolumeCount is how many directories most hosts have: one for each Role.
const usualVolumeCount = 4

// Config says what to watch.
type Config struct {
	// Discover adds the Known directories that exist.
	Discover bool
	// Paths are the directories that the operator named.
	Paths []string
	// NoWrite are paths that must not be written to.
	NoWrite []string
	// Write turns the synced writes on.
	Write bool
}

// Watcher keeps every watched directory measured.
type Watcher struct {
	root   string
	worker *fsworker.Client
	// notify is the function that OnChange was given.
	notify func()
	// wakeRounds wakes runRounds.
	wakeRounds chan struct{}
	// wakeResolver wakes resolveMounts.
	wakeResolver chan struct{}
	// startOnce starts those two goroutines when there is first something to watch.
	startOnce sync.Once

	// mu guards the fields below, and every watchedDir.
	mu sync.Mutex
	// rereadMounts has resolveMounts read the mounts next time, even with no sign of a change.
	rereadMounts bool
	// rereadMountsLater becomes rereadMounts in the next periodic round. Reading
	// the mounts at once would compete with the writing of a taint.
	rereadMountsLater bool
	// watched has the directories of the Config: the Known ones, and then the others.
	watched []*watchedDir
	// byPath also has the directories that were dropped from the Config, so that
	// one which comes back while it hangs gets no second call.
	byPath map[string]*watchedDir
}

// NewWatcher returns a Watcher of the host under root, which is absolute and
// has no symlinks. The node's name keeps its probe files apart from other nodes'
// on a shared filesystem.
func NewWatcher(root, node string) *Watcher {
	nodeHash := sha256.Sum256([]byte(node))
	probeFile := fmt.Sprintf(".taintd-probe-%x", nodeHash[:8])
	return &Watcher{
		root:         root,
		worker:       fsworker.NewClient(root, probeFile),
		notify:       func() {},
		wakeRounds:   make(chan struct{}, 1),
		wakeResolver: make(chan struct{}, 1),
		byPath:       map[string]*watchedDir{},
	}
}

// OnChange has notify called when a measurement has changed, and each second
// while a call is slow. notify must not block. Call OnChange before Watch.
func (w *Watcher) OnChange(notify func()) {
	w.notify = notify
}

// Watch replaces the set of watched directories. What is known of those that
// stay is kept. Measuring ends with ctx.
func (w *Watcher) Watch(ctx context.Context, config Config) {
	w.mu.Lock()
	defer w.mu.Unlock()
	previous := w.watched
	for _, d := range previous {
		d.active = false
	}
	w.watched = nil

	for _, wanted := range config.directories() {
		d := w.byPath[wanted.Path]
		if d == nil {
			d = newWatchedDir(w, wanted.Path, wanted.Role)
			w.byPath[d.path] = d
		}
		if d.active {
			continue // The path is listed twice.
		}
		if !slices.Contains(previous, d) {
			d.forgetResults()
		}
		d.active = true
		d.configured = slices.Contains(config.Paths, d.path)
		d.writesEnabled = config.Write && !slices.Contains(config.NoWrite, d.path)
		w.watched = append(w.watched, d)
		d.requestMeasurement()
	}

	if len(w.watched) > 0 {
		w.startOnce.Do(func() {
			go w.runRounds(ctx)
			go w.resolveMounts(ctx)
		})
	}
}

// directories lists what to watch. A path may be in it twice, and then the entry
// that has its Role comes first.
func (c Config) directories() []Directory {
	var directories []Directory
	for _, known := range Known() {
		if c.Discover || slices.Contains(c.Paths, known.Path) {
			directories = append(directories, known)
		}
	}
	for _, path := range c.Paths {
		directories = append(directories, Directory{Path: path})
	}
	return directories
}

// MeasureDevice measures at once every directory that the named device is
// beneath. It is called when the kernel logs something about that device.
func (w *Watcher) MeasureDevice(device string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, d := range w.watched {
		if !slices.Contains(d.location.stack.Names, device) {
			continue
		}
		// The filesystem may have turned read-only, which its mount options show.
		// They are read at once only where no write would show it, and not in a flood.
		w.rereadMountsLater = true
		if !d.createWouldShowFault() && !d.statRequested && !d.isFlooded() {
			w.rereadMounts = true
			change.Signal(w.wakeResolver)
		}
		d.requestCreate()
	}
}

// Volumes returns the configured directories and the discovered ones. isFaulty
// says whether a fault is already held against a path, as after a restart.
func (w *Watcher) Volumes(isFaulty func(path string) bool) []Volume {
	w.mu.Lock()
	defer w.mu.Unlock()
	candidates := make([]candidate, 0, usualVolumeCount)
	for _, d := range w.watched {
		// Most known directories are plainly not there, and play no part in discovery.
		plainlyMissing := !d.configured && isMissing(d.stat.last.Err) && d.stat.runningFor() <= statTimeout
		if plainlyMissing {
			continue
		}
		candidates = append(candidates, candidate{
			Volume:   d.volume(),
			presence: d.presence,
		})
	}
	return discover(candidates, isFaulty)
}

// ReadFile has the worker read a file of the agent's own. See fsworker.Client.ReadFile.
func (w *Watcher) ReadFile(ctx context.Context, path string) (string, error) {
	return w.worker.ReadFile(ctx, path)
}
