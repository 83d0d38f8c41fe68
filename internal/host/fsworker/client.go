package fsworker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/host/child"
)

const (
	// livenessInterval is how often a worker that has requests open is checked for having died.
	livenessInterval = 500 * time.Millisecond
	// firstLivenessCheck is the delay of the first such check. Even a timer that was stopped can
	// wake the process, unless the stats of the next second set it again before it is due.
	firstLivenessCheck = time.Second
)

// ErrNoWorker is in the error of a request whose worker died, or could not be started.
var ErrNoWorker = errors.New("the process that probes filesystems")

var errWorkerEnded = fmt.Errorf("%w ended; it is started again", ErrNoWorker)

// A Request is one call for the worker to make.
type Request struct {
	// Kind says which call to make.
	Kind Kind
	// Path is what to make it on. Each Kind says which sort of path it takes.
	Path string
	// Reply gets any progress and then the result, however long that takes. Its
	// error is about the worker. The call's own error is in the Answer.
	Reply func(Answer, error)
}

// Client is the agent's end of the worker. It starts the worker for the first
// request, and again for the next request after the worker has died.
type Client struct {
	// args are the worker's arguments.
	args []string

	// mu guards the fields below, and the process's replies.
	mu sync.Mutex
	// queue has the requests that have not been written to the worker yet.
	queue []Request
	// sending is true while a goroutine runs sendQueued.
	sending bool
	// process is nil while no worker runs.
	process *process
	// lastID is the ID of the latest request.
	lastID uint64
}

// A process is one running worker.
type process struct {
	*child.Process
	// liveness calls checkLiveness. It runs while replies is not empty.
	liveness *time.Timer
	// replies has the Reply of each request that has no result yet, by ID.
	replies map[uint64]func(Answer, error)
}

// NewClient returns a Client for the host under root. probeFile names the file
// of a write on a filesystem that cannot do without a name.
func NewClient(root, probeFile string) *Client {
	return &Client{args: []string{root, probeFile}}
}

// Send hands over requests, which run side by side. It does not block, and
// replies come from another goroutine. The worker ends with ctx.
func (c *Client) Send(ctx context.Context, requests ...Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, requests...)
	if !c.sending && len(c.queue) > 0 {
		c.sending = true
		go c.sendQueued(ctx)
	}
}

// ReadFile returns the start of the regular file at an absolute path, however long that takes.
func (c *Client) ReadFile(ctx context.Context, path string) (content string, err error) {
	done := make(chan struct{})
	c.Send(ctx, Request{
		Kind: Read,
		Path: path,
		Reply: func(answer Answer, workerErr error) {
			if answer.Progress {
				return
			}
			content = answer.Content
			err = workerErr
			if answer.Errno != 0 {
				err = &fs.PathError{Op: answer.Op, Path: path, Err: answer.Errno}
			}
			close(done)
		},
	})
	<-done
	return content, err
}

// sendQueued writes requests to the worker until the queue is empty.
func (c *Client) sendQueued(ctx context.Context) {
	for {
		c.mu.Lock()
		p := c.process
		batch := c.queue
		c.queue = nil
		c.sending = len(batch) > 0
		c.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		if err := c.sendBatch(ctx, p, batch); err != nil {
			for _, request := range batch {
				request.Reply(Answer{}, err)
			}
		}
	}
}

// sendBatch writes requests to the worker p, or to a new worker if p is nil. If it
// returns an error, the caller must reply to the requests.
func (c *Client) sendBatch(ctx context.Context, p *process, batch []Request) error {
	err := ctx.Err()
	if err == nil && p == nil {
		p, err = c.startWorker(ctx)
	}
	if err != nil {
		// The cause is not wrapped, or its errno would be taken for one of the filesystem's.
		return fmt.Errorf("start %w: %s", ErrNoWorker, err.Error())
	}

	c.mu.Lock()
	if c.process != p {
		c.mu.Unlock()
		return errWorkerEnded
	}
	if len(p.replies) == 0 {
		p.liveness.Reset(firstLivenessCheck)
	}
	var buf []byte
	for _, request := range batch {
		c.lastID++
		p.replies[c.lastID] = request.Reply
		buf = appendFrame(buf, request.Path, c.lastID, uint64(request.Kind))
	}
	c.mu.Unlock()
	// If the worker is dead, receiveAnswers replies to every request.
	_, _ = p.Requests.Write(buf)
	return nil
}

func (c *Client) startWorker(ctx context.Context) (*process, error) {
	worker, err := child.Start(ctx, child.Command{
		Role: Role,
		Args: c.args,
		// Without the last setting, glibc would give each thread an arena of its own.
		Env: []string{"GOMAXPROCS=1", "GOGC=10", "MALLOC_ARENA_MAX=1"},
	})
	if err != nil {
		return nil, err
	}
	p := &process{
		Process: worker,
		replies: map[uint64]func(Answer, error){},
	}
	c.mu.Lock()
	p.liveness = time.AfterFunc(livenessInterval, func() { c.checkLiveness(p) })
	c.process = p
	c.mu.Unlock()
	go func() {
		c.receiveAnswers(p, bufio.NewReader(worker.Answers))
		worker.Kill()
		worker.Wait()
	}()
	return p, nil
}

// checkLiveness closes the pipes to a worker that has died. They would stay open for as
// long as one of its calls is stuck, and no other worker would be started.
func (c *Client) checkLiveness(p *process) {
	if p.IsExiting() {
		// These fail only if the pipes are closed already.
		_ = p.Answers.Close()
		_ = p.Requests.Close()
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process == p && len(p.replies) > 0 {
		p.liveness.Reset(livenessInterval)
	}
}

// receiveAnswers passes each answer to its request's Reply, until the worker's output
// ends or cannot be parsed. It then fails the requests that are still open.
func (c *Client) receiveAnswers(p *process, answers *bufio.Reader) {
	for {
		answer, err := readAnswer(answers)
		if err != nil {
			break
		}
		c.mu.Lock()
		reply := p.replies[answer.id]
		if !answer.Progress {
			delete(p.replies, answer.id)
		}
		if len(p.replies) == 0 {
			p.liveness.Stop()
		}
		c.mu.Unlock()
		if reply != nil {
			reply(answer, nil)
		}
	}

	// Once c.process is not p, sendBatch adds nothing to p.replies, so reading it needs no lock.
	c.mu.Lock()
	c.process = nil
	c.mu.Unlock()
	for _, reply := range p.replies {
		reply(Answer{}, errWorkerEnded)
	}
}
