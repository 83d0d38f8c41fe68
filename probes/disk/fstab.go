package disk

// This file reads the host's /etc/fstab for disk.writable. That file's disk may hang,
// and must not hide the fault of another.

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/mounts"
)

const (
	// fstabWait is how long one read may hold up the probe, and so the other directories.
	fstabWait = 100 * time.Millisecond
	// fstabTimeout is how long a read-only mount waits to be judged. After that, what
	// fstab said before has to do.
	fstabTimeout = 3 * time.Second
)

// An fstab is what is known of the file.
type fstab struct {
	// known is false until the file has been read, or found to be absent.
	known   bool
	content string
}

// An fstabReader has one read of fstab in progress at most. Only its probe calls it.
type fstabReader struct {
	env check.Env
	// last is what the latest read that could tell has found.
	last fstab
	// pending gets the result of the read in progress. It is nil if there is none.
	pending chan fstabResult
	// startedAt is when that read began, on the boot clock.
	startedAt time.Duration
	// awaited says that the previous call of the probe left a mount waiting for that read.
	awaited bool
	// mountWaits says the same of the present call.
	mountWaits bool
	// upToDate says that a read has ended during the present call of the probe.
	upToDate bool
}

type fstabResult struct {
	content string
	err     error
}

// onProbe is called at the start of each call of the probe. The first has the file
// read, so that there is something to go by if it hangs when it is needed.
func (r *fstabReader) onProbe(ctx context.Context) {
	r.upToDate = false
	r.awaited = r.mountWaits
	r.mountWaits = false
	if r.startedAt == 0 {
		r.startRead(ctx)
	}
}

// read returns what is known of fstab. It returns false while it is too early to say.
func (r *fstabReader) read(ctx context.Context) (table fstab, ok bool) {
	if r.upToDate {
		return r.last, true
	}
	// A read that nobody waited for may have missed an edit since, so another follows it.
	if len(r.pending) > 0 && !r.awaited && !r.mountWaits {
		r.take(<-r.pending)
	}
	if r.pending == nil {
		r.startRead(ctx)
	}
	r.upToDate = r.takeBy(r.startedAt + fstabWait)
	ok = r.upToDate || r.isOverdue()
	if !ok {
		r.mountWaits = true
	}
	return r.last, ok
}

// takeBy takes the result of the read in progress, and reports whether that came
// by a deadline on the boot clock.
func (r *fstabReader) takeBy(deadline time.Duration) bool {
	for len(r.pending) > 0 || r.env.Now() < deadline {
		select {
		case result := <-r.pending:
			r.take(result)
			return true
		case <-time.After(deadline - r.env.Now()):
		}
	}
	return false
}

func (r *fstabReader) isOverdue() bool {
	return r.env.Now()-r.startedAt >= fstabTimeout
}

func (r *fstabReader) startRead(ctx context.Context) {
	pending := make(chan fstabResult, 1)
	r.pending = pending
	r.startedAt = r.env.Now()
	go func() {
		content, err := r.env.ReadFile(ctx, filepath.Join(r.env.Root, "etc/fstab"))
		pending <- fstabResult{content: content, err: err}
	}()
}

// take ends the read in progress. Many hosts have no fstab. Any other error says
// nothing of the content, and nor does a file that has since been emptied or removed.
func (r *fstabReader) take(result fstabResult) {
	r.pending = nil
	if result.err != nil && !errors.Is(result.err, fs.ErrNotExist) {
		return
	}
	r.last.known = true
	if strings.TrimSpace(result.content) != "" {
		r.last.content = result.content
	}
}

// findInFstab reports whether an fstab lists a mount point, and
// whether it lists it as read-only. The last entry wins. An entry is a line such as:
//
//	UUID=6f1d… /data xfs defaults,noatime 0 2
func findInFstab(content, mountPoint string) (listed, readOnly bool) {
	const (
		sourceField     = 0
		mountPointField = 1
		optionsField    = 3
	)
	for line := range strings.Lines(content) {
		fields := strings.Fields(line)
		if len(fields) <= optionsField || strings.HasPrefix(fields[sourceField], "#") {
			continue
		}
		if filepath.Clean(mounts.Unescape(fields[mountPointField])) != mountPoint {
			continue
		}
		listed = true
		readOnly = asksForReadOnly(fields[optionsField])
	}
	return listed, readOnly
}

// asksForReadOnly reads an entry's options as mount(8) does: the last of "ro" and "rw" wins.
func asksForReadOnly(options string) bool {
	readOnly := false
	for option := range strings.SplitSeq(options, ",") {
		if option == "ro" || option == "rw" {
			readOnly = option == "ro"
		}
	}
	return readOnly
}
