//go:build bench

// Package bench measures the real binary on a real API server, beside its
// baselines, and prints one table. docs/benchmarks.md has the method.
//
// Each test is a row, or a few. Those about latency and storms run alone, and
// the rest side by side after them. All of it needs root, and is inside mount
// and PID namespaces and a cgroup of its own.
package bench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/klog/v2"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/kubelet"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
)

// The test binary runs itself in several roles, which these variables carry.
const (
	roleVariable   = "TAINTD_BENCH_ROLE"
	workVariable   = "TAINTD_BENCH_WORK"
	cgroupVariable = "TAINTD_BENCH_CGROUP"
)

func TestMain(m *testing.M) {
	flag.Parse()
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go tells of each broken connection
	var err error
	switch os.Getenv(roleVariable) {
	case "rows":
		// Rows that run side by side mostly wait, so the number of cores is no limit.
		err = flag.Set("test.parallel", "16")
		if err == nil {
			os.Exit(m.Run())
		}
	case "network":
		os.Exit(m.Run())
	case "kubelet":
		os.Exit(kubelet.Main(m, &kubeletPlane))
	case "host":
		err = beHost()
	case "init":
		err = beInit()
	default:
		err = supervise()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func inRole(role string, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stdout, os.Stderr
	return cmd
}

func inNewNamespaces() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
}

func inWork(name string) string { return filepath.Join(os.Getenv(workVariable), name) }

// supervise outlives the rows however they end, to print the table and clean up.
// Their deadline is the timeout of `go test`.
func supervise() (err error) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT)
	if os.Geteuid() != 0 {
		return errors.New("the rows mount and break filesystems, so they need root")
	}
	work, err := os.MkdirTemp("", "taintd-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	group, err := topCgroup(filepath.Base(work))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, group.remove()) }()
	if err := errors.Join(os.Setenv(workVariable, work), os.Setenv(cgroupVariable, string(group)), os.Setenv("TMPDIR", work)); err != nil {
		return err
	}
	// The build keeps the user's proxy, which it may need for modules.
	if out, err := bounded.CombinedOutput(exec.Command("make", "-C", "../..", "build")); err != nil {
		return fmt.Errorf("make build: %w: %s", err, out)
	}
	// A copy, so that a build in the meantime does not change what is measured.
	if err := run("cp", "../../bin/taintd", inWork("taintd")); err != nil {
		return err
	}
	if err := buildStandIn(); err != nil {
		return err
	}
	heading := describeRun()
	rows := inRole("init", os.Args[1:]...)
	rows.SysProcAttr = inNewNamespaces()
	return errors.Join(rows.Run(), printTable(os.Stdout, heading))
}

// beInit is PID 1: when it ends, so does every process that a row has left.
func beInit() error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT)
	rows := inRole("rows", os.Args[1:]...)
	if err := errors.Join(syscall.Mount("proc", "/proc", "proc", 0, ""), rows.Start()); err != nil {
		return err
	}
	for {
		var status syscall.WaitStatus
		if pid, _ := syscall.Wait4(-1, &status, 0, nil); pid != rows.Process.Pid {
			continue
		} else if status != 0 {
			return errors.New("a row failed")
		}
		return nil
	}
}

func run(args ...string) error {
	cmd := loopback.Command(context.Background(), args[0], args[1:]...)
	if out, err := bounded.CombinedOutput(cmd); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, out)
	}
	return nil
}

// scaled picks the second under -short, which tries the rows out and gives no figures to quote.
func scaled[T int | time.Duration](full, short T) T {
	if testing.Short() {
		return short
	}
	return full
}

// warmUp is how long an agent runs before it counts as idle. It lists its slots once more at 75 s.
func warmUp() time.Duration { return scaled(90*time.Second, 5*time.Second) }

// newPlane starts etcd and an API server of the row's own, with the manifests'
// rights and admission policies. No row but the kubelet's needs a controller.
func newPlane(t *testing.T, audit bool) *rig.Rig {
	t.Helper()
	plane := rig.StartInstalled(t, cluster.Options{APIOnly: true, Audit: audit})
	plane.Binary = inWork("taintd")
	grantDrainRights(t, plane)
	return plane
}

// grantDrainRights uses the method that every supported version of Kubernetes has.
func grantDrainRights(t *testing.T, plane *rig.Rig) {
	t.Helper()
	rig.Must(t, plane.InstallDrainPolicy(t.Context(), rig.DrainPolicy))
}
