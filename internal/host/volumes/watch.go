package volumes

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/taintd/taintd/internal/host/boot"
)

const (
	lookEvery  = 5 * time.Second
	writeEvery = 10 * time.Second
	// restFor bounds the calls that a flood of kernel lines can cause.
	restFor = 500 * time.Millisecond
	// A look that has taken silentAfter is not about to answer.
	silentAfter = 10 * time.Second
)

// A watch measures one directory, with at most one look and one write in
// flight on its mount. The fields after kicks are guarded by the Watcher's mutex.
type watch struct {
	watcher *Watcher
	path    string
	role    Role
	kicks   chan struct{}

	active, configured, writes bool
	presence                   presence
	// dir is where the path leads, as far as the latest look has got.
	dir          string
	place        place
	usage        Usage
	look, write  calls
	readOnlyView bool
	// writeDue asks for a write ahead of its time.
	writeDue bool
}

// calls is the latest result of one kind of call, and the call in flight.
type calls struct {
	last    Call
	started time.Time
	flight  *flight
}

// A flight is one call. One that is no longer its watch's has been abandoned.
type flight struct {
	// stuckOn is where the call was first found waiting.
	stuckOn *place
}

func (c *calls) start() *flight {
	c.started, c.flight = time.Now(), &flight{}
	return c.flight
}

func (c *calls) end(a answer, err error) {
	if err == nil && a.Errno != 0 {
		err = fmt.Errorf("%s: %w", a.Op, a.Errno)
	}
	c.last, c.flight = Call{Ended: boot.Now(), Took: a.Took, Err: err}, nil
}

func (c *calls) call() Call {
	call := c.last
	if c.flight != nil {
		call.Running = time.Since(c.started)
	}
	return call
}

func newWatch(w *Watcher, path string, role Role) *watch {
	return &watch{watcher: w, path: path, role: role, dir: filepath.Join(w.locator.root, path), kicks: make(chan struct{}, 1)}
}

func (p *watch) kick() {
	p.writeDue = true
	select {
	case p.kicks <- struct{}{}:
	default:
	}
}

func (p *watch) volume() Volume {
	return Volume{
		Path: p.path, Role: p.role, Configured: p.configured,
		Look: p.look.call(), Usage: p.usage, Write: p.write.call(), ReadOnlyView: p.readOnlyView,
		Mount: p.place.mount, MountErr: p.place.mountErr, OwnMount: p.place.ownMount,
		Stack: p.place.stack, StackErr: p.place.stackErr,
	}
}

func (p *watch) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.kicks:
		// All paths wake together, and so share one reading of the mounts.
		case <-time.After(lookEvery - boot.Now()%lookEvery):
		}
		p.noticeRemount()
		p.startLook(ctx)
		time.Sleep(restFor)
	}
}

// noticeRemount gives up on a look that hangs on a mount which has since been
// detached or covered. That call may never return, and the path is well again.
func (p *watch) noticeRemount() {
	w := p.watcher
	w.mu.Lock()
	f, dir, stuck := p.look.flight, p.dir, p.look.call().Running > time.Second
	w.mu.Unlock()
	if !stuck {
		return
	}
	found := w.locator.locate(dir)

	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case p.look.flight != f || found.mountErr != nil:
	case f.stuckOn == nil:
		f.stuckOn, p.place = &found, found
	case !found.sameMount(*f.stuckOn):
		p.look, p.write = calls{}, calls{}
	}
}

func (p *watch) startLook(ctx context.Context) {
	w := p.watcher
	w.mu.Lock()
	if !p.active {
		p.look.last, p.write.last, p.presence = Call{}, Call{}, neverSeen
	}
	if !p.active || p.look.flight != nil {
		w.mu.Unlock()
		return
	}
	f := p.look.start()
	p.dir = filepath.Join(w.locator.root, p.path)
	w.mu.Unlock()

	w.worker.send(ctx, request{Path: []byte(p.path)}, func(a answer, err error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if p.look.flight != f {
			return
		}
		if len(a.Dir) > 0 {
			p.dir = string(a.Dir)
		}
		if !a.Progress {
			go p.endLook(ctx, f, p.dir, a, err)
		}
	})
}

func (p *watch) endLook(ctx context.Context, f *flight, dir string, a answer, err error) {
	w := p.watcher
	found := w.locator.locate(dir)

	w.mu.Lock()
	defer w.mu.Unlock()
	if p.look.flight != f {
		return
	}
	defer w.notify()
	p.look.end(a, err)
	if found.mountErr == nil {
		if !found.sameMount(p.place) {
			p.write = calls{} // they were about another filesystem
		}
		p.writeDue = p.writeDue || found.mount != p.place.mount
		p.place = found
	}
	p.place.mountErr, p.usage = found.mountErr, a.Usage
	if p.look.last.Err == nil {
		p.presence = present
	} else if p.volume().Missing() {
		p.presence = absent
	}

	// That is every second look, and soon after a write that was out of turn.
	due := p.writeDue || time.Since(p.write.started) > writeEvery-lookEvery+restFor
	if due && p.writes && p.write.flight == nil && p.look.last.Err == nil && !found.mount.Image() {
		p.writeDue = false
		write := p.write.start()
		go w.worker.send(ctx, request{Write: true, Path: []byte(dir)}, func(a answer, err error) { p.endWrite(write, a, err) })
	}
}

func (p *watch) endWrite(f *flight, a answer, err error) {
	p.watcher.mu.Lock()
	defer p.watcher.mu.Unlock()
	if p.write.flight == f {
		p.write.end(a, err)
		p.readOnlyView = a.ReadOnlyView
		p.watcher.notify()
	}
}
