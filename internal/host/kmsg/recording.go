package kmsg

import (
	"bytes"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/host/boot"
)

const (
	// MaxSnapshotBytes bounds what a Recording starts with. Of a longer log it has the newest records.
	MaxSnapshotBytes = 32 << 20
	// maxFirstRead ends the reading of a log that grows as fast as it is read.
	maxFirstRead = 8 * MaxSnapshotBytes
	// maxLaterBytes bounds what a Recording gains after its start.
	maxLaterBytes = 4 << 20
)

// A Recording is a copy of the kernel log that grows with it.
type Recording struct {
	edit func(records []byte) []byte

	// mu guards the fields below.
	mu   sync.Mutex
	file *os.File
	// fd is the file's. It is read directly, since the Read of an os.File waits at the end of the log.
	fd       int
	snapshot Snapshot
	// room is how many more bytes may be read. Once it is not positive, the recording has ended.
	room int
}

// Record starts to copy the log of the host under root. The copy has what edit makes
// of the records. Calls of edit do not overlap.
func Record(root string, edit func(records []byte) []byte) *Recording {
	r := &Recording{edit: edit}
	r.snapshot.Err = r.start(root)
	return r
}

func (r *Recording) start(root string) error {
	path := logPath(root)
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: path, Err: err}
	}
	r.fd = fd
	r.file = os.NewFile(uintptr(fd), path)
	r.snapshot.ClockOffset, err = readClockOffset(root, r.file)
	if err != nil {
		return err
	}

	records, err := readRecords(fd, maxFirstRead)
	r.snapshot.Records = r.edit(records)
	// The rest of a record that is cut short could not be edited with its start.
	if err == nil && len(wholeRecords(records)) == len(records) {
		r.room = maxLaterBytes
	}
	return err
}

// Snapshot returns the log as it is now. It waits for no new record.
func (r *Recording) Snapshot() Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.room <= 0 {
		return r.snapshot
	}
	records, err := readRecords(r.fd, r.room)
	whole := wholeRecords(records)
	r.snapshot.Records = append(r.snapshot.Records, r.edit(whole)...)
	r.room -= len(records)
	if err != nil || len(whole) < len(records) {
		r.room = 0
	}
	return r.snapshot
}

// NewLog returns a Log that follows the recording. It is empty until Follow runs.
func (r *Recording) NewLog(rules []Rule) (*Log, error) {
	return newFromSnapshots(r.Snapshot, boot.Now, rules)
}

// Close ends the recording. Snapshot then returns what it has.
func (r *Recording) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.room = 0
	if r.file != nil {
		_ = r.file.Close()
	}
}

// wholeRecords leaves out a last record that is cut short, as one in a plain file can be.
func wholeRecords(records []byte) []byte {
	return records[:bytes.LastIndexByte(records, '\n')+1]
}

// readRecords reads to the end of the log, or until it has read limit bytes.
func readRecords(fd, limit int) ([]byte, error) {
	var records []byte
	buf := make([]byte, maxRecordBytes)
	for total := 0; total < limit; {
		n, err := unix.Read(fd, buf)
		if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.EINTR) {
			continue
		}
		if errors.Is(err, unix.EAGAIN) || n == 0 {
			break
		}
		if err != nil {
			return records, err
		}
		total += n
		if len(records)+n > MaxSnapshotBytes {
			_, newerHalf, _ := bytes.Cut(records[len(records)/2:], []byte("\n"))
			records = append(records[:0], newerHalf...)
		}
		records = append(records, buf[:n]...)
	}
	return records, nil
}
