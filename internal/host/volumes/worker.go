package volumes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/taintd/taintd/internal/child"
)

// WorkerRole is the name under which Serve must be given to child.Serve.
const WorkerRole = "filesystems"

// Paths travel as bytes, because JSON would replace invalid UTF-8 in a string.
type request struct {
	ID    uint64
	Write bool
	Path  []byte
}

type answer struct {
	ID uint64
	// Progress marks an answer that only tells which Dir the call has reached.
	Progress bool
	// Op is the step that failed with Errno.
	Op           string
	Errno        syscall.Errno
	Dir          []byte
	Usage        Usage
	ReadOnlyView bool
	Took         time.Duration
}

// Serve is the worker: the one process that touches watched filesystems. It
// lives as long as the agent, since starting a process needs the disk too.
// args are the host root and the name for a probe file.
func Serve(args []string, in io.Reader, out io.Writer) error {
	if len(args) != 2 {
		return errors.New("the filesystem worker takes a host root and a file name")
	}
	var mu sync.Mutex
	requests, answers := json.NewDecoder(in), json.NewEncoder(out)
	for {
		var r request
		if err := requests.Decode(&r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		reply := func(a answer) {
			mu.Lock()
			defer mu.Unlock()
			a.ID = r.ID
			_ = answers.Encode(a) // fails only when the agent is gone
		}
		go func() {
			start := time.Now()
			var a answer
			if r.Write {
				a = write(string(r.Path), args[1])
			} else {
				a = look(args[0], string(r.Path), func(dir string) { reply(answer{Progress: true, Dir: []byte(dir)}) })
			}
			a.Took = time.Since(start)
			reply(a)
		}()
	}
}

// worker is the agent's end of that process. It starts it again if it dies.
type worker struct {
	args []string

	mu       sync.Mutex
	requests *json.Encoder
	waiting  map[uint64]func(answer, error)
	lastID   uint64
}

var errWorkerEnded = errors.New("the process that probes filesystems ended; it is started again")

// send hands over a request. reply gets any progress and then the result,
// however long that takes. The process ends with ctx.
func (w *worker) send(ctx context.Context, r request, reply func(answer, error)) {
	w.mu.Lock()
	err := ctx.Err()
	if err == nil && w.requests == nil {
		err = w.start(ctx)
	}
	if err != nil {
		w.mu.Unlock()
		reply(answer{}, fmt.Errorf("start the process that probes filesystems: %w", err))
		return
	}
	w.lastID++
	r.ID = w.lastID
	w.waiting[r.ID] = reply
	_ = w.requests.Encode(r) // if the process is dead, receive tells every caller
	w.mu.Unlock()
}

func (w *worker) start(ctx context.Context) error {
	cmd := child.Command(WorkerRole, w.args...)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=25")
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	w.requests, w.waiting = json.NewEncoder(in), map[uint64]func(answer, error){}
	go func() {
		defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
		w.receive(out)
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // its callers have been told that it ended
	}()
	return nil
}

func (w *worker) receive(out io.Reader) {
	for answers := json.NewDecoder(out); ; {
		var a answer
		if answers.Decode(&a) != nil {
			break
		}
		w.mu.Lock()
		reply := w.waiting[a.ID]
		if !a.Progress {
			delete(w.waiting, a.ID)
		}
		w.mu.Unlock()
		if reply != nil {
			reply(a, nil)
		}
	}
	w.mu.Lock()
	waiting := w.waiting
	w.requests, w.waiting = nil, nil
	w.mu.Unlock()
	for _, reply := range waiting {
		reply(answer{}, errWorkerEnded)
	}
}
