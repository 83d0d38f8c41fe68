package volumes

import (
	"context"
	"path/filepath"

	"golang.org/x/time/rate"

	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/host/devmapper"
	"github.com/taintd/taintd/internal/host/fsworker"
)

// A watchedDir is the state of one directory. It has at most one stat and one
// write in progress on its mount. The Watcher's mutex guards it.
type watchedDir struct {
	watcher *Watcher
	// path is as the host names it.
	path string
	role Role

	// active is false once the directory has been dropped from the Config.
	active bool
	// configured is true for a path that the operator named.
	configured bool
	// writesEnabled says that the Config allows synced writes here.
	writesEnabled bool

	presence presence
	// resolvedPath is where the path leads under the host root, as far as the
	// latest stat has followed its symlinks.
	resolvedPath string
	// identity is what the stat showed for which location was found.
	identity fsIdentity
	// location holds until a stat shows another identity, or resolveMounts finds a change.
	location location
	usage    Usage
	stat     callTracker
	write    callTracker
	// drives are the disks that are beneath the location's mount, or have been.
	drives []Drive
	// readOnlyView says that the latest write met a read-only mount.
	readOnlyView bool
	// usageAtRefusal is what statfs said when the latest write was refused for lack of space.
	usageAtRefusal Usage

	// mapperDevices are the device-mapper devices in the location's stack.
	mapperDevices []string
	// mapper follows the queries of their status, and mapperTargets is the latest answer.
	mapper        callTracker
	mapperTargets []devmapper.Target
	// mapperDue asks for a query in the next round.
	mapperDue bool

	// statRequested asks for a stat before the next periodic one.
	statRequested bool
	// requestLimiter paces the stats that are requested in that way.
	requestLimiter *rate.Limiter
	// writeDue asks for a write after the next stat.
	writeDue bool
	// createDue asks for the first step of a write after the next stat.
	createDue bool
	// roundsUntilWrite counts down to the next periodic write. It is 0 once that is due.
	roundsUntilWrite int
}

func newWatchedDir(watcher *Watcher, path string, role Role) *watchedDir {
	return &watchedDir{
		watcher:        watcher,
		path:           path,
		role:           role,
		requestLimiter: newRequestLimiter(),
	}
}

func (d *watchedDir) volume() Volume {
	return Volume{
		Path:           d.path,
		Role:           d.role,
		Configured:     d.configured,
		Stat:           d.stat.snapshot(),
		Usage:          d.usage,
		Write:          d.write.snapshot(),
		ReadOnlyView:   d.readOnlyView,
		WritesEnabled:  d.writesEnabled,
		UsageAtRefusal: d.usageAtRefusal,
		Mount:          d.location.mount,
		MountErr:       d.location.mountErr,
		OwnMount:       d.location.ownMount,
		Stack:          d.location.stack,
		StackErr:       d.location.stackErr,
		Drives:         d.drives,
		Mapper: MapperStatus{
			Devices: d.mapperDevices,
			Call:    d.mapper.snapshot(),
			Targets: d.mapperTargets,
		},
	}
}

// forgetResults drops what was measured before the directory left the Config.
// A call that still hangs is kept, so that no second one is made.
func (d *watchedDir) forgetResults() {
	d.stat.last = Call{}
	d.write.last = Call{}
	d.mapper.last = Call{}
	d.mapperTargets = nil
	d.mapperDue = true
	d.presence = neverSeen
	d.identity = fsIdentity{}
	// resolveMounts skips a dropped directory, so a stat that returned meanwhile
	// is still pending. It would keep the next from starting.
	if d.stat.heldResult() != nil {
		d.stat.pending = nil
	}
}

// requestMeasurement asks for a stat and a write at once.
func (d *watchedDir) requestMeasurement() {
	d.writeDue = true
	d.requestStat()
}

// requestStat asks for a stat at once.
func (d *watchedDir) requestStat() {
	d.statRequested = true
	change.Signal(d.watcher.wakeRounds)
}

// startStat records that a stat begins, and returns the request that the caller must send.
func (d *watchedDir) startStat(ctx context.Context) fsworker.Request {
	call := d.stat.start()
	d.resolvedPath = filepath.Join(d.watcher.root, d.path)
	d.statRequested = false
	return fsworker.Request{
		Kind: fsworker.Stat,
		Path: d.path,
		Reply: func(answer fsworker.Answer, err error) {
			d.onStatReply(ctx, call, answer, err)
		},
	}
}

// onStatReply takes the worker's reply to a stat. It locks the Watcher's mutex itself.
func (d *watchedDir) onStatReply(ctx context.Context, call *pendingCall, answer fsworker.Answer, err error) {
	w := d.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if d.stat.pending != call {
		return // The call has been abandoned.
	}
	if answer.Dir != "" {
		d.resolvedPath = answer.Dir
	}
	if answer.Progress {
		call.onProgress(answer)
		return
	}

	r := newResult(answer, err, d.resolvedPath)
	switch {
	case isMissing(r.err) && d.write.pending == nil:
		// A directory that is not there has no mount to find.
		d.identity = fsIdentity{}
		d.location = location{}
		d.updateMapperDevices()
		d.write = callTracker{}
		d.endStat(ctx, r)
	case r.identity == d.identity:
		d.endStat(ctx, r)
	default:
		// The directory may be on another mount. resolveMounts finds out, and then ends the stat.
		call.result = &r
		if r.err == nil && r.identity.readOnly != d.identity.readOnly {
			w.rereadMounts = true
		}
		change.Signal(w.wakeResolver)
	}
}

// endOverdueFailure ends a stat that found its filesystem broken, if resolveMounts is
// slow to confirm the mount. The path leads where it did, so the last location has to do.
func (d *watchedDir) endOverdueFailure(ctx context.Context) {
	held := d.stat.heldResult()
	if held == nil || d.stat.age() < slowCall {
		return
	}
	if Broken(held.err) && held.identity.dir == d.identity.dir {
		d.identity = held.identity
		d.endStat(ctx, *held)
	}
}

// endStat records the result of a stat, and starts a write if one is due.
func (d *watchedDir) endStat(ctx context.Context, r result) {
	callChanged := d.stat.end(r)
	usageChanged := d.usage != r.Usage
	d.usage = r.Usage
	if r.err == nil {
		d.presence = present
	} else if isMissing(r.err) {
		d.presence = absent
	}
	if d.statRequested {
		// The request came while this stat was running, and still needs one of its own.
		change.Signal(d.watcher.wakeRounds)
	}
	if r.err == nil {
		d.startDueWrite(ctx)
	}
	if callChanged || usageChanged {
		d.watcher.notify()
	}
}
