// Package logging writes the log without ever blocking its caller. A
// container's output goes to the kubelet's disk, which may be the fault.
package logging

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"
)

const queueLines = 512

// Log is a logger with a queue in front of its output.
type Log struct {
	*slog.Logger
	queue *queue
}

// New returns a Log in the format "text" or "json".
func New(out io.Writer, format string, level slog.Level) (*Log, error) {
	options := &slog.HandlerOptions{Level: level}
	handler := map[string]func(io.Writer) slog.Handler{
		"text": func(w io.Writer) slog.Handler { return slog.NewTextHandler(w, options) },
		"json": func(w io.Writer) slog.Handler { return slog.NewJSONHandler(w, options) },
	}[format]
	if handler == nil {
		return nil, fmt.Errorf("%q is not a log format; use text or json", format)
	}
	q := &queue{lines: make(chan []byte, queueLines)}
	go q.drain(out, slog.New(handler(out)))
	return &Log{Logger: slog.New(handler(q)), queue: q}, nil
}

// Flush waits for the queue to be written, but no longer than limit.
func (l *Log) Flush(limit time.Duration) {
	for deadline := time.Now().Add(limit); l.queue.pending.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

type queue struct {
	lines            chan []byte
	pending, dropped atomic.Int64
}

func (q *queue) Write(line []byte) (int, error) {
	q.pending.Add(1)
	select {
	case q.lines <- bytes.Clone(line):
	default:
		q.pending.Add(-1)
		q.dropped.Add(1)
	}
	return len(line), nil
}

func (q *queue) drain(out io.Writer, direct *slog.Logger) {
	for line := range q.lines {
		_, _ = out.Write(line) // there is nowhere to report that the log is broken
		if dropped := q.dropped.Swap(0); dropped > 0 {
			direct.Warn("log lines were dropped while the output was blocked", "lines", dropped)
		}
		q.pending.Add(-1)
	}
}
