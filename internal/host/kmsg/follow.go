package kmsg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/sysfs"
)

const (
	// The kernel refuses a read that is too small for a record.
	maxRecord   = 16 << 10
	reopenAfter = 5 * time.Second
)

// Follow reads the log until ctx ends. It calls notify with the device of each
// new line that matches, and with "" when it gains or loses sight of the log.
// notify must not block.
func (l *Log) Follow(ctx context.Context, notify func(device string)) {
	for {
		err := l.read(ctx, notify)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, os.ErrPermission) {
			err = fmt.Errorf("%w; run as root, in a privileged container if in one", err)
		}
		l.setErr(fmt.Errorf("cannot read the kernel log: %w", err))
		notify("")
		select {
		case <-ctx.Done():
			return
		case <-time.After(reopenAfter):
		}
	}
}

// reading is one pass over the log, from its oldest record on.
type reading struct {
	log    *Log
	notify func(device string)
	// skip is where an earlier pass ended.
	skip uint64
	// offset turns a record's stamp into a time on the boot clock.
	offset   time.Duration
	caughtUp bool
	// broken is set by a line that is no record, and lifted by one that is.
	broken  error
	partial []byte
}

func (l *Log) path() string { return filepath.Join(l.root, "dev/kmsg") }

func (l *Log) read(ctx context.Context, notify func(device string)) error {
	file, err := os.OpenFile(l.path(), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()

	logNow, err := l.clock(file)
	if err != nil {
		return err
	}
	r := reading{log: l, notify: notify, skip: l.Position(), offset: boot.Now() - logNow}
	source, err := newSource(ctx, file, &r)
	if err != nil {
		return err
	}
	defer source.close()
	return r.drain(ctx, source.read)
}

func (r *reading) drain(ctx context.Context, read func([]byte) (int, error)) error {
	buf := make([]byte, maxRecord)
	for ctx.Err() == nil {
		n, err := read(buf)
		switch {
		case errors.Is(err, unix.EPIPE), errors.Is(err, unix.EINTR):
			// After an overrun the next read gives the oldest record left.
		case err != nil:
			return err
		default:
			r.feed(buf[:n])
		}
	}
	return ctx.Err()
}

func (r *reading) feed(data []byte) {
	for len(data) > 0 {
		line, rest, whole := bytes.Cut(data, []byte("\n"))
		r.partial = append(r.partial, line[:min(len(line), maxRecord-len(r.partial))]...)
		if whole {
			r.line(r.partial)
			r.partial = r.partial[:0]
		}
		data = rest
	}
}

func (r *reading) line(line []byte) {
	line = bytes.TrimSuffix(line, []byte("\r"))
	if len(line) == 0 || line[0] == ' ' { // " SUBSYSTEM=block" continues a record
		return
	}
	rec, err := parseRecord(line)
	if r.broken = err; err != nil || rec.seq < r.skip {
		return
	}
	if device, matched := r.log.take(rec, r.when); matched && r.caughtUp {
		r.notify(device)
	}
}

// when times a new line by its arrival, since the log's clock drifts from the boot clock.
func (r *reading) when(stamp time.Duration) time.Duration {
	if r.caughtUp {
		return boot.Now()
	}
	return min(boot.Now(), stamp+r.offset)
}

// atEnd is idle for a plain file or a pipe with no writer, whose last record may be cut short.
func (r *reading) atEnd() {
	if len(r.partial) > 0 && r.broken == nil {
		r.broken = fmt.Errorf("its last record, %.60q, is cut short", r.partial)
	}
	r.idle()
}

func (r *reading) idle() {
	r.caughtUp = true
	var err error
	if r.broken != nil {
		if errors.Is(r.log.Err(), r.broken) {
			return
		}
		err = fmt.Errorf("cannot read the kernel log: %w", r.broken)
	}
	if r.log.setErr(err) {
		r.notify("")
	}
}

// clock returns the present on the clock that stamps the records. For a capture
// that is the uptime captured with it.
func (l *Log) clock(file *os.File) (time.Duration, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if info.Mode()&os.ModeCharDevice != 0 {
		// Like the log's clock, this one stops in suspend and is not steered by NTP.
		var ts unix.Timespec
		err := unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, &ts)
		return time.Duration(ts.Nano()), err
	}
	path := filepath.Join(l.root, "proc/uptime")
	uptime, err := sysfs.String(path)
	if err != nil {
		return 0, fmt.Errorf("a captured log needs the uptime to tell its age: %w", err)
	}
	seconds, _, whole := strings.Cut(uptime, " ")
	now, err := time.ParseDuration(seconds + "s")
	if err != nil || !whole {
		return 0, fmt.Errorf("%s holds %.40q, which is not an uptime", path, uptime)
	}
	return now, nil
}
