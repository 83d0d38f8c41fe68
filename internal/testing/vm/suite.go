// Package vm boots Debian's kernels in QEMU, so that a test can make a fault on
// emulated hardware and ask the real agent for its verdict.
//
//	func TestOneFailedRead(t *testing.T) {
//		machine := vm.Machine{Devices: []string{"nvme,serial=a,drive=disk0"}}
//		vm.Run(t, machine, func(t *testing.T, g *vm.Guest) {
//			g.Run("modprobe nvme")
//			g.MountKubeletDir("/dev/nvme0n1")
//			agent := g.StartAgent()
//
//			g.BreakDisk("disk0", vm.Reads)
//			g.FailReads(1)
//			agent.AwaitFinding("disk.errors", "warning IOErrors")
//		})
//	}
//
// A failure starts with WRONG VERDICT when taintd is at fault. It starts with
// FAULT NOT MADE when a step of the case failed, which says nothing about taintd.
//
// The CPU is emulated, so neither root nor KVM is needed. A guest has no udev, so
// a case loads its own modules. Its root disk is vda, which is read-only, and
// /run, /tmp and /var are in memory. It has no network unless the case adds one.
// RunSystemd gives a guest that is more like a host, for the cases of repair.
package vm

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/vm/image"
)

// sourceTree is the project's root, as seen from a package under test/.
const sourceTree = "../.."

// suite is what Main prepares for all the guests of a package.
var suite struct {
	image       image.Image
	systemdDisk image.SystemdDisk
	dir         string
	// busy holds a value for each guest that runs.
	busy chan struct{}
}

// Main prepares the guests' image and programs, and runs the tests of a package
// under test/. It returns the exit code.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "taintd-vm-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = prepare(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "set up the guests:", err)
		return 1
	}
	return m.Run()
}

func prepare(dir string) error {
	ctx, cancel := context.WithTimeout(context.Background(), bounded.InstallTimeout)
	defer cancel()
	for _, program := range []string{qemuProgram, "socat"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%w; run .ci/install", err)
		}
	}
	found, err := image.Find(ctx)
	if err != nil {
		return err
	}
	suite.image = found
	suite.systemdDisk, err = image.FindSystemdDisk(ctx)
	if err != nil {
		return err
	}
	suite.dir = dir
	// A guest spends some of its time waiting, so there are more of them than cores.
	suite.busy = make(chan struct{}, runtime.GOMAXPROCS(0)*3/2)

	programs, err := buildPrograms(ctx, dir)
	if err != nil {
		return err
	}
	for _, kernel := range image.Kernels {
		if err := found.WriteInitramfs(initramfsFile(kernel), kernel, programs...); err != nil {
			return err
		}
	}
	return nil
}

// buildPrograms builds the agent as it is released, and guestd. It returns their files.
func buildPrograms(ctx context.Context, dir string) ([]string, error) {
	guestd := filepath.Join(dir, "guestd")
	commands := [][]string{
		{"make", "release-amd64"},
		{"env", "CGO_ENABLED=0", "GOARCH=amd64", "go", "build", "-ldflags=-s -w", "-o", guestd, "./internal/testing/vm/guestd"},
	}
	for _, args := range commands {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Dir = sourceTree
		if out, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%s: %w:\n%s", cmd, err, out)
		}
	}
	return []string{filepath.Join(sourceTree, "bin/amd64/taintd"), guestd}, nil
}

func initramfsFile(kernel image.Kernel) string {
	return filepath.Join(suite.dir, "initramfs-"+kernel.Version)
}

// Run runs a case once for each kernel, in a subtest that is named after it,
// such as linux-6.12. Cases run in parallel, with three guests for every two cores at most.
func Run(t *testing.T, machine Machine, testCase func(t *testing.T, g *Guest)) {
	t.Helper()
	runOn(t, image.Kernels, machine, testCase)
}

func runOn(t *testing.T, kernels []image.Kernel, machine Machine, testCase func(t *testing.T, g *Guest)) {
	t.Helper()
	t.Parallel()
	for _, kernel := range kernels {
		t.Run("linux-"+kernel.Version, func(t *testing.T) {
			t.Parallel()
			// This wait ends, because every wait of the running cases has a deadline.
			suite.busy <- struct{}{}
			makeRoom := sync.OnceFunc(func() { <-suite.busy })
			t.Cleanup(makeRoom)
			g := boot(t, machine, kernel)
			g.makeRoom = makeRoom
			testCase(t, g)
		})
	}
}
