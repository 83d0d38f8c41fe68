package volumes

import "context"

// A mountQuery asks for the location of one directory. It records the state that
// the directory had then, since the mutex is not held while the mounts are read.
type mountQuery struct {
	dir      *watchedDir
	identity fsIdentity
	// stat is a stat that has returned with a new identity, or is stuck. It is nil
	// for a routine check that the location still holds.
	stat *pendingCall
	// result is what that stat returned. It is nil if the stat is stuck.
	result *result
}

// resolveMounts keeps each directory's location up to date, until ctx ends. It has a
// goroutine of its own, since reading mountinfo takes long and can wait on other mounts.
func (w *Watcher) resolveMounts(ctx context.Context) {
	l := newLocator(w.root)
	defer l.close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.wakeResolver:
		}
		queries, reread := w.takeQueries()
		if len(queries) == 0 {
			continue
		}
		identities := make([]fsIdentity, len(queries))
		for i, q := range queries {
			identities[i] = q.identity
		}
		locations := l.locate(identities, reread)

		w.mu.Lock()
		for _, q := range queries {
			q.apply(ctx, locations[q.identity.dir])
		}
		w.mu.Unlock()
	}
}

// takeQueries returns a query for each directory that can be located. It also
// returns the request to read the mounts again, and clears it.
func (w *Watcher) takeQueries() (queries []mountQuery, reread bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, d := range w.watched {
		held := d.stat.heldResult()
		switch {
		case held != nil:
			queries = append(queries, mountQuery{
				dir:      d,
				identity: held.identity,
				stat:     d.stat.pending,
				result:   held,
			})
		case d.stat.age() > slowCall:
			queries = append(queries, mountQuery{
				dir:      d,
				identity: fsIdentity{dir: d.resolvedPath},
				stat:     d.stat.pending,
			})
		case d.identity.dir != "":
			queries = append(queries, mountQuery{
				dir:      d,
				identity: d.identity,
			})
		}
	}
	reread = w.rereadMounts
	w.rereadMounts = false
	return queries, reread
}

// apply gives the directory the location that was found for it, unless the
// directory's state has moved on since the query was made.
func (q mountQuery) apply(ctx context.Context, found location) {
	d := q.dir
	if q.stat == nil {
		if d.identity == q.identity {
			d.onRoutineLocation(found)
		}
		return
	}
	if q.stat != d.stat.pending {
		return
	}
	if q.result == nil {
		d.onStuckStatLocation(q.stat, found)
		return
	}
	d.identity = q.identity
	d.setLocation(found)
	d.endStat(ctx, *q.result)
}

// onRoutineLocation takes the location of a directory whose stats have shown no change.
func (d *watchedDir) onRoutineLocation(found location) {
	if found.mountErr == nil && !found.sameMount(d.location) {
		// The latest calls were about another filesystem, and must not count against
		// this one. With no identity, the next stat has its mount resolved afresh.
		d.identity = fsIdentity{}
		d.requestMeasurement()
		return
	}
	remounted := d.setLocation(found)
	if remounted {
		d.requestMeasurement()
	}
}

// setLocation stores a location, and reports whether the mount is new or has new
// options. If the mount could not be found, the old one is kept beside the error.
func (d *watchedDir) setLocation(found location) (remounted bool) {
	previous := d.location
	if found.mountErr == nil {
		d.storeLocation(found)
	}
	d.location.mountErr = found.mountErr
	if !d.location.equal(previous) {
		d.watcher.notify()
	}
	remounted = d.location.mount != previous.mount
	if remounted {
		d.writeDue = true
	}
	return remounted
}

// onStuckStatLocation takes the location of a directory whose stat is stuck. The
// first time, it records which mount that is. If the path later leads to another
// mount, the first has been detached or covered. The stat may then never return,
// although the path works again, so it is abandoned.
func (d *watchedDir) onStuckStatLocation(stat *pendingCall, found location) {
	if found.mountErr != nil {
		return
	}
	if stat.stuckOn == nil {
		stat.stuckOn = &found
		d.storeLocation(found)
		d.identity = fsIdentity{}
		return
	}
	if !found.sameMount(*stat.stuckOn) {
		d.stat = callTracker{}
		d.write = callTracker{}
		d.requestMeasurement()
	}
}

// storeLocation stores a location, and brings all that depends on it up to date.
func (d *watchedDir) storeLocation(found location) {
	if !found.sameMount(d.location) {
		// The earlier writes and drives were those of another filesystem.
		d.write = callTracker{}
		d.drives = drivesOf(found.stack, nil)
	} else if !found.stack.Equal(d.location.stack) {
		d.drives = drivesOf(found.stack, d.drives)
	}
	d.location = found
	d.updateMapperDevices()
}
