// Package smartctl runs smartmontools' smartctl, from a disk that may hang.
package smartctl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/taintd/taintd/internal/host/child"
	"github.com/taintd/taintd/internal/host/intercept"
)

const (
	// timeout is how long one run of smartctl may take.
	timeout = 2 * time.Minute
	// notFound is the child's answer if there is no smartctl on the PATH.
	notFound = "not found"
)

// These are the kinds of call under which a capture has the results of Health and HealthAndErrors.
const (
	KindHealth = "smartctl"
	KindErrors = "smartctl-errors"
)

// Role is the child that replaces itself with smartctl.
//
// Go starts a process with vfork, and the calling thread keeps its Go processor
// until execve has read the program from disk. The agent has only one processor,
// so it starts only its own binary, which is locked in memory.
var Role = child.Role{Name: "smartctl", Main: execSmartctl}

// Health returns smartctl's JSON about a device node. It wakes no disk that sleeps.
func Health(ctx context.Context, node, deviceType string) ([]byte, error) {
	return ask(ctx, KindHealth, node, deviceType)
}

// HealthAndErrors is Health with the disk's error logs too.
func HealthAndErrors(ctx context.Context, node, deviceType string) ([]byte, error) {
	return ask(ctx, KindErrors, node, deviceType, "--log=error")
}

// ask runs smartctl, in a call that a capture records under kind.
func ask(ctx context.Context, kind, node, deviceType string, moreFlags ...string) ([]byte, error) {
	output, err := intercept.Text(kind, node, func() (string, error) {
		output, err := run(ctx, node, deviceType, moreFlags...)
		return string(output), intercept.GivenUp(ctx, err)
	})
	return []byte(output), err
}

func run(ctx context.Context, node, deviceType string, moreFlags ...string) ([]byte, error) {
	args := append([]string{"--json=c", "--info", "--health", "--attributes"}, moreFlags...)
	args = append(args, "--nocheck=standby", "--device="+deviceType, node)

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	command := child.Command{Role: Role, Args: args}
	var stdout bytes.Buffer
	var stderr bytes.Buffer
	// The exit status is a set of flags, many of them about the disk, so the output decides.
	err := child.Run(ctx, command, child.Streams{Stdout: &stdout, Stderr: &stderr})
	switch {
	case stdout.String() == notFound:
		return nil, errors.New("smartctl is not on the PATH; install smartmontools, or disable disk.smart")
	case stdout.Len() > 0:
		return stdout.Bytes(), nil
	case stderr.Len() > 0:
		return nil, fmt.Errorf("smartctl gave no output, and said %.200q", bytes.TrimSpace(stderr.Bytes()))
	case err != nil:
		return nil, fmt.Errorf("smartctl gave no output: %w", err)
	default:
		return nil, errors.New("smartctl gave no output: exit status 0")
	}
}

// execSmartctl is the child's main function. It does not return if smartctl starts.
func execSmartctl(args []string, _ io.Reader, out io.Writer) error {
	path, err := exec.LookPath("smartctl")
	if err != nil {
		_, err = io.WriteString(out, notFound)
		return err
	}
	answers, ok := out.(*os.File)
	if !ok {
		return errors.New("smartctl needs a file for its output")
	}
	// A child's standard output goes to its standard error, but smartctl's is the answer.
	if err := syscall.Dup3(int(answers.Fd()), syscall.Stdout, 0); err != nil {
		return err
	}
	return syscall.Exec(path, append([]string{"smartctl"}, args...), os.Environ())
}
