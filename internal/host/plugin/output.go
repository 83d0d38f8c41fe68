package plugin

import (
	"os"
	"slices"
	"sync"
	"syscall"
)

// An output keeps the start of what a program prints, and drops the rest so
// that the program is never held up. It does not wait for the pipe's end, which
// a process that the program left behind can put off for ever.
type output struct {
	sink   *os.File
	source syscall.RawConn

	mu   sync.Mutex
	kept []byte
	buf  [64 << 10]byte
}

func (o *output) open() error {
	source, sink, err := os.Pipe()
	if err != nil {
		return err
	}
	o.sink = sink
	if o.source, err = source.SyscallConn(); err != nil {
		return err
	}
	go func() {
		_ = o.source.Read(func(fd uintptr) bool { // until the process exits
			for o.pull(fd) {
			}
			return false
		})
	}()
	return nil
}

// pull reads once without waiting, and reports whether it got anything.
func (o *output) pull(fd uintptr) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, _ := syscall.Read(int(fd), o.buf[:])
	o.kept = append(o.kept, o.buf[:min(max(n, 0), maxText-len(o.kept))]...)
	return n > 0
}

// head returns the start of all that has been printed up to now.
func (o *output) head() []byte {
	if o.source == nil {
		return nil
	}
	_ = o.source.Control(func(fd uintptr) { o.pull(fd) }) // the pipe is never closed
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.kept)
}
