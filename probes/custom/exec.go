package custom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/plugin"
	"github.com/taintd/taintd/probes"
)

func exec(d check.Definition) check.Spec {
	return check.Spec{Name: d.Name, Kind: check.Measured, Every: d.Interval, New: func(env check.Env) probes.Probe {
		program := plugin.Program{Root: env.Root, Args: d.Exec, Timeout: d.Timeout}
		return check.Func(func(ctx context.Context) []probes.Finding {
			exit, err := program.Run(ctx)
			if err != nil {
				return about(d.Exec[0], notRun(d, exit, err))
			}
			return about(d.Exec[0], verdict(d, exit))
		})
	}}
}

// verdict follows node-problem-detector, or Nagios if asked to.
func verdict(d check.Definition, exit plugin.Exit) probes.Finding {
	code, said := exit.Status.ExitStatus(), output(d, exit)
	ended := fmt.Sprintf("exit code %d", code)
	if exit.Status.Signaled() {
		ended = "signal: " + exit.Status.Signal().String()
	}
	f := fault(d, "CheckFailed", cmp.Or(said, ended))
	switch {
	case code == 0:
		return check.Healthy("%s", f.Message)
	case code == 1 && d.Nagios:
		f.Status = probes.Warning
	case code == 1, code == 2 && d.Nagios:
	default:
		return check.Finding(probes.Unknown, "NoVerdict", "%s", strings.TrimSuffix(ended+": "+said, ": "))
	}
	return f
}

func output(d check.Definition, exit plugin.Exit) string {
	said := cmp.Or(strings.TrimSpace(exit.Stdout), strings.TrimSpace(exit.Stderr))
	if end := strings.IndexAny(said, "|\n"); d.Nagios && end >= 0 {
		return strings.TrimSpace(said[:end]) // the rest is performance data and detail
	}
	return said
}

func notRun(d check.Definition, exit plugin.Exit, err error) probes.Finding {
	var failed *os.SyscallError
	if !errors.As(err, &failed) {
		f := unanswered(d, err)
		if said := output(d, exit); said != "" {
			f.Message += "; it had printed: " + said
		}
		return f
	}
	advice := "see that the host can run it"
	switch {
	case failed.Syscall == "chroot":
		return unanswered(d, fmt.Errorf("cannot run a program under --host-root: %w", err))
	case failed.Syscall == "find" && errors.Is(err, syscall.ENOENT):
		advice = "install it on the host, since the agent's own image is not searched"
	case errors.Is(err, syscall.ENOENT):
		advice = "the host lacks the interpreter or loader that it names, or its #! line ends in a carriage return"
	case errors.Is(err, syscall.ENOEXEC):
		advice = "a script needs a first line such as #!/bin/sh"
	case errors.Is(err, syscall.EACCES):
		advice = "make it executable, on a filesystem that is not mounted noexec"
	}
	return check.Finding(probes.Unknown, "CannotRun", "%v; %s", failed.Err, advice)
}
