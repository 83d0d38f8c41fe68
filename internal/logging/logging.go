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

const (
	// queueLines is how many lines may wait for the output. Any more are dropped.
	queueLines = 512
	// flushPollInterval is how often Flush checks whether the queue is empty.
	flushPollInterval = 5 * time.Millisecond
)

// Log is a logger with a queue in front of its output.
type Log struct {
	*slog.Logger
	queue *queue
}

// New returns a Log in the format "text" or "json".
func New(out io.Writer, format string, level slog.Level) (*Log, error) {
	// This has the time zone's file read now. The first line would read it, and may be about a hung disk.
	_, _ = time.Now().Zone()

	if format != "text" && format != "json" {
		return nil, fmt.Errorf("%q is not a log format; use text or json", format)
	}
	q := &queue{lines: make(chan []byte, queueLines)}
	go q.drain(out, newLogger(out, format, level))
	return &Log{
		Logger: newLogger(q, format, level),
		queue:  q,
	}, nil
}

func newLogger(out io.Writer, format string, level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

// Flush waits for the queue to be written, but no longer than timeout.
func (l *Log) Flush(timeout time.Duration) {
	deadline := time.Now().Add(timeout)
	for l.queue.pending.Load() > 0 && time.Now().Before(deadline) {
		time.Sleep(flushPollInterval)
	}
}

// A queue is an io.Writer that never blocks. Each Write is one line of the log.
type queue struct {
	lines chan []byte
	// pending counts the lines that are in the channel or are being written.
	pending atomic.Int64
	// dropped counts the lines that have found the channel full since the last warning.
	dropped atomic.Int64
}

// Write queues a copy of the line, or drops it if the queue is full.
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

// drain writes the queued lines to out. It warns of dropped lines through
// unqueued, a logger that writes straight to out, so that the warning is not dropped too.
func (q *queue) drain(out io.Writer, unqueued *slog.Logger) {
	for line := range q.lines {
		// There is nowhere to report that the log is broken.
		_, _ = out.Write(line)
		dropped := q.dropped.Swap(0)
		if dropped > 0 {
			unqueued.Warn("log lines were dropped while the output was blocked", "lines", dropped)
		}
		q.pending.Add(-1)
	}
}
