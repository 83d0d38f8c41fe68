package reset

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/child"
	"github.com/taintd/taintd/internal/host/plugin"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestMain(m *testing.M) {
	child.Serve(plugin.SupervisorRole, HoldersRole)
	os.Exit(m.Run())
}

var xid = repair.Cause{Check: "gpu.xid", Subject: "0000:11:00.0", Reason: "XidNeedsReset"}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(content)
}

func TestTheProgramRunsWhileTheChecksAreSuspended(t *testing.T) {
	for _, code := range []int{0, 1} {
		record := filepath.Join(t.TempDir(), "record")
		suspend := func(context.Context) func() {
			rig.Must(t, os.WriteFile(record, []byte("suspend\n"), 0o600))
			return func() { rig.Must(t, os.WriteFile(record, []byte(readFile(t, record)+"resume\n"), 0o600)) }
		}
		checks := []check.Spec{{Name: "disk.space"}, {Name: "gpu.driver", Suspend: suspend}}
		script := fmt.Sprintf(`echo "$TAINTD_CHECK|$TAINTD_SUBJECT|$TAINTD_REASON" >>"$0"; exit %d`, code)
		cause := repair.Cause{Check: "mine", Subject: "$(false) a;b", Reason: "Broken"}

		err := New("/", checks).Reset(t.Context(), []string{"sh", "-c", script, record}, cause)
		if (err == nil) != (code == 0) {
			t.Errorf("exit code %d gives the error %v", code, err)
		}
		if got, want := readFile(t, record), "suspend\nmine|$(false) a;b|Broken\nresume\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// The holder is this process, in the real /proc. A plain file stands in for the device node.
func TestARefusedResetNamesTheHolder(t *testing.T) {
	host := hosttest.New(t)
	host.Write("dev/nvidia3", "")
	node, err := os.Open(host.Path("dev/nvidia3"))
	rig.Must(t, err)
	defer node.Close()

	err = New("/", nil).Reset(t.Context(), []string{"sh", "-c", "echo In use by another client; exit 255"}, xid)
	rig.Contains(t, fmt.Sprint(err),
		"sh exited with code 255: In use by another client; a GPU is held open by ", fmt.Sprintf("reset.test (PID %d)", os.Getpid()))
}

func addProcess(host *hosttest.Host, pid int, name string, files ...string) {
	host.Write(fmt.Sprintf("proc/%d/comm", pid), name+"\n")
	for fd, file := range files {
		host.Symlink(fmt.Sprintf("proc/%d/fd/%d", pid, fd), file)
	}
}

func TestHoldersUnderAHostRoot(t *testing.T) {
	host := hosttest.New(t)
	addProcess(host, 9, "bystander", "/dev/null", "/dev/nvidiactl", "/dev/nvidia-uvm", "/var/log/nvidia0")
	if got := describeHolders(t.Context(), host.Root); got != "" {
		t.Errorf("with no holder, got %q", got)
	}

	addProcess(host, 20, "nv-hostengine", "/dev/null", "/dev/nvidia0", "/dev/nvidia1")
	addProcess(host, 100, "\x1b[2Jjob", "/run/nvidia/driver/dev/nvidia7")
	addProcess(host, 300, "python3", "/dev/nvidia12 (deleted)")
	addProcess(host, 400, "python3", "/dev/nvidia0")
	const want = `nv-hostengine (PID 20), \x1b[2Jjob (PID 100), python3 (PID 300) and 1 more`
	if got := describeHolders(t.Context(), host.Root); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAProcessThatCannotBeReadEndsTheSearch(t *testing.T) {
	host := hosttest.New(t)
	addProcess(host, 20, "nv-hostengine", "/dev/nvidia0")
	host.Symlink("proc/30/fd/0", "/dev/nvidia0")
	hosttest.BlockReads(t, host.Path("proc/30/comm"))

	result := make(chan string, 1)
	go func() { result <- describeHolders(t.Context(), host.Root) }()
	if got := rig.Receive(t, "the search", result); got != "nv-hostengine (PID 20)" {
		t.Errorf("got %q", got)
	}
}
