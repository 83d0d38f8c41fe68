package kmsg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/host/boot"
)

// reopenDelay is how long Follow waits before it opens the log again after an error.
const reopenDelay = 5 * time.Second

// Follow reads the log until ctx ends. It calls notify with the device of each
// new line that matches a rule, and with "" when the result of Err changes or a
// read fails. notify must not block.
func (l *Log) Follow(ctx context.Context, notify func(device string)) {
	for {
		err := l.openAndRead(ctx, notify)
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
		case <-time.After(reopenDelay):
		}
	}
}

// logPath returns the kernel log of the host under root.
func logPath(root string) string {
	return filepath.Join(root, "dev/kmsg")
}

// openAndRead reads the log from its oldest record on, until a read fails or ctx ends.
func (l *Log) openAndRead(ctx context.Context, notify func(device string)) error {
	if l.snapshot != nil {
		return l.readSnapshots(ctx, notify)
	}
	file, err := os.OpenFile(logPath(l.root), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	// Closing the file ends a read that is waiting.
	cancelClose := context.AfterFunc(ctx, func() { _ = file.Close() })
	defer cancelClose()

	clockOffset, err := readClockOffset(l.root, file)
	if err != nil {
		return err
	}
	r := &reader{
		log:         l,
		notify:      notify,
		firstNewSeq: l.Position(),
		clockOffset: clockOffset,
	}
	source, err := newSource(ctx, file, r)
	if err != nil {
		return err
	}
	defer source.close()
	return r.drain(ctx, source.read)
}

// readClockOffset returns what turns the stamps in an open log into times on the boot
// clock. The clock of a captured log stands at the uptime which was captured with it.
func readClockOffset(root string, file *os.File) (time.Duration, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if info.Mode()&os.ModeCharDevice == 0 {
		uptime, err := boot.Uptime(root)
		if err != nil {
			return 0, fmt.Errorf("a captured log needs the uptime to tell its age: %w", err)
		}
		return boot.Now() - uptime, nil
	}

	// Like the log's clock, this one stops in suspend and is not steered by NTP.
	var logNow unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, &logNow); err != nil {
		return 0, err
	}
	return boot.Now() - time.Duration(logNow.Nano()), nil
}
