package rdma

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/host/intercept"
)

const (
	// headStart is how long an adapter has the child to itself. Adapters are read one
	// after another, so that the child needs no more threads, unless one is slow.
	headStart = 50 * time.Millisecond
	// answerTimeout is how long the slow adapters are then waited for.
	answerTimeout = 3 * time.Second
)

// ErrNoAnswer is the error of a port whose adapter has a read that has not returned.
var ErrNoAnswer = fmt.Errorf("%w from the adapter's firmware", intercept.ErrNoAnswer)

// A ReadFunc reads a file in a child process, however long that takes. check.Env has one.
type ReadFunc func(ctx context.Context, path string) (string, error)

// A Reader makes the reads that go to firmware. An adapter that hangs holds up one call
// for three seconds, and keeps one thread of the child. It is then not asked again until it
// has answered. Each probe has a Reader of its own, and makes one call of it at a time.
type Reader struct {
	root     string
	readFile ReadFunc

	// mu guards the fields below.
	mu sync.Mutex
	// busy has the adapters that are being read.
	busy map[string]bool
	// pauses has the directories of counters that were refused when they were last read.
	pauses map[counterDir]pause
}

// NewReader returns a Reader of the host under root.
func NewReader(root string, readFile ReadFunc) *Reader {
	return &Reader{
		root:     root,
		readFile: readFile,
		busy:     map[string]bool{},
		pauses:   map[counterDir]pause{},
	}
}

// read returns a file's one value.
func (r *Reader) read(ctx context.Context, path string) (string, error) {
	content, err := intercept.Text(intercept.KindRead, path, func() (string, error) {
		return r.readFile(ctx, path)
	})
	if errors.Is(err, intercept.ErrNoAnswer) {
		// This is the replay of a read that hung.
		return "", ErrNoAnswer
	}
	return strings.TrimSpace(content), err
}

// readEach calls read for each port, and returns the results in the order of the ports.
// A port whose adapter does not answer gets unanswered.
func readEach[T any](r *Reader, ports []Port, unanswered T, read func(Port) T) []T {
	var adapters []string
	indexes := map[string][]int{}
	for i, port := range ports {
		adapter := port.adapter()
		if indexes[adapter] == nil {
			adapters = append(adapters, adapter)
		}
		indexes[adapter] = append(indexes[adapter], i)
	}

	// A read that is given up still writes to its element of written, which nobody then reads.
	written := make([]T, len(ports))
	done := map[string]<-chan struct{}{}
	for _, adapter := range adapters {
		var adapterPorts []Port
		for _, i := range indexes[adapter] {
			adapterPorts = append(adapterPorts, ports[i])
		}
		finished, started := r.start(adapter, func() {
			for n, i := range indexes[adapter] {
				written[i] = read(adapterPorts[n])
			}
		})
		if started {
			done[adapter] = finished
			await(finished, headStart)
		}
	}

	results := make([]T, len(ports))
	deadline := time.Now().Add(answerTimeout)
	for _, adapter := range adapters {
		finished, started := done[adapter]
		answered := started && await(finished, time.Until(deadline))
		for _, i := range indexes[adapter] {
			results[i] = unanswered
			if answered {
				results[i] = written[i]
			}
		}
	}
	return results
}

// start runs the reads of an adapter in a goroutine, unless earlier ones still run.
func (r *Reader) start(adapter string, reads func()) (finished <-chan struct{}, started bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.busy[adapter] {
		return nil, false
	}
	r.busy[adapter] = true

	done := make(chan struct{})
	go func() {
		defer close(done)
		reads()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.busy, adapter)
	}()
	return done, true
}

// await reports whether a channel is closed, or closes in time.
func await(done <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-done:
		return true
	default:
	}
	select {
	case <-done:
		return true
	case <-time.After(timeout):
		return false
	}
}
