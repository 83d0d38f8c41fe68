//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
)

func run(t *testing.T, args ...string) string {
	t.Helper()
	// Cleanups call this too, when the test's context has ended.
	ctx := context.WithoutCancel(t.Context())
	out, err := bounded.CombinedOutput(loopback.Command(ctx, args[0], args[1:]...))
	if err != nil {
		t.Fatalf("%s: %v: %s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// mountPoint returns a directory that is unmounted before it is removed.
func mountPoint(t *testing.T) string {
	dir := t.TempDir()
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

func tmpfs(t *testing.T, options string) string {
	t.Helper()
	dir := mountPoint(t)
	rig.Must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, options))
	return dir
}

// fill leaves no room on a tmpfs of 8 MiB, with a file named ballast.
func fill(t *testing.T, dir string) {
	t.Helper()
	if err := os.WriteFile(dir+"/ballast", make([]byte, 9<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling %s gave %v, want ENOSPC", dir, err)
	}
}

var attaching sync.Mutex

// loop returns a device that detaches itself once the test has let go of it.
func loop(t *testing.T, imageDir string) string {
	t.Helper()
	image := filepath.Join(imageDir, "image")
	rig.Must(t, os.WriteFile(image, nil, 0o600))
	rig.Must(t, os.Truncate(image, 512<<20))
	attaching.Lock()
	defer attaching.Unlock()
	device := run(t, "losetup", "--find", "--show", image)
	held, err := os.Open(device)
	rig.Must(t, err)
	t.Cleanup(func() { _ = held.Close() })
	run(t, "losetup", "--detach", device)
	return device
}

// A disk is a filesystem on a loop device.
type disk struct {
	t           *testing.T
	device, dir string
	options     string
}

func newDisk(t *testing.T, fsType string) *disk {
	t.Helper()
	d := &disk{t: t, device: loop(t, tmpfs(t, "size=600m")), dir: mountPoint(t), options: "rw"}
	if fsType == "ext4" {
		d.options = "errors=remount-ro"
	}
	run(t, "mkfs."+fsType, "-q", d.device)
	d.mount()
	return d
}

func (d *disk) mount() { run(d.t, "mount", "-o", d.options, d.device, d.dir) }

// unmount waits out a write of the agent's, and any other test's new mount
// namespace, which holds a copy of the mount for a moment.
func (d *disk) unmount() {
	rig.Await(d.t, "unmount", nil, func() error { return syscall.Unmount(d.dir, 0) })
	rig.Await(d.t, "the device is free", nil, func() error {
		device, err := os.OpenFile(d.device, os.O_RDONLY|os.O_EXCL, 0)
		if err != nil {
			return err
		}
		return device.Close()
	})
}

// freeze makes every write hang, until the end of the test at the latest.
func (d *disk) freeze() {
	d.t.Cleanup(func() { _ = bounded.Run(exec.Command("fsfreeze", "-u", d.dir)) }) // It fails if the test has thawed the disk.
	run(d.t, "fsfreeze", "-f", d.dir)
}

func (d *disk) abortExt4() {
	rig.Must(d.t, os.WriteFile("/sys/fs/ext4/"+filepath.Base(d.device)+"/trigger_fs_error", []byte("test"), 0))
}

func (d *disk) shutDownXFS() { run(d.t, "xfs_io", "-x", "-c", "shutdown", d.dir) }

func watching(dir string) string {
	return fmt.Sprintf("policy: {clearAfter: 2s}\ndisk: {discover: false, paths: [%q]}", dir)
}

// watch starts an agent that watches only dir, and expects all to be well.
func watch(t *testing.T, dir string, wrapper ...string) (*rig.Node, *rig.Agent) {
	t.Helper()
	n := plane.NewNode(t)
	a := n.NewAgent("/", watching(dir))
	a.Wrapper = wrapper
	a.Start().Ready()
	n.WantHistory("")
	return n, a
}

func noSchedule(reason string) string { return "taintd.io/disk=" + reason + ":NoSchedule" }

// inOwnNamespace is a wrapper that runs a script in a new mount namespace, and
// then the agent. It first lets go of the other tests' filesystems, but for
// keep, or unmounting them would not free their devices.
func inOwnNamespace(script, keep string) []string {
	release := fmt.Sprintf(`for m in $(cut -d' ' -f5 /proc/self/mountinfo | grep '^%s/'); do [ "$m" = %q ] || umount -lc "$m" || true; done`, os.TempDir(), keep)
	return []string{"unshare", "--mount", "--propagation", "slave", "sh", "-ec", release + "; " + script + `; exec "$@"`, "sh"}
}
