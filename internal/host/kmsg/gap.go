package kmsg

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A gap is a range of records that the log's reader has passed, and that a search still needs.
type gap struct {
	// next is the sequence number to read next, or 0 for the oldest that the kernel has.
	next uint64
	// end is the first sequence number after the gap.
	end uint64
	// onRecord is called for each record in the range, and onLoss when some are gone.
	onRecord func(record, stampConverter)
	onLoss   func()
}

// readGap opens the log a second time, and reads the gap from it.
func (l *Log) readGap(ctx context.Context, g *gap) error {
	if l.snapshot != nil {
		snapshot := l.snapshot()
		return g.read(ctx, bytes.NewReader(snapshot.Records), l.stampConverter(snapshot.ClockOffset))
	}
	// A pipe has no past, and a second reader would take lines from the first.
	if l.isPipe() {
		g.onEnd()
		return nil
	}
	file, err := os.Open(logPath(l.root))
	if err != nil {
		return err
	}
	defer file.Close()
	clockOffset, err := readClockOffset(l.root, file)
	if err != nil {
		return err
	}
	return g.read(ctx, file, l.stampConverter(clockOffset))
}

// stampConverter times a record by its stamp, but never in the future.
func (l *Log) stampConverter(clockOffset time.Duration) stampConverter {
	return func(stamp time.Duration) time.Duration {
		return min(l.now(), stamp+clockOffset)
	}
}

func (l *Log) isPipe() bool {
	info, err := os.Stat(logPath(l.root))
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}

// read goes through a log from its oldest record to the end of the gap. It never
// waits for a new record, since the kernel keeps the gap's last one or a later one.
func (g *gap) read(ctx context.Context, log io.Reader, bootTime stampConverter) error {
	lines := bufio.NewReaderSize(log, maxRecordBytes)
	// A captured log may skip numbers. So a skip is a loss only where the kernel can
	// have overwritten records: before the log was opened, and where it says so.
	mayBeOverwritten := g.next > 0
	inLongLine := false
	for g.next < g.end && ctx.Err() == nil {
		line, isPrefix, err := lines.ReadLine()
		switch {
		case errors.Is(err, unix.EPIPE):
			mayBeOverwritten = true
			continue
		case errors.Is(err, io.EOF):
			g.onEnd()
			return nil
		case err != nil:
			return err
		}
		startsLine := !inLongLine
		inLongLine = isPrefix
		if !startsLine || !mayBeRecord(line) {
			continue
		}
		r, err := parseRecord(line)
		if err != nil || r.seq < g.next {
			continue
		}
		if mayBeOverwritten && r.seq > g.next {
			g.onLoss()
		}
		mayBeOverwritten = false
		g.next = r.seq + 1
		if r.seq < g.end {
			g.onRecord(r, bootTime)
		}
	}
	return ctx.Err()
}

// onEnd is called when the log has no more of the gap. Unless the gap only asked for
// whatever the log still has, its remaining records are lost.
func (g *gap) onEnd() {
	if g.next > 0 {
		g.onLoss()
	}
}
