// Package debian gives tests a root filesystem to boot or to build images on.
package debian

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cache"
)

// suite is that of the Dockerfile's bases.
const suite = "bookworm"

// These are the packages of the roots that the tests use, beside the minimal one.
var (
	Compiler = []string{"gcc", "libc6-dev", "make"}
	Systemd  = []string{"systemd", "dbus", "rpm"}
)

// Root returns a minimal Debian with these packages added. It is in the cache and
// shared, so overlay or copy it, and never write to it. The first call needs root,
// debootstrap and Debian's mirror, or the one in $TAINTD_TEST_MIRROR.
func Root(ctx context.Context, packages ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, bounded.InstallTimeout)
	defer cancel()
	packages = slices.Sorted(slices.Values(packages))
	return cache.Once(strings.Join(append([]string{"debian", suite}, packages...), "-"), func(dir string) error {
		fmt.Fprintf(os.Stderr, "Installing Debian %s into %s (once)\n", suite, dir)
		args := []string{"--variant=minbase"}
		if len(packages) > 0 {
			args = append(args, "--include="+strings.Join(packages, ","))
		}
		args = append(args, suite, dir)
		if mirror := os.Getenv("TAINTD_TEST_MIRROR"); mirror != "" {
			args = append(args, mirror)
		}
		cmd := exec.CommandContext(ctx, "debootstrap", args...)
		// It mounts /proc and /sys in the root, and would leave them there if it were killed.
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("debootstrap: %w: %s", err, out[max(len(out)-2000, 0):])
		}
		return os.RemoveAll(filepath.Join(dir, "var/cache/apt/archives"))
	})
}
