// Package netns runs a test in a network namespace of its own, where it can change links.
package netns

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// LoopbackIndex is the index of lo. It has no kind, so its events look like a physical link's.
const LoopbackIndex = 1

// insideVariable is set in a process that has a network namespace of its own.
const insideVariable = "TAINTD_TEST_OWN_NETWORK"

// Run runs the body of a top-level test in a new process, in a new network namespace.
func Run(t *testing.T, body func()) {
	t.Helper()
	if os.Getenv(insideVariable) != "" {
		body()
		return
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=5m")
	cmd.Env = append(os.Environ(), insideVariable+"=1", "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
	}
	output, err := cmd.CombinedOutput()
	if cmd.Process == nil && os.Getuid() != 0 {
		t.Skipf("this user cannot make a network namespace: %v", err)
	}
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
}

// IP runs commands of ip, such as "link set dev lo up". It refuses to do so outside Run.
func IP(t *testing.T, commands ...string) {
	t.Helper()
	if os.Getenv(insideVariable) == "" {
		t.Fatal("netns.IP would change the machine's own links; call it within netns.Run")
	}
	cmd := exec.CommandContext(t.Context(), "ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("ip: %v:\n%s", err, output)
	}
}
