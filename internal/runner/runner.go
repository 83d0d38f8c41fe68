// Package runner calls every check's probe at its own pace, and keeps the
// latest findings. Each check has a worker with a goroutine of its own, so a
// probe that hangs or panics affects only its own check.
package runner

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/probes"
)

// Options is what a Runner needs.
type Options struct {
	// Checks are the built-in checks.
	Checks []check.Spec
	// NewCustom makes a check from an operator's definition.
	NewCustom func(check.Definition) check.Spec
	// Settings are in force until Configure replaces them.
	Settings *check.Settings
	// Root is the host's root directory. It is absolute and has no symlinks.
	Root string
	// Log is the reader of the kernel log that probes share. The Runner starts it.
	Log *kmsg.Log
	// Volumes is the watcher of directories that probes share. The Runner starts it.
	Volumes Volumes
	// Now returns the time on the host's boot clock. If it is nil, that is this machine's.
	Now func() time.Duration
	// Cluster says that there is a Node, and so that SetNodeInfo will be called.
	Cluster bool
}

// Volumes has the methods of a volumes.Watcher. A replay puts recorded measurements in its place.
type Volumes interface {
	OnChange(notify func())
	Watch(ctx context.Context, config volumes.Config)
	MeasureDevice(device string)
	Volumes(isFaulty func(path string) bool) []volumes.Volume
	ReadFile(ctx context.Context, path string) (string, error)
}

// NodeInfo is what probes may know of the Node.
type NodeInfo struct {
	// Labels are the Node's labels.
	Labels map[string]string
	// Conditions are the Node's conditions, by type.
	Conditions map[string]check.Condition
	// NodeErr says why the Node cannot be seen, or is nil.
	NodeErr error
	// Recall returns what the agent has stored for a check and a subject: the
	// values that a probe gets from check.Env's Memo and Held.
	Recall func(check, subject string) (memo, held string)
}

// Runner runs the checks.
type Runner struct {
	root      string
	newCustom func(check.Definition) check.Spec
	log       *kmsg.Log
	volumes   Volumes
	now       func() time.Duration
	// changed is the channel that Changed returns.
	changed chan struct{}

	// These are replaced whole, and read without a lock.
	settings atomic.Pointer[check.Settings]
	nodeInfo atomic.Pointer[NodeInfo]
	workers  atomic.Pointer[[]*worker]

	// mu guards the fields of each worker that change as its probe runs.
	mu sync.Mutex
}

// Start begins to probe, and goes on until ctx ends.
func Start(ctx context.Context, options Options) *Runner {
	r := &Runner{
		root:      options.Root,
		newCustom: options.NewCustom,
		log:       options.Log,
		volumes:   options.Volumes,
		now:       options.Now,
		changed:   make(chan struct{}, 1),
	}
	if r.now == nil {
		r.now = boot.Now
	}
	r.volumes.OnChange(func() {
		r.wakeWorkers((*worker).isEagerForVolumes)
	})
	r.nodeInfo.Store(initialNodeInfo(options.Cluster))
	r.settings.Store(options.Settings)

	var builtIn []*worker
	for _, spec := range options.Checks {
		builtIn = append(builtIn, r.newWorker(spec))
	}
	r.workers.Store(&builtIn)
	r.Configure(ctx, options.Settings)

	go r.log.Follow(ctx, func(device string) {
		r.volumes.MeasureDevice(device)
		r.wakeWorkers((*worker).isEager)
	})
	for _, w := range builtIn {
		go r.runWorker(ctx, w)
	}
	return r
}

// initialNodeInfo is what probes get before the first call of SetNodeInfo.
func initialNodeInfo(cluster bool) *NodeInfo {
	info := &NodeInfo{
		NodeErr: check.ErrNoCluster,
		Recall:  func(string, string) (string, string) { return "", "" },
	}
	if cluster {
		info.NodeErr = check.ErrNotRead
	}
	return info
}

// SetNodeInfo replaces what the probes know of the Node. If its conditions, its
// labels or the error in reading it have changed, the eager probes run at once.
func (r *Runner) SetNodeInfo(info NodeInfo) {
	previous := r.nodeInfo.Swap(&info)
	unchanged := maps.Equal(previous.Conditions, info.Conditions) &&
		maps.Equal(previous.Labels, info.Labels) &&
		change.SameError(previous.NodeErr, info.NodeErr)
	if !unchanged {
		r.wakeWorkers((*worker).isEager)
	}
}

// Invalidate drops the findings of the named check, along with the result of any
// call in progress, and runs its probe again. It is for findings that were based
// on a NodeInfo which has since become outdated.
func (r *Runner) Invalidate(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range r.allWorkers() {
		if w.spec.Name == name {
			w.dropFindings()
			w.wakeUp()
		}
	}
}

// Changed gets a value when a finding has a new status, a new memo or new evidence.
func (r *Runner) Changed() <-chan struct{} {
	return r.changed
}

// Findings returns the latest findings of every enabled check. A check that has
// not reported yet has a finding that says so.
func (r *Runner) Findings() []probes.Finding {
	r.mu.Lock()
	defer r.mu.Unlock()
	var byCheck [][]probes.Finding
	for _, w := range r.enabledWorkers() {
		current := w.currentFindings()
		if w.definition.Event {
			current = withoutVerdict(current)
		}
		byCheck = append(byCheck, current)
	}
	return slices.Concat(byCheck...)
}

// A Run tells how a check's probe has been doing.
type Run struct {
	// Check is the check's name.
	Check string
	// Succeeded is when the probe last returned with no unknown finding.
	Succeeded time.Time
	// Took is how long its latest call took.
	Took time.Duration
}

// Runs returns a Run for every enabled check.
func (r *Runner) Runs() []Run {
	r.mu.Lock()
	defer r.mu.Unlock()
	var runs []Run
	for _, w := range r.enabledWorkers() {
		runs = append(runs, w.lastRun)
	}
	return runs
}

func (r *Runner) isDisabled(w *worker) bool {
	return r.settings.Load().Disabled[w.spec.Name]
}

func (r *Runner) allWorkers() []*worker {
	return *r.workers.Load()
}

func (r *Runner) enabledWorkers() []*worker {
	disabled := r.settings.Load().Disabled
	all := r.allWorkers()
	enabled := make([]*worker, 0, len(all))
	for _, w := range all {
		if !disabled[w.spec.Name] {
			enabled = append(enabled, w)
		}
	}
	return enabled
}

// wakeWorkers has each selected worker call its probe without waiting for its period.
func (r *Runner) wakeWorkers(selected func(*worker) bool) {
	for _, w := range r.allWorkers() {
		if selected(w) {
			w.wakeUp()
		}
	}
}
