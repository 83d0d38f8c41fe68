package volumes

// A synced write to a failing disk makes the kernel log an error, and disk.errors
// counts it like any other. So the Watcher keeps its own share of errors small:
//
//   - A kernel line sets off only the first step of a write, which creates the file.
//     That shows at once a filesystem that has halted, and sends nothing to the disk.
//   - Directories on one disk take turns at the periodic write, so that a brief
//     outage meets only one of them.

import (
	"context"
	"errors"
	"slices"
	"syscall"

	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/host/fsworker"
)

// The periodic writes to one disk are roundsBetweenWrites rounds of stats apart.
const (
	roundsBetweenWrites    = 3
	roundsPerWriteInterval = int(writeInterval / statInterval)
)

// scheduleWrites gives each directory its turn in the write interval that begins now.
func (w *Watcher) scheduleWrites() {
	for i, d := range w.watched {
		earlierOnDisk := 0
		for _, earlier := range w.watched[:i] {
			if earlier.sharesDeviceWith(d) {
				earlierOnDisk++
			}
		}
		// A turn that was missed, because some rounds were late, is taken now.
		if d.roundsUntilWrite > 0 {
			d.writeDue = true
		}
		d.roundsUntilWrite = 1 + (earlierOnDisk*roundsBetweenWrites)%roundsPerWriteInterval
	}
}

func (d *watchedDir) sharesDeviceWith(other *watchedDir) bool {
	return slices.ContainsFunc(d.location.stack.Names, func(name string) bool {
		return slices.Contains(other.location.stack.Names, name)
	})
}

// countDownToWrite takes one periodic round off the wait for the directory's turn.
func (d *watchedDir) countDownToWrite() {
	if d.roundsUntilWrite == 0 {
		return
	}
	d.roundsUntilWrite--
	if d.roundsUntilWrite == 0 {
		d.writeDue = true
	}
}

// requestCreate asks for a stat at once, and then for the first step of a write.
func (d *watchedDir) requestCreate() {
	// On a filesystem that is known to fail, it could only cause more lines.
	if !Broken(d.write.last.Err) {
		d.createDue = true
	}
	d.requestStat()
}

// startDueWrite starts a write, or its first step, if one is due and allowed.
func (d *watchedDir) startDueWrite(ctx context.Context) {
	if !d.writeDue && !d.createDue {
		return
	}
	if !d.writesEnabled || d.write.pending != nil || d.location.mount.Image() {
		return
	}
	kind := fsworker.Create
	if d.writeDue {
		kind = fsworker.Write
	}
	d.writeDue = false
	d.createDue = false
	call := d.write.start()
	d.watcher.worker.Send(ctx, fsworker.Request{
		Kind: kind,
		Path: d.resolvedPath,
		Reply: func(answer fsworker.Answer, err error) {
			d.onWriteReply(call, kind, newResult(answer, err, ""))
		},
	})
}

// onWriteReply takes the worker's reply to a Write or a Create. It locks the Watcher's mutex itself.
func (d *watchedDir) onWriteReply(call *pendingCall, kind fsworker.Kind, r result) {
	d.watcher.mu.Lock()
	defer d.watcher.mu.Unlock()
	if d.write.pending != call {
		return // The call has been abandoned.
	}
	if r.Progress {
		call.onProgress(r.Answer)
		return
	}
	if kind == fsworker.Create && r.err == nil {
		d.endCreate()
	} else {
		d.endWrite(r)
	}
	if d.writeDue || d.createDue {
		// Another call has come due since this one began.
		d.requestStat()
	}
}

// endCreate ends a Create that succeeded. That is no proof that writes work, so the
// result of the last write stands.
func (d *watchedDir) endCreate() {
	wasSlow := d.write.age() > slowCall/2
	d.write.pending = nil
	// A filesystem that was read-only takes files again, which a whole write must confirm.
	if wasSlow || errors.Is(d.write.last.Err, syscall.EROFS) {
		d.writeDue = true
	}
}

// endWrite records the result of a write, or of a Create that failed.
func (d *watchedDir) endWrite(r result) {
	w := d.watcher
	// The mount's options and device-mapper may tell more of a new failure, but the
	// verdict does not wait for them.
	if r.err != nil && !change.SameError(d.write.last.Err, r.err) {
		w.rereadMountsLater = true
		d.mapperDue = true
	}
	if errors.Is(r.err, fsworker.ErrNoWorker) {
		d.writeDue = true
	}
	callChanged := d.write.end(r)
	detailsChanged := d.readOnlyView != r.ReadOnlyView || d.usageAtRefusal != r.Usage
	d.readOnlyView = r.ReadOnlyView
	d.usageAtRefusal = r.Usage
	if callChanged || detailsChanged {
		w.notify()
	}
}

// createWouldShowFault reports whether creating a file would reveal a fault that
// came now. It would not where writes fail anyway, as on a full disk.
func (d *watchedDir) createWouldShowFault() bool {
	if !d.writesEnabled || d.identity.readOnly {
		return false
	}
	err := d.write.last.Err
	return err == nil || Broken(err) || errors.Is(err, syscall.EROFS)
}
