// Package fsworker is the one process that touches filesystems which may hang,
// and the agent's end of it. The worker lives as long as the agent, since starting
// a process needs the disk too.
package fsworker

import (
	"bufio"
	"errors"
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/host/child"
)

// collectEvery is after how many requests the worker collects its garbage, which
// is about twice a minute. Left to itself, Go lets even the smallest heap grow by 1 MiB.
const collectEvery = 200

// Role is the child that makes the calls.
var Role = child.Role{Name: "filesystems", Main: serve}

// The worker runs from init, and not from main, so that it does without the memory
// that later packages fill as they are initialised. That saves over 1 MiB on every node.
//
// Go initialises a package soon after its imports, so this one must import nothing
// that needs regexp or net.
func init() {
	child.Serve(Role)
}

// serve is the worker's main function. args are the host root and the name for a probe file.
func serve(args []string, _ io.Reader, out io.Writer) error {
	if len(args) != 2 {
		return errors.New("the filesystem worker takes a host root and a file name")
	}
	s := &server{
		root:      args[0],
		probeFile: args[1],
		answers:   answerWriter{out: out},
		threads:   newThreadPool(),
	}
	s.stopwatch = newStopwatch(func(id uint64, took time.Duration) {
		s.answers.send(Answer{id: id, Progress: true, Took: took})
	})
	// The agent has locked the code, which both processes share, in memory. This
	// lock keeps the pages of data that the worker has touched, and loads no others.
	// If the right to lock is lacking, the agent has warned of that.
	_ = unix.Mlockall(unix.MCL_CURRENT | unix.MCL_ONFAULT)

	// Each request should wake only one thread. A blocking read would wake a second,
	// so standard input is opened again as a file that waits in Go's poller.
	if err := unix.SetNonblock(unix.Stdin, true); err != nil {
		return err
	}
	// So would a goroutine that is tied to its thread, as this one is during init.
	done := make(chan error)
	go func() {
		requests := os.NewFile(uintptr(unix.Stdin), "requests")
		done <- s.serveRequests(bufio.NewReader(requests))
	}()
	return <-done
}

// A server is the worker's state.
type server struct {
	// root is the host's root directory.
	root string
	// probeFile names the file of a Write on a filesystem that lacks O_TMPFILE.
	probeFile string
	answers   answerWriter
	stopwatch *stopwatch
	threads   *threadPool
}

// serveRequests starts a goroutine for each request, so that a call which hangs
// holds up no other. It returns when the agent closes its end.
func (s *server) serveRequests(in *bufio.Reader) error {
	for served := 1; ; served++ {
		var id uint64
		var kind uint64
		path, err := readFrame(in, &id, &kind)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		go s.serveRequest(id, Kind(kind), path)
		if served%collectEvery == 0 {
			go runtime.GC()
		}
	}
}

func (s *server) serveRequest(id uint64, kind Kind, path string) {
	s.threads.acquire()
	s.stopwatch.start(id)
	var answer Answer
	switch kind {
	case Write, Create:
		answer = writeProbe(kind, path, s.probeFile)
	case QueryMapper:
		answer = queryMapper(s.root, path)
	case Read:
		answer = readFile(path)
	case Stat:
		answer = statDir(s.root, path, func(dir string) {
			s.answers.send(Answer{id: id, Progress: true, Dir: dir})
		})
	}
	answer.id = id
	answer.Took = s.stopwatch.stop(id)
	s.threads.release()
	s.answers.send(answer)
}

// An answerWriter sends the answers that are ready in one write, to wake the agent only once.
type answerWriter struct {
	out io.Writer

	mu sync.Mutex
	// batch has the encoded answers that have not been written yet.
	batch []byte
}

// send adds an answer to the batch. The caller that starts a batch also writes it.
func (w *answerWriter) send(answer Answer) {
	w.mu.Lock()
	startsBatch := len(w.batch) == 0
	w.batch = answer.appendTo(w.batch)
	w.mu.Unlock()
	if !startsBatch {
		return
	}

	// With GOMAXPROCS=1, this lets every other call end or block.
	runtime.Gosched()
	w.mu.Lock()
	defer w.mu.Unlock()
	// This fails only when the agent is gone.
	_, _ = w.out.Write(w.batch)
	w.batch = w.batch[:0]
}
