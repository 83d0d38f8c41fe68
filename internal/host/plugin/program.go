package plugin

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/taintd/taintd/internal/host/child"
	"github.com/taintd/taintd/internal/host/intercept"
)

// A Program is an executable on the host. Calls of Run must not overlap.
type Program struct {
	// Root becomes the program's root directory.
	Root string
	// Name is that of the check that runs the program. A capture has the run under it.
	Name string
	// Args are the program's name or path, and then its arguments.
	Args []string
	// Env is added to the agent's own environment.
	Env []string
	// Timeout is how long one run may take.
	Timeout time.Duration
	// Graceful gives the program SIGTERM and a few seconds to clean up before it is killed.
	Graceful bool
	// MaxOutput is how many bytes of its standard output are kept. The default is 4 KiB.
	MaxOutput int

	// supervisor is the child of the latest run, which may still be alive.
	supervisor *process
}

// An Exit is how a run ended, and the start of what it printed.
type Exit struct {
	// Started is false if the program is not known to have begun, as when its own disk hangs.
	Started bool
	// Status has the exit code, or the signal that ended the program.
	Status syscall.WaitStatus
	// Stdout is the start of its standard output.
	Stdout string
	// Stderr is the start of its standard error.
	Stderr string
}

// Run returns when the program exits or times out. What it leaves in its
// process group is killed at the time-out, at the next Run or when ctx ends,
// and no other run starts until all of that is gone.
//
// While the host is captured, what the program prints is dropped. It may hold credentials.
func (p *Program) Run(ctx context.Context) (Exit, error) {
	if !intercept.Active(p.Root) {
		return p.run(ctx)
	}
	return intercept.Slow(ctx, "custom-exec", filepath.Join(p.Root, p.Name), func(func(Exit)) (Exit, error) {
		exit, err := p.run(ctx)
		return Exit{Started: exit.Started, Status: exit.Status}, err
	})
}

func (p *Program) run(ctx context.Context) (Exit, error) {
	if err := p.supervisor.stop(ctx); err != nil {
		return Exit{}, err
	}
	var grace time.Duration
	if p.Graceful {
		grace = cleanupTime
	}
	maxOutput := strconv.Itoa(cmp.Or(p.MaxOutput, maxTextBytes))
	started, err := child.StartSupervisor(ctx, child.Command{
		Role: SupervisorRole,
		Args: append([]string{p.Root, p.Timeout.String(), grace.String(), maxOutput}, p.Args...),
		Env:  p.Env,
	})
	if err != nil {
		return Exit{}, err
	}
	p.supervisor = newProcess(started)
	a, err := p.supervisor.waitForAnswer(ctx, p.Timeout+gracePeriod)
	return Exit{
		Started: a.Started,
		Status:  a.Status,
		Stdout:  string(a.Text),
		Stderr:  string(a.Errors),
	}, err
}

// Wait returns once all that the last run started has ended, or is seen to be stuck.
func (p *Program) Wait() {
	// The next run reports a program that is stuck.
	_ = p.supervisor.stop(context.Background())
}

// Advice says what the operator can do about the step of Run that kept a program from starting.
func Advice(failed *os.SyscallError) string {
	switch {
	case failed.Syscall == "find" && errors.Is(failed, syscall.ENOENT):
		return "install it on the host, since the agent's own image is not searched"
	case errors.Is(failed, syscall.ENOENT):
		// The program itself was found, so the missing file is one that it needs.
		return "the host lacks the interpreter or loader that it names, or its #! line ends in a carriage return"
	case errors.Is(failed, syscall.ENOEXEC):
		return "a script needs a first line such as #!/bin/sh"
	case errors.Is(failed, syscall.EACCES):
		return "make it executable, on a filesystem that is not mounted noexec"
	default:
		return "see that the host can run it"
	}
}
