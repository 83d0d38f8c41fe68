package volumes

import (
	"fmt"
	"syscall"
	"time"

	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/fsworker"
)

const (
	// fastCall is the longest that a call may take without its duration being worth reporting.
	fastCall = 20 * time.Millisecond
	// slowCall is the age at which a call may be stuck. While one is running, the
	// Watcher reports a change at this interval too.
	slowCall = time.Second
)

// A callTracker follows one kind of call, stat or write, on one directory.
type callTracker struct {
	// last is the latest call that has ended.
	last Call
	// pending is the call in progress, or nil.
	pending *pendingCall
	// started is when the call in progress was asked for.
	started time.Time
}

// A pendingCall is one call in progress. A call that hangs cannot be cancelled, so
// it is abandoned by taking it out of its callTracker. Its reply is then ignored.
type pendingCall struct {
	// took is how long the worker last said that the call had taken so far.
	took time.Duration
	// reportedAt is when the worker said so, or else when the call was asked for.
	reportedAt time.Time
	// stuckOn is the location at which a stat was first found to be stuck.
	stuckOn *location
	// result is set for a stat that has returned, while it waits for
	// resolveMounts to say which mount it reached.
	result *result
}

// onProgress takes a report of the worker's on a call that has not returned.
func (c *pendingCall) onProgress(report fsworker.Answer) {
	if report.Took > c.took {
		c.took = report.Took
		c.reportedAt = time.Now()
	}
}

// A result is the worker's reply to one call.
type result struct {
	fsworker.Answer
	// err is the error of the call itself, or of reaching the worker.
	err error
	// identity is what a stat showed of its filesystem.
	identity fsIdentity
}

// An fsIdentity is what a stat shows of the filesystem that a path is on. While
// it stays the same, a stat gives no reason to search for the path's mount again.
type fsIdentity struct {
	// dir is where the path leads, under the host root and with no symlinks.
	dir        string
	filesystem fsworker.Filesystem
	// readOnly says that the agent sees the mount as read-only.
	readOnly bool
	errno    syscall.Errno
}

// hasOnlyDir reports whether nothing is known but the directory, as for a stat that is stuck.
func (id fsIdentity) hasOnlyDir() bool {
	return id == fsIdentity{dir: id.dir}
}

func newResult(answer fsworker.Answer, err error, dir string) result {
	if err == nil && answer.Errno != 0 {
		err = fmt.Errorf("%s: %w", answer.Op, answer.Errno)
	}
	return result{
		Answer: answer,
		err:    err,
		identity: fsIdentity{
			dir:        dir,
			filesystem: answer.Filesystem,
			readOnly:   answer.ReadOnlyView,
			errno:      answer.Errno,
		},
	}
}

// start records that a call begins.
func (t *callTracker) start() *pendingCall {
	t.started = time.Now()
	t.pending = &pendingCall{reportedAt: t.started}
	return t.pending
}

// end records the result of the call in progress. It reports whether the probes
// should be told: the call was the first, its outcome differs from the previous
// call's, or one of the two was not fast.
func (t *callTracker) end(r result) (changed bool) {
	isFirst := t.last.Ended == 0
	outcomeChanged := !change.SameError(t.last.Err, r.err)
	eitherNotFast := t.last.Took > fastCall || r.Took > fastCall
	// The worker's own timing leaves out any wait before or after the call.
	replyWasSlow := time.Since(t.started) > slowCall

	t.last = Call{
		Ended: boot.Now(),
		Took:  r.Took,
		Err:   r.err,
	}
	t.pending = nil
	return isFirst || outcomeChanged || eitherNotFast || replyWasSlow
}

// age returns how long ago the call in progress was asked for, or 0 if there is none.
func (t *callTracker) age() time.Duration {
	if t.pending == nil {
		return 0
	}
	return time.Since(t.started)
}

// runningFor returns how long the filesystem has kept the call in progress waiting.
// Only the worker can tell. Its silence says nothing of the filesystem, since it may
// be starting, stopped or short of CPU, and so may the agent.
func (t *callTracker) runningFor() time.Duration {
	if t.pending == nil || t.pending.result != nil {
		return 0
	}
	sinceReport := min(time.Since(t.pending.reportedAt), fsworker.ProgressInterval)
	return t.pending.took + sinceReport
}

// snapshot returns the latest call as probes see it.
func (t *callTracker) snapshot() Call {
	call := t.last
	call.Running = t.runningFor()
	call.Delayed = max(0, t.age()-call.Running)
	return call
}

// heldResult returns the result of a stat that waits for resolveMounts, or nil.
func (t *callTracker) heldResult() *result {
	if t.pending == nil {
		return nil
	}
	return t.pending.result
}
