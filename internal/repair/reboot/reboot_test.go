package reboot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/host/child"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

var cause = repair.Cause{Check: "memory.ecc", Subject: "host", Reason: "UncorrectedError"}

func (m *machine) reboot(exec ...string) error {
	return m.rebooter.Reboot(m.t.Context(), exec, cause)
}

// awaitForced waits for the request to systemd, and the commands that sync, remount and restart.
// On a loaded machine the guard's short wait may end first.
func (m *machine) awaitForced() {
	m.t.Helper()
	rig.Await(m.t, "what the kernel got", true, func() bool {
		record := m.record()
		return strings.Count(record, "!") == 1 && strings.ReplaceAll(record, "!", "") == "sub"
	})
}

func TestSystemdIsAskedOnceTheGuardIsSafe(t *testing.T) {
	m := newMachine(t)
	m.rebooter.timing.shutdown = time.Hour
	rig.Must(t, m.reboot())
	pid := m.guardPID()
	defer m.awaitGuardGone()
	defer func() { rig.Must(t, syscall.Kill(pid, syscall.SIGKILL)) }()

	m.wantRecord("!")
	for _, hierarchy := range []string{"unified", "freezer"} {
		if got := m.read("host/sys/fs/cgroup/" + hierarchy + "/cgroup.procs"); got != "0" {
			t.Errorf("the root of %s got %q", hierarchy, got)
		}
	}
	commandLine, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	rig.Must(t, err)
	if !strings.HasPrefix(string(commandLine), "@taintd-reboot") {
		t.Errorf("systemd would kill %q", commandLine)
	}
}

func TestTheGuardOutlivesTheAgent(t *testing.T) {
	m := newMachine(t)
	rig.Must(t, child.Run(t.Context(), child.Command{Role: agentRole}, child.Streams{}))
	m.awaitForced()
}

func TestTheGuardWithstandsTheSignalsOfAShutdown(t *testing.T) {
	m := newMachine(t)
	// The clock must not run before the signals have been sent.
	started, err := child.StartSurvivor(child.Command{Role: GuardRole(m.rebooter.kernel), Args: []string{m.rebooter.root, "0s", "0s"}})
	rig.Must(t, err)
	defer started.Kill()
	_, err = io.ReadFull(started.Answers, make([]byte, len(readyLine)))
	rig.Must(t, err)
	go started.Wait()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGSTOP} {
		rig.Must(t, syscall.Kill(m.guardPID(), signal))
	}
	_, err = io.WriteString(started.Requests, armLine)
	rig.Must(t, err)
	rig.Await(t, "what the kernel got", "sub", m.record)
}

func TestAGuardThatIsNotArmedDoesNothing(t *testing.T) {
	m := newMachine(t)
	var answer strings.Builder
	command := child.Command{Role: GuardRole(m.rebooter.kernel), Args: []string{m.rebooter.root, "0s", "0s"}}
	err := child.Run(t.Context(), command, child.Streams{Stdout: &answer})
	if err == nil || answer.String() != readyLine {
		t.Errorf("the guard said %q, and ended with %v", answer.String(), err)
	}
	m.wantRecord("")
}

func TestWithNoGuardTheRebootIsForced(t *testing.T) {
	t.Run("it fails", func(t *testing.T) {
		m := newMachine(t)
		m.Remove("host/sys/fs/cgroup/freezer")
		rig.Must(t, m.reboot())
		m.wantRecord("sub")
	})
	t.Run("it hangs", func(t *testing.T) {
		m := newMachine(t)
		hosttest.BlockReads(t, m.Path("host/sys/fs/cgroup/freezer/cgroup.procs"))
		m.rebooter.timing.guardStart = time.Second
		rig.Must(t, m.reboot())
		m.wantRecord("sub")
	})
}

func TestWithNoSysRqSystemdIsStillAsked(t *testing.T) {
	m := newMachine(t)
	m.rebooter.kernel.OpenSysRq = func() (io.WriteCloser, error) { return nil, os.ErrNotExist }
	rig.Must(t, m.reboot())
	m.wantRecord("!")
}

func TestARefusedSignalEndsTheGuard(t *testing.T) {
	m := newMachine(t)
	m.rebooter.timing.shutdown = time.Hour
	m.rebooter.kernel.AskSystemd = func() error { return syscall.EPERM }
	wantError(t, m.reboot(), "cannot ask systemd to reboot: operation not permitted")
	m.awaitGuardGone()
	m.wantRecord("")
}

func TestAnEndedContextRebootsNothing(t *testing.T) {
	m := newMachine(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// The context ends at the last moment before the guard is started.
	open := m.rebooter.kernel.OpenSysRq
	m.rebooter.kernel.OpenSysRq = func() (io.WriteCloser, error) {
		cancel()
		return open()
	}
	if err := m.rebooter.Reboot(ctx, nil, cause); !errors.Is(err, context.Canceled) {
		t.Errorf("got the error %v", err)
	}
	m.wantRecord("")
}

func TestRefusedHosts(t *testing.T) {
	const notTheRoot = "is not the root of the running system"
	tests := map[string]struct {
		change func(m *machine)
		want   string
	}{
		"a container's systemd": {func(m *machine) {
			m.Remove("proc/self/ns/pid")
			m.Symlink("proc/self/ns/pid", "pid:[4026532201]")
		}, "PID 1 is that of a container"},
		"another init":            {func(m *machine) { m.Write("proc/1/comm", "machined\n") }, "PID 1 is machined, and not systemd"},
		"a hidden PID 1":          {func(m *machine) { m.Remove("proc/1") }, "proc/1/comm"},
		"another disk":            {func(m *machine) { m.mountHost("8:17 /", m.Path("host")) }, notTheRoot},
		"a mounted directory":     {func(m *machine) { m.mountHost("8:1 /srv/capture", m.Path("host")) }, notTheRoot},
		"a directory of the root": {func(m *machine) { m.mountHost("8:1 /", m.Root) }, notTheRoot},
		"the pod's own root":      {func(m *machine) { m.rebooter.root = "/" }, notTheRoot},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			test.change(m)
			err := m.reboot()
			wantError(t, err, "the built-in reboot is refused: ")
			wantError(t, err, test.want)
			m.wantRecord("")
		})
	}
}

func TestACapturedTreeIsRefusedOnThisMachine(t *testing.T) {
	if err := checkHost("/proc", t.TempDir()); err == nil {
		t.Error("it was taken for the running system")
	}
}

func TestWithAProgramTheBuiltInRebootIsNeverTried(t *testing.T) {
	m := newMachine(t)
	// The host would pass the checks. Its root is "/", since a chroot takes root.
	m.Write("proc/self/mountinfo", m.read("proc/1/mountinfo"))
	m.rebooter = New("/", m.rebooter.kernel, m.rebooter.log)
	m.rebooter.kernel.OpenSysRq = func() (io.WriteCloser, error) { return nil, os.ErrNotExist }

	rig.Must(t, m.reboot("sh", "-c", `echo "$TAINTD_CHECK $TAINTD_REASON" >"$0"`, m.Path("asked")))
	if got := m.read("asked"); got != "memory.ecc UncorrectedError\n" {
		t.Errorf("the program was told %q", got)
	}
	wantError(t, m.reboot("sh", "-c", "echo no such instance; exit 3"), "sh exited with code 3: no such instance")
	wantError(t, m.reboot("no-such-program"), "cannot run no-such-program")
	m.wantRecord("")
}
