package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/host/child"
)

// SupervisorRole is the child that runs a Program.
var SupervisorRole = child.Role{Name: "plugin", Main: supervise}

// hostPath is searched after the agent's own PATH, which in a pod is that of its image.
const hostPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// supervise is the supervisor's main function. It runs a program once, and lives as
// long as the program's process group does. args are the host root, the time-out,
// the time from SIGTERM to SIGKILL, how much output to keep, and the program with its arguments.
func supervise(args []string, in io.Reader, out io.Writer) error {
	if len(args) < 5 {
		return errors.New("the supervisor takes a host root, two durations, a size and a program")
	}
	timeout, timeoutErr := time.ParseDuration(args[1])
	grace, graceErr := time.ParseDuration(args[2])
	maxOutput, sizeErr := strconv.Atoi(args[3])
	if err := errors.Join(timeoutErr, graceErr, sizeErr); err != nil {
		return err
	}
	// A thread whose exec hangs keeps its Go processor, so there must be a second
	// one. That thread would also block a garbage collection for good.
	runtime.GOMAXPROCS(2)
	debug.SetGCPercent(-1)
	// Children ignore SIGHUP, and an ignored signal would stay ignored in the
	// program. A handled one does not.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)

	// ctx ends on SIGTERM, when the agent closes the input, or at the time-out.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, in)
		stop()
	}()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	e := &execution{
		root:        args[0],
		args:        args[4:],
		grace:       grace,
		stdout:      output{limit: maxOutput},
		stderr:      output{limit: maxTextBytes},
		execDone:    make(chan struct{}),
		result:      make(chan answer, 1),
		groupExited: make(chan struct{}),
	}
	go e.run(ctx)
	err := json.NewEncoder(out).Encode(e.waitForResult(ctx))

	// If the exec has not returned, the program's own filesystem hangs. Exiting
	// ends that wait, if anything can.
	if e.execReturned() {
		<-e.groupExited
	}
	return err
}

// An execution is the one run of a program that a supervisor makes.
type execution struct {
	// root becomes the program's root directory.
	root string
	// args are the program and its arguments.
	args []string
	// grace is the time from SIGTERM to SIGKILL. With none, there is no SIGTERM.
	grace  time.Duration
	stdout output
	stderr output

	// execDone is closed when the program has started, or has failed to.
	execDone chan struct{}
	// result gets the program's exit status, or the reason why it did not start.
	result chan answer
	// groupExited is closed when no process of the program's group is left.
	groupExited chan struct{}
}

// run starts the program, and waits for its whole process group. The group is
// killed when ctx ends.
func (e *execution) run(ctx context.Context) {
	defer close(e.groupExited)
	// The program is killed when the thread that started it ends, so that thread is kept.
	runtime.LockOSThread()
	pid, failed := e.start()
	close(e.execDone)
	if pid == 0 {
		e.result <- failed
		return
	}
	cancelKill := context.AfterFunc(ctx, func() {
		if e.grace > 0 {
			_ = unix.Kill(-pid, unix.SIGTERM)
			time.Sleep(e.grace)
		}
		_ = unix.Kill(-pid, unix.SIGKILL)
	})
	defer cancelKill()
	e.reapGroup(pid)
}

// waitForResult returns the answer for the agent, once the program or ctx has ended.
func (e *execution) waitForResult(ctx context.Context) answer {
	var a answer
	select {
	case a = <-e.result:
	case <-ctx.Done():
	}
	a.TimedOut = errors.Is(ctx.Err(), context.DeadlineExceeded)
	a.Stopped = errors.Is(ctx.Err(), context.Canceled)
	if e.execReturned() {
		a.Started = a.Errno == 0
		a.Text = e.stdout.collect()
		a.Errors = e.stderr.collect()
	}
	return a
}

func (e *execution) execReturned() bool {
	select {
	case <-e.execDone:
		return true
	default:
		return false
	}
}

// start starts the program as the leader of a new process group. If that fails,
// it returns a pid of 0 and an answer that says why.
func (e *execution) start() (pid int, failed answer) {
	stdin, stdinErr := os.Open(os.DevNull)
	stdoutErr := e.stdout.open()
	stderrErr := e.stderr.open()
	// The program's orphans become children of this process, which can then wait for them.
	subreaperErr := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	if err := errors.Join(stdinErr, stdoutErr, stderrErr, subreaperErr); err != nil {
		return 0, failure("prepare", err)
	}
	// The agent is spared by the OOM killer. A program that leaks must not be.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("0"), 0)
	if err := enterRoot(e.root); err != nil {
		return 0, failure("chroot", err)
	}
	prepareEnvironment()

	path, err := exec.LookPath(e.args[0])
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, exec.ErrDot) {
		err = unix.ENOENT
	}
	if err != nil {
		return 0, failure("find", err)
	}
	pid, err = syscall.ForkExec(path, e.args, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{stdin.Fd(), e.stdout.writeEnd.Fd(), e.stderr.writeEnd.Fd()},
		Sys: &syscall.SysProcAttr{
			// A new session has no terminal, so the program cannot write to the operator's.
			Setsid:    true,
			Pdeathsig: syscall.SIGKILL,
		},
	})
	if err != nil {
		return 0, failure("exec", err)
	}
	return pid, answer{}
}

// enterRoot makes the host's root directory that of this process, and so of the program.
func enterRoot(root string) error {
	if root == "/" {
		return nil
	}
	if err := unix.Chroot(root); err != nil {
		return err
	}
	return unix.Chdir("/")
}

// prepareEnvironment changes this process's environment to the one that the program gets.
func prepareEnvironment() {
	path := os.Getenv("PATH") + ":" + hostPath
	_ = os.Setenv("PATH", strings.TrimPrefix(path, ":"))
	// With these the program could speak to systemd in the agent's name.
	for _, name := range []string{"NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC"} {
		_ = os.Unsetenv(name)
	}
}

// reapGroup waits until the leader's process group is empty. It sends the leader's
// exit status as the result as soon as it has it.
func (e *execution) reapGroup(leader int) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-leader, &status, 0, nil)
		if pid == leader {
			e.result <- answer{Status: status}
			continue
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}
