package plugin

import (
	"os"
	"slices"
	"sync"
	"syscall"
)

// pipeCapacity is what a pipe holds by default, so one read of this size empties it.
const pipeCapacity = 64 << 10

// An output is the pipe for a program's standard output or standard error. It keeps
// the start of what the program prints, and drops the remainder so that the program
// is never held up. It does not wait for the end of the pipe, which a process that
// the program left behind can put off for ever.
type output struct {
	// limit is how many bytes are kept.
	limit int
	// writeEnd is given to the program.
	writeEnd *os.File
	readEnd  syscall.RawConn

	// mu guards the fields below.
	mu sync.Mutex
	// kept is the start of the output.
	kept []byte
	buf  [pipeCapacity]byte
}

// open makes the pipe, and reads it from then on until this process exits.
func (o *output) open() error {
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	o.writeEnd = writeEnd
	o.readEnd, err = readEnd.SyscallConn()
	if err != nil {
		return err
	}
	go func() {
		_ = o.readEnd.Read(o.onReadable)
	}()
	return nil
}

// onReadable empties the pipe. It is never done, so RawConn.Read calls it again
// whenever there is more.
func (o *output) onReadable(fd uintptr) (done bool) {
	for {
		gotData := o.readOnce(fd)
		if !gotData {
			return false
		}
	}
}

// readOnce reads without waiting, and reports whether it got anything.
func (o *output) readOnce(fd uintptr) (gotData bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, _ := syscall.Read(int(fd), o.buf[:])
	if n <= 0 {
		return false
	}
	room := o.limit - len(o.kept)
	if n > room {
		n = room
	}
	o.kept = append(o.kept, o.buf[:n]...)
	return true
}

// collect returns the start of all that has been printed so far, including what
// is still in the pipe.
func (o *output) collect() []byte {
	if o.readEnd == nil {
		return nil
	}
	// Control cannot fail, since the pipe is never closed.
	_ = o.readEnd.Control(func(fd uintptr) {
		o.readOnce(fd)
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.kept)
}
