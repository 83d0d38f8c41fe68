package node

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/backoff"
	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
)

// A change of the history waits before it is written, so that what follows it shares the
// request. Each wait is drawn from the upper half of its length.
const (
	// promptHistoryDelay also lets the writes of the taint and its condition go first.
	promptHistoryDelay = 8 * time.Second
	// lazyHistoryDelay keeps the history out of the first minutes of a storm.
	lazyHistoryDelay = 4 * time.Minute

	firstHistoryRetry   = 2 * time.Minute
	longestHistoryRetry = time.Hour
)

// A HistoryChange replaces the history on one version of the Node. The zero value changes nothing.
type HistoryChange struct {
	UID types.UID
	// From is the annotation that the Node has, or nil. To is the one that it should have, or "".
	From *string
	To   string
	// Prompt asks for the write within seconds, and not within minutes.
	Prompt bool
}

func (c HistoryChange) isEmpty() bool {
	if c.From == nil {
		return c.To == ""
	}
	return c.To == *c.From
}

// A HistoryWriter stores the history on the Node. It shares only a connection with the
// Writer, and has no status, so nothing ever waits for it.
type HistoryWriter struct {
	*client
	wake chan struct{}

	mu sync.Mutex
	// change is the latest that was submitted, and dueAt is when to write it, or zero.
	change HistoryChange
	dueAt  time.Time

	// Only Run uses the fields from here on. retryAt is zero unless the last write failed.
	retryAt time.Time
	delays  backoff.Backoff
}

// NewHistoryWriter returns a HistoryWriter for the same Node. It makes no request until its Run is called.
func (w *Writer) NewHistoryWriter() *HistoryWriter {
	return &HistoryWriter{client: w.client, wake: make(chan struct{}, 1)}
}

// Submit replaces the change to write. It never blocks.
func (w *HistoryWriter) Submit(next HistoryChange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	becamePrompt := next.Prompt && !w.change.Prompt
	w.change = next
	if next.isEmpty() {
		w.dueAt = time.Time{}
		return
	}
	if !w.dueAt.IsZero() && !becamePrompt {
		return
	}

	delay := lazyHistoryDelay
	if next.Prompt {
		delay = promptHistoryDelay
	}
	w.dueAt = w.Clock.Now().Add(backoff.Jitter(delay))
	change.Signal(w.wake)
}

// Run writes until ctx ends.
func (w *HistoryWriter) Run(ctx context.Context) {
	for ctx.Err() == nil {
		change, writeAt := w.pending()
		if writeAt.IsZero() || w.Clock.Now().Before(writeAt) {
			w.sleep(ctx, w.wake, writeAt)
			continue
		}
		err := w.write(ctx, change)
		if ctx.Err() == nil {
			w.onWriteDone(err)
		}
	}
}

// pending returns the change, and when to write it. The time is zero if there is nothing to write.
func (w *HistoryWriter) pending() (HistoryChange, time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.dueAt.IsZero() && w.retryAt.After(w.dueAt) {
		return w.change, w.retryAt
	}
	return w.change, w.dueAt
}

// write fails unless the Node still has the history that the change replaces.
func (w *HistoryWriter) write(ctx context.Context, change HistoryChange) error {
	path := kube.KeyPath(kube.AnnotationsPath, nodestate.HistoryAnnotation)
	unchanged := kube.TestAbsent(path)
	if change.From != nil {
		unchanged = kube.Test(path, *change.From)
	}
	set := kube.Add(path, change.To)
	if change.To == "" {
		set = kube.Remove(path)
	}
	return w.patchOnce(ctx, kube.Test(kube.UIDPath, change.UID), unchanged, set)
}

func (w *HistoryWriter) onWriteDone(err error) {
	if err == nil {
		w.retryAt = time.Time{}
		w.mu.Lock()
		defer w.mu.Unlock()
		// The agent submits again when its watch shows the write.
		w.dueAt = time.Time{}
		return
	}

	w.Counters.RequestFailed(opHistory)
	if w.retryAt.IsZero() {
		w.Log.Warn("the history is not stored on the Node, which holds up nothing else; if it is refused, "+
			"apply this version's manifest or chart", "error", err)
		w.delays = backoff.Jittered(firstHistoryRetry, longestHistoryRetry)
	}
	w.retryAt = w.Clock.Now().Add(w.delays.Step())
}
