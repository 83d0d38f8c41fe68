package steady

import (
	"context"
	"errors"
	"sync"
	"time"
)

// errNoAnswer says that a call has not returned in time. It goes on.
var errNoAnswer = errors.New("no answer so far")

// A lastGood keeps the last good result of a call that can hang. It has one
// call in flight at most, so a hang keeps no more than one thread.
type lastGood[T any] struct {
	fetch func() (T, error)
	// onReplace may be nil. It is called with each new value, and get waits for it.
	onReplace func(old, next T)

	mu sync.Mutex
	// value is the zero value until a call has succeeded.
	value T
	// pending is nil while no call is in flight.
	pending *pendingCall
}

type pendingCall struct {
	began time.Time
	// done is closed once err is set.
	done chan struct{}
	err  error
}

func (l *lastGood[T]) get() T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value
}

// refresh starts a call unless one is in flight, and returns its error. It waits only
// until that call is as old as maxWait, so a hang does not cost each caller a wait.
func (l *lastGood[T]) refresh(ctx context.Context, maxWait time.Duration) error {
	call := l.start()
	select {
	case <-call.done:
		return call.err
	case <-time.After(maxWait - time.Since(call.began)):
		return errNoAnswer
	case <-ctx.Done():
		return ctx.Err()
	}
}

// start returns the call in flight, which it starts if there is none.
func (l *lastGood[T]) start() *pendingCall {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending == nil {
		l.pending = &pendingCall{began: time.Now(), done: make(chan struct{})}
		go l.complete(l.pending)
	}
	return l.pending
}

func (l *lastGood[T]) complete(call *pendingCall) {
	value, err := l.fetch()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		if l.onReplace != nil {
			l.onReplace(l.value, value)
		}
		l.value = value
	}
	l.pending = nil
	call.err = err
	close(call.done)
}
